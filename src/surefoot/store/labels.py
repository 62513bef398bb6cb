"""Storing labels and criteria. Nothing is overwritten, so every earlier version is kept."""

from collections.abc import Iterable

from surefoot.records import Run
from surefoot.records.labels import Criterion, Label
from surefoot.store.store import StoreTables


class Labels(StoreTables):
    """Reads and writes labels and criteria. A `run` argument may be a Run or its id."""

    def add(self, *labels: Label) -> None:
        """Committed before it returns: all of them, or none."""
        rows = [(label.run, self._store._encode(label)) for label in labels]
        with self._store.transaction():
            self._db.executemany("INSERT INTO labels VALUES (?, ?)", rows)

    def history(self, run: Run | str) -> list[Label]:
        """Oldest first, with withdrawals."""
        return self._store._decoded(Label, "SELECT label FROM labels WHERE run = ? ORDER BY rowid", _id(run))

    def current(self, run: Run | str, criterion: str | None = None) -> list[Label]:
        return standing(label for label in self.history(run) if criterion in (None, label.criterion))

    def save_criterion(self, run: Run | str, criterion: Criterion) -> None:
        self._store._write("INSERT INTO criteria VALUES (?, ?)", _id(run), self._store._encode(criterion))

    def criteria_history(self, run: Run | str) -> list[Criterion]:
        return self._store._decoded(Criterion, "SELECT criterion FROM criteria WHERE run = ? ORDER BY rowid", _id(run))

    def criteria(self, run: Run | str) -> list[Criterion]:
        """The latest version of each, retired ones too."""
        return list({criterion.name: criterion for criterion in self.criteria_history(run)}.values())


def standing(history: Iterable[Label]) -> list[Label]:
    """Each labeller's latest label of each trial by each criterion, unless it was withdrawn."""
    latest = {(label.key, label.criterion, label.labeller, label.by_model): label for label in history}
    return [label for label in latest.values() if label.passed is not None]


def _id(run: Run | str) -> str:
    return run if isinstance(run, str) else run.id
