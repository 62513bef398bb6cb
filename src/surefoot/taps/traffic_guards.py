"""A conversation's guards at tools that are seen only in model traffic: asked for in a reply, answered in a request."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from surefoot.errors import InputError
from surefoot.models.exchange import Request
from surefoot.models.wire import Json, Reply
from surefoot.models.wire.asking_again import history_of
from surefoot.models.wire.base import MISSHAPEN, parsed
from surefoot.models.wire.gemini_parts import field
from surefoot.records import Message, ToolCall, ToolRequest, plain
from surefoot.records.guards import GuardDecision, GuardedCall, parameters_in
from surefoot.records.tool_results import error_of
from surefoot.taps.live import LiveGuards

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
_NOT_RUN = "This call was not made, because another in the same turn was blocked. Make it again if it is still needed."
_MOST_KEPT = 16  # of replies that an agent may yet name to its provider
_AGENTS_SDK_ERROR = "An error occurred while running the tool"


class BlockedRequest(NamedTuple):
    request: ToolRequest
    call: GuardedCall
    decision: GuardDecision


class Withheld(NamedTuple):
    """A reply of which no call reaches the agent, since a model takes the calls of one turn to stand together."""

    reply: Reply
    blocked: list[BlockedRequest]
    results: list[Message]  # for the model, one for each of its calls


class TrafficGuards:
    def __init__(self, guards: LiveGuards, tapped: Callable[[], Collection[str]] = tuple) -> None:
        """`tapped` gives the tools that are guarded at a tap of their own."""
        self.guards = guards
        self._tapped = tapped
        self._open: list[tuple[ToolRequest, int]] = []  # let through, each with its ticket
        self._answered: set[str | None] = set()  # the ids of their results
        self._renamed: dict[str, str] = {}  # the provider's ids of replies, by those that the agent was given
        self._owed: dict[str, list[Json]] = {}  # results of withheld calls, by where the provider keeps those calls

    def watches(self, request: Request) -> bool:
        """Whether its reply could hold a call for these guards. Raises InputError if one could not be checked."""
        if not self.guards.guards_tools:
            return False
        offered, body = _offered(request), request.json
        if not body.get("functions") and all(self._has_tap(name, offered) for name in {*offered, *self.guards.named}):
            return False
        if body.get("functions"):
            raise InputError('guards cannot check the calls of a request with "functions". Offer them as "tools".')
        with suppress(*MISSHAPEN):
            if offered and (body.get("n") or field(field(body, "generationConfig") or {}, "candidateCount") or 1) > 1:
                raise InputError("guards cannot check the tool calls of several replies at once. Ask for one.")
        return True

    def _has_tap(self, name: str, offered: Collection[str]) -> bool:
        """Frameworks prefix the tools of MCP servers. A guard on the model's own name for one can act only here."""
        tapped = {*self._tapped(), *self.guards.tapped}
        prefixed = name not in self.guards.named and any(name.endswith(own) and own not in offered for own in tapped)
        return name in tapped or prefixed

    def recall(self, messages: Sequence[Message]) -> None:
        """Learn a conversation from its history. What it shows was done, whatever the guards would have said."""
        for message in messages:
            if message.role == "user":
                self.guards.hear(message.text)
            elif message.role == "tool":
                self._answer([at for at, (asked, _) in enumerate(self._open) if asked.id == message.answers], message)
            self._open[:0] = [(asked, self.guards.recall(_guarded(asked))) for asked in message.tool_requests]

    def saw_request(self, request: Request) -> None:
        """Learn how the calls that were let through have ended, and give the provider any results that it is owed."""
        with suppress(*MISSHAPEN):
            if self._open:
                self._learn_results(request.wire.read_messages(request.json))
            if own_id := self._renamed.get(str(request.json.get("previous_response_id"))):
                request.edit({"previous_response_id": own_id})
            if owed := self._owed.get(str(request.json.get("previous_response_id"))) or self._owed.pop(
                _conversation_of(request.json), None
            ):
                request.edit({"input": [*owed, *history_of(request.json, "input")]})

    def note_renamed(self, shown: str | None, own: str | None) -> None:
        """A stream keeps the id that it began with, though another reply has ended it."""
        if shown and own:
            self._renamed = dict([*self._renamed.items(), (shown, own)][-_MOST_KEPT:])

    def _learn_results(self, messages: list[Message]) -> None:
        """Only the last turn's, since some servers use the same ids in every turn, and some agents change them."""
        turn = next((at for at in range(len(messages), 0, -1) if messages[at - 1].tool_requests), 0)
        echoed = {call.id: call for message in messages[:turn][-1:] for call in message.tool_requests}
        for result in (message for message in messages[turn:] if message.role == "tool"):
            call, places = echoed.get(result.answers or ""), list(enumerate(asked for asked, _ in self._open))[::-1]
            by_id = [at for at, asked in places if asked.id == result.answers and (call or asked).name == asked.name]
            alike = [at for at, asked in places if call and _guarded(call) == _guarded(asked)]
            is_renamed = not any(asked.id in echoed for _, asked in places) and result.answers not in self._answered
            self._answer(by_id or alike * is_renamed, result)

    def _answer(self, places: list[int], result: Message) -> None:
        """OpenAI's formats cannot mark a result as an error, so its words must tell."""
        if places:
            asked, ticket = self._open.pop(places[0])
            failed = result.is_error or result.text.startswith(_AGENTS_SDK_ERROR)
            failed = failed or error_of(ToolCall(name=asked.name, result=result.text)) is not None
            self.guards.answered(ticket, None if failed else result.text, result.text if failed else None)
            self._answered.add(result.answers)

    def check(self, request: Request, reply: Reply, gone: bool) -> Withheld | None:
        """None if the agent may have the reply. One that is `gone` will make none of its calls."""
        offered, schemas = _offered(request), _schemas(request)
        # A client may run the calls of a reply that its provider has marked as refused.
        requests = reply.tool_requests or request.wire.read_reply(reply.raw | {"stop_reason": None}).tool_requests
        allowed, blocked = [], []
        for asked in (asked for asked in requests if not self._has_tap(asked.name, offered)):
            call = _guarded(asked, schemas.get(asked.name))
            if (decision := self.guards.before_request(call)).guard is None:
                allowed.append((asked, decision.ticket))
            else:
                blocked.append(BlockedRequest(asked, call, decision))
        if not (blocked or gone):
            self._open += allowed
            return None
        for _, ticket in allowed:
            self.guards.withdraw(ticket)
        if not blocked:
            return None
        reasons = {id(each.request): str(each.decision.reason) for each in blocked}
        results = [Message("tool", reasons.get(id(each), _NOT_RUN), (), each.id, True) for each in requests]
        if request.wire.name == "responses":
            place = _conversation_of(request.json) or str(reply.raw.get("id"))
            self._owed[place] = request.wire.build("", results, (), False)["input"]
            self._owed = dict([*self._owed.items()][-_MOST_KEPT:])
        return Withheld(reply, blocked, results)


