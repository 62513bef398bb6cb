"""Whether a signal is associated with failure, within strata of the same task and condition.

Each thing is a column of residuals that sum to zero in every stratum, and its score is their sum over the failed
trials. Plain residuals give the Cochran-Mantel-Haenszel test. Residuals against a clock give the log-rank test,
which compares a trial only with those that got as far, so that length alone does not count. Shuffling the outcomes
within strata and keeping the largest score each time allows for the number of columns (Westfall and Young).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.stats import Floats, divide

Flags = NDArray[np.bool_]
Whole = NDArray[np.int64]

_SHUFFLES = (199, 1999)
_SHUFFLED_TRIALS = 20_000_000  # in all, which decides between those two
_AT_ONCE = 1_000_000
_ROUNDING = 1e-4


class AssociationScore(NamedTuple):
    z: float
    column: NDArray[np.float32]  # over the trials of flaky strata, scaled to a variance of 1 under shuffling


class Strata:
    def __init__(self, stratum: Whole, failed: Flags) -> None:
        self.stratum, self.failed = stratum, failed
        self.sizes = np.bincount(stratum)
        share = self.mean(failed)
        self.flaky = (share > 0) & (share < 1)
        sizes = self.sizes[stratum]
        self._spread = divide(share * (1 - share) * sizes, sizes - 1)

    def total(self, values: Flags | Floats | Whole) -> Floats:
        """For each stratum."""
        return np.bincount(self.stratum, values, len(self.sizes)).astype(float)

    def mean(self, values: Flags | Floats | Whole, among: Flags | None = None) -> Floats:
        """For each trial, the mean in its stratum."""
        if among is None:
            return divide(self.total(values), self.sizes)[self.stratum]
        return divide(self.total(values * among), self.total(among))[self.stratum]

    def plain(self, values: Floats) -> float:
        """The z of a number that every trial has."""
        return self._scored(values - self.mean(values), 0.0).z

    def score(self, shown: Flags, among: Flags, clock: Whole | None = None) -> AssociationScore:
        """`clock` says when a trial first showed the thing or, if it never did, when its last chance was."""
        times = np.zeros(int(among.sum()), dtype=np.int64) if clock is None else clock[among]
        span = int(times.max(initial=0)) + 1
        moments, moment = np.unique(self.stratum[among] * span + times, return_inverse=True)
        owner = moments // span
        first, after = np.searchsorted(owner, owner, "left"), np.searchsorted(owner, owner, "right")

        def still_going(counts: NDArray[np.number]) -> Floats:
            running = np.append(0.0, np.cumsum(counts))
            return np.asarray(running[after] - running[:-1])

        going, events = still_going(np.bincount(moment)), np.bincount(moment, shown[among])
        failing = still_going(np.bincount(moment, self.failed[among])) / going
        hazard = np.append(0.0, np.cumsum(events / going))
        residuals = np.zeros(len(shown))
        residuals[among] = shown[among] - (hazard[moment + 1] - hazard[first[moment]])
        variance = divide(events * (going - events) * failing * (1 - failing), going - 1).sum()
        return self._scored(residuals, float(variance))

    def rate(self, shown: Flags, chances: Whole) -> AssociationScore:
        """For a thing that is equally likely at each chance, of which a trial had so many until it first showed."""
        hazard = divide(self.total(shown), self.total(chances))[self.stratum]
        variance = (hazard * (1 - hazard) * chances) @ (self.failed - self.mean(self.failed)) ** 2
        return self._scored(shown - hazard * chances, float(variance))

    def _scored(self, residuals: Floats, variance: float) -> AssociationScore:
        shuffled = float(self._spread @ residuals**2)
        if shuffled < 1e-9:
            return AssociationScore(0.0, np.zeros(int(self.flaky.sum()), dtype=np.float32))
        # Shuffling understates the variance where the trials that got this far are more evenly split than the rest.
        z = residuals[self.failed].sum() / max(shuffled, variance) ** 0.5
        return AssociationScore(float(z), (residuals[self.flaky] / shuffled**0.5).astype(np.float32))

    def p_values(self, scores: Sequence[AssociationScore]) -> Floats:
        """For each, the chance that any of them would score as high if outcomes were dealt at random."""
        order = np.argsort(self.stratum[self.flaky], kind="stable")
        stratum, failed = self.stratum[self.flaky][order], self.failed[self.flaky][order].astype(np.float32)
        columns = np.array([score.column[order] for score in scores]).T
        shuffles = int(np.clip(_SHUFFLED_TRIALS // len(order), *_SHUFFLES))
        rng, batch = np.random.default_rng(0), max(1, _AT_ONCE // len(order))
        largest = []
        for done in range(0, shuffles, batch):
            dealt = np.argsort(stratum + rng.random((min(batch, shuffles - done), len(order))), axis=1)
            largest.append((failed[dealt] @ columns).max(axis=1))
        below = np.searchsorted(np.sort(np.concatenate(largest)), [score.z - _ROUNDING for score in scores])
        return np.asarray((1 + shuffles - below) / (1 + shuffles))
