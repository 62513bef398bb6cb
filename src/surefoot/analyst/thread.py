"""Running the analyst in the background, so that a terminal or a server stays free to show its work and to stop it."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress

from surefoot.analyst.agent import Finding


class AnalystThread:
    """Runs one turn at a time. It has a loop of its own, since a clarifying question blocks it until the reply."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._turn: asyncio.Task[Finding] | None = None
        self._reply: Future[str] = Future()
        threading.Thread(target=self._run, name="surefoot-analyst", daemon=True).start()

    def start(self, turn: Awaitable[Finding]) -> Future[Finding]:
        """The future is done once the turn is stored, even if it was stopped."""

        async def run() -> Finding:
            self._turn = asyncio.current_task()
            return await turn

        return asyncio.run_coroutine_threadsafe(run(), self._loop)

    def wait_for_reply(self, ask: Callable[[], None]) -> str:
        """Within a turn: call `ask` to show a question, and block until another thread calls `reply` or `stop`."""
        self._reply = Future()
        ask()
        return self._reply.result()

    def reply(self, text: str) -> None:
        with suppress(InvalidStateError):  # the turn was stopped first
            self._reply.set_result(text)

    def stop(self) -> None:
        with suppress(InvalidStateError):  # no question is waiting
            self._reply.set_exception(asyncio.CancelledError())
        # Two steps of the loop, so that a turn that was just started has begun.
        self._loop.call_soon_threadsafe(self._loop.call_soon, lambda: self._turn and self._turn.cancel())

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _run(self) -> None:
        self._loop.run_forever()
        self._loop.close()
