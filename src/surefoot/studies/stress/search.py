"""Which fault to try next, and when a cell of the matrix is decided.

A cell is one kind of fault at one place. Every cell is tried once before any is tried again, and those that have failed
go first. Where tries fail, each gets two controls: the same trial, going on live from the same point with no fault.

A cell is a weakness when its tries fail more often than their controls, by a sequential test, with Benjamini and
Hochberg's correction at 5% over all cells. A retry takes an extra reply from the model, which is one more chance to go
wrong. So where tries fail in the way that controls do, they must fail by more than that explains.

The other cells are tried until a fault that fails 55% of trials would very likely have shown. That takes four passes in
a row, or two for bursts, pairs and reshaped results. A cell that gets fewer is undecided. So is one with a try that
could not be graded, since a grader may crash on just the trials that went wrong.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from surefoot.conditions.faults import RESHAPINGS
from surefoot.conditions.schedules import MODEL, schedule_of, was_met
from surefoot.records import Record
from surefoot.records.summary import tap_name
from surefoot.stats import matched
from surefoot.studies.explain.replay.trials import has_departed
from surefoot.studies.labelled import cannot_go_on
from surefoot.studies.stress.harm import TryResult, result_of
from surefoot.studies.stress.places import CallSite
from surefoot.studies.stress.probes import Probe, ProbeRunner
from surefoot.studies.stress.result import CellVerdict, Harm
from surefoot.taps.playback import is_reply

LEVEL = 0.05
_CONTROLS = 2  # for each try. The kinds of fault at one place share them
_SPARED = 0.45  # a weakness is looked for that fails at least 55% of the trials which would have passed
_FEWEST_TRIES, _MOST_TRIES = 5, 60  # of a weakness, and of any cell
_MOST_CALLS = 6  # different calls of a place that a cell must have hit
_MISSES = 2  # at one call, after which it is given up
_MOST_MISSES = 6
_PRIOR = 4  # what the usual rate of failure counts for, in trials, beside a cell's own controls


class Try(NamedTuple):
    site: CallSite
    probe: Probe
    record: Record
    result: TryResult

    @property
    def controls(self) -> list[Probe]:
        origin, replies, draw = self.probe[:3]
        return [Probe(origin, replies, draw * _CONTROLS + number) for number in range(_CONTROLS)]


@dataclass(eq=False)
class SearchCell:
    at: str
    fault: str
    sites: list[CallSite]
    passes: int  # in a row from the start, that settle it
    tries: list[Try] = field(default_factory=list)
    sets: list[matched.MatchedSet] = field(default_factory=list)  # of its first tries, as far as controls have run
    misses: list[tuple[CallSite, Record]] = field(default_factory=list)  # trials that were unscored, or never met it
    draws: Counter[tuple[object, int]] = field(default_factory=Counter)
    p: float = 1.0
    verdict: CellVerdict | None = None  # once it is decided

    @property
    def failures(self) -> list[Try]:
        return [each for each in self.tries if each.result.harm]

    @property
    def unseen(self) -> list[Try]:
        """Tries that passed with a write too many or too few, where nothing shows whether that did harm."""
        return [each for each in self.tries if each.result.unseen]

    @property
    def excused(self) -> list[Try]:
        return [each for each in self.tries if each.result.excused]

    @property
    def unjudged(self) -> list[Record]:
        """Tries that have no verdict, and might have failed. An outage counts only where it left a call untried."""
        missed, tried = Counter(site for site, _ in self.misses), {each.site for each in self.tries}

        def counts(site: CallSite, record: Record) -> bool:
            if record.ending in ("outage", "harness"):
                is_given_up = site not in tried and (missed[site] >= _MISSES or not tried)
                return is_given_up and not (has_departed(record) or cannot_go_on(record))
            return was_met(self.fault, len(record.faults)) and (record.outcome == "unscored" or bool(record.unchecked))

        return [record for site, record in self.misses if counts(site, record)]

    def next_site(self) -> CallSite | None:
        """The least tried, unless only some calls seem to be weak: then the likeliest of those."""
        missed = Counter(site for site, _ in self.misses)
        usable = [site for site in self.sites if missed[site] < _MISSES]
        if not usable or len(self.misses) >= _MOST_MISSES + len(self.tries):
            return None
        balance: Counter[CallSite] = Counter()
        for number, each in enumerate(self.tries):
            balance[each.site] += _CONTROLS if each.result.harm else -_CONTROLS
            balance[each.site] -= self.sets[number].controls_failed if number < len(self.sets) else 0
        best = max(usable, key=lambda site: balance[site])
        if balance[best] > 0 and len(self.failures) < len(self.tries):
            return best
        visits = missed + Counter(each.site for each in self.tries)
        return min(usable, key=lambda site: visits[site])


class FaultSearch:
    def __init__(self, runner: ProbeRunner, tests: int, usual: tuple[int, int]) -> None:
        """`tests` counts every cell that may come. `usual` is the failures and the number of the baseline's trials."""
        self.cells: list[SearchCell] = []
        self._runner, self._tests, self._usual = runner, tests, usual
        self._controls: dict[Probe, TryResult | None] = {}

    async def decide(self, cells: Sequence[SearchCell]) -> bool:
        """False if it was stopped first."""
        self.cells += cells
        going = await self._try(cells)
        while going and (undecided := [cell for cell in cells if cell.verdict is None]):
            going = await self._try([cell for cell in undecided if cell.failures] or undecided)
        return going

    async def _try(self, cells: Sequence[SearchCell]) -> bool:
        """One more try of each, and the controls that are due."""
        runner, planned = self._runner, []
        for cell in cells:
            if (site := cell.next_site()) is None:
                cell.verdict = so_far(cell)
                continue
            point = site.origin, runner.served(site.origin, site.replies)
            planned.append((cell, site, Probe(*point, cell.draws[point], cell.at, cell.fault, site.call)))
            cell.draws[point] += 1
        going = await runner.run(probe for *_, probe in planned)
        for cell, site, probe in planned:
            if (record := runner.records.get(probe)) is None:
                continue
            result = result_of(record, runner.origins[site.origin])
            if result is None or not was_met(cell.fault, len(record.faults)):
                cell.misses.append((site, record))
            else:
                cell.tries.append(Try(site, probe, record, result))
        due = [cell for cell in cells if len(cell.failures) > 1 or self._is_novel(cell)]
        going = going and await runner.run(probe for cell in due for each in cell.tries for probe in each.controls)
        for cell in due:
            self._match(cell)
        self._judge()
        return going

    def _match(self, cell: SearchCell) -> None:
        records, origins = self._runner.records, self._runner.origins
        for each in cell.tries[len(cell.sets) :]:
            if not all(probe in records for probe in each.controls):
                return
            for probe in each.controls:
                if probe not in self._controls:
                    self._controls[probe] = result_of(records[probe], origins[probe.origin])
            # A try counts only if it came as far as the call, so a control must have too.
            reached = [self._controls[p] for p in each.controls if _calls(records[p], cell.at) > each.site.call]
            harms = [result.harm for result in reached if result is not None]
            longer = _longer(cell, each.site, origins[each.site.origin])
            cell.sets.append(matched.MatchedSet(bool(each.result.harm), sum(map(bool, harms)), len(harms), longer))

    def _p_value(self, cell: SearchCell) -> float:
        """A longer trial is allowed for only if the cell fails in a way that trials with no fault do too."""
        usual = {result.harm for result in self._controls.values() if result}
        is_usual = 2 * sum(each.result.harm in usual for each in cell.failures) >= len(cell.failures)
        return matched.p_value(cell.sets if is_usual else [each._replace(harmless=1.0) for each in cell.sets])

    def _judge(self) -> None:
        for cell in self.cells:
            cell.p = self._p_value(cell) if cell.sets and cell.verdict != "weakness" else cell.p
        highest = matched.threshold([cell.p for cell in self.cells], self._tests, LEVEL)
        for cell in self.cells:
            if cell.p <= highest and len(cell.tries) >= _FEWEST_TRIES:
                cell.verdict = "weakness"
            elif cell.verdict is None and len(cell.tries) >= _MOST_TRIES:
                cell.verdict = "doubtful"
            elif cell.verdict is None and self._is_cleared(cell):
                is_open = cell.unseen or cell.excused or cell.unjudged
                cell.verdict = "doubtful" if is_open else "no_drop" if cell.failures else "survived"

    def _is_cleared(self, cell: SearchCell) -> bool:
        """Wald's test, against the rate at which trials fail with no fault."""
        scored = [result for result in self._controls.values() if result is not None]
        failed, trials = self._usual[0] + sum(bool(result.harm) for result in scored), self._usual[1] + len(scored)
        own_failed, own = (sum(column) for column in zip((0, 0), *(each[1:3] for each in cell.sets), strict=True))
        usual = min(max((own_failed + _PRIOR * failed / max(trials, 1)) / (own + _PRIOR), 0.02), 0.9)
        support = matched.support(len(cell.failures), len(cell.tries), usual, _SPARED)
        calls = min(_MOST_CALLS, len({site.call for site in cell.sites}))
        is_enough = len(cell.tries) >= calls and support <= (cell.passes - 0.5) * math.log(_SPARED)
        return is_enough and not self._is_novel(cell)

    def _is_novel(self, cell: SearchCell) -> bool:
        """Whether it has done a harm that no control has. That is worth pursuing even if it is rare."""
        harms: set[Harm | None] = {each.result.harm for each in cell.failures}
        return bool(harms and harms - {result.harm for result in self._controls.values() if result})


def so_far(cell: SearchCell) -> CellVerdict:
    """Of a cell that gets no more tries."""
    return cell.verdict or ("doubtful" if cell.tries else "not_reached")


def _longer(cell: SearchCell, site: CallSite, origin: Record) -> float:
    """How many times as many replies a sound recovery may need as the control has left.

    A model that is shown an error needs a reply more to retry, and a flaky one may go wrong at any reply.
    """
    left = sum(map(is_reply, origin.model_calls)) - site.replies
    shown = sum(fault.kind not in (*RESHAPINGS, "redelivery") for fault in schedule_of(cell.at, cell.fault, 0))
    return (left + shown) / left if left > 0 and cell.at != MODEL else 1.0


def _calls(record: Record, at: str) -> int:
    if at == MODEL:
        return len(record.model_calls)
    return sum(tap_name(call, record) == at for call in record.own_calls)
