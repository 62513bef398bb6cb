"""From what the agent gave and what the taps saw to a record that is not yet graded."""

from surefoot.agents.result import AgentResult
from surefoot.records import ModelCall, Record, ToolCall, TrialKey
from surefoot.records.secrets import head
from surefoot.runner import confidence
from surefoot.runner.rewording import Wording
from surefoot.runner.seen import RunWarnings
from surefoot.taps.model import ModelTap


def record_of(
    key: TrialKey, tap: ModelTap, wording: Wording, result: AgentResult, seen: RunWarnings, *, tapped: bool
) -> Record:
    """`tapped` says that the tool tap runs in the agent's process, so that seeing no call means that there was none."""
    live = tap.live
    ending, error = live.stopped.result() if live.stopped.done() else (result.ending, result.error)
    if ending != "harness" and (outage := tap.outage):
        # Whatever the agent made of it, even a pass: keeping only the lucky ones would flatter it.
        ending, error = "outage", str(outage)
    stated = confidence.stated(result.confidence)
    if stated is None and result.confidence is not None:
        seen.bad_confidence = head(repr(result.confidence), 40)
    events = tap.events()
    calls = [event for event in events if isinstance(event, ModelCall | ToolCall)]
    if ending == "crashed" and calls and calls[-1].fault:
        error = f"{error} [after an injected {calls[-1].fault} fault]"
    seen.traffic = seen.traffic or bool(calls)
    watched = tapped or result.marked or seen.traffic or ending in ("crashed", "limit")
    return Record(
        task=key.task,
        condition=key.condition,
        repeat=key.repeat,
        ending=ending,
        error=error,
        input=wording.input,
        output=result.output,
        confidence=stated,
        confidence_source=None if stated is None else "stated",
        state=result.state,
        seed=live.spec.seed,
        started=live.started,
        seconds=live.seconds,
        usage=live.usage,
        tool_call_count=sum(isinstance(event, ToolCall) for event in events) if watched else None,
        marked=result.marked,
        rewording=wording.kind,
        paraphrase=wording.number,
        events=events,
        log=result.log,
    )
