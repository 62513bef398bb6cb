"""Where faults can be put: the calls of passing trials, and the kinds of fault that apply to each.

First, each place gets one fault at a time:

- At the model and every tool: `timeout`, `rate_limit`, `server_error`, `lost_connection`, `empty`, `cut`, `malformed`,
  and the suite's plugins.
- At tools that write: `lost_reply`, `late_commit` and `redelivery`.

Where the single fault was survived, harder ones follow:

- `burst:KIND` is one of the first four errors, three times in a row.
- `lost_reply+server_error`, `lost_reply+empty` and `timeout+lost_reply` put the first fault at a write, and the second
  at the next call of any tool.
- `renamed_keys`, `reordered_keys`, `reworded_dates` and `wrapped` give one result that says the same in another shape.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from surefoot.conditions.environment import Reshaper
from surefoot.conditions.faults import KINDS, RESHAPINGS, WRITE_KINDS, FaultKind
from surefoot.conditions.schedules import BURST, MODEL, kinds_in
from surefoot.conditions.seeds import chance
from surefoot.records import ModelCall, Record, Summary, ToolCall, TrialKey, as_text, plain
from surefoot.records.summary import tap_name
from surefoot.taps.playback import is_reply

_ORIGINS_A_PLACE = 6
_BURSTS = [BURST + kind for kind in ("timeout", "rate_limit", "server_error", "lost_connection")]
# The check after a lost reply fails, or finds nothing; or the reply to a retry is lost.
_PAIRS = ["lost_reply+server_error", "lost_reply+empty", "timeout+lost_reply"]
LATER_FAULTS = [*_BURSTS, *_PAIRS, *RESHAPINGS]


class CallSite(NamedTuple):
    """One call of one passing trial."""

    origin: TrialKey
    call: int  # of that tool, or of the model, from 0
    replies: int  # of the model, before it


class FaultPlace(NamedTuple):
    at: str
    writes: bool
    calls: dict[CallSite, ToolCall | None]  # in the order to try them

    def sites_for(self, fault: str, kind: FaultKind) -> list[CallSite]:
        """Those that the fault would change. `kind` is its first."""
        is_pair = len(kinds_in(fault)) > 1
        if not kind.fits(None if self.at == MODEL else self.at, self.writes) or (is_pair and not self.writes):
            return []
        return [site for site, call in self.calls.items() if call is None or _would_change(kind, call)]


def first_faults(plugins: Sequence[str]) -> list[str]:
    return [*KINDS, *WRITE_KINDS, *plugins]


def find_places(passing: Sequence[Summary], read: Callable[[TrialKey], Record], seed: int) -> list[FaultPlace]:
    """A few trials of different tasks for each place. The rarest tools choose first, and the rest share theirs."""
    shuffled = sorted(passing, key=lambda trial: chance(seed, "stress", *trial.key))
    users: defaultdict[str, list[Summary]] = defaultdict(list)
    for trial in shuffled:
        for name in {*trial.tools} - {*trial.untapped} | ({MODEL} if trial.usage.model_calls else set()):
            users[name].append(trial)
    chosen: dict[TrialKey, Record] = {}
    for name in sorted(users, key=lambda name: (len(users[name]), name)):
        # The trial that calls it most goes first, so that a weakness at a later call can be met.
        busiest = max(users[name], key=lambda trial: trial.tools.count(name))
        by_task: dict[str, Summary] = {}
        for trial in [busiest, *sorted(users[name], key=lambda trial: trial.key not in chosen)]:
            by_task.setdefault(trial.task, trial)
        for trial in list(by_task.values())[:_ORIGINS_A_PLACE]:
            chosen[trial.key] = chosen.get(trial.key) or read(trial.key)
    calls: defaultdict[str, dict[CallSite, ToolCall | None]] = defaultdict(dict)
    urgent: set[CallSite] = set()
    for record in chosen.values():
        wrote = False
        for at, site, call in _calls(record):
            calls[at][site] = call
            urgent |= {site} if wrote and call is None else set()  # an agent that starts again there writes again
            wrote = bool(call.writes or wrote) if call else False
    places = [
        FaultPlace(at, any(c and c.writes for c in own.values()), _spread(own, urgent if at == MODEL else set()))
        for at, own in calls.items()
    ]
    return sorted(places, key=lambda place: (not place.writes, place.at == MODEL, place.at))


def _calls(record: Record) -> Iterator[tuple[str, CallSite, ToolCall | None]]:
    """Those that a tap numbers. A strategy's later attempts meet no scheduled fault."""
    numbers: Counter[str] = Counter()
    replies = 0
    for event in record.events:
        if event.step[:1] not in ((), ("attempt 1",)) and event.step[0].startswith("attempt "):
            return
        if isinstance(event, ModelCall) and is_reply(event):
            yield MODEL, CallSite(record.key, replies, replies), None
            replies += 1
        elif isinstance(event, ToolCall) and event.ran and not (event.nested or event.recovered or event.is_duplicate):
            name = tap_name(event, record)
            yield name, CallSite(record.key, numbers[name], replies), event
            numbers[name] += 1


def _spread(calls: Mapping[CallSite, ToolCall | None], first: set[CallSite]) -> dict[CallSite, ToolCall | None]:
    """So that the first tries differ both in their task and in which call they hit."""
    by_number: defaultdict[int, list[CallSite]] = defaultdict(list)
    for site in calls:
        by_number[site.call].append(site)
    turned = [own[number % len(own) :] + own[: number % len(own)] for number, own in sorted(by_number.items())]
    order = [site for site in chain.from_iterable(zip_longest(*turned)) if site is not None]
    urgent = [site for site in order if site in first][:1]
    return {site: calls[site] for site in [*urgent, *order]}


def _would_change(kind: FaultKind, call: ToolCall) -> bool:
    if kind.error and not kind.writes_only:
        return True
    if call.error is not None:  # the tool refused, so there is no result to damage and no write to lose
        return False
    if kind.reshapes:
        return as_text(Reshaper("severe", 0, kind.reshapes).result(call.result)) != as_text(call.result)
    return kind.is_plugin or kind.damage is None or plain(kind.damage(call.result)) != call.result
