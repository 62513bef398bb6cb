"""Running a command's coroutine to its end, from a script or from inside a notebook's own event loop."""

import asyncio
import resource
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from surefoot.agents.shared import TrackingLoop
from surefoot.models.sync_bridge import running_loop

T = TypeVar("T")
_OPEN_FILES = 65_536


def block_on(work: Coroutine[Any, Any, T]) -> T:
    """Ctrl-C cancels the work, lets it tidy up, and is then raised."""
    with one_loop() as run:
        result: T = run(work)
        return result


@contextmanager
def one_loop() -> Iterator[Callable[[Coroutine[Any, Any, Any]], Any]]:
    """A `block_on` for several steps that share a loop. It has a thread of its own if this one already runs a loop."""
    allow_many_connections()
    loop = TrackingLoop()
    runner = asyncio.Runner(loop_factory=lambda: loop)

    def here(work: Coroutine[Any, Any, Any]) -> Any:
        asyncio.set_event_loop(loop)
        try:
            return runner.run(work)
        finally:
            asyncio.set_event_loop(None)

    def on_thread(work: Coroutine[Any, Any, Any]) -> Any:
        main = loop.create_task(work)
        try:
            return thread.submit(here, asyncio.wait_for(main, None)).result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(main.cancel)
            raise

    if running_loop() is None:
        with runner:
            yield here
        return
    with ThreadPoolExecutor(1, "surefoot") as thread:
        try:
            yield on_thread
        finally:
            thread.submit(runner.close)


def allow_many_connections() -> None:
    """Running out of file descriptors would look like the agent's crash."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (_OPEN_FILES, 10_240):  # macOS refuses more than the second
        limit = wanted if hard == resource.RLIM_INFINITY else min(hard, wanted)
        with suppress(ValueError, OSError):
            if 0 <= soft < limit:
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
            return
