"""Whether the agent's confidence predicts its outcome, over the scored trials that have one.

calibration      = 1 - sum over ten equal bins of |sum of (confidence - outcome)| / trials
discrimination   = the chance that a passing trial has more confidence than a failing one; ties count half
brier_complement = 1 - mean of (confidence - outcome)^2

The bins are closed on the left. Noise inflates the measured calibration error, so the high end of that interval also
allows for what noise could have added. The interval of discrimination is reweighted to first order, through each
trial's rank among trials of the other outcome.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from surefoot.metrics.measure import NO_BASELINE, Measure, count, notes, unmeasured
from surefoot.metrics.table import Mask, TrialTable
from surefoot.records import Metric, Summary
from surefoot.records.profile import CalibrationBin, RiskPoint
from surefoot.stats import Bound, Estimator, Floats, divide, pooled, typical_size

_BINS = 10
_NUDGE = 1e-9  # keeps 0.3 and 0.7 in their own bins however they were computed
_RISK_POINTS = 20
_CLEAR_GAP = 3  # standard errors


def confidence_bin(trial: Summary) -> tuple[float, float] | None:
    """The edges of the bin that `Confidences` puts it in, if any."""
    if trial.outcome == "unscored" or trial.confidence is None or not 0 <= trial.confidence <= 1:
        return None
    number = min(int(trial.confidence * _BINS + _NUDGE), _BINS - 1)
    return number / _BINS, (number + 1) / _BINS


class Confidences:
    def __init__(self, table: TrialTable) -> None:
        self.table = table
        values = table.numbers(trial.confidence for trial in table.trials)
        self.known = table.scored & (values <= 1)
        self.values = np.where(self.known, values, 0)
        self.sizes = table.per_task(self.known)
        self.missing = int((table.scored & ~self.known).sum())
        self.asked = sum(any(purpose == "confidence" for purpose, _ in t.overhead) for t in table.trials if t.overhead)
        self.bin = np.minimum((self.values * _BINS + _NUDGE).astype(int), _BINS - 1)

    def brier_complement(self) -> Measure:
        scores = self.table.per_task(1 - (self.values - self.table.passed) ** 2, self.known)
        return self._measure(lambda: pooled(scores, self.sizes, self.table.unscored))

    def calibration(self) -> Measure:
        return self._measure(self._calibration)

    def discrimination(self) -> Measure:
        passed = self.table.passed[self.known]
        if passed.size and (passed.all() or not passed.any()):
            word, remedy = ("passed", "harder") if passed.all() else ("failed", "easier")
            return unmeasured(f"every trial with a confidence {word}", f"add {remedy} tasks")
        return self._measure(self._discrimination)

    def bins(self) -> list[CalibrationBin]:
        found = []
        for number in np.unique(self.bin[self.known]).tolist():
            inside = self.known & (self.bin == number)
            edges = number / _BINS, (number + 1) / _BINS
            found.append(
                CalibrationBin(*edges, int(inside.sum()), float(self.values[inside].mean()), self._share(inside))
            )
        return found

    def risk_coverage(self) -> list[RiskPoint]:
        """A point for each confidence stated, or for twenty evenly spaced by rank, the lowest threshold first."""
        stated = np.sort(self.values[self.known])
        thresholds = np.unique(stated)
        if len(thresholds) > _RISK_POINTS:
            thresholds = np.unique(stated[np.arange(_RISK_POINTS) * len(stated) // _RISK_POINTS])
        points = []
        for threshold in thresholds.tolist():
            kept = self.known & (self.values >= threshold)
            points.append(RiskPoint(threshold, int(kept.sum()) / len(stated), self._share(kept)))
        return points

    def _share(self, which: Mask) -> Metric:
        return Measure(pooled(self.table.per_task(self.table.passed, which), self.table.per_task(which))).metric()

    def _measure(self, estimate: Callable[[], Estimator]) -> Measure:
        if not self.table.scored.any():
            return NO_BASELINE
        if not self.known.any():
            if self.asked:
                return unmeasured(
                    f"the model was asked {count(self.asked, 'time')} and gave no readable confidence",
                    "return surefoot.Answer(output, confidence=...), or stop asking with confidence: false",
                )
            return unmeasured(
                "no trial stated a confidence",
                "return surefoot.Answer(output, confidence=...), or set confidence: true in the suite",
            )
        return Measure(estimate(), note=self._note)

    @cached_property
    def _note(self) -> str | None:
        scored = int(self.table.scored.sum())
        asked = int((self.table.mask(trial.confidence_asked for trial in self.table.trials) & self.known).sum())
        return notes(
            f"{self.missing:,} of {scored:,} scored trials had no confidence" if self.missing else None,
            f"confidence was asked afterwards in {asked:,} of {scored:,} trials" if asked else None,
            self.table.unscored_note,
        )

    def _calibration(self) -> Estimator:
        """Noise adds to every |gap|, so the value runs low, and reweighting alone would miss a calibrated agent.

        The high end therefore takes from the error what noise could have added: the signed deviation in a bin
        whose gap is clearly not zero, and the absolute deviation in the others.
        """
        table, error = self.table, self.values - self.table.passed
        gaps = [table.per_task(error, self.known & (self.bin == number)) for number in np.unique(self.bin[self.known])]
        everything = self.sizes + table.unscored
        seen = np.array([[gap.sum()] for gap in gaps]) / everything.sum()
        spread = [[np.linalg.norm(gap - centre * everything)] for gap, centre in zip(gaps, seen, strict=True)]
        clear = np.abs(seen) > _CLEAR_GAP * np.array(spread) / everything.sum()

        def low(totals: Floats) -> Floats:
            return np.clip(1 - divide(np.abs(totals[2:]).sum(axis=0) + totals[1], totals[0]), 0, 1)

        def high(totals: Floats) -> Floats:
            deviation = totals[2:] / totals[0] - seen
            noise = np.where(clear, -np.sign(seen) * deviation, np.abs(deviation)).sum(axis=0)
            best: Floats = 1 - np.abs(seen).sum() + noise + divide(totals[1], totals[0])
            return np.clip(best, 0, 1)

        size = typical_size(everything)
        columns, unseen = [everything, table.unscored, *gaps], [size, size] + [0.0] * len(gaps)
        value = 1 - sum(abs(float(gap.sum())) for gap in gaps) / float(self.sizes.sum())
        return Estimator(max(value, 0.0), self.sizes > 0, Bound(columns, unseen, low), Bound(columns, unseen, high))

    def _discrimination(self) -> Estimator:
        """A trial's placement is the share of the other outcome's trials that it is rightly ordered against.

        The mean placement of either outcome is the value, and under new weights the two means' changes add
        (DeLong's linearisation), so a task needs four numbers however many confidences there are.
        """
        table = self.table
        good, bad = self.known & table.passed, self.known & ~table.passed
        wins, goods = table.per_task(self._share_below(bad), good), table.per_task(good)
        losses, bads = table.per_task(1 - self._share_below(good), bad), table.per_task(bad)
        value = float(wins.sum() / goods.sum())

        def formula(totals: Floats) -> Floats:
            return np.clip(divide(totals[0], totals[1]) + divide(totals[2], totals[3]) - value, 0, 1)

        def bound(placement: float) -> Bound:
            lost, good_size, bad_size = table.unscored, typical_size(goods), typical_size(bads)
            columns = wins + placement * lost, goods + lost, losses + placement * lost, bads + lost
            return Bound(columns, (placement * good_size, good_size, placement * bad_size, bad_size), formula)

        return Estimator(value, self.sizes > 0, bound(0.0), bound(1.0))

    def _share_below(self, others: Mask) -> Floats:
        ordered = np.sort(self.values[others])
        ranks = np.searchsorted(ordered, self.values, "left") + np.searchsorted(ordered, self.values, "right")
        return ranks / (2.0 * len(ordered))
