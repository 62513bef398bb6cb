"""How many pairs of coupled trials diverged, where, and what sharing replies saved."""

from collections import Counter
from collections.abc import Iterable

from surefoot.metrics.measure import count, natural, some
from surefoot.records import Summary
from surefoot.records.coupling import Coupling, Sharing
from surefoot.records.usage import total_usage

_AT_ONCE = "at model call 1"
_IN_OUTCOME = "only in how they were graded"  # as when a tool leaves another state behind
_SAVES_NOTHING = (
    "Every pair diverged at its first model call, so sharing replies saved nothing. That is what a change to the "
    "system prompt, the tools, the model, its address or its key does, and so does a time or a random id in a request."
)


def sharing_of(trials: Iterable[Summary], twins: Iterable[Summary] = ()) -> Sharing | None:
    """None if no trial had a twin, or none called a model. `twins` show a change that only grading saw."""
    by_key = {twin.key: twin for twin in twins}
    ran = [(t, t.coupling) for t in trials if t.coupling and t.ending not in ("outage", "harness")]
    pairs = [(t.task, coupling) for t, coupling in ran]
    unlike = [t.task for t, coupling in ran if not coupling.diverged and _ends_otherwise(t, by_key.get(t.key))]
    saved = total_usage(coupling.saved for _, coupling in pairs)
    if not (saved.model_calls or any(coupling.call for _, coupling in pairs)):
        return None
    places = Counter(_place(coupling) for _, coupling in pairs if coupling.diverged) + Counter(
        {_IN_OUTCOME: len(unlike)}
    )
    where = dict(sorted(places.items(), key=lambda each: (-each[1], each[0])))
    tasks = len({task for task, _ in pairs})
    touched = sorted(
        {task for task, coupling in pairs if coupling.diverged in ("request", "actions")} | {*unlike}, key=natural
    )
    unseen = any(coupling.diverged == "provider" for _, coupling in pairs)
    if where.get(_AT_ONCE) == len(pairs):
        summary = _SAVES_NOTHING
    elif not where:
        summary = (
            f"None of {count(len(pairs), 'pair')} diverged: on the {count(tasks, 'task')} tried, both versions made "
            "the same calls and gave the same answers."
        )
    else:
        told = ", ".join(f"{times:,} {place}" for place, times in list(where.items())[:3]) + ", …" * (len(where) > 3)
        summary = f"The versions behaved differently in {places.total():,} of {count(len(pairs), 'pair')}: {told}."
        if touched:
            share = f"{'at least ' * unseen}{len(touched):,} of {count(tasks, 'task')}"
            summary = f"The change touches {share} tried: {some(touched)}. {summary}"
    return Sharing(
        summary=summary,
        pairs=len(pairs),
        diverged=places.total(),
        tasks=tasks,
        touched=touched,
        where=where,
        saved=saved,
    )


def _ends_otherwise(trial: Summary, twin: Summary | None) -> bool:
    if twin is None or "unscored" in (trial.outcome, twin.outcome):
        return False
    return (trial.outcome, bool(trial.violations)) != (twin.outcome, bool(twin.violations))


def _place(coupling: Coupling) -> str:
    if coupling.diverged == "provider":
        return "at a request that rests on the provider's own state or tools"
    return (
        f"at model call {coupling.call}" if coupling.diverged == "request" else "in their tool calls or answers alone"
    )
