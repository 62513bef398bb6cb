"""Monitored traffic: each trace's spans, the trial that they make, and the order in which trials changed."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from surefoot.records import Record, Run, Task, summarise
from surefoot.store.serialise import pack_whole
from surefoot.store.store import StoreTables

_IN = "IN (SELECT value FROM json_each(?))"


class Change(NamedTuple):
    """Marks the latest version of a trace's trial. The trial's key is `TrialKey(trace, "baseline", 0)`."""

    number: int  # rises with every change, and is never used again
    run: str  # the run's id
    trace: str
    received: float  # Unix time of the last span or outcome that changed it
    rooted: bool  # its outermost span has come, so it has probably ended


class Traces(StoreTables):
    def changes(self, after: int = 0, limit: int = 500) -> list[Change]:
        """In order. A trial that changes again leaves its place and joins the end, without the grades added to it."""
        rows = self._db.execute(
            "SELECT change, runs.id, trace, received, rooted FROM traces JOIN runs ON runs.number = traces.run "
            "WHERE change > ? ORDER BY change LIMIT ?",
            (after, limit),
        )
        return [Change(number, run, trace, received, bool(rooted)) for number, run, trace, received, rooted in rows]

    def save_graded(self, change: Change, run: Run, record: Record, task: Task) -> bool:
        """Store a trial again, unless it has changed or expired since `change`."""
        with self._store.transaction():
            if not self._db.execute("SELECT 1 FROM traces WHERE change = ?", (change.number,)).fetchone():
                return False
            self._save_trial(run, record, task)
        return True

    def add_span(self, trace: str, id: str, ended: float, span: bytes) -> bool:
        """Whether it is news. Of two versions of a span the later one stands, whichever came first."""
        added = self._db.execute(
            "INSERT INTO spans VALUES (?, ?, ?, ?) ON CONFLICT (trace, id) DO UPDATE "
            "SET ended = excluded.ended, span = excluded.span WHERE (excluded.ended, excluded.span) > (ended, span)",
            (trace, id, ended, span),
        )
        return added.rowcount > 0

    def spans(self, trace: str) -> list[bytes]:
        return [span for (span,) in self._db.execute("SELECT span FROM spans WHERE trace = ? ORDER BY id", (trace,))]

    def save(self, trace: str, received: float, rooted: bool, trial: tuple[Run, Record, Task] | None) -> None:
        """What a trace's spans now amount to. A late span can move it to another service's run."""
        number = self._store._number(trial[0]) if trial else None
        with self._store.transaction():
            before = self._db.execute("SELECT run, received FROM traces WHERE trace = ?", (trace,)).fetchone()
            if before and before[0] not in (None, number):
                self._remove_trials([(before[0], trace)])
            self._db.execute(
                "INSERT OR REPLACE INTO traces (trace, run, received, rooted) VALUES (?, ?, ?, ?)",
                (trace, number, max(received, before[1]) if before else received, rooted),
            )
            if trial:
                self._store.save_tasks(trial[0], [trial[2]])
                self._save_trial(*trial)

    def expire(self, before: float, limit: int = 500) -> int:
        """Remove some of the traces to which nothing has been added since then, and say how many."""
        rows = self._db.execute("SELECT run, trace FROM traces WHERE received < ? LIMIT ?", (before, limit)).fetchall()
        if rows:
            with self._store.transaction():
                self._remove_trials(rows)
                for table in ("spans", "traces"):
                    self._db.execute(f"DELETE FROM {table} WHERE trace {_IN}", (json.dumps([row[1] for row in rows]),))
        return len(rows)

    def overwrite_deleted(self) -> None:
        """From now on. Otherwise SQLite may leave deleted text in the file's free pages."""
        self._db.execute("PRAGMA secure_delete = ON")

    def empty_log(self) -> None:
        """The write-ahead log holds earlier versions of pages."""
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _remove_trials(self, rows: Iterable[tuple[int | None, str]]) -> None:
        for row in rows:
            self._db.execute("DELETE FROM trials WHERE run = ? AND task = ?", row)
            self._db.execute("DELETE FROM tasks WHERE run = ? AND id = ?", row)

    def _save_trial(self, run: Run, record: Record, task: Task) -> None:
        summary, data = self._store._encode(summarise(record, task)), pack_whole(record, self._store.secrets)
        self._store._put_trial(run, record, summary, data)
