"""A trial's world as an MCP server, over streamable HTTP, at an address in the gateway.

- Over streamable HTTP, the tools are at `$SUREFOOT_WORLD`. `mcp: {BANK_MCP_URL: world}` under `agent` puts that address
  in a variable which your agent already reads.
- A client that needs stdio uses `surefoot mcp --world` as its server's command.
- The world's instructions are the server's `instructions`, and also its prompt `instructions`.
- A command also gets them in `$SUREFOOT_INSTRUCTIONS`. An HTTP agent's request has `mcp`, the address, and
  `instructions`.
- A preset gets the MCP server `world`, and the instructions in its prompt. Two are refused: aider has no MCP client,
  and opencode 2 asks its model before it has connected.

An agent that never asks for the tools is stopped and left unscored, since some tasks reward doing nothing. A trial is
also unscored if it would earn a reward with no sign of the tools: the agent did not list or call them, or offer them to
its model, or none of its model's calls arrived.
"""

from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from aiohttp import web

from surefoot.errors import TrialStopped
from surefoot.records import as_text, plain
from surefoot.records.world import WorldBrief, WorldCall
from surefoot.taps.gateway import TrialEndpoint
from surefoot.taps.live import LiveTrial
from surefoot.taps.mcp.calls import McpCalls
from surefoot.taps.mcp.messages import KEY_PARAMETER, Json, encode, id_of, parse, part
from surefoot.taps.mcp.results import text_block
from surefoot.taps.mcp.service import McpTap
from surefoot.taps.mcp.trial import McpTrial

_WITH_HANDSHAKE = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_STATELESS = "2026-07-28"  # each request names its version, and each result its type
_VERSION = "io.modelcontextprotocol/protocolVersion"
_SERVER = {"name": "surefoot-world", "version": "1"}
_CAPABILITIES: Json = {"tools": {}, "prompts": {}}
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}


class WorldServer:
    """It keeps no session, so a client that connected before a trial, or stays for several, plays the one at hand."""

    def __init__(self, tap: McpTap, brief: WorldBrief) -> None:
        """`brief` is what a client is told between trials."""
        self.used = False  # whether any client has listed or called the tools
        self.used_in: WeakSet[LiveTrial] = WeakSet()
        self._tap, self._brief = tap, brief
        self._calls: WeakKeyDictionary[LiveTrial, McpCalls] = WeakKeyDictionary()

    async def serve(self, request: web.Request, trial_endpoint: TrialEndpoint, rest: str) -> web.StreamResponse:
        if request.method != "POST":
            return web.Response(status=405, headers={"Allow": "POST"})
        message = parse(await request.read())
        if not message:
            return _error(None, -32700, "Send one JSON-RPC message.", status=400)
        if "method" not in message or id_of(message) is None:
            return web.Response(status=202)
        live = trial_endpoint.tap and trial_endpoint.tap.live
        brief = (live and live.spec.world) or self._brief
        if message["method"] in ("tools/list", "tools/call"):
            self.used = True
            self.used_in.update([live] if live else [])
        if message["method"] == "tools/call":
            reply = await self._call(message, brief, partial(self._tap.trial_at, trial_endpoint))
        elif (result := _result(message, brief)) is not None:
            reply = encode(_reply(message, result))
        else:
            return _error(message["id"], -32601, "The world has no such method.")
        return web.Response(body=reply, content_type="application/json")

    async def _call(self, message: Json, brief: WorldBrief, now: Callable[[], McpTrial | None]) -> bytes:
        """Through the MCP tap, as if the world were any other server."""
        params, trial = part(message, "params"), now()
        if trial is not None:
            await trial.landed()
        if trial is None or trial.live.world is None or not isinstance(params.get("name"), str):
            return encode(_reply(message, _said("The call names no tool, or no trial is running.", failed=True)))
        if (calls := self._calls.get(trial.live)) is None:
            calls = self._calls[trial.live] = McpCalls(set())
            calls.learn({"tools": _tools(brief)})
        scope, ask = object(), partial(_ask, trial.live)
        try:
            if guarded := calls.start_guarded(message, scope, now, ask, ask):
                return encode(await guarded)
            if (instead := calls.sent(message, scope, trial, ask)) is not None:
                return instead
            reply = await ask(message)
        except TrialStopped:
            return encode(_reply(message, _said("The trial has been stopped.", failed=True)))
        return calls.received(reply, scope, trial) or encode(reply)


async def _ask(live: LiveTrial, request: Json) -> Json:
    """The world's reply to a call of a tool."""
    params = request["params"]
    call = await live.call_world(WorldCall(params["name"], plain(part(params, "arguments"))))
    failed = call.error is not None
    return _reply(request, _said(as_text(call.error if failed else call.result), failed=failed))


def _result(message: Json, brief: WorldBrief) -> Json | None:
    about = {"capabilities": _CAPABILITIES, "instructions": brief.instructions}
    match message["method"]:
        case "initialize":
            wanted = part(message, "params").get("protocolVersion")
            version = wanted if wanted in _WITH_HANDSHAKE else _WITH_HANDSHAKE[-1]
            return {"protocolVersion": version, "serverInfo": _SERVER, **about}
        case "server/discover":
            meta = {"io.modelcontextprotocol/serverInfo": _SERVER}
            return {"supportedVersions": [_STATELESS, *_WITH_HANDSHAKE], "_meta": meta, **about, **_UNCACHED}
        case "ping":
            return {}
        case "tools/list":
            return {"tools": _tools(brief), **_UNCACHED}
        case "prompts/list":
            return {"prompts": [{"name": "instructions", "description": "How to behave here."}], **_UNCACHED}
        case "prompts/get":
            return {"messages": [{"role": "user", "content": text_block(brief.instructions)}]}
    return None


def _tools(brief: WorldBrief) -> list[Json]:
    return [
        {
            "name": tool.name,
            "description": tool.description,
            "inputSchema": tool.parameters,
            "annotations": {"readOnlyHint": not tool.writes},
        }
        | ({"_meta": {KEY_PARAMETER: tool.idempotency_key}} if tool.idempotency_key else {})
        for tool in brief.tools
    ]


def _said(text: str, *, failed: bool) -> Json:
    return {"content": [text_block(text)], "isError": failed}


def _reply(request: Json, result: Json) -> Json:
    is_stateless = _VERSION in part(part(request, "params"), "_meta")
    kept = {key: value for key, value in result.items() if is_stateless or key not in _UNCACHED}
    return {
        "jsonrpc": "2.0",
        "id": request["id"],
        "result": kept | ({"resultType": "complete"} if is_stateless else {}),
    }


def _error(id: Any, code: int, message: str, status: int = 200) -> web.Response:
    return web.json_response({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}, status=status)
