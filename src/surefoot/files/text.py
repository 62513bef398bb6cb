"""A text file's characters, however it was saved."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from surefoot.errors import InputError
from surefoot.files.archives import open_bytes

MAX_TEXT_BYTES = 256 * 2**20

_CHUNK = 2**20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# What other code pages look like when read as cp1252: whole words of accents, or signs inside words.
_NOT_WESTERN = re.compile(
    r"[À-ÖØ-öø-ÿ][^\x00-\x7f]{3}|[a-z][ŽŸŠŒƒ‡ˆ‰¥]|[a-zA-Z][³¹¿¾‚„][a-z]|[‚ƒ][^\x00-\x7f][‚ƒ]|\ufffd"  # noqa: RUF001
)


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    with open_text(path) as stream:
        text = stream.read(limit + 1)
    if len(text) > limit:
        raise InputError(f"{path}: the file is over the limit of {limit >> 20} MB. Split it.")
    return text


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """UTF-8, UTF-16, UTF-32 or cp1252 of any size, gzipped or not, with any line endings made `\\n`."""
    with open_bytes(path) as file:
        yield io.TextIOWrapper(io.BufferedReader(_AsUtf8(path, file), 2**16), "utf-8")


class _AsUtf8(io.RawIOBase):
    """Without a byte-order mark, the encoding is settled at the first bytes that are not ASCII, however late."""

    def __init__(self, path: Path, file: io.BufferedReader) -> None:
        self._path, self._file = path, file
        self._ready = memoryview(b"")
        self._line = 1
        encoding = _marked(file.peek(4)[:4])
        self._decoder = codecs.getincrementaldecoder(encoding)() if encoding else None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._ready:
            chunk = self._file.read(_CHUNK)
            self._ready = memoryview(self._converted(chunk))
            if not chunk:
                break
        size = min(len(buffer), len(self._ready))
        buffer[:size], self._ready = self._ready[:size], self._ready[size:]
        return size

    def _converted(self, chunk: bytes) -> bytes:
        if self._decoder is None and not chunk.isascii():
            chunk += self._file.read(4)  # so that a first accent at the very end is seen whole
            self._decoder = codecs.getincrementaldecoder(self._encoding(chunk))()
        if self._decoder is not None:
            try:
                chunk = self._decoder.decode(chunk, final=not chunk).encode()
            except UnicodeDecodeError as error:
                cause = "the text is damaged, or mixes encodings" if chunk else "the file is cut short in a character"
                raise self._error(chunk[: error.start], cause) from None
        # A model's output may hold a stray NUL. Binary files, and files that a crash padded, hold many.
        if (at := chunk.find(b"\0")) >= 0 and (b"\0\0" in chunk or chunk.count(0) * 50 > len(chunk)):
            raise self._error(chunk[:at], "this is not text (it holds NUL bytes)")
        self._line += chunk.count(b"\n")
        return chunk

    def _encoding(self, chunk: bytes) -> str:
        if b"\0\0" in chunk:
            return "latin-1"  # any bytes pass, and are then refused as binary
        text = codecs.getincrementaldecoder("utf-8")("replace").decode(chunk, final=len(chunk) < _CHUNK)
        broken = text.count("\ufffd") - chunk.count("\ufffd".encode())
        if broken <= len(text) - len(text.encode("ascii", "ignore")) - broken:
            return "utf-8"
        if odd := _NOT_WESTERN.search(chunk.decode("cp1252", "replace")):
            from charset_normalizer import from_bytes

            guess = from_bytes(chunk[max(0, odd.start() - 2**14) : odd.start() + 2**14]).best()
            perhaps = f" (perhaps {guess.encoding})" if guess else ""
            raise self._error(chunk[: odd.start()], f"the text is in an old encoding that cannot be told{perhaps}")
        return "cp1252"

    def _error(self, before: bytes, cause: str) -> InputError:
        line = self._line + before.count(b"\n")
        return InputError(f"{self._path}, line {line}: {cause}. Save it again as UTF-8.")


def _marked(start: bytes) -> str | None:
    marked = next((name for mark, name in _MARKS if start.startswith(mark)), None)
    if marked is None and start[:2].count(0) == 1:
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    return marked
