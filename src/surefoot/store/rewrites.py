"""What a model proposed for a search's text parameters, kept so that a resumed search does not pay again."""

from msgspec import Struct

from surefoot.records import Usage
from surefoot.store.store import StoreTables


class Rewrite(Struct, frozen=True):
    reply: str
    usage: Usage


class Rewrites(StoreTables):
    """A cache of rewrites, keyed by a digest of everything that each depends on."""

    def get(self, digest: str) -> Rewrite | None:
        return self._store._first(Rewrite, "SELECT rewrite FROM rewrites WHERE digest = ?", digest)

    def save(self, digest: str, rewrite: Rewrite) -> None:
        self._store._write("INSERT OR REPLACE INTO rewrites VALUES (?, ?)", digest, self._store._encode(rewrite))
