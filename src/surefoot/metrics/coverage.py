"""Working out what Surefoot could see of a run. Every metric and verdict asks the `Coverage` made here."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher

from msgspec.structs import replace

from surefoot.metrics.measure import count, some
from surefoot.metrics.prompt_cache import warm_trials
from surefoot.records import Run, Spend, Summary
from surefoot.records.coverage import Coverage, RuleTools, UnseenTool
from surefoot.records.summary import without_cases

MODEL = "(model)"
REPEATING = {"lost_reply": "a lost reply", "late_commit": "a late commit", "redelivery": "a redelivery"}
_SIMILAR, _MISSPELT = 0.5, 0.8  # how alike two names are, to be suggested and to be taken for one
_FEWEST_BYPASSED = 3  # trials; fewer may be a model's bad arguments
_FEWEST_CACHED, _CACHED_SHARE = 2, 0.1
_FEWEST_PAID_AGAIN = 5  # trials that overlap may all miss a cache


def coverage_of(run: Run, trials: Sequence[Summary], spends: Sequence[Spend] = ()) -> Coverage:
    sample = without_cases(trials)  # a fault case shows what tools there are, but not how far a condition reached
    offered, marked, called, untapped = (
        {name for names in {getattr(trial, field) for trial in among} for name in names or ()}
        for field, among in (("offered", trials), ("marked", trials), ("tools", trials), ("untapped", sample))
    )
    blocked = {tool for trial in trials for _, tool in trial.blocked}
    lists_tools = bool(offered) or any(trial.marked is not None for trial in trials)
    # A model may ask for a tool that does not exist, or with arguments that never reach the tap.
    unreachable = {name for name in untapped & (offered or untapped) if not any(map(name.endswith, marked))}
    unreachable |= _bypassed(untapped & marked, sample)
    model_calls = any(t.usage.model_calls for t in trials) or any(s.usage.model_calls for s in spends)
    # A model that is offered no tools may write its actions as text or code, past any that are merely marked.
    any_seen = bool(offered or called or blocked or (marked and not model_calls))
    agent = run.settings.get("agent") or {}
    return Coverage(
        model_calls=model_calls or run.source == "import",  # an import is taken at its word
        offered=sorted(offered),
        marked=sorted(marked),
        called=sorted(called),
        blocked=sorted(blocked),
        lists_tools=lists_tools,
        can_mark=not (agent.get("command") or agent.get("http") or agent.get("preset")),
        built_in_tools=bool(agent.get("preset")),
        unreachable=sorted(unreachable),
        faulted=sorted({tool or MODEL for trial in sample for _, tool in trial.faults}),
        unchecked_rules=unseen_tools(rule_tools(run), offered | marked | called | blocked, lists_tools, any_seen),
        cached_trials=_cached_trials(sample) if run.source in ("run", "gate", "tune") else 0,
        cached_prompts=len(warm_trials(sample)),
        untried_at_writes=_untried_at_writes(trials),
    )


def _untried_at_writes(trials: Sequence[Summary]) -> dict[str, list[str]]:
    """Where an older trial does not say which tools write, any may."""
    stated = {(t.writers, (), ()) if t.writers is not None else (None, t.tools, t.untapped) for t in trials}
    writers = {name for own, tools, untapped in stated for name in own or {*tools} - {*untapped}}
    met = {fault for faults in {trial.faults for trial in trials} for fault in faults}
    untried = {name: [kind for kind in REPEATING if (kind, name) not in met] for name in sorted(writers)}
    return {name: kinds for name, kinds in untried.items() if kinds}


def _bypassed(names: set[str], trials: Sequence[Summary]) -> set[str]:
    """Marked tools whose calls keep going past the mark: a copy runs, or they run in another process."""
    faulted = {tool for trial in trials for _, tool in trial.faults} if names else set()
    calling = {name: [trial for trial in trials if name in trial.tools] for name in names - faulted}
    return {
        name for name, own in calling.items() if len(own) >= _FEWEST_BYPASSED and all(name in t.untapped for t in own)
    }


def rule_tools(run: Run) -> Mapping[str, RuleTools]:
    """For a run that did not record them, they are read from its settings."""
    if run.rule_tools is not None:
        return run.rule_tools
    found = {}
    for name, spec in zip(run.rules, run.settings.get("rules") or (), strict=False):
        if isinstance(spec, dict) and spec.keys() & {"never_call", "never_arguments", "before", "at_most"}:
            given = [spec.get(key) or [] for key in ("never_call", "tool", "before")]
            found[name] = RuleTools(tuple(tool for own in given for tool in ([own] if isinstance(own, str) else own)))
    return found


def unseen_tools(
    rules: Mapping[str, RuleTools], seen: Collection[str], listed: bool, any_seen: bool
) -> list[UnseenTool]:
    """The rules that cannot be checked. Where tools are not `listed`, the calls `seen` are all the evidence there is:
    they show that calls were recorded, so a tool that is not among them was not called, unless its name is misspelt.
    """

    def is_unseen(name: str, absent: bool) -> bool:
        if name in seen:
            return False
        closest = max((_name_similarity(name, other) for other in seen), default=0.0)
        return closest == 1 if absent else listed or not seen or closest >= _MISSPELT

    found = []
    for rule, about in rules.items():
        if about.required and all(is_unseen(name, False) for name in about.required):
            found.append(UnseenTool(rule, about.required[0], _nearest(about.required[0], seen), required=True))
        elif names := [name for name in about.names if name not in about.required and is_unseen(name, about.absent)]:
            found.append(UnseenTool(rule, names[0], _nearest(names[0], seen)))
        elif not (about.names or about.absent or any_seen):
            found.append(UnseenTool(rule, None))
    return found


def _name_similarity(name: str, other: str) -> float:
    """1 for names that differ only in case and punctuation."""
    first, second = (re.sub(r"[\W_]", "", each.casefold()) for each in (name, other))
    ratio = SequenceMatcher(None, first, second).ratio()
    return max(ratio, _MISSPELT) if first and second and (first in second or second in first) else ratio


def _nearest(name: str, seen: Collection[str]) -> str | None:
    nearest = max(sorted(seen), key=lambda other: _name_similarity(name, other), default=None)
    return nearest if nearest and _name_similarity(name, nearest) >= _SIMILAR else None


def _cached_trials(trials: Iterable[Summary]) -> int:
    """Trials that called no model, and answered as one of the same task that did. A few may be coincidence."""
    answered = [t for t in trials if t.ending == "answered" and t.answer is not None]
    paid = defaultdict(set)
    for trial in answered:
        if trial.usage.model_calls:
            paid[trial.task].add(trial.answer)
    plain = [t for t in answered if not t.disturbed]  # an agent may give up on a fault before it asks the model
    free = [t for t in plain if t.usage.model_calls == 0 and t.task in paid]
    cached = sum(t.outcome == "passed" or t.answer in paid[t.task] for t in free)
    if cached < max(_FEWEST_CACHED, _CACHED_SHARE * len(plain)):
        return 0
    # A cache is filled before it is used. An agent that skips the model at random does so on a first trial as well.
    # Trials overlap, so the first is taken both ways: the first to end, and the first in the plan.
    planned = sorted(answered, key=lambda t: (t.condition != "baseline", t.repeat))
    firsts = [{t.task: t.usage.model_calls for t in reversed(order)} for order in (answered, planned)]
    early = sum(not any(first[task] for first in firsts) for task in paid)
    return cached if early <= _CACHED_SHARE * len(paid) else 0


def why_borrowed(trials: Iterable[Summary], others: Iterable[Summary]) -> str | None:
    """If a version seems to answer from a cache that the other filled. With few repeats, neither shows it alone.

    The other has no cache if it called the model whenever it had a task again.
    """
    own, theirs = (
        [t for t in side if t.ending == "answered" and t.answer is not None and not t.disturbed]
        for side in (trials, others)
    )
    paid = [trial for trial in theirs if trial.usage.model_calls]
    tasks, answers = {t.task for t in paid}, {(t.task, t.answer) for t in paid}
    echoes = sum(not t.usage.model_calls and (t.task, t.answer) in answers for t in own)
    again = [trial for trial in theirs if trial.task in tasks]
    has_no_cache = len(again) == len(paid) >= len(tasks) + _FEWEST_PAID_AGAIN
    if has_no_cache or echoes < max(_FEWEST_CACHED, _CACHED_SHARE * len(own)):
        return None
    return f"gave the other's answer in {count(echoes, 'trial')} without calling the model, as if from a shared cache"


def without_doubtful_breaches(trials: Sequence[Summary], coverage: Coverage) -> Sequence[Summary]:
    """A rule that demands a call which Surefoot cannot see is unchecked, not broken."""
    if not (doubtful := {unseen.rule for unseen in coverage.unchecked_rules if unseen.required}):
        return trials
    return [replace(t, violations=tuple(v for v in t.violations if v.rule not in doubtful)) for t in trials]


def beyond_faults(run: Run, coverage: Coverage) -> str | None:
    """What the suite's faults were meant for and could not reach, if anything."""
    places = ((run.settings.get("conditions") or {}).get("faults") or {}).get("at", ())
    if "tools" in places and coverage.unreachable:
        return (
            f"faults could not reach {some(coverage.unreachable)}, seen only in model traffic. "
            f"{how_to_reach(coverage.unreachable, coverage)}; or narrow the faults with `at: [model]`"
        )
    if "model" in places and run.settings.get("model") and not coverage.model_calls:
        return (
            "faults could not reach the model, whose calls were not seen. Let them pass through Surefoot, "
            "or narrow the faults with `at: [tools]`"
        )
    return None


