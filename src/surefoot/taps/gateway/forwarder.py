"""One request from an agent: routed, passed through the model tap if it is a model call, and answered."""

import re
from contextlib import suppress
from urllib.parse import unquote

import msgspec
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from surefoot.errors import InputError, TrialStopped
from surefoot.models.exchange import Request, parse_object
from surefoot.models.wire import WIRES, Json, Wire
from surefoot.models.wire.base import MISSHAPEN, metered
from surefoot.records import Usage
from surefoot.taps.gateway.relay import ResponseRelay, passed_on
from surefoot.taps.gateway.router import PLACEHOLDER_KEY, Route, Router
from surefoot.taps.gateway.upstream import UsageAsker, pass_on
from surefoot.taps.model import ModelTap

_KEY_HEADERS = ("Authorization", "x-api-key", "api-key")
_ACCOUNT_HEADERS = ("OpenAI-Organization", "OpenAI-Project")
_DEPLOYMENT = re.compile(r"deployments/([^/]+)/")
_FREE_PATHS = ("count_tokens", "input_tokens", "moderations", "files", "conversations", "items", "cancel")
_MEDIA = re.compile(r"/(images|audio|videos)(/|$)")  # billed, but not at the rates of text
_METERED_BYTES = 64 * 2**20


def refusal(status: int, message: str) -> web.Response:
    """In a shape that both OpenAI's and Anthropic's clients show."""
    error = {"type": "invalid_request_error", "message": f"Surefoot's gateway: {message.rstrip('.')}."}
    return web.json_response({"type": "error", "error": error}, status=status, headers={"x-should-retry": "false"})


class Forwarder:
    def __init__(self, routing: Router) -> None:
        self.warnings: set[str] = set()
        self._routing = routing
        self._model_client = routing.model_client
        self._asker = UsageAsker()

    async def forward(self, incoming: web.Request, tap: ModelTap | None, path: str) -> web.StreamResponse:
        name, _, rest = path.partition("/")
        if not self._routing.knows(name):  # a bare base URL, as an HTTP agent may have
            name, rest = "anthropic" if "anthropic-version" in incoming.headers else "openai", path
        if ".." in unquote(rest).replace("\\", "/").split("/"):
            return refusal(400, "a path cannot lead out of the provider's address")
        key = next(iter(keys_in(incoming)), None)
        if key and key != PLACEHOLDER_KEY:
            self._model_client.on_secret(key)
        body = await incoming.read()
        wire = wire_of(incoming.method, rest)
        json = parse_object(body) if incoming.method == "POST" else None
        try:
            _check_supported(incoming, json if wire else None)
            route = self._routing.forcing(tap.model if tap and wire else None).route(name, key)
        except InputError as error:
            self._model_client.on_halt(error)
            if tap is not None:
                tap.live.stop("harness", str(error))
            return refusal(400, str(error))
        url, headers = url_of(route, rest, incoming.rel_url.raw_query_string), _headers(incoming, route, wire)
        if wire is None or json is None:
            if self._model_client.offline:
                problem = f"the agent called /{rest}, of which a record keeps nothing"
                if tap is not None:
                    tap.live.stop("harness", problem)
                return refusal(400, problem)
            return await self._pass(incoming, tap, route, url, headers, body, json)
        if tap is None:
            self.warnings.add("The agent made a model call outside any trial, such as on import. It was refused.")
            return refusal(409, "model calls are served only during a trial")
        request = Request(route.endpoint, wire, url, headers, body, json, deployment_in(rest))
        if route.model is not None and json.get("model") != route.model:
            request.edit({"model": route.model})
        return await self._call(incoming, tap, request)

    async def _call(self, incoming: web.Request, tap: ModelTap, request: Request) -> web.StreamResponse:
        with suppress(*MISSHAPEN):
            for tool in request.wire.provider_tools(request.json):
                self.warnings.add(
                    f"The provider runs the tool {tool} itself, so rules and conditions do not apply to it."
                )
        answering = ResponseRelay(incoming)
        try:
            response = await self._asker.send(request, answering, lambda sent: tap.call(sent, None, answering.relay))
        except TrialStopped:
            return refusal(400, "the trial has been stopped")
        return await answering.finish(request, response)

    async def _pass(
        self,
        incoming: web.Request,
        tap: ModelTap | None,
        route: Route,
        url: str,
        headers: CIMultiDict[str],
        body: bytes,
        json: Json | None,
    ) -> web.StreamResponse:
        """Any other endpoint. What it reports of tokens goes on the bill."""
        passed = await pass_on(
            self._model_client.transport, route.endpoint, incoming, url, headers, body, keep_bytes=_METERED_BYTES
        )
        path = URL(url).path
        if tap is not None:
            tap.note_other_call(path, body, passed.status, passed.body, route.endpoint)
            if incoming.method == "POST" and passed.status < 300 and not path.endswith(_FREE_PATHS):
                self._meter(tap, route, path, json, parse_object(passed.body))
        return passed.reply

    def _meter(self, tap: ModelTap, route: Route, path: str, request: Json | None, reply: Json | None) -> None:
        if _MEDIA.search(path):
            tap.live.charge(Usage(model_calls=0, unmetered_calls=1))
        elif request is not None and reply is not None:
            with suppress(*MISSHAPEN):
                if not (usage := _usage_of(reply["usage"])).unmetered_calls:
                    priced = self._model_client.charge(route.endpoint.provider, str(request["model"]), usage)
                    tap.live.charge(msgspec.structs.replace(priced, model_calls=0))
                    return
        self.warnings.add(
            f"The agent's calls to {path.rpartition('/v1')[2]} were passed on, but their cost is not counted."
        )


