"""The results of searches, and the tasks that each one held out."""

from collections.abc import Iterable

from surefoot.store.store import StoreTables


class Tunings(StoreTables):
    def save(self, id: str, held_out: Iterable[str], result: object) -> None:
        """`held_out` has a digest of each held-out task whose outcome the result shows."""
        row = id, self._store._encode(sorted(held_out)), self._store._encode(result)
        self._store._write("INSERT OR REPLACE INTO tunings VALUES (?, ?, ?)", *row)

    def held_out_by_others(self, id: str) -> list[frozenset[str]]:
        return self._store._decoded(frozenset[str], "SELECT held_out FROM tunings WHERE id != ?", id)
