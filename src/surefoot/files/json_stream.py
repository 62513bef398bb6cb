"""JSON and JSON Lines of any size, read a piece at a time.

Each piece goes through the standard library's decoder. Streaming parsers such as ijson refuse the NaN that Python
programs write into their logs.
"""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from surefoot.errors import InputError
from surefoot.records.values import MAX_DEPTH

MAX_PIECE_CHARACTERS = 128 * 2**20
_CHUNK = 2**20
_SPACE = re.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder(strict=False)


class Piece(NamedTuple):
    path: str  # such as "samples.*" or "eval"; empty for a whole document
    key: str | int | None  # its key or index in its container
    value: Any
    line: int


def pieces(text: IO[str], name: Path | str, split: Collection[str] = ()) -> Iterator[Piece]:
    """Every value of every document in `text`, in order, with containers opened only on the way to a `split` path.

    `*` stands for any index or key. With "samples.*", each sample is a piece, and so is each key beside "samples".
    """
    reader = _Reader(text, name)
    patterns = [pattern.split(".") for pattern in split]
    while reader.peek():
        yield from _walk(reader, patterns, (), None)


def members(text: IO[str], name: Path | str) -> Iterator[tuple[str | None, str | int | None, Piece]]:
    """What is two levels down in the first document, an object, with both keys. A plain value has no second key.

    If another document follows, the last item has no keys at all.
    """
    reader = _Reader(text, name)
    for outer in _keys(reader, "{"):
        for piece in _walk(reader, [["*"]], (), None):
            yield str(outer), piece.key, piece
    if reader.peek():
        yield None, None, Piece("", None, None, reader.line())


def _walk(
    reader: "_Reader", patterns: list[list[str]], path: tuple[str, ...], key: str | int | None
) -> Iterator[Piece]:
    opener, depth = reader.peek(), len(path)
    deeper = [pattern for pattern in patterns if len(pattern) > depth and (opener == "{" or pattern[depth] == "*")]
    if not deeper or opener not in ("[", "{"):
        line = reader.line()
        yield Piece(".".join(path), key, reader.value(), line)
        return
    for inner in _keys(reader, opener):
        named = [pattern for pattern in deeper if pattern[depth] == inner]
        wild = [] if named else [pattern for pattern in deeper if pattern[depth] == "*"]
        yield from _walk(reader, named or wild, (*path, "*" if wild else str(inner)), inner)


def _keys(reader: "_Reader", opener: str) -> Iterator[str | int]:
    """Each key or index of the container that opens here. The caller reads its value before asking for the next."""
    closer, index = "]" if opener == "[" else "}", 0
    reader.take(opener)
    while reader.peek() != closer:
        if index:
            reader.take(",")
        key: str | int = index
        if opener == "{":
            reader.expect('"')
            key = reader.value()
            reader.take(":")
        yield key
        index += 1
    reader.take(closer)


class _Reader:
    def __init__(self, text: IO[str], name: Path | str) -> None:
        self._text, self._name = text, name
        self._buffer, self._at = "", 0
        self._line, self._counted = 1, 0

    def line(self, at: int | None = None) -> int:
        at = self._at if at is None else at
        self._line += self._buffer.count("\n", self._counted, at)
        self._counted = at
        return self._line

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while True:
            self._at = _SPACE.match(self._buffer, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._buffer) or not self._more():
                return self._buffer[self._at : self._at + 1]

    def expect(self, character: str) -> None:
        if (found := self.peek()) != character:
            raise self._error(f"Expecting {character}", self._at, cut=not found)

    def take(self, character: str) -> None:
        self.expect(character)
        self._at += 1

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or len(self._buffer) - error.pos < 12
                if cut and self._more():
                    continue
                cut = cut and (error.msg.startswith("Unterminated") or self._buffer.rstrip()[-1:] not in ("}", "]"))
                raise self._error(error.msg, error.pos, cut) from None
            except RecursionError:
                raise self._too_deep() from None
            except ValueError:
                raise self._error("a number is too long", self._at, cut=False) from None
            if isinstance(value, int | float) and len(self._buffer) - end < 3 and self._more():
                continue  # the number may go on
            openers = self._buffer.count("[", self._at, end) + self._buffer.count("{", self._at, end)
            if openers > MAX_DEPTH and _is_too_deep(value):
                raise self._too_deep()
            self._at = end
            return value

    def _more(self) -> bool:
        waiting = len(self._buffer) - self._at
        if waiting > MAX_PIECE_CHARACTERS:
            raise InputError(
                f"{self._name}, line {self.line()}: one entry is over the limit of {MAX_PIECE_CHARACTERS >> 20} MB. "
                "Shorten or remove it."
            )
        chunk = self._text.read(max(_CHUNK, waiting))  # doubling keeps the re-reading of a long value linear
        if chunk:
            self.line()
            self._buffer, self._at, self._counted = self._buffer[self._at :] + chunk, 0, 0
        return bool(chunk)

    def _error(self, problem: str, at: int, cut: bool) -> InputError:
        where = f"{self._name}, line {self.line(at)}"
        if cut:
            return InputError(
                f"{where}: the JSON is cut short. Copy the file again, or remove its unfinished last entry."
            )
        return InputError(f"{where}: not valid JSON ({problem}, at {self._buffer[at : at + 20]!r}). Mend that place.")

    def _too_deep(self) -> InputError:
        return InputError(
            f"{self._name}, line {self.line()}: values are nested more than {MAX_DEPTH} deep. Flatten them."
        )


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        inside = (item.values() if type(item) is dict else item for item in level if type(item) in (dict, list))
        if not (level := [item for items in inside for item in items if type(item) in (dict, list)]):
            return False
    return True
