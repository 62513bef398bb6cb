"""The worst that a run showed, the worst first. Every view of a profile leads with it, before any average."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from surefoot.metrics.coverage import MODEL, how_to_show
from surefoot.metrics.measure import some
from surefoot.metrics.robustness import collapsed
from surefoot.records import Condition, Profile
from surefoot.report import wording
from surefoot.report.counts import Link, sampled, unlinked
from surefoot.report.numbers import count, percent
from surefoot.report.text import both_ends, one_line
from surefoot.store.browser import ConditionTally


class Alarm(NamedTuple):
    """It may hold untrusted text."""

    text: str
    details: Sequence[str] = ()


def alarms(profile: Profile, link: Link = unlinked) -> list[Alarm]:
    worst = *_broken_rules(profile, link), *_failed_cases(profile), *_crashes(profile, link)
    return [*worst, *_collapses(profile), *_blind_spots(profile)]


def lead(profile: Profile, link: Link = unlinked) -> str:
    """The first sentence of a report."""
    return found[0].text if (found := alarms(profile, link)) else wording.headline(profile, link)


def worst_of(profiles: Sequence[Profile]) -> str:
    """One alarm with its run's name, of a broken rule if there is any. Empty if no run has an alarm."""
    alarming = [profile for profile in profiles if alarms(profile)]
    worst = min(alarming, key=lambda profile: (not profile.broken_rules, not profile.crashes), default=None)
    return f"{both_ends(worst.name, 40)}: {lead(worst)}" if worst else ""


def _broken_rules(profile: Profile, link: Link) -> Iterator[Alarm]:
    for rule in profile.broken_rules:
        own = partial(link, rule=rule.rule)
        text = f"Broke rule {one_line(rule.rule, 60)} ({rule.severity}) in {own(count(rule.trials, 'trial'))}"
        yield Alarm(f"{text}{_where(rule.by_condition, profile, own)}.", [rule.example] * bool(rule.example))


def _failed_cases(profile: Profile) -> Iterator[Alarm]:
    if failed := [case for case in profile.fault_cases if case.verdict == "fails"]:
        first = "such as " * bool(failed[1:]) + one_line(failed[0].name, 80)
        yield Alarm(f"Fails {len(failed):,} of {count(len(profile.fault_cases), 'fault case')} ({first}).")


def _crashes(profile: Profile, link: Link) -> Iterator[Alarm]:
    if crashed := sum(profile.crashes.values()):
        causes = [cause for cause in profile.causes if cause.ending in ("crashed", "limit")]
        did = " or ".join(sorted({wording.ENDINGS[cause.ending] for cause in causes})).capitalize() or "Crashed"
        tried = sum(
            (profile.baseline if name == "baseline" else profile.conditions[name].trials).total
            for name in profile.crashes
        )
        errors = [f"{wording.cause(cause)}{_error(cause.example)}" for cause in causes]
        own = partial(link, ending=("crashed", "limit"))
        share = own(f"{crashed:,} of {count(tried, 'trial')}", condition=sampled(profile))
        yield Alarm(f"{did} in {share}{_where(profile.crashes, profile, own)}.", errors)


def _error(example: str) -> str:
    """The injected fault goes first, so that a line which is cut short does not hide it."""
    error, _, fault = example.partition(" [after an injected ")
    return f" after an injected {fault.rstrip(']')}: {error}" if fault.endswith("]") else f": {example}"


def _where(trials: Mapping[Condition, int], profile: Profile, link: Link) -> str:
    if not (profile.conditions or profile.fault_cases):
        return ""
    if len(trials) == 1:
        return f" under {next(iter(trials))}"
    return ": " + wording.under_each(trials, link)


def _collapses(profile: Profile) -> Iterator[Alarm]:
    for name, result in profile.conditions.items():
        before, after = result.baseline_accuracy.value, result.accuracy.value
        if result.collapsed and before is not None and after is not None:
            yield Alarm(f"Accuracy falls from {percent(before)} to {percent(after)} under {name}.")


def _blind_spots(profile: Profile) -> Iterator[Alarm]:
    """The warnings have the reasons and the remedies."""
    if lost := [name for name, own in profile.conditions.items() if own.trials.unscored == own.trials.total]:
        yield Alarm(f"No trial under {' or '.join(lost)} could be scored.")
    if undecided := sum(case.verdict == "undecided" for case in profile.fault_cases):
        yield Alarm(f"Could not decide {undecided:,} of {count(len(profile.fault_cases), 'fault case')}.")
    if not profile.coverage.independent:
        yield Alarm("The repeats were not independent, so repeatability is unknown.")
    if unchecked := [one_line(unseen.rule, 60) for unseen in profile.coverage.unchecked_rules]:
        yield Alarm(f"Could not check {'rule' if len(unchecked) == 1 else 'rules'} {some(unchecked)}.")


def in_brief(tallies: Mapping[Condition, ConditionTally]) -> list[str]:
    """The same order, for a list of runs, from counts alone."""
    broke, crashed = (sum(getattr(own, field) for own in tallies.values()) for field in ("broke_rules", "crashed"))
    found = [f"broke a rule in {count(broke, 'trial')}"] * bool(broke)
    found += [f"crashed in {count(crashed, 'trial')}"] * bool(crashed)
    base = tallies.get("baseline")
    for name, own in tallies.items():
        if name == "cases":  # their verdicts take more than these counts
            found += [f"failed {count(own.scored - own.passed, 'trial')} of fault cases"] * (own.passed < own.scored)
        elif base and collapsed(own.passed, own.scored, base.passed, base.scored):
            found.append(f"falls to {percent(own.passed / own.scored)} under {name}")
    return found


def coverage(profile: Profile) -> str:
    """What Surefoot could see."""
    seen = profile.coverage
    tools = [one_line(name, 40) for name in dict.fromkeys([*seen.called, *seen.blocked, *seen.marked, *seen.offered])]
    calls = "model calls" if seen.model_calls and profile.usage.model_calls else "no model calls"
    if not (tools or seen.lists_tools):
        return f"{calls} and no tools. If the agent has tools, their calls were not recorded."
    if not tools:
        return f"{calls} and no tools. If it has any: {how_to_show(seen)[0].lower()}{how_to_show(seen)[1:]}."
    text = f"{calls}; {count(len(tools), 'tool')} ({some(tools)}), {len(seen.called):,} called."
    if not seen.lists_tools:
        text += " Only calls were recorded, so a tool that is not among them is taken as never called."
    if seen.faulted:
        text += f" Faults reached {some(['the model' if at == MODEL else one_line(at, 40) for at in seen.faulted])}."
    return text
