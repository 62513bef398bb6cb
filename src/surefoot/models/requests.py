"""Writes the requests of Surefoot's own calls: those of `trial.model`, judges and the question of confidence.

Give `trial.model` messages and options in the style of Chat Completions. Text, images, tool calls and results,
`max_tokens`, `tool_choice`, `parallel_tool_calls`, `reasoning_effort` and a JSON Schema in `response_format` are put
into the provider's format. So are `stop` and the sampling options, where it has them. Any other option is sent as it
is.

- `max_tokens` includes reasoning. `messages` requires it, so there it defaults to 8192.
- `responses` calls are sent with `store: false`.
- A call to `gemini` with an option that its own API lacks, such as `extra_body`, goes to its OpenAI-compatible API.
- The request for a trial's confidence goes where its last call went, with that call's privacy options, such as
  OpenRouter's `provider` and `preset`, `store: false` and `inference_geo`. Those are not stored. So if it is asked only
  on resuming a run, it goes to the suite's model without them. `confidence: false` prevents that.

From GPT-5.4 on, Chat Completions refuses tools while the model reasons. So unless the suite gives a `format`, the first
of these that applies chooses one for each call:

1. `chat`, if the call has an option that only it takes: `seed`, `stop`, `n`, `logprobs`, a penalty, `max_tokens` under
   16 and the like.
2. At OpenAI, `chat` for a GPT-3, GPT-4, audio or search model, and `responses` for any other.
3. At Azure, or at your own address for `openai`, `responses` if the call has tools and the model is named as GPT-5.4 or
   later, with reasoning on. A deployment under another name needs `providers: {azure: {format: responses}}`.
4. Otherwise `chat`.
"""

import asyncio
import dataclasses
import re
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace
from yarl import URL

from surefoot.errors import InputError, ModelError
from surefoot.models.exchange import Request
from surefoot.models.providers import Endpoint
from surefoot.models.query import Query
from surefoot.models.wire import WIRES, Json, Reply, Wire
from surefoot.models.wire.base import with_limit

# The options of Chat Completions that Responses has no counterpart of, by the types of OpenAI's SDK.
CHAT_ONLY = frozenset({
    "audio", "frequency_penalty", "function_call", "functions", "logit_bias", "logprobs", "modalities", "n",
    "prediction", "presence_penalty", "seed", "stop", "web_search_options",
})  # fmt: skip
# Gemini's own API refuses these. Its compatible one takes Google's options in `extra_body`.
_NOT_GEMINIS = CHAT_ONLY | {"extra_body", "metadata", "parallel_tool_calls", "store", "stream_options", "user"}
_LEAST_OUTPUT_TOKENS = 16  # Responses refuses a lower limit
_SUITS_CHAT = re.compile(r"(ft:)?(gpt-[34]|chatgpt)|.*(audio|search-(preview|api))")
_GENERATION = re.compile(r"(?:ft:)?gpt-(\d)(?:\.(\d+))?(?!\d)")  # Azure's gpt-35-turbo is 3.5
# What says who may see a conversation, where, and for how long. The question of confidence shows it again.
_PRIVACY = (
    *("provider", "preset"),  # OpenRouter
    "providerOptions",  # Vercel's AI Gateway
    "no-log",  # LiteLLM
    *("prompt_cache_retention", "safety_identifier", "storage_routing", "user"),  # OpenAI
    "inference_geo",  # Anthropic
)


class OutgoingRequest(Request):
    """Gets the suite's headers, and any signature or fresh token, each time that it is sent."""

    __slots__ = ()

    async def headers_to_send(self) -> Mapping[str, str]:
        url = str(URL(self.url)) if self.endpoint.signer else self.url  # as aiohttp will quote it
        try:
            return await authorized(self.endpoint, "POST", url, self.headers, self.body)
        except InputError as error:
            raise ModelError(str(error), "access") from None


