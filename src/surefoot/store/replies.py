"""A judge's replies about a trial whose grading is unfinished, kept so that none is paid for twice."""

from surefoot.records import Run, TrialKey
from surefoot.store.store import Store


class JudgeReplies:
    """A cache of one trial's judge replies, keyed by a digest of the judge and the question."""

    def __init__(self, store: Store, run: Run, key: TrialKey) -> None:
        self._store = store
        self._trial = f"{run.id}/{key.condition}/{key.repeat}/{key.task}"

    def get(self, digest: str) -> str | None:
        query = "SELECT reply FROM judge_replies WHERE trace = ? AND digest = ?"
        return self._store._first(str, query, self._trial, digest)

    def save(self, digest: str, reply: str) -> None:
        query = "INSERT OR REPLACE INTO judge_replies VALUES (?, ?, ?)"
        self._store._write(query, self._trial, digest, self._store._encode(reply))

    def clear(self) -> None:
        self._store._write("DELETE FROM judge_replies WHERE trace = ?", self._trial)
