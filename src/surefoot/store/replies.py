"""A judge's replies about a trial whose grading is unfinished, kept so that none is paid for twice."""

from surefoot.records import Run, TrialKey
from surefoot.store.store import Store


class JudgeReplies:
    """Each is filed under a digest of the judge and the question."""

    def __init__(self, store: Store, run: Run, key: TrialKey) -> None:
        self._store = store
        self._trial = f"{run.id}/{key.condition}/{key.repeat}/{key.task}"

    def get(self, digest: str) -> str | None:
        query = "SELECT reply FROM judge_replies WHERE trace = ? AND digest = ?"
        return next(iter(self._store._decoded(str, query, self._trial, digest)), None)

    def save(self, digest: str, reply: str) -> None:
        with self._store.transaction():
            row = self._trial, digest, self._store._encode(reply)
            self._store._db.execute("INSERT OR REPLACE INTO judge_replies VALUES (?, ?, ?)", row)

    def clear(self) -> None:
        with self._store.transaction():
            self._store._db.execute("DELETE FROM judge_replies WHERE trace = ?", (self._trial,))
