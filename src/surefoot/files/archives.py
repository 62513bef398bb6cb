"""A file's bytes, unpacked as they are read, with a limit on how far an archive may expand."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from surefoot.errors import InputError

MAX_EXPANDED_BYTES = 16 * 2**30
MAX_RATIO = 400  # real logs stay well under this, and gzip cannot pass about 1,000
ALWAYS_ALLOWED_BYTES = 64 * 2**20


def check_expansion(path: Path | str, packed: int, expanded: int) -> None:
    if expanded > MAX_EXPANDED_BYTES or expanded > max(ALWAYS_ALLOWED_BYTES, packed * MAX_RATIO):
        raise InputError(
            f"{path}: the archive expands past the limit ({MAX_RATIO} times its size, or "
            f"{MAX_EXPANDED_BYTES >> 30} GB). If you trust it, unpack it first."
        )


class _Unpacking(io.RawIOBase):
    def __init__(self, path: Path, packed: IO[bytes]) -> None:
        self._path = path
        self._packed = packed
        self._gzip = gzip.GzipFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = self._gzip.readinto(buffer)
        except (EOFError, OSError, zlib.error):
            where = f"{self._path}, after {self._packed.tell():,} bytes"
            raise InputError(f"{where}: the gzip file is cut short or damaged. Copy or download it again.") from None
        check_expansion(self._path, self._packed.tell(), self._gzip.tell())
        return size


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """Gzip is recognised by its content, whatever the file is called."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: cannot read the file ({error.strerror}). Check the path.") from None
    with file:
        yield io.BufferedReader(_Unpacking(path, file), 2**20) if file.peek(2)[:2] == b"\x1f\x8b" else file


def bare_name(path: Path) -> Path:
    """Without a `.gz` ending."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path