async def authorized(
    endpoint: Endpoint, method: str, url: str, headers: Mapping[str, str], body: bytes
) -> Mapping[str, str]:
    if endpoint.headers:
        added = {header.name: header.value or "" for header in endpoint.headers}
        replaced = {name.lower() for name in added}
        headers = {name: value for name, value in headers.items() if name.lower() not in replaced} | added
    return await asyncio.to_thread(endpoint.signer.sign, method, url, headers, body) if endpoint.signer else headers


def new_request(endpoint: Endpoint, model: str, query: Query) -> Request:
    endpoint = _for_call(endpoint, model, query)
    wire = endpoint.wire
    json = _write(endpoint, wire, model, query)
    headers = {"Content-Type": "application/json"} | endpoint.key_headers(wire)
    url = endpoint.base_url + wire.path_for(model, query.stream)
    return OutgoingRequest(endpoint, wire, url, headers, msgspec.json.encode(json), json)


def follow_up(earlier: Request, query: Query) -> Request:
    """Another request to where an earlier one went, as private as that was."""
    json = _write(earlier.endpoint, earlier.wire, earlier.model, query)
    json |= {name: earlier.json[name] for name in _PRIVACY if name in earlier.json}
    if earlier.json.get("store") is False:
        json["store"] = False
    headers = {name: value for name, value in earlier.headers.items() if name.lower() != "idempotency-key"}
    url = earlier.wire.redirected(earlier.url, earlier.model, query.stream)
    return dataclasses.replace(earlier, url=url, headers=headers, json=json, body=msgspec.json.encode(json))


def is_openai(endpoint: Endpoint) -> bool:
    """Whether it is OpenAI's own service, in any region."""
    return f".{endpoint.host}".endswith(".api.openai.com")


def _for_call(endpoint: Endpoint, model: str, query: Query) -> Endpoint:
    """The endpoint in the format that this model and these options need, unless the suite has named one."""
    if endpoint.format_is_stated:
        return endpoint
    if endpoint.format == "vertex-gemini" and model.startswith("claude"):
        return replace(endpoint, format="vertex-messages")
    if endpoint.format == "gemini" and not _NOT_GEMINIS.isdisjoint(endpoint.wire.options(query.options)):
        return endpoint.compatible()
    if endpoint.format == "chat" and _needs_responses(endpoint, model, query):
        return replace(endpoint, format="responses")
    return endpoint


def _needs_responses(endpoint: Endpoint, model: str, query: Query) -> bool:
    """From GPT-5.4 on, Chat Completions refuses tools while the model reasons, as from GPT-5.6 it does by default.

    The source is `openai_chat_function_tools_require_reasoning_off` in pydantic-ai's providers/openai.py.
    """
    options = with_limit(query.options, "max_tokens") if query.options else {}
    if options and _only_chat_takes(options):
        return False
    if is_openai(endpoint):
        return not _SUITS_CHAT.match(model)
    # Another address may have no Responses API, so only a call that would be refused is moved.
    if endpoint.provider not in ("openai", "azure") or not (named := _GENERATION.match(model)):
        return False
    generation, effort = (int(named[1]), int(named[2] or 0)), options.get("reasoning_effort")
    if query.tools and effort != "none" and generation >= ((5, 4) if effort else (5, 6)):
        return True
    return "responses" in {turn.format for turn in query.turns if isinstance(turn, Reply)}  # it began there


def _only_chat_takes(options: Json) -> bool:
    is_too_low = isinstance(limit := options.get("max_tokens"), int) and limit < _LEAST_OUTPUT_TOKENS
    return is_too_low or any(options.get(name) is not None for name in CHAT_ONLY)


def _write(endpoint: Endpoint, wire: Wire, model: str, query: Query) -> Json:
    options = query.options
    if wire is WIRES["responses"]:
        options = {name: value for name, value in options.items() if value is not None or name not in CHAT_ONLY}
    options = wire.options(options)
    if wire.name == "chat" and (endpoint.provider == "azure" or is_openai(endpoint)):
        # OpenAI's reasoning models refuse `max_tokens`, while some compatible servers know no other name.
        options = with_limit(options, "max_completion_tokens")
    return wire.with_options(wire.build(model, query.turns, query.tools, query.stream), options)
