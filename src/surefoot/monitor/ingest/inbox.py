"""A queue on disk of the requests that were acknowledged but are not yet in the store, a file for each.

Writing one never waits for the store's lock. It is removed only after the store has committed what it holds.
"""

import os
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from surefoot.store import Store

_UNFINISHED, _UNREADABLE = ".part", ".unreadable"
_LEAST_BYTES = 4096  # that a file takes
_ABANDONED_SECONDS = 3600


class Inbox:
    def __init__(self, store: Path) -> None:
        self.store = store
        self.folder = store / "inbox"
        self._prefix = f"{self.folder}{os.sep}"
        self._last = 0
        self._written: deque[tuple[str, int]] = deque()
        self._bytes = 0

    def open(self) -> None:
        """Before writing. What an earlier server left counts as backlog."""
        with Store(self.store):
            self.folder.mkdir(exist_ok=True)
        for path in self.waiting():
            with suppress(FileNotFoundError):
                self._count(str(path), path.stat().st_size)

    def put(self, form: str, body: bytes) -> None:
        self._last = max(time.time_ns(), self._last + 1)
        path = f"{self._prefix}{self._last}-{os.getpid()}.{form}"
        # Path and file objects would add to the time that every request takes.
        file = os.open(path + _UNFINISHED, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        try:
            rest = memoryview(body)
            while rest:
                rest = rest[os.write(file, rest) :]
        finally:
            os.close(file)
        os.rename(path + _UNFINISHED, path)  # noqa: PTH104
        self._count(path, len(body))

    def backlog(self) -> int:
        """In bytes."""
        while self._written and not os.access(self._written[0][0], os.F_OK):
            self._bytes -= self._written.popleft()[1]
        return self._bytes

    def waiting(self) -> list[Path]:
        """Oldest first."""
        names = sorted(path.name for path in self.folder.glob("[0-9]*-*.*"))
        return [self.folder / name for name in names if not name.endswith((_UNFINISHED, _UNREADABLE))]

    def set_aside(self, path: Path) -> Path:
        return path.rename(f"{path}{_UNREADABLE}")

    def sweep(self, expired: float | None) -> None:
        """Remove what was never acknowledged, and what was set aside before the time `expired`."""
        for ending, before in ((_UNFINISHED, time.time() - _ABANDONED_SECONDS), (_UNREADABLE, expired or 0)):
            for path in self.folder.glob(f"[0-9]*{ending}"):
                if received(path) < before:
                    path.unlink(missing_ok=True)

    def _count(self, path: str, size: int) -> None:
        self._written.append((path, max(size, _LEAST_BYTES)))
        self._bytes += self._written[-1][1]


def received(path: Path) -> float:
    return int(path.name.partition("-")[0]) / 1e9
