"""The sequential test may be looked at after every observation (Waudby-Smith and Ramdas, arXiv 2010.09686).

A gambler bets a fixed share of their wealth that each observation lies above a mark. If the true mean is no more
than the mark, the chance that they ever multiply their stake by 1/alpha is at most alpha (Ville's inequality). The
wealth here is the mean of nine gamblers who bet 10% to 90%, since the best share depends on the unknown effect.
"""

import math
from collections import Counter

_SHARES = tuple(tenths / 10 for tenths in range(1, 10))


class Bet:
    """A sequential test that the mean of independent observations, none of them below `floor`, is above `mark`."""

    def __init__(self, mark: float, floor: float, alpha: float = 0.05) -> None:
        self.won = False
        self._mark = mark
        self._floor = floor
        self._goal = len(_SHARES) / alpha
        self._logs = [0.0] * len(_SHARES)
        self._seen: Counter[float] = Counter()

    def add(self, value: float) -> None:
        self._seen[value] += 1
        if self.won:
            return
        if self._mark <= self._floor:  # one observation above the floor proves it
            self.won = value > self._mark
        elif value != self._mark:
            gain = (value - self._mark) / (self._mark - self._floor)
            self._logs = [log + math.log1p(share * gain) for log, share in zip(self._logs, _SHARES, strict=True)]
            self.won = self._reaches(self._logs)

    def bound(self) -> float:
        """The highest mark against which these observations win: a lower bound on the mean, however one stopped."""
        low, high = self._floor, max(self._seen, default=self._floor)
        for _ in range(40):
            mark = (low + high) / 2
            if mark <= self._floor:
                break
            gains = [((value - mark) / (mark - self._floor), times) for value, times in self._seen.items()]
            logs = [sum(times * math.log1p(share * gain) for gain, times in gains) for share in _SHARES]
            low, high = (mark, high) if self._reaches(logs) else (low, mark)
        return max(low, self._mark) if self.won else low

    def _reaches(self, logs: list[float]) -> bool:
        return sum(math.exp(min(log, 50)) for log in logs) >= self._goal
