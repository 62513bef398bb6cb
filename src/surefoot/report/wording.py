"""A profile in plain sentences, the same in every view. They hold untrusted text, which each view escapes."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from surefoot.metrics.causes import cause_id
from surefoot.metrics.caveats import CALLS_UNSEEN
from surefoot.records import CONDITIONS, Condition, Metric, Profile, Usage
from surefoot.records.coupling import Sharing
from surefoot.records.profile import BrokenRule, Cause, ConditionResult
from surefoot.records.summary import NO_VERDICT
from surefoot.report import glossary
from surefoot.report.counts import SCORED, Link, unlinked
from surefoot.report.numbers import at_most, count, dollars, estimate, percent, points

_REWORDINGS = {
    "task file": "paraphrases from the task file",
    "model": "paraphrases written by a model",
    "surface edits": "surface edits, which are milder than paraphrases",
}
ENDINGS = {
    "crashed": "crashed",
    "limit": "hit a limit",
    "abstained": "abstained",
    "outage": "provider error",
    "harness": "error outside the agent",
    "answered": "could not be graded",
}
CONDITION_COLUMNS = ("condition", "baseline", "accuracy", "difference, points", "disturbed")


def headline(profile: Profile, link: Link = unlinked) -> str:
    """How often it passes. A report leads with this only if there is no alarm."""
    accuracy = glossary.metric(profile, "accuracy").value
    if accuracy is None:
        return "No baseline trial was scored, so accuracy is unknown."
    groups = profile.task_groups
    always = len(groups.always)
    tasks = always + len(groups.flaky) + len(groups.never)
    trial = "scored trial" if profile.baseline.unscored else "trial"
    each = trial.replace("trial", "baseline trial") if profile.conditions or profile.fault_cases else trial
    if not profile.baseline.passed:
        return f"Passes no {each} of {link(count(tasks, 'task'), filter='never-passed')}."
    if not profile.coverage.independent:
        return f"Passes {percent(accuracy)} of {trial}s, counting those that it answered from a cache."
    if not profile.baseline.failed:
        once = ", with one trial a task" if profile.repeats[1] == 1 else ""
        return f"Passes every {each} of {link(count(tasks, 'task'), filter='always-passed')}{once}."
    passes = f"Passes {percent(accuracy)} of {trial}s"
    if profile.repeats[1] == 1:
        return f"{passes}, with one trial a task, so repeatability is unknown."
    if not always:
        return f"{passes}, but no task every time."
    every_time = link(f"{always:,} of {count(tasks, 'task')}", filter="always-passed")
    return f"{passes}, {'but only' if groups.flaky else 'and'} {every_time} every time."


def basis(profile: Profile, link: Link = unlinked) -> str:
    """The counts behind the headline."""
    baseline, groups = profile.baseline, profile.task_groups
    fewest, most = profile.repeats
    scored, own = baseline.passed + baseline.failed, partial(link, condition="baseline")
    if not scored:
        lost = own(count(baseline.unscored, "baseline trial"), outcome="unscored")
        return f"{lost} unscored." if baseline.total else "None has been run."
    each = f"{f'{fewest} to ' * (fewest != most)}{most} per task"
    unscored = "; " + own(f"{baseline.unscored:,} more unscored", outcome="unscored") if baseline.unscored else ""
    passed = own(f"{baseline.passed:,}", outcome="passed") + " of " + own(f"{scored:,}", outcome=SCORED)
    text = f"Baseline: {passed} passed{unscored} ({each})."
    if fewest != most or baseline.unscored:
        text += " Accuracy weights tasks equally."
    sizes = {"flaky": groups.flaky, "never passed": groups.never, "never scored": groups.unscored}
    kinds = ", ".join(link(f"{len(ids):,} {kind}", filter=kind.replace(" ", "-")) for kind, ids in sizes.items() if ids)
    return f"{text} Tasks: {kinds}." if kinds else text


def ruled_out(profile: Profile) -> str:
    if (found := profile.ruled_out) is None:
        return ""
    nines = f" ({count(found.nines, 'nine')})" if found.nines else ""
    return (
        f"at most {at_most(found.failure_rate)} on these tasks{nines}, and {at_most(found.on_new_tasks)} on new ones, "
        "with 95% confidence"
    )


def extent(profile: Profile, link: Link = unlinked) -> str:
    total, planned = profile.trials.total, profile.planned
    trials = f"{total:,} of {planned:,} planned trials" if planned and planned > total else count(total, "trial")
    unscored = [link(f"{profile.trials.unscored:,} unscored", outcome="unscored")] * bool(profile.trials.unscored)
    return ", ".join([link(count(profile.tasks, "task"), filter="all"), link(trials, q=""), *unscored])


def where_broken(rule: BrokenRule, link: Link = unlinked) -> str:
    return under_each(rule.by_condition, partial(link, rule=rule.rule))


def under_each(trials: Mapping[Condition, int], link: Link) -> str:
    return ", ".join(link(f"{number:,} under {name}", condition=name) for name, number in trials.items())


def cause(found: Cause, link: Link = unlinked) -> str:
    how = [] if found.cut and found.ending == "answered" else [ENDINGS.get(found.ending, found.ending)]
    how = ["not graded yet"] if found.example == NO_VERDICT and found.ending == "answered" else how
    how += ["reply cut at max_tokens"] * found.cut + [f"{found.kinds:,} rarer errors, one shown"] * (found.kinds > 1)
    return f"{link(count(found.trials, 'trial'), cause=cause_id(found))} {found.outcome} ({'; '.join(how)})"


def condition_figures(result: ConditionResult) -> tuple[Metric, Metric]:
    """Its accuracy and difference. If no trial was seen to be disturbed, as in an imported table, only a drop shows."""
    if result.disturbed or (result.difference.value or 0) < 0:
        return result.accuracy, result.difference
    return (untested := Metric(None, reason="no trial was disturbed")), untested


def condition_row(name: str, result: ConditionResult, link: Link = unlinked) -> tuple[str, ...]:
    """The cells under CONDITION_COLUMNS."""
    total, own = result.trials.total, partial(link, condition=name)
    disturbed = own(percent(result.disturbed / (total or 1)), disturbed="yes")
    accuracy, difference = condition_figures(result)
    return (
        name,
        estimate(result.baseline_accuracy, percent),
        estimate(accuracy, percent),
        estimate(difference, points),
        f"{disturbed} of {own(f'{total:,}')}" if total else "no trials",
    )


def rewording(profile: Profile) -> str:
    result = profile.conditions.get("prompts")
    if result is None or not result.rewordings:
        return ""
    return f"Prompts were reworded with {' and '.join(_REWORDINGS[kind] for kind in result.rewordings)}."


def bill(usage: Usage) -> str:
    if usage.cost is not None:
        parts = [dollars(usage.cost)]
    else:
        parts = [f"at least {dollars(usage.cost_floor)}" if usage.cost_floor else "cost unknown"]
    if usage.model_calls is not None:
        parts.append(count(usage.model_calls, "model call"))
    tokens = usage.total_tokens
    if tokens is None and usage.input_tokens is not None and usage.output_tokens is not None:
        tokens = usage.input_tokens + usage.output_tokens
    if tokens is not None:
        parts.append(("at least " if usage.unmetered_calls else "") + count(tokens, "token"))
    return ", ".join(parts)


def shared(sharing: Sharing | None, saved: Usage | None = None) -> list[str]:
    """Where coupled pairs diverged, and what was not paid for."""
    saved = saved or (sharing.saved if sharing else Usage())
    worth = f", worth {dollars(saved.cost)}" if saved.cost else ""
    savings = f"Sharing replies saved {count(saved.model_calls, 'model call')}{worth}." if saved.model_calls else ""
    return list(filter(None, [" ".join(filter(None, [sharing.summary if sharing else "", savings]))]))


def calls_unseen(profile: Profile) -> bool:
    return CALLS_UNSEEN in profile.warnings


def study_bill(trials: int, new: int | None, unscored: int, cost: float | None) -> str:
    """What a gate or a search took. `new` is given where some of the trials were stored already."""
    parts = [
        count(trials, "trial"),
        "" if new is None else f"{new:,} of them new",
        f"{unscored:,} unscored" if unscored else "",
        "cost unknown" if cost is None else dollars(cost),
    ]
    return ", ".join(filter(None, parts))


def _grouped(profile: Profile, keys: Iterable[str], remark: Callable[[Metric], str | None]) -> list[tuple[str, str]]:
    """(metric names, remark), once for each different remark. A whole dimension goes by its own name."""
    groups: dict[str, list[str]] = {}
    for key in keys:
        if text := remark(glossary.metric(profile, key)):
            groups.setdefault(text, []).append(key)
    return [(_names(group), text) for text, group in groups.items()]


def _names(keys: list[str]) -> str:
    for whole, parts in (*glossary.DIMENSIONS.items(), ("cost", glossary.COSTS), ("latency", glossary.LATENCIES)):
        if set(parts) <= set(keys):
            keys = list(dict.fromkeys(whole if key in parts else key for key in keys))
    return ", ".join(map(glossary.label, keys))


def remarked_keys(profile: Profile) -> list[str]:
    twelve = [key for parts in glossary.DIMENSIONS.values() for key in parts]
    return [*glossary.leading_keys(profile), *twelve, *glossary.COSTS, *glossary.LATENCIES]


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].removesuffix('.')}."


def why_null(metric: Metric) -> str:
    """Why a metric was not measured, and how it could be."""
    if metric.value is not None:
        return ""
    return f"{metric.reason or 'no reason was recorded'}.{' ' + sentence(metric.hint) if metric.hint else ''}"


def unmeasured(profile: Profile, keys: Iterable[str] = ()) -> list[tuple[str, str]]:
    return _grouped(profile, keys or remarked_keys(profile), why_null)


def unmeasured_briefly(profile: Profile, keys: Iterable[str]) -> list[tuple[str, str]]:
    """The reasons without the hints, and one reason for all the conditions that did not run."""
    absent = [name for name in CONDITIONS[1:] if name not in profile.conditions]
    either = " or ".join(filter(None, [", ".join(absent[:-1]), *absent[-1:]]))
    same = {f"no trial ran under {name}": f"no trial ran under {either}" for name in absent}
    return _grouped(
        profile,
        keys,
        lambda found: same.get(found.reason or "", found.reason) if found.value is None else None,
    )


def notes(profile: Profile, keys: Iterable[str] = ()) -> list[tuple[str, str]]:
    return _grouped(profile, keys or remarked_keys(profile), lambda found: None if found.value is None else found.note)


def legend(profile: Profile) -> str:
    return legend_of([*profile.metrics.values(), *(result.difference for result in profile.conditions.values())])


def legend_of(metrics: Iterable[Metric]) -> str:
    """What the brackets mean, and the marks that these metrics use."""
    shown = [found for found in metrics if found.value is not None]
    parts = {
        "[ ] 95% interval, for new tasks like these": True,
        "~ approximate": any(found.approximate for found in shown),
        "partial: a part is missing": any(found.partial for found in shown),
        "inconclusive: too little data": any(found.inconclusive for found in shown),
    }
    return "; ".join(text for text, used in parts.items() if used) + "."
