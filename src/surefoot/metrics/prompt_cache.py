"""Estimates what a trial would have cost without the prompt caching that comes only from repeating its task.

A provider charges less for the start of a prompt that it has seen lately. What all tasks share, such as the system
prompt, is as cheap for a new task. A task's own text is cheap only because it was repeated.
"""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from surefoot.records import Summary
from surefoot.records.usage import tokens_of

_SLACK_TOKENS, _SLACK_SHARE = 128, 0.05


def warm_trials(trials: Sequence[Summary]) -> set[int]:
    """The places of those that found more in the cache than tasks do when they are new."""
    if not any(trial.inherited_tokens for trial in trials):
        return set()
    priced = [(at, trial) for at, trial in enumerate(trials) if trial.usage.cost and trial.ending == "answered"]
    coldest: dict[str, int] = {}
    for _, trial in priced:
        coldest[trial.task] = min(trial.inherited_tokens, coldest.get(trial.task, trial.inherited_tokens))
    # The first few tasks find nothing in the cache, not even what all of them share.
    levels = sorted(coldest.values())
    shared = levels[(len(levels) - 1) * 3 // 4] if levels else 0
    return {
        at
        for at, trial in priced
        if trial.inherited_tokens - max(shared, coldest[trial.task])
        > max(_SLACK_TOKENS, _SLACK_SHARE * (trial.usage.input_tokens or 0))
    }


def as_new_tasks(trials: Sequence[Summary]) -> Sequence[Summary]:
    """The trials, with each warm one's tokens priced as those of its task's other trials were."""
    if not (warm := warm_trials(trials)):
        return trials
    dollars: dict[str, float] = defaultdict(float)
    tokens: dict[str, int] = defaultdict(int)
    for at, trial in enumerate(trials):
        if at not in warm and trial.usage.cost and trial.ending == "answered":
            dollars[trial.task] += trial.usage.cost
            tokens[trial.task] += tokens_of(trial.usage) or 0

    def repriced(trial: Summary) -> Summary:
        cost = dollars[trial.task] / max(tokens[trial.task], 1) * (tokens_of(trial.usage) or 0)
        return replace(trial, usage=replace(trial.usage, cost=max(cost, trial.usage.cost or 0)))

    return [repriced(trial) if at in warm else trial for at, trial in enumerate(trials)]


def never_new(trials: Sequence[Summary]) -> bool:
    """Whether the cache held every trial's input, as when a suite is run twice within minutes."""
    priced = [trial for trial in trials if trial.usage.cost]
    return bool(priced) and all(trial.input_cached for trial in priced)