def spared_writes(run: Run, writers: Collection[str]) -> tuple[str, str] | None:
    """What the rules are not tested against, where faults spare a writing tool that nothing resets, and the remedy."""
    faults = (run.settings.get("conditions") or {}).get("faults") or {}
    is_spared = not (faults.get("kinds") or run.settings.get("state") or run.settings.get("world"))
    if not (run.rules and writers and is_spared and "tools" in faults.get("at", ())):
        return None
    return (
        f"The rules are not tested against a lost reply at {some(sorted(writers))}, which can make it run twice.",
        'If real writes do no harm here, run `surefoot stress --allow-writes`. Otherwise add a "state" to reset them.',
    )


def how_to_reach(tools: Collection[str], coverage: Coverage) -> str:
    if all(name in coverage.marked for name in tools):
        return "What is marked under that name is not what the agent calls: mark the function that really runs"
    return how_to_show(coverage)


def how_to_show(coverage: Coverage) -> str:
    if not coverage.lists_tools:
        return "Record the tools' calls"
    if coverage.built_in_tools:
        return "Only a coding agent's MCP servers can be tapped, not its built-in tools: check what they leave behind"
    if coverage.can_mark:
        return 'Mark each tool, under the agent\'s "tools" or with @surefoot.tool, or tap its MCP server'
    return "Tap the tools' MCP server, or in a Python function or command mark them with @surefoot.tool"


