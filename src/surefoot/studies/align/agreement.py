"""A judge's verdicts against people's (EvalGen, arXiv 2404.12272). Intervals reweight whole tasks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from surefoot.metrics.measure import Measure
from surefoot.records import Metric
from surefoot.records.profile import Agreement
from surefoot.stats import Bound, Estimator, Floats, combine, divide, pooled, typical_size
from surefoot.stats.estimator import numbered

FEW = 10  # tasks with a label of each class; with fewer, a rate's interval can span more than half of its range
VerdictPair = tuple[str, bool, bool]  # a task, whether people passed an output of it, and whether the judge did


def agreement(pairs: Iterable[VerdictPair], ties: Sequence[tuple[str, bool]] = ()) -> Agreement:
    """`ties` are the task and the judge's verdict of each output that people split evenly on.

    Those are the hard ones, so each counts against the judge at one end of an interval, and for it at the other.
    """
    rows = list(pairs)
    tasks = numbered([*(task for task, _, _ in rows), *(task for task, _ in ties)])

    def cells_of(verdicts: list[tuple[bool, bool]]) -> Floats:
        cells = np.zeros((4, tasks.max(initial=-1) + 1))
        places = np.array([2 * human + judge for human, judge in verdicts], dtype=np.int64)
        np.add.at(cells, (places, tasks[: len(places)]), 1)
        return cells

    known = [(human, judge) for _, human, judge in rows]
    cells = cells_of(known)
    worst, best = (cells_of(known + [(judge == agrees, judge) for _, judge in ties]) for agrees in (False, True))

    def bounded(of: Callable[[Floats], Estimator], low: Floats, high: Floats) -> Estimator:
        return replace(of(cells), low=of(low).low, high=of(high).high)

    both_fail, missed, false_failures, both_pass = cells
    failed, passed = both_fail + missed, false_failures + both_pass
    coverage = bounded(lambda each: pooled(each[0], each[0] + each[1]), worst, best) if failed.any() else None
    false_rate = bounded(lambda each: pooled(each[2], each[2] + each[3]), best, worst) if passed.any() else None
    few_failed, few_passed = (bool(np.count_nonzero(side) < FEW) for side in (failed, passed))
    reason = f"no labelled output was {'failed' if coverage is None else 'passed'}" if rows else "there are no labels"

    def metric(estimator: Estimator | None, few: bool) -> Metric:
        return Measure(estimator, reason, "label more outputs", inconclusive=few).metric()

    kappa, alignment = None, None
    if coverage and false_rate:
        kappa, alignment = bounded(_kappa_estimator, worst, best), combine(_harmonic, [coverage], [false_rate])
    return Agreement(
        kappa=metric(kappa, few_failed or few_passed),
        coverage=metric(coverage, few_failed),
        false_failure_rate=metric(false_rate, few_passed),
        alignment=metric(alignment, few_failed or few_passed),
        both_pass=int(both_pass.sum()),
        both_fail=int(both_fail.sum()),
        missed=int(missed.sum()),
        false_failures=int(false_failures.sum()),
        ties=len(ties),
    )


def _harmonic(coverage: Floats, false_rate: Floats) -> Floats:
    return divide(2 * coverage * (1 - false_rate), coverage + 1 - false_rate)


def _kappa(totals: Floats) -> Floats:
    a, b, c, d = totals
    return divide(2 * (a * d - b * c), (a + b) * (b + d) + (a + c) * (c + d))


def _kappa_estimator(cells: Floats) -> Estimator:
    """The unseen task is all disagreement for the low end, and all agreement for the high."""
    sizes = cells.sum(axis=0)
    half, columns = typical_size(sizes) / 2, list(cells)
    return Estimator(
        float(_kappa(cells.sum(axis=1, keepdims=True))[0]),
        sizes > 0,
        Bound(columns, (0, half, half, 0), _kappa),
        Bound(columns, (half, 0, 0, half), _kappa),
    )
