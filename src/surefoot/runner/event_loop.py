"""Running a command's coroutine to its end, from a script or from inside a notebook's own event loop."""

import asyncio
import resource
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from surefoot.agents.shared import TrackingLoop
from surefoot.models.sync_bridge import running_loop

T = TypeVar("T")
_OPEN_FILES = 65_536


def block_on(work: Coroutine[Any, Any, T]) -> T:
    """Ctrl-C cancels the work, lets it tidy up, and is then raised."""
    allow_many_connections()
    loop = TrackingLoop()
    if running_loop() is None:
        return _run(loop, work)
    with ThreadPoolExecutor(1, "surefoot") as thread:
        main: asyncio.Task[T] = loop.create_task(work)

        async def wait() -> T:
            return await main

        done = thread.submit(_run, loop, wait())
        try:
            return done.result()
        except KeyboardInterrupt:
            loop.call_soon_threadsafe(main.cancel)
            raise


def _run(loop: TrackingLoop, work: Coroutine[Any, Any, T]) -> T:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        asyncio.set_event_loop(loop)
        try:
            return runner.run(work)
        finally:
            asyncio.set_event_loop(None)


def allow_many_connections() -> None:
    """Running out of file descriptors would look like the agent's crash."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (_OPEN_FILES, 10_240):  # macOS refuses more than the second
        limit = wanted if hard == resource.RLIM_INFINITY else min(hard, wanted)
        with suppress(ValueError, OSError):
            if 0 <= soft < limit:
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
            return
