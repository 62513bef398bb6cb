"""Power analysis: the sample size that gives an 80% chance of showing a claim, at the 5% level."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, variance

import numpy as np

POWER = 0.8
Z_LEVEL = NormalDist().inv_cdf(0.975)
Z_POWER = NormalDist().inv_cdf(POWER)
FEWEST_DIFFERING = 6  # tasks: with five, even all one way has p = 1/16
_MOST_FAILURES = 100_000
_MOST_REPEATS = 1000


def rate_bound(failures: int, trials: int) -> float:
    """The one-sided 95% upper bound on a rate, by Clopper and Pearson."""
    if failures >= trials:
        return 1.0
    # Every profile needs this, and SciPy takes longer to import than a small run takes.
    counts = np.arange(failures + 1)
    ways = np.concatenate([[0.0], np.cumsum(np.log((trials - counts[:-1]) / counts[1:]))])
    low, high = failures / trials, 1.0
    for _ in range(64):
        rate = min((low + high) / 2, 1 - 1e-16)
        chance = np.exp(ways + counts * math.log(rate) + (trials - counts) * math.log1p(-rate)).sum()
        low, high = (rate, high) if chance > 0.05 else (low, rate)
    return high


def clean_trials(rate: float) -> int:
    """The trials without a failure that rule out a failure rate."""
    return math.ceil(math.log(0.05) / math.log1p(-rate))


def trials_to_rule_out(rate: float, truth: float) -> tuple[int, int] | None:
    """The trials, and the most failures among them, that rule out `rate`. None if `truth` is above it or too near."""
    from scipy.stats import binom, nbinom

    for most in (100, _MOST_FAILURES) if truth < rate else ():
        failures = np.arange(most)
        trials = nbinom.ppf(0.95, failures + 1, rate) + failures + 1
        if (enough := np.flatnonzero(binom.cdf(failures, trials, truth) >= POWER)).size:
            return int(trials[enough[0]]), int(enough[0])
    return None


def within_variance(scores: Sequence[Sequence[float]]) -> float | None:
    """Of one trial about its task's mean. None without repeats."""
    repeated = [variance(own) for own in scores if len(own) > 1]
    return fmean(repeated) if repeated else None


def tasks_needed(difference: float, spread: float, step: float = 0.0) -> int:
    """For the paired test, where `spread` is the variance of one task's measured difference (Miller, 2411.00640).

    `step` is the smallest difference that a task can show. An exact test on coarse scores needs a few more tasks.
    """
    size = abs(difference)
    normal = (Z_LEVEL * math.sqrt(spread + size**2) + Z_POWER * math.sqrt(spread)) ** 2 / size**2
    return max(FEWEST_DIFFERING, math.ceil(normal + 2 * step / size))


def repeats_needed(difference: float, between: float, within: float, tasks: int) -> int | None:
    """Of each task on each side. `between` is the variance of the true differences, and `within` both sides' sum."""
    fits = (k for k in range(1, _MOST_REPEATS + 1) if tasks_needed(difference, between + within / k, 1 / k) <= tasks)
    return next(fits, None)
