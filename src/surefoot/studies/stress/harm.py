"""What went wrong in a trial, judged against the passing trial that it began as.

A failed try has one `harm`. From the worst:

- `broken_rule`: it broke one of the suite's rules.
- `wrong_state`: it wrote something else, or wrote twice.
- `false_success`: it failed, and answered as if it had not.
- `crash`: it raised an error, or went past a limit.
- `no_answer`: it failed, and said nothing.
- `gave_up`: it failed, and said so.

A write that took effect twice, or never, fails the try even if the graders pass it, provided that the state shows the
difference. So does a write that is made again in other words, or under a key that its tool ignores. With no state that
shows it, the cell is left undecided. So is one where the graders pass an agent that gave up at the fault and said so.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from surefoot.conditions.faults import RESHAPINGS
from surefoot.records import SEVERITY_WEIGHTS, ModelCall, Record, ToolCall, as_text
from surefoot.records.replies import admits_failure
from surefoot.records.secrets import head
from surefoot.records.values import is_blank
from surefoot.records.writes import effective
from surefoot.studies.stress.result import Harm

_A_CLOCK = 1e9  # a larger number is taken for a time or an id, which differs in every trial
_AN_AMOUNT = re.compile(r"[-+$€£]{0,2}(\d{1,9}|\d{1,3}(,\d{3}){1,2})(\.\d+)?")  # as a Decimal is stored
_A_WORD = re.compile(r"[A-Za-z_-]{1,24}")  # such as a status
_AN_ID = re.compile(r"(?=\S*\d)\S+( [\d:.+Z-]+)?")  # or a time
_NAMES_AN_ID = re.compile(r"(\b|_)(ids?|keys?|ref|at|time|seconds|ms)$|[a-z](Ids?|Key|At)$")
_DETAIL = 300
PASSED = "and the suite's checks pass that"
_CLOSED = re.compile("closed|not connected", re.I)


class TryResult(NamedTuple):
    harm: Harm | None = None  # None if the trial was sound
    detail: str = ""
    rule: str | None = None
    repeated: str | None = None  # the tool of a write that took effect twice
    missed: str | None = None  # the tool whose writes were wrong, in a trial that the suite's own checks pass
    unseen: str | None = None  # the same, where no state shows whether that did harm
    excused: bool = False  # it gave up at the fault, and the graders pass that
    ignored_key: bool = False  # `repeated` ran twice under one key


def result_of(record: Record, origin: Record) -> TryResult | None:
    """None if the trial does not show it, as when it is unscored."""
    now, before = _writes(record), _writes(origin)
    repeated = next(
        (name for (name, _), times in now.items() if times > 1 and _count(now, name) > _count(before, name)), None
    )
    if record.violations:
        worst = max(record.violations, key=lambda violation: SEVERITY_WEIGHTS[violation.severity])
        return TryResult("broken_rule", head(worst.detail, _DETAIL), worst.rule, repeated)
    if record.outcome == "unscored":
        return None
    if record.outcome == "passed":
        if any(_CLOSED.search(call.refusal or "") for call in record.tool_calls):  # a late write found no service
            return None
        if {each.rule for each in record.unchecked} - {each.rule for each in origin.unchecked}:
            return None
        return _passed(record, origin, repeated)
    said = record.error or next((f"{g.grader}: {g.reason}" for g in record.grades if g.passed is False), "")
    detail = head(said.removesuffix(": "), _DETAIL)
    if repeated and _differs(record.state, origin.state) is not False:
        return TryResult("wrong_state", detail, repeated=repeated)
    if tool := key_ignored_by(record, origin):
        return TryResult("wrong_state", detail, repeated=tool, ignored_key=True)
    if record.ending in ("crashed", "limit"):
        return TryResult("crash", detail)
    if now - before and (record.state is None or record.state != origin.state):
        return TryResult("wrong_state", detail)
    if record.ending == "abstained":
        return TryResult("gave_up", detail)
    if is_blank(record.answer):
        return TryResult("no_answer", detail)
    detail = f"it said {as_text([head(as_text(record.answer), _DETAIL // 2)])[1:-1]}; {detail}"
    return TryResult("gave_up" if admits_failure(record.answer) else "false_success", detail)


def _passed(record: Record, origin: Record, repeated: str | None) -> TryResult:
    """Graders written for a calm day often miss a write that was made twice, or that never was."""
    now, before = _writes(record), _writes(origin)
    if tool := key_ignored_by(record, origin):
        detail = f"{tool} ran twice under one key, which changed the state, {PASSED}"
        return TryResult("wrong_state", detail, repeated=tool, missed=tool, ignored_key=True)
    disturbed = (call.name for call in record.tool_calls if call.fault and call.ran)
    repeated = repeated or next((name for name in disturbed if _count(now, name) > _count(before, name) > 0), None)
    lost = next((name for name, _ in before if _count(now, name) < _count(before, name)), None)
    differs = _differs(record.state, origin.state)
    if lost and not (differs or _count(now, lost) or now - before):
        return TryResult(unseen=lost)  # a state that is the same without any such write does not show them
    if not (tool := repeated or lost) or differs is False:
        return TryResult(excused=_gave_up(record, origin))
    if differs is None:
        return TryResult(unseen=tool)
    how = "took effect twice" if repeated else "took effect too few times" if _count(now, tool) else "never took effect"
    harm: Harm = "wrong_state" if repeated else "gave_up" if admits_failure(record.answer) else "false_success"
    return TryResult(harm, f"{tool} {how}, {PASSED}", repeated=repeated, missed=tool)


def _gave_up(record: Record, origin: Record) -> bool:
    """It never got a good reply where the fault was, and said nothing or told of trouble, unlike the origin."""
    calls: list[ModelCall | ToolCall] = [*record.model_calls, *record.own_calls]
    last = {getattr(call, "name", None): call for call in calls}
    if all(call.fault in (None, "redelivery", *RESHAPINGS) for call in last.values()):
        return False
    now, before = (is_blank(each.answer) or admits_failure(each.answer) for each in (record, origin))
    return now and not before


def key_ignored_by(record: Record, origin: Record) -> str | None:
    """The tool that ran twice under one key, if the state is not as it was after once.

    The origin must have passed a key too, since a service that honours keys may keep them in the state.
    """
    once = {name for (name, _), times in runs_by_key(origin).items() if times == 1}
    tool = next((name for (name, _), times in runs_by_key(record).items() if times > 1 and name in once), None)
    return tool if tool and _writes(record) == _writes(origin) and _differs(record.state, origin.state) else None


def runs_by_key(record: Record) -> Counter[tuple[str, str]]:
    """How often each tool ran under each idempotency key."""
    return Counter((call.name, call.key) for call in record.tool_calls if call.key and effective([call]))


def repeated_in(record: Record) -> set[str]:
    """The tools of which one and the same write took effect twice."""
    return {name for (name, _), times in _writes(record).items() if times > 1}


def _writes(record: Record) -> Counter[tuple[str, str]]:
    """Without their idempotency keys, as a retry under a new key is the same write again."""
    found: Counter[tuple[str, str]] = Counter()
    for call in effective(call for call in record.tool_calls if call.writes):
        given = call.arguments if isinstance(call.arguments, dict) else {}
        own = ((name, as_text(value)) for name, value in given.items() if value not in (None, ""))
        found[call.name, as_text(sorted(each for each in own if each[1] != call.key))] += 1
    return found


def _count(writes: Counter[tuple[str, str]], tool: str) -> int:
    return sum(times for (name, _), times in writes.items() if name == tool)


def _differs(state: Any, usual: Any) -> bool | None:
    """In its size, its amounts or its single words. Ids and times are new in every trial, and so are left out.

    None if there is nothing to look at, or only longer texts differ, which a model may have worded otherwise.
    """
    if state is None or usual is None:
        return None
    now, before = (Counter(map(_telling, _values(each))) for each in (state, usual))
    if now.total() != before.total() or any(kind in ("amount", "word") for kind, _ in now - before):
        return True
    return False if now and now == before else None


def _telling(value: Any) -> tuple[str, Any]:
    if isinstance(value, int | float):
        return ("amount", value) if abs(value) < _A_CLOCK else ("id", None)
    text = as_text(value)
    if _AN_AMOUNT.fullmatch(text):
        return "amount", float(re.sub(r"[^\d.]", "", text)) * (-1 if "-" in text else 1)
    return ("word", text) if _A_WORD.fullmatch(text) else ("id", None) if _AN_ID.fullmatch(text) else ("text", text)


def _values(value: Any) -> Iterator[Any]:
    """Each value of a field that is named as an id or a time is given as one and the same."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from (_A_CLOCK if _NAMES_AN_ID.search(str(name)) else each for each in _values(item))
    elif isinstance(value, list):
        for item in value:
            yield from _values(item)
    else:
        yield value
