"""Child processes that can be killed with all their descendants, and whose captured output is bounded."""

import asyncio
import os
import secrets
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from surefoot.records.secrets import tail

if TYPE_CHECKING:
    import psutil

MARK = "SUREFOOT_PROCESS"  # inherited by all that a process starts, so that even a daemon can be found
LOG_LENGTH = 4000
READ_BYTES = 2**16  # more is read than is stored, to find a key that lies across the cut, or a long stack's error


def new_mark() -> str:
    return secrets.token_hex(12)


def kill_family(pid: int, mark: str | None = None, *, spare_parent: bool = False) -> None:
    """Kill what a process of ours started, and unless it is spared, the process and its group."""
    import psutil

    family: list[psutil.Process] = []
    with suppress(psutil.Error):
        family = psutil.Process(pid).children(recursive=True)
    if not spare_parent and pid != os.getpid():
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
    for _ in range(10):  # what is being killed may still be forking
        family += _marked(mark, pid) if mark else []
        if not family:
            break
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        family = []
    if not spare_parent:
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)


def _marked(mark: str, but: int) -> "list[psutil.Process]":
    import psutil

    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if pid != but and (process := psutil.Process(pid)).environ().get(MARK) == mark:
                found.append(process)
    return found


class Tail:
    """A pipe for a child's output, of which only the end is kept."""

    def __init__(
        self, keep: int = READ_BYTES, most: int | None = None, on_flood: Callable[[], None] = lambda: None
    ) -> None:
        """After `most` bytes in all, nothing more is read."""
        self._room = most
        self._on_flood = on_flood
        self._read, self.write_end = os.pipe()
        os.set_blocking(self._read, False)
        self._keep = keep
        self._data = bytearray()
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._read, self._read_chunk)

    def _read_chunk(self) -> bool:
        try:
            chunk = os.read(self._read, 1 << 16)
        except BlockingIOError:
            return False
        if not chunk:
            self._loop.remove_reader(self._read)
        if self._room is not None:
            chunk, self._room = chunk[: max(0, self._room)], self._room - len(chunk)
            if self._room < 0:
                self._loop.remove_reader(self._read)
                self._on_flood()
        self._data += chunk
        del self._data[: -self._keep]
        return bool(chunk)

    def take(self) -> str:
        """The end of what has been written since the last time."""
        return tail(self.take_bytes().decode(errors="replace"), LOG_LENGTH)

    def take_bytes(self) -> bytes:
        for _ in range(16):
            if not self._read_chunk():
                break
        data, self._data = self._data, bytearray()
        return bytes(data)

    def close(self) -> None:
        self._loop.remove_reader(self._read)
        os.close(self._read)


def exit_reason(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    with suppress(ValueError):
        return f"was killed by {signal.Signals(-code).name}"
    return f"was killed by signal {-code}"
