"""Finding the step after which success collapses, in few trials. Nothing here runs one.

A trial that keeps k recorded replies passes with some chance p(k). Step s is to blame if p(s) is far below p(s - 1).
A Bayesian model of one such drop chooses where to try next. It only proposes: a step is named after fresh pairs
of trials, one with its reply and one without, have won a bet that is fair if p(s - 1) <= p(s). By Ville's
inequality the error rate then holds however often we look, and whatever the true shape of p.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.special import entr

from surefoot.stats.estimator import Floats
from surefoot.studies.explain.replay.result import ReplayPoint

ERROR_RATE = 0.05
_SHARES = (0.75, 0.15, 0.1)  # of the error rate, for each step in turn that is put to the test
_STAKES = {1.0: 0.8, 0.7: 0.2}  # each with its share of the purse: the bold one is lost if the agent ever recovers
_BEFORE = {0.1: 0.08, 0.2: 0.12, 0.35: 0.2, 0.5: 0.2, 0.7: 0.2, 0.93: 0.2}  # the prior for p before the drop
_AFTER = {0.01: 0.75, 0.15: 0.17, 0.35: 0.08}  # and for the share of that which is left after it
_NO_DROP = 0.1  # the prior for each end: it never passes, or the drop lies beyond what can be replayed
_PROPOSED, _DROPPED, _GIVEN_UP = 0.75, 0.2, 0.9
_AT_ONCE, _PAIRS_AT_ONCE = 2, 3


class StepSearch:
    """Ask with `next` and tell with `add`. Batches do not depend on the concurrency, so a rerun asks for the same."""

    def __init__(self, steps: int, open_ended: bool = False) -> None:
        """It is `open_ended` unless the trial is known to fail with all `steps` replies kept."""
        self.found: int | None = None
        self._steps = steps
        self._passed: Counter[int] = Counter()
        self._tried: Counter[int] = Counter()
        self._testing: int | None = None
        self._bets: dict[int, list[int]] = {}  # pairs won and lost, in the order that the steps were proposed
        self._before = np.repeat(list(_BEFORE), len(_AFTER))
        self._after = self._before * np.tile(list(_AFTER), len(_BEFORE))
        # Row s: the drop is at step s. Row 0: it never passes. The last row: no drop among these steps.
        places = np.array([_NO_DROP, *[(1 - _NO_DROP) / steps] * steps, _NO_DROP * open_ended])
        self._belief = np.outer(places, np.outer(list(_BEFORE.values()), list(_AFTER.values())).ravel())
        self._belief[0, np.arange(len(self._after)) % len(_AFTER) > 0] = 0
        self._belief /= self._belief.sum()

    @property
    def never_passes(self) -> bool:
        return bool(self._belief[0].sum() >= _GIVEN_UP)

    @property
    def lies_beyond(self) -> bool:
        return bool(self._belief[-1].sum() >= _GIVEN_UP)

    def points(self) -> list[ReplayPoint]:
        return [ReplayPoint(kept, self._passed[kept], trials) for kept, trials in sorted(self._tried.items())]

    def next(self) -> list[int]:
        """For each trial to run now, the replies to keep. Empty once there is nothing more to learn."""
        if self.found is not None or self.never_passes or self.lies_beyond:
            return []
        belief = self._belief.sum(axis=1)
        if self._testing is not None and belief[self._testing] < _DROPPED:
            self._testing = None
        if self._testing is None and belief[best := 1 + int(belief[1:-1].argmax())] >= _PROPOSED:
            if best not in self._bets and len(self._bets) == len(_SHARES):
                return []
            self._testing = best
            self._bets.setdefault(best, [0, 0])
        if (step := self._testing) is None:
            return [self._most_telling()] * _AT_ONCE
        pairs = next((pairs for pairs in range(1, _PAIRS_AT_ONCE) if self._is_proved(step, pairs)), _PAIRS_AT_ONCE)
        return [step - 1, step] * pairs

    def add(self, batch: Sequence[int], passed: Sequence[bool | None]) -> None:
        """None for a trial that cannot be counted."""
        for kept, outcome in zip(batch, passed, strict=True):
            if outcome is not None:
                self._tried[kept] += 1
                self._passed[kept] += outcome
                chance = np.where(np.arange(self._steps + 2)[:, None] > kept, self._before, self._after)
                self._belief *= chance if outcome else 1 - chance
                self._belief /= self._belief.sum()
        if (step := self._testing) is not None:
            pairs = list(zip(passed[::2], passed[1::2], strict=True))
            self._bets[step][0] += pairs.count((True, False))
            self._bets[step][1] += pairs.count((False, True))
            self.found = step if self._is_proved(step) else None

    def _is_proved(self, step: int, further_wins: int = 0) -> bool:
        won, lost = self._bets[step]
        wealth = sum(
            share * (1 - stake) ** lost * (1 + stake) ** min(won + further_wins, 1000)
            for stake, share in _STAKES.items()
        )
        return wealth * ERROR_RATE * _SHARES[list(self._bets).index(step)] >= 1

    def _most_telling(self) -> int:
        """The trial whose outcome shares the most information with the place of the drop."""
        belief = self._belief.sum(axis=1)
        rows, kept = np.arange(self._steps + 2)[:, None], np.arange(self._steps + 1)
        passes = np.where(rows > kept, (self._belief @ self._before)[:, None], (self._belief @ self._after)[:, None])
        given = passes / np.maximum(belief, 1e-300)[:, None]
        return int((_entropy(passes.sum(axis=0)) - belief @ _entropy(given)).argmax())


def _entropy(chance: Floats) -> Floats:
    return np.asarray(entr(chance) + entr(1 - chance))
