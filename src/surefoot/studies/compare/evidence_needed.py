"""What it would take to settle a comparison that is undecided."""

import math
from statistics import fmean, harmonic_mean, variance

from surefoot.metrics.catalogue import ACCURACIES, is_pass_rate
from surefoot.metrics.measure import count
from surefoot.stats import power
from surefoot.studies.compare.differences import Difference, PairedRuns, Scores
from surefoot.studies.compare.result import EvidenceNeeded

_TOO_SMALL = 0.005  # a difference in a pass rate that nobody would pay to find
_WORTH_FINDING = 0.05


def settling(pair: PairedRuns, key: str, found: Difference, unscored: int) -> EvidenceNeeded:
    seen, tasks = found.metric.value or 0.0, found.metric.n or 0
    size, size_text = abs(seen), "the size seen"
    if is_pass_rate(key) and size < _TOO_SMALL:
        size, size_text = _WORTH_FINDING, f"{_WORTH_FINDING * 100:g} points"
    finish = f"Score the {count(unscored, 'unscored trial')} first, since they count against either verdict. " * bool(
        unscored
    )
    scores = pair.scores(key)
    needs = None if not size else _by_interval(found, tasks) if scores is None else _by_test(*scores, size, key)
    if needs is None:
        return EvidenceNeeded(None, None, None, f"{finish}The data do not tell how many more tasks would settle it.")
    needed, repeats, why_not = needs
    if needed <= tasks and (unscored or size != abs(seen)):
        advice = finish.strip() or f"A difference of {size_text} would probably have shown with these tasks."
        return EvidenceNeeded(size, 0, None, advice)
    more = max(needed - tasks, math.ceil(tasks / 10))
    ways = f"about {count(more, 'more task')}" + (f", or {repeats:,} repeats of these" if repeats else "")
    advice = f"{finish}A real difference of {size_text} would probably show with {ways}.{why_not}"
    return EvidenceNeeded(math.copysign(size, seen), more, repeats, advice)


def _by_interval(found: Difference, tasks: int) -> tuple[int, None, str] | None:
    value = found.metric.value
    near = found.metric.low if value and value > 0 else found.metric.high
    if not value or near is None:
        return None
    error = abs(value - near) / power.Z_LEVEL
    return power.tasks_needed(value, tasks * error**2), None, ""


def _by_test(old: Scores, new: Scores, size: float, key: str) -> tuple[int, int | None, str] | None:
    tasks = [task for task in old if old[task] and new[task]]
    differences = [fmean(new[task]) - fmean(old[task]) for task in tasks]
    if len(tasks) < 2:
        return None
    sides = [[side[task] for task in tasks] for side in (old, new)]
    repeats = [harmonic_mean([len(own) for own in side]) for side in sides]
    step = 1 / min(repeats) if is_pass_rate(key) else 0.0
    spread = max(variance(differences), size * step - size**2)  # the least that a difference of this size brings
    needed = power.tasks_needed(size, spread, step)
    if sum(abs(difference) > 1e-12 for difference in differences) < power.FEWEST_DIFFERING:
        return needed, None, " Under six tasks differ, so more repeats cannot settle it."
    known = [found for side in sides if (found := power.within_variance(side)) is not None]
    if not known or key not in ("accuracy", "pass^1", "pass@1", *ACCURACIES):
        return needed, None, ""
    within = known[0], known[-1]  # a side with one repeat is taken to vary as the other does
    between = max(0.0, spread - sum(own / times for own, times in zip(within, repeats, strict=True)))
    enough = power.repeats_needed(size, between, sum(within), len(tasks))
    if enough is None:
        return needed, None, " More repeats would not do, since the difference varies from task to task."
    return needed, max(enough, math.floor(min(repeats)) + 1), ""
