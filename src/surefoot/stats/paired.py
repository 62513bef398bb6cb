"""A paired permutation test for a difference in a per-task mean, and Holm's correction.

A task that both sides tried equally often has the sign of its difference flipped. With unequal repeats the
difference is skewed even when nothing differs, and flipping it gives false alarms, so that task's trials are
dealt out afresh between the two sides instead.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from surefoot.stats.estimator import Floats

_DRAWS = 20_000
_EXACT_WORK = 1_000_000  # sums formed, before the exact distribution is given up for draws
_GRID = 720_720 * 2**10  # a multiple of 1 to 16, so that equal sums of pass rates fall on one point

_Null = tuple[tuple[float, ...], tuple[float, ...]]  # the values that a task's difference can take, and their chances


class PairedTest(NamedTuple):
    difference: float | None  # the mean over tasks of new minus old; None if no task has scores on both sides
    p: float  # two-sided
    tasks: int
    differing: int
    exact: bool  # otherwise `p` comes from seeded draws


def paired_test(old: Mapping[str, Sequence[float]], new: Mapping[str, Sequence[float]], *, seed: int = 0) -> PairedTest:
    """Each side maps a task to the scores of its trials. Only the tasks that have scores on both sides count."""
    pairs = [(old[task], new[task]) for task in sorted(old.keys() & new.keys()) if len(old[task]) and len(new[task])]
    if not pairs:
        return PairedTest(None, 1.0, 0, 0, True)
    differences = [math.fsum(b) / len(b) - math.fsum(a) / len(a) for a, b in pairs]
    if not all(map(math.isfinite, differences)):
        raise ValueError("scores must be finite")
    nulls: Counter[_Null] = Counter()
    shuffled: list[tuple[list[float], int]] = []
    for (a, b), difference in zip(pairs, differences, strict=True):
        if len(a) == len(b):
            if difference:
                nulls[(-abs(difference), abs(difference)), (0.5, 0.5)] += 1
        elif (distinct := len(set(pool := sorted([*a, *b])))) == 2:
            nulls[_hypergeometric_null(pool, len(b))] += 1
        elif distinct > 2:
            shuffled.append((pool, len(b)))
    total = math.fsum(differences)
    spans = [abs(value) for values, _ in nulls for value in values] + [pool[-1] - pool[0] for pool, _ in shuffled]
    step = 2.0 ** math.ceil(math.log2(max(spans, default=0.0) or 1.0)) / _GRID
    reach = abs(total) - step * len(pairs)  # rounding must not make an equal sum look smaller
    if exact := None if shuffled else _convolved(nulls, step):
        sums, chances = exact
        p = min(1.0, float(chances[np.abs(sums) >= reach].sum()))
    else:
        p = (1 + int((np.abs(_simulated(nulls, shuffled, seed)) >= reach).sum())) / (1 + _DRAWS)
    return PairedTest(total / len(pairs), p, len(pairs), sum(abs(d) > step for d in differences), bool(exact))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted p-values, in the order given. Rejecting those up to a level keeps any false alarm within that level."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for done, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = max(highest, min(1.0, (len(p_values) - done) * p_values[index]))
    return adjusted


def _hypergeometric_null(pool: list[float], new: int) -> _Null:
    """With two different scores, the number of high ones that the new side is dealt is hypergeometric."""
    size, highs, gap = len(pool), pool.count(pool[-1]), pool[-1] - pool[0]
    counts = range(max(0, highs + new - size), min(highs, new) + 1)
    return (
        tuple(gap * (count / new - (highs - count) / (size - new)) for count in counts),
        tuple(math.comb(highs, c) * math.comb(size - highs, new - c) / math.comb(size, new) for c in counts),
    )


def _convolved(nulls: Counter[_Null], step: float) -> tuple[Floats, Floats] | None:
    """Every sum that the differences can come to, with its chance, or None if there are too many."""
    sums, chances, work = np.zeros(1), np.ones(1), 0
    for (values, weights), tasks in nulls.items():
        points = np.rint(np.array(values) / step)
        for _ in range(tasks):
            if (work := work + len(sums) * len(points)) > _EXACT_WORK:
                return None
            sums, where = np.unique(np.add.outer(sums, points).ravel(), return_inverse=True)
            chances = np.bincount(where, np.outer(chances, weights).ravel()).astype(float)
    return sums * step, chances


def _simulated(nulls: Counter[_Null], shuffled: list[tuple[list[float], int]], seed: int) -> Floats:
    rng, sums = np.random.default_rng(seed), np.zeros(_DRAWS)
    for (values, weights), tasks in nulls.items():
        sums += rng.multinomial(tasks, weights, _DRAWS) @ np.array(values)
    for pool, new in shuffled:
        dealt = rng.permuted(np.tile(pool, (_DRAWS, 1)), axis=1)
        sums += dealt[:, :new].mean(axis=1) - dealt[:, new:].mean(axis=1)
    return sums