def _guarded(asked: ToolRequest, schema: Json | None = None) -> GuardedCall:
    arguments = plain(parsed(asked.arguments.strip() or "{}"))
    return GuardedCall(asked.name, arguments, schema=schema, parameters=parameters_in(schema))


def _offered(request: Request) -> tuple[str, ...]:
    with suppress(*MISSHAPEN):
        return request.wire.read_tools(request.json)
    return ()


def _schemas(request: Request) -> dict[str, Json]:
    schemas = {}
    with suppress(*MISSHAPEN):
        for name, tool in request.wire.described_tools(request.json).items():
            if (key := next((key for key in _SCHEMA_KEYS if isinstance(tool.get(key), dict)), None)) is not None:
                is_googles = key == "parameters" and "gemini" in request.wire.name
                own = tool[key]["json"] if key == "inputSchema" else tool[key]
                schemas[name] = _from_openapi(own) if is_googles else own
    return schemas


def _from_openapi(schema: Json) -> Json:
    """Gemini's own schemas have types in capitals, counts as text, and `nullable`."""
    made: Json = {key: schema[key] for key in ("required", "minimum", "maximum", "pattern") if key in schema}
    if (kind := str(schema.get("type", "")).lower()) not in ("", "type_unspecified"):
        made["type"] = [kind, "null"] if schema.get("nullable") else kind
    if kind == "string" and schema.get("enum"):
        made["enum"] = [*schema["enum"], *[None] * bool(schema.get("nullable"))]
    if schema.get("items"):
        made["items"] = _from_openapi(schema["items"])
    return made | {"properties": {name: _from_openapi(own) for name, own in (schema.get("properties") or {}).items()}}


def _conversation_of(request: Json) -> str:
    kept = request.get("conversation") or ""
    return str(kept.get("id") if isinstance(kept, dict) else kept)
