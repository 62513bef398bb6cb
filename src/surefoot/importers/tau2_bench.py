"""The results of tau2-bench: settings, tasks, and simulated conversations between the agent and a user."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from surefoot.importers.base import ImportedTrial, ImportOptions, LogFacts, LogFile
from surefoot.importers.outcomes import ended, is_rejection
from surefoot.importers.transcripts import Transcript, amount, chat_message, text_of, unix_time, used
from surefoot.records import ExpectedCall, Record, Task, Usage

_NOT_THE_AGENTS = ("infrastructure_error", "user_error")
_LIMITS = ("max_steps", "too_many_errors", "timeout", "context_window_exceeded")
_USUAL = ("user_stop", "agent_stop", None)


def detect(source: LogFile) -> bool:
    keys = ("agent_info", "environment_info")
    return source.head.startswith("{") and all(re.search(rf'"{key}"\s*:\s*\{{', source.head) for key in keys)


def read(source: LogFile, options: ImportOptions) -> Iterator[ImportedTrial | LogFacts]:
    header: dict[str, Any] = {}
    for piece in source.pieces("simulations.*"):
        if piece.path in ("info", "tasks"):
            header[piece.path] = piece.value
            if len(header) == 2:
                break
    # Only names are taken from the settings: `llm_args` can hold a key.
    settings = header["info"]["agent_info"]
    model, kind = settings.get("llm"), settings.get("implementation")
    effort = (settings.get("llm_args") or {}).get("reasoning_effort")
    details = [str(detail) for detail in (None if kind == "llm_agent" else kind, effort) if detail]
    agent = f"{model} ({', '.join(details)})" if model and details else model or kind
    domain = header["info"]["environment_info"]["domain_name"]
    tasks = {str(task["id"]): _task(f"{domain}/{task['id']}", task, domain) for task in header.get("tasks") or ()}
    for simulation in _simulations(source):
        task = tasks.get(str(simulation["task_id"])) or Task(f"{domain}/{simulation['task_id']}")
        identity = simulation.get("id") and f"{simulation['id']} {task.id} {simulation.get('trial')}"
        yield ImportedTrial(agent, task, _record(simulation, task, model, options), identity)
    yield LogFacts(agent, model=model)


def _simulations(source: LogFile) -> Iterator[dict[str, Any]]:
    """They are in the file, or else one to a file in a folder beside it."""
    inside, listed = False, set()
    for piece in source.pieces("simulations.*"):
        if piece.path == "simulations.*":
            inside = True
            yield piece.value
        elif piece.path == "simulation_index":
            listed = {f"{entry['id']}.json" for entry in piece.value or ()}
    if not inside:
        paths = sorted((source.path.parent / "simulations").glob("*.json"))
        if absent := listed - {path.name for path in paths}:
            raise source.error(
                f"{len(absent):,} of the simulations that it lists, such as simulations/{min(absent)}, are missing. "
                "Copy the whole folder."
            )
        for path in paths:
            yield from (piece.value for piece in source.beside(path).pieces())


def _task(task_id: str, task: dict[str, Any], domain: str) -> Task:
    actions = (task.get("evaluation_criteria") or {}).get("actions")
    calls = [_expected(action) for action in actions or () if action.get("requestor") != "user"]
    scenario = (task.get("user_scenario") or {}).get("instructions")
    return Task(
        task_id, scenario, metadata={"domain": domain}, expected_calls=None if actions is None else tuple(calls)
    )


def _expected(action: dict[str, Any]) -> ExpectedCall:
    compared, arguments = action.get("compare_args"), action.get("arguments") or {}
    return ExpectedCall(action["name"], {k: v for k, v in arguments.items() if compared is None or k in compared})


def _record(simulation: dict[str, Any], task: Task, model: str | None, options: ImportOptions) -> Record:
    messages = simulation.get("messages") or []
    transcript = _transcript(messages, model)
    usage = transcript.usage
    if cost := amount(simulation.get("agent_cost")):
        usage = replace(usage, cost=cost, cost_floor=cost)
    reason = simulation.get("termination_reason")
    detail = (simulation.get("info") or {}).get("error")
    error = None if reason in _USUAL else f"{reason}: {detail}" if detail else reason
    theirs = False if reason in _LIMITS or is_rejection(error or "") else True if reason in _NOT_THE_AGENTS else None
    end = ended((simulation.get("reward_info") or {}).get("reward"), error, options, provider=theirs)
    if end.outcome == "failed" and reason in _LIMITS:
        end = end._replace(ending="limit")
    return Record(
        task=task.id,
        repeat=int(simulation.get("trial") or 0),
        input=task.input,
        output=transcript.output,
        seed=simulation.get("seed"),
        started=unix_time(simulation.get("start_time")),
        seconds=amount(simulation.get("duration")),
        usage=usage,
        tool_call_count=transcript.tool_call_count if messages else None,
        events=tuple(transcript.events),
        **end._asdict(),
    )


def _transcript(messages: list[dict[str, Any]], model: str | None) -> Transcript:
    """What the agent saw and did: the user's own tool calls and their results are left out."""
    transcript = Transcript()
    for number, message in enumerate(messages):
        role, text = message.get("role"), text_of(message.get("content"))
        if role == "tool":
            for result in message.get("tool_messages") or [message]:
                if result.get("requestor") != "user":
                    transcript.result(
                        result.get("id"), text_of(result.get("content")), failed=bool(result.get("error"))
                    )
        elif role == "assistant" and (number or message.get("usage") or message.get("tool_calls")):
            raw = message.get("raw_data") or {}
            finish = (raw.get("choices") or [raw])[0].get("finish_reason")
            transcript.reply(model, chat_message(message), _usage(message), finish=finish)
        elif text:  # the assistant's opening line is the harness's, not a model's
            transcript.say(str(role), text)
    return transcript


def _usage(message: dict[str, Any]) -> Usage:
    tokens = message.get("usage") or {}
    raw = (message.get("raw_data") or {}).get("usage") or {}
    return used(
        tokens.get("prompt_tokens"),
        tokens.get("completion_tokens"),
        message.get("cost") or None,  # the harness writes 0 where it found no price
        cached=(raw.get("prompt_tokens_details") or {}).get("cached_tokens"),
        cache_write=raw.get("cache_creation_input_tokens"),
    )
