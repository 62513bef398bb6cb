"""Surefoot's own model calls for one trial, from when each is paid for until the trial is stored with it."""

import secrets

from surefoot.records import NOTHING_USED, Run, Spend, TrialKey, Usage
from surefoot.store import Store
from surefoot.store.replies import JudgeReplies


class Overhead:
    """Where there is no store, as on a cluster's worker, it only adds them up."""

    def __init__(self) -> None:
        self.usage: dict[str, Usage] = {}  # by purpose

    def add(self, purpose: str, usage: Usage) -> None:
        self.usage[purpose] = self.usage.get(purpose, NOTHING_USED) + usage

    def earlier_reply(self, digest: str) -> str | None:
        return None

    def keep_reply(self, digest: str, reply: str) -> None:
        pass


class StoredOverhead(Overhead):
    """Each call goes on the run's bill at once, and each verdict is kept for a grading that has to be resumed."""

    def __init__(self, store: Store, run: Run, key: TrialKey) -> None:
        super().__init__()
        self._store = store
        self._run = run
        self._id = ""  # of its entry on the bill
        self._replies = JudgeReplies(store, run, key)
        self._asked: set[str] = set()

    def add(self, purpose: str, usage: Usage) -> None:
        super().add(purpose, usage)
        self._id = self._id or secrets.token_hex(8)
        self._store.save_spend(self._run, Spend(overhead=self.usage), self._id)

    def earlier_reply(self, digest: str) -> str | None:
        again = digest in self._asked  # a suite that asks one question twice wants two opinions
        self._asked.add(digest)
        return None if again else self._replies.get(digest)

    def keep_reply(self, digest: str, reply: str) -> None:
        self._replies.save(digest, reply)

    def settle(self, *, graded: bool) -> None:
        """Call it in the transaction that stores the trial, whose record now holds all of this usage."""
        if self._id:
            self._store.delete_spend(self._run, self._id)
            self._id, self.usage = "", {}
        if graded and self._asked:
            self._replies.clear()
