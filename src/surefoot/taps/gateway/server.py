"""The gateway's server, and its doors: one unguessable address for each trial or worker."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any

from aiohttp import web

from surefoot.errors import OptionError
from surefoot.taps.gateway.forwarding import Forwarder, refusal
from surefoot.taps.gateway.routing import Routing
from surefoot.taps.model import ModelTap

TRIAL_HEADER = "Surefoot-Trial"
MAX_REQUEST_BYTES = 64 * 2**20

Service = Callable[[web.Request, "Door", str], Awaitable[web.StreamResponse]]

_QUIET = logging.Logger("surefoot.gateway", logging.CRITICAL)  # a client's bad request could put its key in a log


class Door:
    def __init__(self, gateway: "Gateway") -> None:
        self.token = secrets.token_hex(16)
        self.tap: ModelTap | None = None
        self.calls: set[asyncio.Task[Any]] = set()
        self._gateway = gateway

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._gateway.port}/{self.token}"

    def variables(self) -> dict[str, str]:
        """What to add to an agent's environment, so that its calls come through this door."""
        extra = {name: f"{self.url}/{path.lstrip('/')}" for name, path in self._gateway.extra_variables.items()}
        return {"SUREFOOT_GATEWAY": self.url} | self._gateway.routing.variables(self.url) | extra

    @asynccontextmanager
    async def open(self, tap: ModelTap) -> AsyncIterator[None]:
        """Calls through this door belong to that trial."""
        self.tap = tap
        try:
            yield
            self.tap = None
            await tap.settle()
        finally:
            self.tap = None
            if calls := [call for call in self.calls if call.cancel()]:
                await asyncio.wait(calls)

    def close(self) -> None:
        self._gateway.doors.pop(self.token, None)


class Gateway:
    def __init__(self, routing: Routing) -> None:
        self.routing = routing
        self.port = 0
        self.doors: dict[str, Door] = {}
        self.services: dict[str, Service] = {}  # by the first part of the path after a door's address
        self.extra_variables: dict[str, str] = {}  # each is set to that path under the door's address
        self._forwarder = Forwarder(routing)
        self._runner: web.AppRunner | None = None

    async def start(self, port: int = 0) -> None:
        if self._runner is not None:
            return
        self.routing.check()
        app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, logger=_QUIET, shutdown_timeout=0.1)
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, "127.0.0.1", port, backlog=4096).start()
        except OSError as error:
            raise OptionError(
                f"the gateway cannot use port {port} ({error.strerror}). Choose another.", "agent"
            ) from None
        self.port = self._runner.addresses[0][1]

    async def unix_socket(self, path: Path | str) -> None:
        assert self._runner is not None
        await web.UnixSite(self._runner, str(path), backlog=4096).start()

    async def close(self) -> None:
        if self._runner is not None:
            await self._runner.cleanup()

    def door(self) -> Door:
        door = Door(self)
        self.doors[door.token] = door
        return door

    @asynccontextmanager
    async def door_for(self, tap: ModelTap) -> AsyncIterator[Door]:
        """A door for this one trial."""
        with closing(self.door()) as door:
            async with door.open(tap):
                yield door

    def warnings(self) -> list[str]:
        return sorted(self._forwarder.warnings)

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        path = request.rel_url.raw_path.lstrip("/")
        token, _, rest = path.partition("/")
        door = self.doors.get(token)
        if door is None:
            door, rest = self.doors.get(request.headers.get(TRIAL_HEADER, "")), path
        if door is None:
            return refusal(404, f"no trial has this address. Use the trial's own, or pass on its {TRIAL_HEADER} header")
        name, _, below = rest.partition("/")
        if name in self.services:
            return await self.services[name](request, door, below)
        call = asyncio.current_task()
        assert call is not None
        door.calls.add(call)
        try:
            return await self._forwarder.forward(request, door.tap, rest)
        except web.HTTPRequestEntityTooLarge:
            problem = f"sent a model request over the limit of {MAX_REQUEST_BYTES >> 20} MB"
            if door.tap is not None:
                door.tap.live.stop("limit", problem)
            return refusal(413, f"the agent {problem}")
        except ConnectionError:  # the agent hung up while sending
            return web.Response(status=499)
        finally:
            door.calls.discard(call)