def _usage_of(counts: Json) -> Usage:
    sent = counts.get("prompt_tokens", counts.get("input_tokens"))
    made = counts.get("completion_tokens", counts.get("output_tokens", 0))
    details = counts.get("prompt_tokens_details") or counts.get("input_tokens_details") or {}
    return metered(sent, made, cached=details.get("cached_tokens"), written=details.get("cache_write_tokens"))


def wire_of(method: str, path: str) -> Wire | None:
    """None unless it is a model call."""
    path = f"/{path.rstrip('/')}"
    if method != "POST" or "/threads/" in path:
        return None
    return next((wire for wire in WIRES.values() if path.endswith(wire.path)), None)


def deployment_in(path: str) -> str:
    named = _DEPLOYMENT.search(path)
    return unquote(named[1]) if named else ""


def _check_supported(incoming: web.Request, call: Json | None) -> None:
    if incoming.headers.get("Upgrade", "").lower() == "websocket":
        raise InputError("the agent opened a WebSocket to its provider, which the gateway cannot measure. Use HTTP.")
    if call and call.get("background") and not call.get("stream"):
        raise InputError("the agent asked for a background response, which the gateway cannot measure. Turn that off.")


def keys_in(incoming: web.Request) -> list[str]:
    found = (incoming.headers.get(name) for name in _KEY_HEADERS)
    return [value.removeprefix("Bearer ").strip() for value in found if value]


def _headers(incoming: web.Request, route: Route, wire: Wire | None) -> CIMultiDict[str]:
    headers = passed_on(incoming.headers)
    if not route.keeps_key:
        for name in (*_KEY_HEADERS, *_ACCOUNT_HEADERS):
            headers.popall(name, None)
        for name, value in (wire or route.endpoint.wire).headers(route.endpoint.key).items():
            headers.setdefault(name, value)
    return headers


def url_of(route: Route, path: str, query: str) -> str:
    base = route.endpoint.base_url
    if path.startswith("openai/"):  # Azure's clients write the whole path themselves
        if route.endpoint.provider == "azure":
            base = base.removesuffix("/v1").removesuffix("/openai")
            path = _DEPLOYMENT.sub(lambda found: f"deployments/{route.model or found[1]}/", path)
        else:
            path, query = _DEPLOYMENT.sub("", path.removeprefix("openai/")), ""
    return f"{base}/{path.removeprefix('v1/')}" + (f"?{query}" if query else "")
