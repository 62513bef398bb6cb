"""Finds which of many small tables differ: Fisher's exact test, with control of the false discovery rate.

Five trials against five cannot give p under 0.008, so Holm's correction over fifty tasks would never name one.
Yet most tasks could not have given a small p whatever happened, and need not be paid for. The step-up procedure
of Döhler, Durand and Roquain (arXiv 1706.08250) counts only what each test could have given.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from surefoot.stats.estimator import Floats

Counts = tuple[int, int, int, int]  # passes and trials of one side, then of the other
_SLACK = 1 + 1e-9


def fisher(counts: Counts) -> float:
    """Two-sided."""
    first, p_values = _p_values(*_margins(counts))
    return float(p_values[counts[0] - first])


def discoveries(tables: Sequence[Counts], level: float = 0.05) -> list[bool]:
    if not tables:
        return []
    observed = np.array([fisher(counts) for counts in tables])
    kinds = [(np.sort(_p_values(*margins)[1]), times) for margins, times in Counter(map(_margins, tables)).items()]
    cuts = np.unique(np.concatenate([attainable for attainable, _ in kinds]))
    cuts = cuts[cuts < 0.5]
    times = np.array([times for _, times in kinds], dtype=float)
    # The chance that a test's p is at most a cut is the largest p that it can take up to there.
    chances = np.array([np.append(0, own)[np.searchsorted(own, cuts * _SLACK, side="right")] for own, _ in kinds])
    allowed = np.flatnonzero(times @ (chances / (1 - chances)) <= level * len(tables))
    if not allowed.size:
        return [False] * len(tables)
    cuts, chances = cuts[: allowed[-1] + 1], chances[:, : allowed[-1] + 1]
    expected = (times / (1 - chances[:, -1])) @ chances
    found = np.searchsorted(np.sort(observed), cuts * _SLACK, side="right")
    cut = cuts[(expected <= level * found) & (found > 0)].max(initial=-1.0)
    return [bool(p <= min(cut * _SLACK, level)) for p in observed]


def _margins(counts: Counts) -> tuple[int, int, int]:
    return counts[0] + counts[2], counts[1], counts[3]


@lru_cache(maxsize=4096)
def _p_values(passes: int, left: int, right: int) -> tuple[int, Floats]:
    """The fewest passes that the left side can have, and p for that and each number above."""
    first = max(0, passes - right)
    logs = np.array(
        [
            -sum(math.lgamma(cell + 1) for cell in (own, left - own, passes - own, right - passes + own))
            for own in range(first, min(passes, left) + 1)
        ]
    )
    chances = np.exp(logs - logs.max())
    ordered = np.sort(chances)
    totals = np.cumsum(ordered)
    return first, totals[np.searchsorted(ordered, chances * _SLACK, side="right") - 1] / totals[-1]
