"""The trials of one test, judged by the gate's sequential test as a suite of one task."""

from collections import Counter

from surefoot.errors import describe
from surefoot.pytest_plugin.marker import MarkerOptions
from surefoot.pytest_plugin.trial import TestTrial
from surefoot.records import Summary
from surefoot.records.trial import Outcome
from surefoot.studies.gate.claims import Claim
from surefoot.studies.gate.sequential import Sequential

_MOST_UNSCORED_IN_A_ROW = 5


class TestEvidence:
    def __init__(self, demand: MarkerOptions) -> None:
        claim = Claim.threshold("accuracy", demand.accuracy)
        assert claim is not None
        self.counts: Counter[Outcome] = Counter()
        self._test = Sequential([claim], ["test"], 0, demand.max_trials)
        self._draw = self._test.draw()
        self._unscored_in_a_row = 0
        self._kinds: Counter[tuple[object, ...]] = Counter()
        self._examples: dict[tuple[object, ...], TestTrial] = {}

    @property
    def wants_more(self) -> bool:
        return self._draw is not None and self._unscored_in_a_row < _MOST_UNSCORED_IN_A_ROW

    @property
    def verdict(self) -> str:
        return "fail" if self._test.failed else "pass" if self._test.decided else "undecided"

    def add(self, trial: TestTrial) -> None:
        assert self._draw is not None and trial.outcome != "skipped"
        self._test.add(self._draw, Summary(self._draw.task, trial.outcome))
        self._draw = self._test.draw()
        self.counts[trial.outcome] += 1
        self._unscored_in_a_row = self._unscored_in_a_row + 1 if trial.outcome == "unscored" else 0
        raised = trial.cause.call.excinfo
        place = [(str(entry.path), entry.lineno) for entry in raised.traceback[-1:]] if raised else []
        kind = (trial.outcome, type(trial.cause.error), *place)
        self._kinds[kind] += 1
        self._examples.setdefault(kind, trial)

    def commonest(self, outcome: Outcome) -> tuple[TestTrial, int]:
        """The first trial of the commonest kind, by exception and line, and how many were like it."""
        return next((self._examples[kind], n) for kind, n in self._kinds.most_common() if kind[0] == outcome)

    def summary(self) -> str:
        check, counts = self._test.checks()[0], self.counts
        scored, metric = counts["passed"] + counts["failed"], check.metric
        figures = "No trial was scored."
        if scored and metric:
            figures = (
                f"{counts['passed']:,} of {scored:,} scored trials passed "
                f"({metric.value:.3f}; 95% bounds {metric.low:.3f} and {metric.high:.3f})."
            )
        parts = [f"{self.verdict.upper()}: {check.finding}.", figures]
        if counts["unscored"] and (error := self.commonest("unscored")[0].cause.error):
            parts.append(f"{counts['unscored']:,} unscored, most often by {describe(error).splitlines()[0][:200]}.")
        if self.verdict == "undecided":
            parts.append(self._remedy())
        return " ".join(parts)

    def _remedy(self) -> str:
        if self._unscored_in_a_row >= _MOST_UNSCORED_IN_A_ROW:
            return f"It stopped after {self._unscored_in_a_row} unscored trials in a row. Fix their cause."
        first = "Unscored trials count against a pass: fix their cause. " if self.counts["unscored"] else ""
        return f"{first}Raise max_trials, improve the agent or lower accuracy. Rerunning until it passes shows nothing."