def why_unchecked(unseen: UnseenTool, coverage: Coverage) -> str:
    """The reason and then the remedy, with a full stop only between them."""
    if unseen.tool is None:
        return f"no tool call could be seen. {how_to_show(coverage)}"
    remedy = how_to_show(coverage)
    if unseen.nearest:
        remedy = (
            f'Did you mean "{unseen.nearest}"?' + f" If not, {remedy[0].lower()}{remedy[1:]}" * coverage.lists_tools
        )
    may_be_absent = not (unseen.required or coverage.built_in_tools)  # a coding agent may call one that it hides
    if may_be_absent and (coverage.called or coverage.offered or not coverage.model_calls):
        remedy += f"{'' if remedy.endswith('?') else '.'} If the agent has no such tool, add `absent: true`"
    return f'"{unseen.tool}" was never {"offered, marked or " * coverage.lists_tools}called. {remedy}'


def why_dependent(coverage: Coverage) -> str:
    return f"{count(coverage.cached_trials, 'repeat')} answered without calling the model, as if from a cache"


def blind_spots(run: Run, coverage: Coverage) -> Iterator[str]:
    """What could not be seen, a sentence each, with how to see it."""
    for unseen in coverage.unchecked_rules:
        yield f'The rule "{unseen.rule}" is unchecked: {why_unchecked(unseen, coverage)}.'
    had = {*coverage.offered, *coverage.marked, *coverage.called, *coverage.blocked}
    for rule, about in rule_tools(run).items():
        if about.absent and (present := sorted(had.intersection(about.names).difference(about.required))):
            yield f'The rule "{rule}" says that {some(present)} is absent, but the agent has it.'
        elif about.absent and not had:
            yield f'The rule "{rule}" is kept only on the word of `absent: true`, since no tool of any kind was seen.'
    if coverage.cached_trials:
        yield f"The repeats were not independent: {why_dependent(coverage)}. Turn the agent's cache off."
    if missed := beyond_faults(run, coverage):
        yield f"Figures under faults are partial: {missed}."
