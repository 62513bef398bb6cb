"""What candidate checks said of a run's trials, kept so that no verdict is paid for twice."""

from collections.abc import Mapping

from surefoot.records import Grade, Run
from surefoot.store.store import Store


class Verdicts:
    """A cache of one run's verdicts, keyed by a digest of everything that each depends on."""

    def __init__(self, store: Store, run: Run) -> None:
        self._store = store
        self._run = store._number(run)

    def get(self, digest: str) -> Grade | None:
        query = "SELECT grade FROM verdicts WHERE run = ? AND digest = ?"
        return self._store._first(Grade, query, self._run, digest)

    def save(self, grades: Mapping[str, Grade]) -> None:
        rows = [(self._run, digest, self._store._encode(grade)) for digest, grade in grades.items()]
        with self._store.transaction():
            self._store._db.executemany("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?)", rows)
