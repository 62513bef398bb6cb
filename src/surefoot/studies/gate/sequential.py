"""The sequential test: draw a task at random, run it, bet on the result, and stop once the evidence is in.

It does no I/O. Whoever runs the trials takes draws from it and hands back their results, in any order.
"""

from collections import Counter, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from random import Random

from surefoot.metrics.measure import count
from surefoot.records import Metric, Summary
from surefoot.stats.betting import Bet
from surefoot.studies.gate.claims import Claim
from surefoot.studies.gate.result import Check, Verdict

ALPHA = 0.05


@dataclass
class Draw:
    number: int
    task: str
    repeats: range  # of the new version
    old_repeats: range
    new: list[Summary] = field(default_factory=list)
    old: list[Summary] = field(default_factory=list)

    @property
    def size(self) -> int:
        return len(self.repeats) + len(self.old_repeats)


class _Wager:
    """Both sides of one claim. The first to win decides it."""

    def __init__(self, claim: Claim, fail_alpha: float) -> None:
        self.claim = claim
        self.verdict: Verdict = "undecided"
        self._for = Bet(claim.passes_above, claim.floor, ALPHA)
        self._against = Bet(-claim.fails_below, -1.0, fail_alpha)
        self._draws = 0
        self._scored: list[float] = []

    def add(self, draw: Draw) -> None:
        if self.verdict != "undecided" or (self.claim.compares and not draw.old):
            return
        least, most = self.claim.observe(draw.new, draw.old)
        self._for.add(least)
        self._against.add(-most)
        self._draws += 1
        if least == most:
            self._scored.append(least)
        self.verdict = "fail" if self._against.won else "pass" if self._for.won else "undecided"

    def check(self) -> Check:
        if not self._scored:
            return self.claim.check(self.verdict, Metric(None, reason="no draw was scored"))
        value = sum(self._scored) / len(self._scored)
        metric = Metric(value, min(value, self._for.bound()), max(value, -self._against.bound()) + 0.0, n=self._draws)
        return self.claim.check(self.verdict, metric, count(self._draws, "draw"))


class Sequential:
    def __init__(
        self,
        claims: Sequence[Claim],
        tasks: Sequence[str],
        seed: int,
        max_trials: int,
        *,
        old_tasks: Collection[str] = (),
        first_repeat: int = 0,
        tests: int | None = None,
    ) -> None:
        """`tests` counts all the gate's statistical checks. Any one can fail it, so they share the 5%."""
        self.trials = 0
        self.drawn: Counter[str] = Counter()
        self._wagers = [_Wager(claim, ALPHA / (tests or len(claims))) for claim in claims]
        self._tasks = tasks
        self._old_tasks = old_tasks
        self._random = Random(seed)
        self._max_trials = max_trials
        self._first_repeat = first_repeat
        self._stride = max((claim.score.trials for claim in claims), default=1)
        self._waiting: deque[Draw] = deque()
        self._draws = 0

    @property
    def failed(self) -> bool:
        return any(wager.verdict == "fail" for wager in self._wagers)

    @property
    def decided(self) -> bool:
        return self.failed or all(wager.verdict == "pass" for wager in self._wagers)

    @property
    def settled_draws(self) -> int:
        return self._draws - len(self._waiting)

    def draw(self) -> Draw | None:
        """The next task to run, with repeats that it has never had. None once it is decided, or out of trials."""
        if self.decided:
            return None
        open = [wager.claim for wager in self._wagers if wager.verdict == "undecided"]
        size = max(claim.score.trials for claim in open)
        old_size = max((claim.score.trials for claim in open if claim.compares), default=0)
        if self.trials + size + old_size > self._max_trials:
            return None
        task = self._random.choice(self._tasks)
        first = self._first_repeat + self.drawn[task] * self._stride
        draw = Draw(
            self._draws, task, range(first, first + size), range(first, first + old_size * (task in self._old_tasks))
        )
        self._draws += 1
        self.drawn[task] += 1
        self.trials += draw.size
        self._waiting.append(draw)
        return draw

    def add(self, draw: Draw, trial: Summary, *, old: bool = False) -> None:
        """Results count in the order drawn, not the order finished: failures are often slower than passes."""
        (draw.old if old else draw.new).append(trial)
        while self._waiting and len((first := self._waiting[0]).new) + len(first.old) == first.size:
            self._waiting.popleft()
            if not self.failed:
                for wager in self._wagers:
                    wager.add(first)

    def checks(self) -> list[Check]:
        return [wager.check() for wager in self._wagers]
