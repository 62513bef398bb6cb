"""What the parts of retrieval share: results built once, progress lines, and libraries that may be absent."""

import sys
import threading
import time
from collections.abc import Callable, Hashable
from functools import lru_cache, wraps
from importlib import import_module
from typing import Any, ParamSpec, TypeVar

from surefoot import InputError
from surefoot.analyst.extras import install_line

P = ParamSpec("P")
T = TypeVar("T")

_SECONDS_BETWEEN_LINES = 5.0


def kept(most: int) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Like `lru_cache`, but threads that want the same result wait for one of them to build it."""

    def decorate(build: Callable[P, T]) -> Callable[P, T]:
        finding = threading.Lock()

        @lru_cache(most)
        def cell(key: Hashable) -> tuple[threading.Lock, list[T]]:
            return threading.Lock(), []

        @wraps(build)
        def get(*args: P.args, **kwargs: P.kwargs) -> T:
            with finding:
                building, result = cell((args, tuple(kwargs.items())))
            with building:
                if not result:
                    result.append(build(*args, **kwargs))
            return result[0]

        return get

    return decorate


class Progress:
    """Prints progress, but only if the work takes a while."""

    def __init__(self, what: str, total: int) -> None:
        self._what, self._total = what, total
        self._shown = time.monotonic()

    def reached(self, done: int) -> None:
        if time.monotonic() - self._shown >= _SECONDS_BETWEEN_LINES:
            self._shown = time.monotonic()
            print(f"{self._what}: {done:,} of {self._total:,}", file=sys.stderr)


def library(name: str, install: str = "surefoot[analyst]") -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(
            f"This search needs {name}, which cannot be imported. Install it: {install_line(install)}"
        ) from error


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__
