"""From the cells of a search to what is reported: the matrix, the weaknesses and what was never reached."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from scipy.special import betaincinv

from surefoot.conditions.schedules import MODEL
from surefoot.metrics.coverage import how_to_reach
from surefoot.records import Metric, Record, Summary
from surefoot.records.coverage import Coverage
from surefoot.records.summary import is_steering
from surefoot.records.writes import effective
from surefoot.studies.explain.refs import TrialRef
from surefoot.studies.explain.replay.trials import has_departed
from surefoot.studies.stress import words
from surefoot.studies.stress.places import FaultPlace
from surefoot.studies.stress.result import HARMS, StressCell, Unreached, Weakness
from surefoot.studies.stress.search import SearchCell, Try, so_far


def cell_of(cell: SearchCell) -> StressCell:
    worst = _telling(cell) if cell.failures else next(iter(cell.unseen or cell.excused or cell.tries), None)
    return StressCell(
        at=cell.at,
        fault=cell.fault,
        verdict=so_far(cell),
        tries=len(cell.tries),
        failed=len(cell.failures),
        controls=sum(each.controls for each in cell.sets),
        controls_failed=sum(each.controls_failed for each in cell.sets),
        harm=worst.result.harm if worst else None,
        trial=TrialRef.of(worst.record) if worst else None,
        reason=None if cell.tries else _why_unreached(cell),
    )


def weakness_of(
    cell: SearchCell, writes: bool, origin: Callable[[Try], Record], command: Callable[..., str]
) -> Weakness:
    counts, worst = cell_of(cell), _telling(cell)
    result, harms = worst.result, Counter(each.result.harm for each in cell.failures)
    assert result.harm is not None
    right = sum(call.name == cell.at for call in effective(origin(worst).tool_calls))
    return Weakness(
        at=cell.at,
        fault=cell.fault,
        harm=result.harm,
        summary=f"{words.summary(cell.at, [cell.fault], result)}, in {harms[result.harm]} of {counts.tries} tries",
        tries=counts.tries,
        failed=counts.failed,
        rate=_rate(counts.failed, counts.tries),
        controls=counts.controls,
        controls_failed=counts.controls_failed,
        control_rate=_rate(counts.controls_failed, counts.controls),
        p=cell.p,
        harms={harm: harms[harm] for harm in HARMS if harms[harm]},
        tasks=list(dict.fromkeys(each.record.task for each in cell.failures)),
        trial=TrialRef.of(worst.record),
        call=worst.site.call + 1,
        detail=result.detail,
        rule=result.rule,
        repeated=result.repeated,
        writes=right if result.missed == cell.at and not result.ignored_key else None,
        remedy=words.remedy(cell.at, cell.fault, result, writes),
        reproduce=command("--at", cell.at, "--fault", cell.fault, "--task", worst.record.task, "--fresh"),
    )


def _telling(cell: SearchCell) -> Try:
    """A try that did the worst harm which is no rarity here, since a flaky agent does others with no fault at all."""
    counts = Counter(each.result.harm for each in cell.failures)
    harm = next(harm for harm in HARMS if counts[harm] >= min(max(2, len(cell.failures) / 4), max(counts.values())))
    alike = [(number, each) for number, each in enumerate(cell.tries) if each.result.harm == harm]
    return min(alike, key=lambda found: found[0] < len(cell.sets) and cell.sets[found[0]].controls_failed)[1]


def _rate(failed: int, tries: int) -> Metric:
    """Clopper and Pearson's interval. The tries go where the failures are, and stop on the evidence."""
    low = float(betaincinv(failed, tries - failed + 1, 0.025)) if failed else 0.0
    high = float(betaincinv(failed + 1, tries - failed, 0.975)) if failed < tries else 1.0
    return Metric(failed / tries, low, high, n=tries, approximate=True)


def _why_unreached(cell: SearchCell) -> str:
    if not cell.misses:
        return "the study stopped first"
    record = cell.misses[-1][1]
    if has_departed(record):
        return "the agent departed from its record before the fault"
    if record.outcome == "unscored" or record.unchecked:
        return f"its trials got no verdict ({why_unjudged(record)})"
    if "+" in cell.fault and record.faults:
        return "the agent makes no call after the first fault"
    return "the agent did not make the call again, or the fault changed nothing that it saw"


def why_unjudged(record: Record) -> str:
    ungraded = (grade.reason for grade in record.grades if grade.passed is None)
    return next(ungraded, None) or record.error or "a rule could not be checked"


def unreached(
    places: Sequence[FaultPlace],
    baseline: Sequence[Summary],
    sound: Sequence[Summary],
    tasks: Sequence[str],
    coverage: Coverage,
) -> Iterator[Unreached]:
    """`sound` are the trials of the baseline that passed and kept the rules."""
    reached = {place.at for place in places}
    known = {*coverage.offered, *coverage.marked, *coverage.called} - {*coverage.unreachable}
    if names := coverage.unreachable:
        yield Unreached("place", names, f"seen only in model traffic. {how_to_reach(names, coverage)}")
    known -= {name for name in known if is_steering(name) and name not in coverage.marked}
    # A framework may offer a tool under a longer name.
    if names := sorted(name for name in known if not any(map(name.endswith, reached - {MODEL}))):
        yield Unreached(
            "place", names, "no passing trial calls it, other than from inside a tool. Add a task that does"
        )
    if MODEL not in reached and sound:
        yield Unreached("place", [MODEL], "no call to a model was seen")
    if not known and not coverage.unreachable:
        yield Unreached("place", ["tools"], f"none was seen. {how_to_reach(['tools'], coverage)}")
    tried = {trial.task for trial in baseline}
    if names := [task for task in tasks if task in tried - {trial.task for trial in sound}]:
        yield Unreached("task", names, "no trial passed and kept the rules, even with no fault")
    if names := [task for task in tasks if task not in tried]:
        yield Unreached("task", names, "the study stopped first")
