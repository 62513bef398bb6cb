"""`Measure`, a metric whose interval is not yet computed, and the wording that metrics share."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from surefoot.records import Metric
from surefoot.stats import Estimator, interval

_NAMED = 5


@dataclass(frozen=True)
class Measure:
    """An estimator with what a reader must know about it, or the reason why there is none."""

    estimator: Estimator | None
    reason: str | None = None
    hint: str | None = None
    note: str | None = None
    approximate: bool = False
    partial: bool = False
    unseen: str | None = None  # why it is partial though the suite asked for the whole, with the remedy
    inconclusive: bool = False
    parts: tuple[str, ...] = ()  # what it was worked out from, where that can differ between runs
    at_least: bool = False
    withheld: str | None = None  # why the estimator is only a bound, which can lose a comparison but is not shown

    def metric(self, *, level: float = 0.95, seed: int = 0) -> Metric:
        if self.estimator is None or self.withheld:
            return Metric(None, reason=self.withheld or self.reason, hint=self.hint, note=self.note)
        low, high = interval(self.estimator, level=level, seed=seed)
        unbounded = math.isinf(high) and not self.note
        return Metric(
            self.estimator.value,
            low if math.isfinite(low) else None,
            high if math.isfinite(high) else None,
            n=int(self.estimator.counted.sum()),
            note="too few tasks to give an upper bound" if unbounded else self.note,
            approximate=self.approximate,
            partial=self.partial,
            inconclusive=self.inconclusive,
            at_least=self.at_least,
        )


def unmeasured(reason: str, hint: str) -> Measure:
    return Measure(None, reason, hint)


NO_BASELINE = unmeasured(
    "no baseline trial was scored", "finish the run with --resume, or grade an import with `regrade`"
)


def count(number: float, noun: str) -> str:
    return f"{int(number):,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")


def natural(name: str) -> list[str | tuple[int, str]]:
    """A key that sorts airline/3 before airline/25."""
    parts = re.split("([0-9]+)", name)
    return [(len(part), part) if index % 2 else part for index, part in enumerate(parts)]


def notes(*parts: str | None) -> str | None:
    return "; ".join(part for part in parts if part) or None
