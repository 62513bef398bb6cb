"""Stdout and stderr, whatever they lead to."""

import codecs
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any, TextIO

from surefoot.errors import Unfinished

_PLAIN = str.maketrans("…→↓│┃∥┌─━╸╺█·", "~>v|||+----#.")  # one for one, so that columns stay in line
_UNREAD: set[int] = set()


class _Outlet(io.FileIO):
    """A reader that leaves early, as `head` does, costs the rest of the text but not the files or the exit code."""

    def write(self, data: Any) -> int:
        try:
            return len(data) if self.fileno() in _UNREAD else super().write(data)
        except OSError as error:
            _UNREAD.add(self.fileno())
            if isinstance(error, BrokenPipeError) or self.fileno() != 1:
                return len(data)
            raise Unfinished(f"cannot write to stdout ({error.strerror}). Send it elsewhere.") from None


def prepare() -> None:
    """Files and pipes get UTF-8 in any locale, and a terminal gets what it can show."""
    codecs.register_error("surefoot", _plainly)
    sys.stdout, sys.stderr = _prepared(sys.stdout), _prepared(sys.stderr)


def _prepared(stream: TextIO | None) -> TextIO:
    if stream is None:  # it was closed before the command started
        return open(os.devnull, "w", encoding="utf-8")  # noqa: PTH123
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    if stream.isatty():
        stream.reconfigure(errors="surefoot")
        return stream
    outlet = io.BufferedWriter(_Outlet(stream.fileno(), "w", closefd=False))
    by_line = stream.line_buffering or stream.write_through
    return io.TextIOWrapper(outlet, encoding="utf-8", errors="backslashreplace", line_buffering=by_line)


def _plainly(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_PLAIN)
    return text.encode("ascii", "backslashreplace").decode(), error.end


def prepare_input(typed: bool) -> None:
    """Before `input` reads a conversation: no byte is an error, and a person who types gets editing and history."""
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding=None if sys.stdin.isatty() else "utf-8-sig", errors="replace")
    if typed:
        with suppress(ImportError):
            import readline  # noqa: F401


def is_read() -> bool:
    """False once stdout's reader has left, for work whose only product is what it prints."""
    return 1 not in _UNREAD


@contextmanager
def stdout_kept_clean() -> Iterator[None]:
    """While users' code runs in this process, what it prints goes to stderr."""
    sys.stdout.flush()
    real = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(real, 1)
        os.close(real)
