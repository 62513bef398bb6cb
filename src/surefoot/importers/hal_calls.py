"""The calls that Weave logged during a HAL run, summed by task."""

from collections import defaultdict
from typing import Any, NamedTuple

from surefoot.importers.transcripts import text_of, unix_time, used
from surefoot.records import Usage

_USER_PROMPT = "You are a user interacting with an agent."  # how tau-bench briefs its simulated user


class _HalCall(NamedTuple):
    id: str | None
    usage: Usage
    is_users: bool


class HalCalls:
    def __init__(self) -> None:
        self.has_user = False
        self._calls: dict[str, list[_HalCall]] = defaultdict(list)
        self._times: dict[str, list[float]] = defaultdict(list)
        self._parents: set[str] = set()

    def add(self, call: dict[str, Any]) -> None:
        task = str(call.get("weave_task_id", (call.get("attributes") or {}).get("weave_task_id")))
        if (began := unix_time(call.get("started_at"))) and (finished := unix_time(call.get("ended_at"))):
            self._times[task] += began, finished
        output = call["output"] if isinstance(call.get("output"), dict) else {}
        # Some releases of Weave leave the usage out of the summary.
        counts = ((call.get("summary") or {}).get("usage") or {}).values() or [output.get("usage")]
        if usages := [_usage(raw) for raw in counts if isinstance(raw, dict)]:
            is_users = _first_message(call).startswith(_USER_PROMPT)
            self.has_user |= is_users
            self._calls[task] += (_HalCall(call.get("id"), usage, is_users) for usage in usages)
            self._parents.update([call["parent_id"]] if call.get("parent_id") else ())

    def usage(self, task: str) -> tuple[Usage, Usage]:
        """The agent's and the simulated user's."""
        # Weave repeats a call's usage on the calls around it, which have none if the task was killed.
        inmost = [call for call in self._calls[task] if call.id not in self._parents]
        return (
            sum((call.usage for call in inmost if not call.is_users), Usage()),
            sum((call.usage for call in inmost if call.is_users), Usage()),
        )

    def seconds(self, task: str) -> float | None:
        return max(times) - min(times) if (times := self._times[task]) else None


def _first_message(call: dict[str, Any]) -> str:
    match call.get("inputs"):
        case {"messages": [{"content": content}, *_]}:
            return text_of(content)
    return ""


def _usage(raw: dict[str, Any]) -> Usage:
    """Anthropic's input count, unlike OpenAI's, leaves out the cache."""
    cached, written = raw.get("cache_read_input_tokens"), raw.get("cache_creation_input_tokens")
    taken = raw.get("prompt_tokens")
    if taken is None and raw.get("input_tokens") is not None:
        taken = raw["input_tokens"] + (cached or 0) + (written or 0)
    cached = cached or (raw.get("prompt_tokens_details") or raw.get("input_tokens_details") or {}).get("cached_tokens")
    given = raw.get("completion_tokens", raw.get("output_tokens"))
    return used(taken, given, cached=cached, cache_write=written, calls=raw.get("requests") or 1)
