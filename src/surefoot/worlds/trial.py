"""One trial's copy of a world, as the runner sees it: its reset, its tools, its user and its reward."""

import asyncio
import os
import signal
import tempfile
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from hashlib import blake2b
from typing import Any

from msgspec.structs import replace

from surefoot.agents.frames import HEADER, frame, size_of, unframe
from surefoot.errors import ModelError, SurefootError, TrialStopped, suggest
from surefoot.models.query import Query
from surefoot.models.wire import Reply
from surefoot.records import NOTHING_USED, Ending, Message, Task, plain
from surefoot.records.world import REWARD, Reward, WorldCall
from surefoot.taps.live import LiveTrial
from surefoot.worlds.host import WorldHost, printed
from surefoot.worlds.leaks import end, started_by

AskAs = Callable[[str, Query], Awaitable[Reply]]  # by the role: "user" or "judge"
_LEAST_SECONDS = 300.0  # that the world may take over one step
_CLOSE_SECONDS = 5.0


class WorldError(SurefootError):
    """The world raised, hung or died, or its model could not be reached. That is never the agent's failure."""

    def __init__(self, message: str, ending: Ending = "harness", transient: bool = False) -> None:
        super().__init__(message)
        self.ending, self.transient = ending, transient


class WorldTrial:
    def __init__(self, host: WorldHost, live: LiveTrial, ask: AskAs, recorded: Mapping[str, Message]) -> None:
        """`recorded` are replies of the world's models, to serve where the request is the same."""
        self._host, self._live, self._ask, self._recorded = host, live, ask, recorded
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._turn = asyncio.Lock()
        self._writer: asyncio.StreamWriter | None = None
        self._pid: int | None = None  # while it runs
        self._fork = 0  # its process id, even once it has ended
        self._busy = False
        self.called = False  # whether any call of the agent's has arrived
        self._calls: set[asyncio.Task[Any]] = set()
        self._replies: dict[str, Message] = {}
        self._asked: Counter[str] = Counter()
        self._move = 0  # of the user, from its opening. A reply is kept under it, or under REWARD

    async def reset(self, task: Task) -> None:
        """From here on the live trial has the world's instructions and tools. Raises WorldError."""
        try:
            self._reader, self._writer = await asyncio.open_unix_connection(sock=self._host.fork(self._log))
            _, self._pid = await self._receive()
        except (OSError, EOFError):
            raise WorldError("the world's process is gone, or could not be forked") from None
        self._fork = self._pid or 0
        self._host.open_files.look(self._fork)
        brief = await self._request("reset", task, self._live.spec.seed)
        self._host.open_files.look(self._fork)
        self._live.spec, self._live.world = replace(self._live.spec, world=brief), self

    async def call(self, call: WorldCall) -> WorldCall:
        """Run a tool. As a real service would, the world finishes a call that its caller has given up on."""
        live = self._live
        assert live.spec.world is not None
        self.called = True
        names = [tool.name for tool in live.spec.world.tools]
        if call.name not in names:
            return replace(call, error=f'There is no tool "{call.name}". {suggest(call.name, names)}')
        if live.stopped.done():
            raise TrialStopped
        self._calls.add(running := asyncio.create_task(self._call(call)))
        running.add_done_callback(self._calls.discard)
        if (done := await asyncio.shield(running)) is None:
            raise TrialStopped
        return done

    async def _call(self, call: WorldCall) -> WorldCall | None:
        try:
            with self._live.clock.waiting():  # the world's time is not the agent's
                done: WorldCall = await self._request("call", call)
        except WorldError as error:
            self._live.stop(error.ending, str(error))
            return None
        return done

    async def user(self, history: list[dict[str, str]]) -> str | None:
        """Raises WorldError."""
        self._move = len(history) // 2
        said: str | None = await self._request("user", history)
        return said

    async def snapshot(self) -> Any:
        """Raises WorldError."""
        return await self._request("snapshot")

    async def reward(self, answer: Any) -> Reward:
        """Raises WorldError only where another attempt may do better, as after an outage."""
        self._move = REWARD
        try:
            reward: Reward = await self._request("reward", answer)
        except WorldError as error:
            if error.transient:
                raise
            reward = Reward(None, str(error))
        return replace(reward, replies=self._replies)

    def leak(self) -> str | None:
        """A file through which other trials may have changed this one's reward."""
        return self._host.open_files.leak(self._fork)

    def unrewarded(self) -> Reward:
        return Reward(None, "the agent gave no answer", self._replies)

    async def close(self) -> str:
        """What the world printed."""
        self._live.world = None
        self._host.open_files.forget(self._fork)
        started = [] if self._pid is None else started_by(self._pid)  # now, as they cannot be traced once it has gone
        try:
            if self._pid is not None and not self._busy:
                with suppress(WorldError, TimeoutError):
                    await asyncio.wait_for(self._request("close"), _CLOSE_SECONDS)
        finally:
            if self._busy:
                self._kill()
            end(started)
            for call in self._calls:
                call.cancel()
            if self._writer is not None:
                self._writer.close()
            with self._log:
                log = printed(self._log)
        return log

    async def _request(self, method: str, *arguments: Any) -> Any:
        """One at a time, and in order."""
        what = f"the world's {f'tool {arguments[0].name}' if method == 'call' else method}"
        seconds = max(_LEAST_SECONDS, self._live.limits.seconds or 0)
        trouble: SurefootError | None = None
        async with self._turn:
            if self._writer is None or self._pid is None or self._busy:
                raise WorldError(f"{what} could not run, as the world's process had ended")
            self._busy = True
            self._writer.write(frame((method, *arguments)))
            try:
                while (message := await asyncio.wait_for(self._receive(), seconds))[0] == "ask":
                    try:
                        reply: Any = await self._reply(message[1])
                        trouble = None
                    except SurefootError as error:
                        reply = trouble = error
                    self._writer.write(frame((reply,)))
            except TimeoutError:
                self._kill()
                raise WorldError(f"{what} did not return in {seconds:g} seconds") from None
            except (OSError, EOFError):
                self._pid = None
                raise WorldError(f"{what} ended its process") from None
            self._busy = False
        if trouble is not None:  # whatever the world made of it
            refused = isinstance(trouble, ModelError) and trouble.kind == "rejected"
            ending: Ending = "outage" if isinstance(trouble, ModelError) and not refused else "harness"
            raise WorldError(f"{what} got no reply from its model: {trouble}", ending, transient=not refused)
        if message[0] == "failed":
            raise WorldError(f"{what} failed: {message[1]}")
        return message[1]

    async def _reply(self, query: Query) -> Reply:
        turns = [turn.message if isinstance(turn, Reply) else turn for turn in query.turns]
        digest = blake2b(repr((query.model, plain(turns))).encode(), digest_size=8).hexdigest()
        key = f"{self._move}/{digest}/{self._asked[digest]}"  # a world that asks twice wants two opinions
        reply = Reply(self._recorded[key], "stop", NOTHING_USED, {}, "") if key in self._recorded else None
        reply = reply or await self._ask(str(query.model), query)
        self._asked[digest] += 1
        self._replies[key] = reply.message
        return reply

    async def _receive(self) -> tuple[Any, ...]:
        return unframe(await self._reader.readexactly(size_of(await self._reader.readexactly(HEADER))))

    def _kill(self) -> None:
        pid, self._pid = self._pid, None
        if pid is not None:
            started = started_by(pid)
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
            end(started)
