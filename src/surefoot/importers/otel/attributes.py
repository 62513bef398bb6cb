"""What one span's attributes mean, in the GenAI and OpenInference conventions, old and new."""

import math
from functools import cache
from typing import Any, NamedTuple

from msgspec.structs import replace

from surefoot.importers.otel.spans import Span
from surefoot.importers.transcripts import chat_message, parsed, text_of, tool_request, used
from surefoot.records import Message, Usage, as_text

_KINDS = {
    **dict.fromkeys(("llm", "chat", "text_completion", "completion", "generate_content", "call_llm"), "model"),
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    **dict.fromkeys(("agent", "invoke_agent", "chain", "workflow", "invoke_workflow", "task"), "step"),
    "evaluator": "evaluator",
}
# The conventions' names for providers, and those of Vercel's AI SDK, as the price list knows them.
_PROVIDERS = {
    **dict.fromkeys(("gcp.gemini", "gcp.gen_ai", "google.generative-ai"), "gemini"),
    **dict.fromkeys(("gcp.vertex_ai", "vertex_ai", "vertexai"), "google"),
    **dict.fromkeys(("azure.ai.openai", "azure.ai.inference", "az.ai.openai", "az.ai.inference"), "azure"),
    **dict.fromkeys(("mistral_ai", "mistralai"), "mistral"),
    **dict.fromkeys(("openai.chat", "openai.responses"), "openai"),
    "anthropic.messages": "anthropic",
    "aws.bedrock": "bedrock",
    "x_ai": "xai",
}
_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system"}
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_LABELS = {
    **dict.fromkeys(("pass", "passed", "correct", "success", "factual"), True),
    **dict.fromkeys(("fail", "failed", "incorrect", "failure", "hallucinated"), False),
}


class SpanEvaluation(NamedTuple):
    name: str
    score: float | bool  # a label that plainly says pass or fail comes first, since scores have any scale
    reason: str


def first(span: Span, *names: str) -> Any:
    for name in names:
        if name in span.attributes and (value := span.attributes[name]) not in (None, "", "__REDACTED__"):
            return value
    return None


def kind_of(span: Span) -> str | None:
    """Model, tool, step, evaluator or other; None for a span that is not about AI at all."""
    names = ("openinference.span.kind", "gen_ai.operation.name", "llm.request.type", "traceloop.span.kind")
    if (stated := first(span, *names)) is not None:
        return _KINDS.get(str(stated).lower(), "other")
    if first(span, "gen_ai.tool.name"):
        return "tool"
    if first(span, "gen_ai.request.model", "llm.model_name"):
        return "model"
    return None if usage_of(span).total_tokens is None else "step"


def model_of(span: Span) -> str | None:
    answered = first(span, "gen_ai.response.model", "llm.response.model_name", "llm.model_name")
    if (name := answered or first(span, "gen_ai.request.model", "llm.request.model_name")) is None:
        return None
    provider = str(first(span, "gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system") or "").lower()
    provider = _PROVIDERS.get(provider, provider)
    return str(name) if not provider or str(name).startswith(f"{provider}/") else f"{provider}/{name}"


def usage_of(span: Span, calls: int | None = 1) -> Usage:
    def tokens(*names: str) -> float | None:
        return _number(first(span, *_token_keys(*names)))

    cost = _number(first(span, "llm.cost.total", "gen_ai.usage.cost"))
    taken = _number(first(span, "llm.cost.prompt", "gen_ai.usage.input_cost"))
    given = _number(first(span, "llm.cost.completion", "gen_ai.usage.output_cost"))
    written = ("cache_write.input_tokens", "cache_creation.input_tokens", "cache_creation_input_tokens")
    return used(
        tokens("prompt", "input_tokens", "prompt_tokens"),
        tokens("completion", "output_tokens", "completion_tokens"),
        taken + given if cost is None and taken is not None and given is not None else cost,
        cached=tokens("prompt_details.cache_read", "cache_read.input_tokens", "cache_read_input_tokens"),
        cache_write=tokens("prompt_details.cache_write", *written),
        reasoning=tokens("completion_details.reasoning", "reasoning.output_tokens"),
        total=tokens("total", "total_tokens"),
        calls=calls,
    )


@cache
def _token_keys(openinference: str, *genai: str) -> tuple[str, ...]:
    return *(f"gen_ai.usage.{name}" for name in genai), f"llm.token_count.{openinference}"


def request_of(span: Span) -> list[Message]:
    messages = _messages(span, "gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "user") or [
        message
        for name, fields in span.events
        if name in _MESSAGE_EVENTS
        for message in _message({"role": _MESSAGE_EVENTS[name], "tool_call_id": fields.get("id")} | fields, "user")
    ]
    system = parsed(first(span, "gen_ai.system_instructions"))
    if system and not any(message.role == "system" for message in messages):
        return [*_message({"parts": system} if isinstance(system, list) else system, "system"), *messages]
    return messages


