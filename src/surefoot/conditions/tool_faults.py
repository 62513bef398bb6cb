"""What faults do to a tool's call: the errors that it raises, and the damage to its result."""

import inspect
from functools import partial
from typing import Any

from surefoot.records import as_text, plain


class ToolError(Exception):
    """A service behind a tool refused the call."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


# A timeout has the same words whether or not the call took effect: a real caller cannot tell either.
timed_out = partial(TimeoutError, "the request timed out before a reply came")
rate_limited = partial(ToolError, "429 Too Many Requests: try again shortly", 429)
unavailable = partial(ToolError, "503 Service Unavailable", 503)
disconnected = partial(ConnectionError, "the connection was lost")


def checked(damaged: Any) -> Any:
    """What a plugin made of a result. None is far more often a missing `return` than meant."""
    if damaged is None or inspect.isawaitable(damaged):
        raise TypeError(f"it returned {type(damaged).__name__}, not a result")
    return damaged


def emptied(result: Any) -> Any:
    return next((kind() for kind in (str, bytes, list, tuple, dict) if isinstance(result, kind)), None)


def cut(result: Any) -> Any:
    if isinstance(result, dict):
        return dict(list(result.items())[: len(result) // 2])
    return result[: len(result) // 2] if isinstance(result, str | bytes | list | tuple) else result


def garbled(result: Any) -> str:
    text = as_text(plain(result))
    return f'{{"\ufffd\ufffd{text[len(text) // 2 :][::-1][:200]}'
