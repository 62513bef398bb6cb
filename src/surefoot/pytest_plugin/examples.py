"""Which of a test's trials to show, as pytest reports only one."""

from collections import Counter

from surefoot.pytest_plugin.trial import TestTrial


class Examples:
    def __init__(self) -> None:
        self._kinds: Counter[tuple[object, ...]] = Counter()
        self._first: dict[tuple[object, ...], TestTrial] = {}

    def add(self, trial: TestTrial) -> None:
        raised = trial.cause.call.excinfo
        place = [(str(entry.path), entry.lineno) for entry in raised.traceback[-1:]] if raised else []
        kind = (trial.outcome, type(trial.cause.error), *place)
        self._kinds[kind] += 1
        self._first.setdefault(kind, trial)

    def commonest(self, outcome: str) -> tuple[TestTrial, int]:
        """The first trial of the commonest kind, by exception and line, and how many were like it."""
        return next((self._first[kind], n) for kind, n in self._kinds.most_common() if kind[0] == outcome)
