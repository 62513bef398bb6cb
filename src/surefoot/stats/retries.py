"""Retrying until a verifier accepts (Stroebl, Kapoor and Narayanan, arXiv 2411.17501).

An attempt at a task is right and accepted with chance a, wrong and accepted with chance w, or rejected with chance
b. The first accepted of K attempts is right with chance (1 - b^K) a / (a + w), and none is accepted with chance b^K.

Putting a task's observed shares into b^K overstates it, badly so with few repeats. Drawing K of its n trials without
replacement, as pass@k does, is unbiased for K up to n. Past n the trials say nothing without a model of the tasks.
"""

from typing import NamedTuple

import numpy as np

from surefoot.stats.estimator import Estimator, Floats, divide, mean


class Tallies(NamedTuple):
    """Counts of trials, as arrays with an entry for each task. Every task has at least one trial."""

    right: Floats  # accepted and right
    wrong: Floats  # accepted and wrong
    rejected: Floats

    @property
    def trials(self) -> Floats:
        return self.right + self.wrong + self.rejected


class Shares(NamedTuple):
    """The chance of each way that retrying can end, as arrays with an entry for each task."""

    right: Floats
    wrong: Floats
    abstained: Floats
    unknown: Floats  # the part of `abstained` that attempts beyond the task's trials could turn either way

    def reward(self, wrong_cost: float) -> Floats:
        return self.right - wrong_cost * self.wrong

    def estimators(self) -> tuple[Estimator, Estimator, Estimator]:
        """Right, wrong and abstained."""
        return (
            mean(self.right, high=self.right + self.unknown),
            mean(self.wrong, high=self.wrong + self.unknown),
            mean(self.abstained, low=self.abstained - self.unknown),
        )


def after(tallies: Tallies, attempts: int) -> Shares:
    """A task with fewer trials than `attempts` stops when they run out."""
    trials = tallies.trials
    abstained = np.ones(len(trials))
    for drawn in range(attempts):
        again = divide(np.maximum(tallies.rejected - drawn, 0), trials - drawn)
        abstained *= np.where(drawn < trials, again, 1.0)
    each = divide(1 - abstained, tallies.right + tallies.wrong)
    return Shares(each * tallies.right, each * tallies.wrong, abstained, abstained * (trials < attempts))


def ceiling(tallies: Tallies) -> Estimator:
    """The share right with endless attempts. A task never yet accepted counts as 0, and as 1 for the high end."""
    accepted = tallies.right + tallies.wrong
    return mean(divide(tallies.right, accepted), high=divide(tallies.right, accepted, 1.0))


def best_attempts(rewards: list[float]) -> int:
    """From the rewards of 0, 1, 2... attempts: the fewest that earn the most."""
    return next(attempts for attempts, reward in enumerate(rewards) if reward >= max(rewards) - 1e-12)
