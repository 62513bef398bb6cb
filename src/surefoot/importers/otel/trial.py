"""Builds a trial from one trace's spans."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from surefoot.importers.base import ImportedTrial, ImportOptions
from surefoot.importers.names import task_named_by
from surefoot.importers.otel.attributes import (
    evaluations_of,
    finish_of,
    first,
    model_of,
    reply_of,
    request_of,
    usage_of,
)
from surefoot.importers.otel.spans import Span
from surefoot.importers.otel.tree import Tree, step_name, tool_name
from surefoot.importers.outcomes import LoggedEnding, ended
from surefoot.importers.transcripts import Transcript, parsed
from surefoot.records import Event, ModelCall, Record, Step, Task, Usage, as_text, total_usage

# Not `gen_ai.task.id` or CrewAI's `task_id`, which are new on every run.
_TASK = ("surefoot.task", "task.id", "test.case.name")
_ARGUMENTS = ("gen_ai.tool.call.arguments", "gen_ai.tool.args", "gcp.vertex.agent.tool_call_args")
_RESULT = ("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response")
_INPUT = ("input.value", "traceloop.entity.input")
_OUTPUT = ("output.value", "traceloop.entity.output", "gen_ai.output")


def to_trial(spans: Iterable[Span], options: ImportOptions, *, judged: bool = True) -> ImportedTrial | None:
    """None for a trace with no work of an agent in it.

    Turn `judged` off where no trace has an evaluation: crashes would be the only outcomes, and accuracy 0.
    """
    tree = Tree(spans)
    if not (work := tree.of_kind("model", "tool", "step")):
        return None
    top, calls = work[0], tree.model_calls()
    started = min((span.start for span in work if span.start), default=None)
    finished = max((span.end for span in work if span.end), default=None)
    transcript, tools_seen = _transcript(tree, calls, started)
    steps = [
        Step(name=step_name(span), error=span.error, **_place(tree, span, started)) for span in tree.of_kind("step")
    ]
    events: list[Event] = [*steps, *transcript.events]
    given = _input(tree, calls)
    names = options.mapping.get("task") or _TASK
    stated = next((value for span in tree.all if (value := first(span, *names)) is not None), None)
    task = as_text(stated) if stated is not None else task_named_by(given) if given else f"trace-{top.trace}"
    outermost = [span for span in work if not any(tree.kinds[up.id] for up in tree.above(span))] or [top]
    last = outermost[-1]
    # A tool's failure is not the trial's. The span around everything may be a plain one.
    error = next(
        (span.error for span in (last, *tree.above(last)) if span.error and tree.kinds[span.id] != "tool"), None
    )
    answer = first(last, *_OUTPUT) if tree.kinds[last.id] == "step" else None
    record = Record(
        task=task,
        input=given,
        output=answer or transcript.output or (first(calls[-1], *_OUTPUT) if calls else None),
        started=started,
        seconds=finished - started if started and finished and finished >= started else None,
        usage=_usage(tree, transcript.usage),
        tool_call_count=transcript.tool_call_count if tools_seen else None,
        events=tuple(sorted(events, key=lambda event: event.at or 0)),
        metadata={"trace": top.trace},
        **_outcome(tree, error, options, judged)._asdict(),
    )
    # A gateway may open the trace, so the agent is the service that calls the model.
    service = next((span.service for span in (*calls, *work) if span.service), None)
    return ImportedTrial(service, Task(task, given), record, identity=top.trace)


def _place(tree: Tree, span: Span, started: float | None) -> dict[str, Any]:
    return {
        "at": span.start - started if span.start and started else None,
        "seconds": max(0.0, span.end - span.start) if span.start and span.end else None,
        "step": tree.steps_above(span),
    }


def _transcript(tree: Tree, calls: list[Span], started: float | None) -> tuple[Transcript, bool]:
    """And whether tool calls could have been seen at all."""
    transcript, tools = Transcript(), tree.tool_calls()
    for span in tools:
        transcript.tool(
            tool_name(span),
            first(span, *_ARGUMENTS, *_INPUT),
            first(span, *_RESULT, *_OUTPUT),
            error=span.error,
            request_id=as_text(first(span, "gen_ai.tool.call.id", "tool.id") or "") or None,
            **_place(tree, span, started),
        )
    requests = [request_of(span) for span in calls]
    results = {message.answers: message.text for request in requests for message in request if message.answers}
    by_id = {first(span, "gen_ai.tool.call.id", "tool.id"): tool_name(span) for span in tools}
    unclaimed = Counter(tool_name(span) for span in tools)
    for span, request in zip(calls, requests, strict=True):
        reply, place = reply_of(span), _place(tree, span, started)
        ending = {"error": span.error, "finish": finish_of(span)}
        transcript.reply(model_of(span), reply, usage_of(span), request=request, run_tools=False, **ending, **place)
        for asked in reply.tool_requests if reply else ():
            if unclaimed[name := by_id.get(asked.id, asked.name)]:
                unclaimed[name] -= 1
            else:
                fields = {"at": place["at"], "step": place["step"], "request_id": asked.id or None}
                transcript.tool(asked.name, asked.arguments, results.get(asked.id), **fields)
    replied = any(isinstance(event, ModelCall) and event.reply for event in transcript.events)
    return transcript, bool(tools) or replied


def _usage(tree: Tree, of_calls: Usage) -> Usage:
    """Totals on outer spans repeat those of the calls, so they count only where the calls give none."""
    if of_calls.total_tokens is not None:
        return of_calls
    totals = {span.id: usage_of(span, None) for span in tree.of_kind("step", "model")}
    totals = {key: usage for key, usage in totals.items() if usage.total_tokens is not None}
    outer = [span for span in tree.own if span.id in totals and not any(up.id in totals for up in tree.above(span))]
    if not outer:
        return of_calls
    return replace(total_usage(totals[span.id] for span in outer), model_calls=of_calls.model_calls)


def _input(tree: Tree, calls: list[Span]) -> Any:
    for span in tree.of_kind("step", "model"):
        # CrewAI's own inputs are full of ids and addresses that differ on every run.
        if isinstance(crew := parsed(first(span, "crew_tasks")), list):
            return "\n".join(str(task.get("description")) for task in crew if isinstance(task, dict))
        if tree.kinds[span.id] == "step" and (given := first(span, *_INPUT)) is not None:
            return given
        if asked := [message.text for message in request_of(span) if message.role == "user" and message.text]:
            return "\n\n".join(text for text in asked if text != "__REDACTED__") or None
    return first(calls[0], *_INPUT) if calls else None


def _outcome(tree: Tree, error: str | None, options: ImportOptions, judged: bool) -> LoggedEnding:
    """Every evaluation must pass, unless --scorer picks one."""
    verdicts = [
        (ended(evaluation.score, error, options, grader=evaluation.name), evaluation.reason)
        for span in tree.all
        for evaluation in evaluations_of(span)
        if options.scorer in (None, evaluation.name)
    ]
    if not verdicts:
        end = ended(None, error, options)
        return end if judged or options.errors == "failed" else end._replace(outcome="unscored")
    worst = next((end for end, _ in verdicts if end.outcome != "passed"), verdicts[0][0])
    grades = tuple(replace(grade, reason=reason) for end, reason in verdicts for grade in end.grades)
    return worst._replace(grades=() if worst.outcome == "unscored" else grades)