def reply_of(span: Span) -> Message | None:
    messages = _messages(span, "gen_ai.output.messages", "llm.output_messages", "gen_ai.completion", "assistant")
    for name, fields in () if messages else span.events:
        if name == "gen_ai.choice":
            choice = parsed(fields.get("message", fields))
            messages += _message(choice if isinstance(choice, dict) else text_of(choice), "assistant")
    if not messages:
        return None
    # The Responses API gives one reply as several items.
    requests = tuple(request for message in messages for request in message.tool_requests)
    return Message("assistant", "\n".join(message.text for message in messages if message.text), requests)


def finish_of(span: Span) -> str | None:
    names = ("gen_ai.response.finish_reasons", "gen_ai.completion.0.finish_reason", "llm.finish_reason")
    stated = parsed(first(span, *names, "ai.response.finishReason", "anthropic.message.stop_reason"))
    stated = next(iter(stated), None) if isinstance(stated, list) else stated
    return stated if isinstance(stated, str) else None


def evaluations_of(span: Span) -> list[SpanEvaluation]:
    names = " ".join(span.attributes)
    if not span.events and "evaluation" not in names and "annotation" not in names:  # most spans, so worth a shortcut
        return []
    listed = []
    for fields in (span.attributes, *(fields for name, fields in span.events if name == "gen_ai.evaluation.result")):
        keys = {"name": "name", "score": "score.value", "label": "score.label", "explanation": "explanation"}
        listed.append({ours: fields.get(f"gen_ai.evaluation.{theirs}") for ours, theirs in keys.items()})
    for prefix in ("evaluations", "annotations", "trace.evaluations", "trace.annotations"):
        listed += _numbered(span.attributes, prefix, "evaluation.", "annotation.")
    found = []
    for fields in listed:
        score = _LABELS.get(str(fields.get("label")).lower(), _number(fields.get("score")))
        if score is not None:
            found.append(SpanEvaluation(str(fields.get("name") or "log"), score, str(fields.get("explanation") or "")))
    return found


def in_judged_trace(span: Span) -> Span:
    """An evaluation made later, from outside, links to the trace that it belongs in."""
    if len(span.links) != 1 or span.links[0] == span.trace or not evaluations_of(span):
        return span
    return replace(span, trace=span.links[0], attributes=span.attributes | {"openinference.span.kind": "EVALUATOR"})


def _number(value: Any) -> float | None:
    if value is None:
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def _numbered(attributes: dict[str, Any], prefix: str, *wrappers: str) -> list[dict[str, Any]]:
    """A list that was flattened into keys such as `prefix.0.wrapper.field`."""
    items: dict[int, dict[str, Any]] = {}
    start = f"{prefix}."
    for key, value in attributes.items():
        if key.startswith(start):
            index, _, field = key[len(start) :].partition(".")
            for wrapper in wrappers:
                field = field.removeprefix(wrapper)
            if index.isdecimal():
                items.setdefault(int(index), {})[field] = value
    return [items[index] for index in sorted(items)]


def _messages(span: Span, current: str, openinference: str, old: str, role: str) -> list[Message]:
    holders = (span.attributes, *(fields for _, fields in span.events))
    whole = parsed(next((fields[key] for key in (current, old) for fields in holders if fields.get(key)), None))
    raws = whole or _numbered(span.attributes, openinference, "message.") or _numbered(span.attributes, old)
    return [message for raw in (raws if isinstance(raws, list) else [raws]) for message in _message(raw, role)]


def _message(raw: Any, role: str) -> list[Message]:
    if not isinstance(raw, dict):
        return [Message(role, as_text(raw))]
    role = str(raw.get("role") or role).lower()
    role = _ROLES.get(role, role)
    if isinstance(raw.get("parts"), list):
        parts = [part for part in raw["parts"] if isinstance(part, dict)]
        text = "\n".join(text_of(part.get("content")) for part in parts if part.get("type") == "text")
        asked = [part for part in parts if part.get("type") == "tool_call"]
        requests = tuple(tool_request(part.get("id"), part.get("name"), part.get("arguments")) for part in asked)
        results = [
            Message("tool", text_of(part.get("response", part.get("result"))), answers=str(part.get("id") or ""))
            for part in parts
            if part.get("type") == "tool_call_response"
        ]
        return [*results, Message(role, text, requests)] if text or requests or not results else results
    calls = parsed(raw.get("tool_calls")) or _numbered(raw, "tool_calls", "tool_call.", "function.")
    content = raw.get("content") or _numbered(raw, "contents", "message_content.")
    calls = [call for call in calls if isinstance(call, dict)]
    return [chat_message(raw | {"role": role, "content": content, "tool_calls": calls})]
