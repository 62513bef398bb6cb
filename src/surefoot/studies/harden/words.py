"""What a study of guards came to, in sentences."""

from collections.abc import Iterator, Sequence

from surefoot.conditions.schedules import MODEL
from surefoot.graders.base import listed
from surefoot.guards.kinds import USER, ArgumentFrom, Guard, Retry
from surefoot.metrics.measure import count, natural, some
from surefoot.records import Record
from surefoot.studies.harden.holdout import BREACHES, WEAKNESSES
from surefoot.studies.harden.result import HardenVerdict, HeldOutMeasure
from surefoot.studies.stress.result import Weakness

EXACTLY_ONCE = "it promises exactly once, by the tool's idempotency key"
AT_MOST_ONCE = "it promises at most once: a write whose outcome is unknown is not sent again, and so may be lost"
AFTER_A_CHECK = "it promises only that a write is not repeated unchecked: one that lands late may still be doubled"
NEEDS_A_KEY = "Give it an idempotency key, and the guard can retry it safely."
_AT_THE_GATEWAY = "in the gateway of `surefoot serve --guards FILE`, and not under surefoot.guarded"
_LABELS = {
    BREACHES: "trials with a breach",
    WEAKNESSES: "accuracy under the faults they target",
    "accuracy": "accuracy at baseline",
    "tool_calls": "tool calls per trial",
    "seconds": "time per trial",
    "model_calls": "model calls per trial",
    "cost_per_trial": "cost per trial",
}


def label(measure: HeldOutMeasure) -> str:
    return _LABELS.get(measure.key, measure.key.replace(":", " under ")) + " (none disturbed)" * measure.undisturbed


def summary(verdict: HardenVerdict, measures: Sequence[HeldOutMeasure], tasks: int) -> str:
    def moves(shown: str) -> str:
        own = [each for each in measures if each.shown == shown]
        parts = [f"{label(m)} from {m.bare.value:.0%} to {m.guarded.value:.0%}" for m in own]
        return ", and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))

    where, better, worse = f"On {tasks} held-out tasks", moves("better"), moves("worse")
    if verdict == "gain":
        return f"{where} the guards take {better}." + (worse and f" The price is {worse}.")
    if verdict == "worse":
        return f"{where} the guards do harm{worse and f': they take {worse}'}."
    if better:
        return f"{where} the guarded agent passed no trial."
    return f"{where} what the guards change could be chance."


def losses(broken: Sequence[str], blocked: Sequence[str]) -> str:
    """What the averages hide. `blocked` has a task for each trial."""
    if broken:
        return f" With no fault, they take {count(len(broken), 'task')} from passing to never passing: {some(broken)}."
    if blocked:
        trials, tasks = count(len(blocked), "baseline trial"), some(sorted({*blocked}, key=natural))
        return f" {trials} that passed without them failed after a block: {tasks}."
    return ""


def unscored(pairs: int, tasks: Sequence[str]) -> str:
    hidden = f" They may hide that the guards break {some(tasks)}." * bool(tasks)
    return f"{count(pairs, 'held-out pair')} lack a verdict, and count against the guards.{hidden}"


def from_a_cache(trials: int) -> str:
    told = f"{count(trials, 'guarded trial')} called nothing, as if answered from a cache, so no guard was tested there"
    return f"{told}. Turn the agent's cache off, and pass --fresh."


def left_out(weaknesses: Sequence[Weakness]) -> str:
    """The held-out test aims only at the weaknesses that are mended, so a 0% or a 100% says nothing of the others."""
    left = "1 other weakness remains" if len(weaknesses) == 1 else f"{len(weaknesses)} other weaknesses remain"
    worst = " The agent can still break a rule or repeat a write." * any(each.is_breach for each in weaknesses)
    return f" {left}, which they do not target.{worst}" * bool(weaknesses)


def unwritten(tools: Sequence[str]) -> str:
    """`tools` has one for each trial."""
    return (
        f" In {count(len(tools), 'trial')} a guard kept {some(sorted({*tools}))} from ever running and the graders "
        "still passed it, so accuracy may hide lost writes."
    ) * bool(tools)


def in_production(guards: Sequence[Guard], records: Sequence[Record], has_mcp: bool) -> Iterator[str]:
    """A trial guards calls at every tap, and `surefoot.guarded` only in its own process."""
    called = {(call.name, call.recovered) for record in records for call in record.tool_calls}
    guarded = {each for each in called if any(g.tools() is None or each[0] in (g.tools() or ()) for g in guards)}
    if any(isinstance(guard, Retry) and MODEL in listed(guard.retry) for guard in guards):
        yield f"Unless the agent calls surefoot.Model, the retry of the model acts only {_AT_THE_GATEWAY}."
    if unmarked := sorted({name for name, recovered in guarded if recovered and (name, False) not in guarded}):
        yield f"Guards on {some(unmarked)}, seen only in model traffic, act only {_AT_THE_GATEWAY}."
    if has_mcp and any(not recovered for _, recovered in guarded):
        yield "Guards on an MCP server's tools act only under `surefoot mcp --guards FILE`."
    for guard in guards:
        if isinstance(guard, ArgumentFrom) and USER in listed(guard.from_):
            yield f'"{guard.name}" needs the user\'s words: give surefoot.guarded a message. An MCP server has none.'
