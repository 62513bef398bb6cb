"""From a gate's statistical checks to its result. A check passes only on evidence that could have failed it.

A statistical test cannot tell that both versions crashed, that repeats came from a cache, or that a fault never
arrived. So every gate, live or stored, also applies these rules:

- An agent that passed no trial fails if it always crashed, or after 20 trials. Otherwise it is undecided.
- If either version gave no answer in most baseline trials, the gate is undecided. A threshold on a pass rate is the
  exception, since it counts crashes as failures.
- It is undecided if a rule is unchecked, a figure is partial, or repeats came from a cache. So it is if one version
  gives the other's answers without calling the model, unless the other's repeats show that it has no cache.
- It is undecided if under half of the suite's tasks are in the old version, or faults reach only the old version.
- It is undecided if a stored run mixes two versions, or was not held to the suite's present rules.
- It is refused if the new version lacks one of the old version's graders, or has an edited one. So is a run against
  itself, and a folder with no `surefoot.yaml`.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from msgspec.structs import replace

from surefoot.metrics import Measures
from surefoot.metrics.catalogue import ACCURACIES, AGGREGATES, CONDITION_OF, is_pass_rate
from surefoot.metrics.caveats import CALLS_UNSEEN
from surefoot.metrics.coverage import MODEL, blind_spots, why_borrowed, why_dependent
from surefoot.metrics.fault_cases import planned_cases
from surefoot.metrics.measure import count, some
from surefoot.metrics.robustness import exposure_of
from surefoot.records import ALL_CONDITIONS, CONDITIONS, Condition, Run, Spend, Summary
from surefoot.records.summary import without_cases
from surefoot.runner.resume import MIXED
from surefoot.store import Store
from surefoot.studies.gate import untried
from surefoot.studies.gate.claims import Claim, label_of
from surefoot.studies.gate.result import GateCheck, GateResult, VersionCounts, overall, summary

ENOUGH_TO_FAIL = 20  # trials without a pass
_COMPARES = ("comparison", "condition")

_ENOUGH_TO_MEET_A_FAULT = 20  # trials


@dataclass
class VersionTrials:
    """One version's trials."""

    version: Literal["new", "old"]
    run: Run
    trials: Sequence[Summary]
    spends: Sequence[Spend] = ()

    @cached_property
    def measures(self) -> Measures:
        return Measures(self.run, self.trials, self.spends)

    @cached_property
    def counts(self) -> dict[Condition, VersionCounts]:
        """Baseline is always among them."""
        found = {}
        groups = {condition: table.trials for condition, table in self.measures.tables.items()}
        groups["cases"] = [trial for trial in self.trials if trial.condition == "cases" and self.version == "new"]
        for condition, own in groups.items():
            if own or condition == "baseline":
                outcomes = Counter(trial.outcome for trial in own)
                total, passed, unscored = len(own), outcomes["passed"], outcomes["unscored"]
                errors = Counter(trial.error for trial in own if trial.crashed)
                rate = passed / (total - unscored) if total > unscored else None
                error = errors.most_common(1)[0][0] if errors else None
                found[condition] = VersionCounts(
                    self.version, condition, total, passed, errors.total(), unscored, rate, error
                )
        return found

    @property
    def main(self) -> VersionCounts:
        """Baseline, unless the gate was decided under a condition alone."""
        tried = (own for own in self.counts.values() if own.trials and own.condition != "cases")
        return next(tried, self.counts["baseline"])

    @cached_property
    def mostly_crashed(self) -> bool:
        """With tasks weighted equally, since a gate repeats some more than others."""
        table = self.measures.tables[self.main.condition]
        crashes, tried = table.per_task(table.mask(trial.crashed for trial in table.trials)), table.sizes > 0
        return bool(tried.any() and (crashes[tried] / table.sizes[tried]).mean() > 0.5)

    @property
    def ever_passed(self) -> bool:
        return any(trial.outcome == "passed" for trial in without_cases(self.trials) or self.trials)

    @property
    def is_sound(self) -> bool:
        """Whether a later gate may carry on from it. A missing key or a cache is mended where no fingerprint looks."""
        return not self.mostly_crashed and self.measures.coverage.independent

    def disturbed(self, condition: Condition) -> int:
        return sum(trial.disturbed for trial in self.measures.tables[condition].trials)


def alike_conditions(old: Run, new: Run) -> list[Condition]:
    """Those under which two stored runs can be compared."""
    return [name for name in CONDITIONS[1:] if (own := exposure_of(new, name)) and own == exposure_of(old, name)]


def secondary_claims(main: Claim, conditions: Sequence[Condition]) -> list[Claim]:
    assert main.margin is not None
    every: list[Condition] = ["baseline", *conditions]
    return [Claim.no_worse_under(name, main.margin) for name in dict.fromkeys(every) if name != main.condition]


def conclude(
    checks: list[GateCheck],
    new: VersionTrials,
    old: VersionTrials | None,
    *,
    store: Store,
    tasks: int,
    compared: int | None,
    margin: float,
    whose: str,
    warnings: list[str],
    **fields: Any,
) -> GateResult:
    """`fields` are the rest of the result's."""
    left_open = list(_left_open(checks, new, old, margin)) if old else []
    if compared is not None and compared < tasks:
        left_open.append(f"any drop on the {count(tasks - compared, 'task')} that the old version lacks")
    doubted = (_doubted(check, new, old, tasks, compared) for check in checks)
    checks = [*_never_passed(new), *(check for check in doubted if check.remedy or _counts(check, new, margin))]
    coverage, verdict = new.measures.coverage, overall(checks)
    is_unseen = new.run.settings.get("model") and not coverage.model_calls and not new.mostly_crashed
    unseen = [CALLS_UNSEEN] if is_unseen else []
    said = [check.remedy for check in checks if check.remedy]
    spots = [spot for spot in blind_spots(new.run, coverage) if not any(remedy in spot for remedy in said)]
    useless = old and not old.main.passed and old.main.pass_rate is not None and not old.mostly_crashed
    low_bar = ["The old version passed no trial, so being no worse than it shows little."] * bool(useless)
    if old and (dropped := [rule for rule in old.run.rules if rule not in new.run.rules]):
        low_bar.append(
            f"The new version is not held to {count(len(dropped), 'rule')} of the old one's: {some(dropped)}."
        )
        left_open.append(f"breaking {some(dropped)}")
    if old and (lost := len(_places(old.run) - _places(new.run))):
        low_bar.append(f"The new version is not held to {count(lost, 'fault case')} of the old one's.")
    rate = new.main.pass_rate or 0
    asked = any(is_pass_rate(check.key or "") for check in checks if check.kind == "threshold")
    hides_failures = verdict == "pass" and rate < 0.5 and new.main.trials and not (old or asked)
    failing = f"The agent passed only {rate:.0%} of its trials. " if hides_failures else ""
    caveat = ""
    if verdict == "pass" and any(check.kind == "rules" for check in checks):
        left_open += untried.left_open(coverage)
        caveat = untried.caveat(store, new.run, coverage)
        low_bar += [untried.SAVE_CASES] * bool(caveat)
    sides = [side for side in (new, old) if side]
    return GateResult(
        verdict=verdict,
        summary=failing + summary(checks, tasks, whose, compared) + caveat,
        checks=checks,
        tasks=tasks,
        tasks_compared=compared,
        run=new.run.id,
        against=old.run.id if old else None,
        sides=[side.counts[name] for name in ALL_CONDITIONS for side in sides if name in side.counts],
        not_ruled_out=left_open if verdict == "pass" else [],
        resumable=sum(trial.transient for side in sides for trial in side.trials),
        warnings=list(dict.fromkeys([*low_bar, *spots, *unseen, *warnings])),
        **fields,
    )


def _places(run: Run) -> set[tuple[Any, ...]]:
    return {(case["task"], case["at"], case["fault"], case["call"]) for case in planned_cases(run)}


def _never_passed(new: VersionTrials) -> Iterator[GateCheck]:
    own = new.main
    if scored := (own.trials - own.unscored) * (not new.ever_passed):
        crashed = own.crashed == scored
        finding = f"the agent {'gave no answer in any' if crashed else 'passed none'} of its {count(scored, 'trial')}"
        if crashed or scored >= ENOUGH_TO_FAIL:
            yield GateCheck(
                "the agent passes some trial", "answers", "fail", finding, detail=own.error if crashed else None
            )


def _doubted(
    check: GateCheck, new: VersionTrials, old: VersionTrials | None, tasks: int, compared: int | None
) -> GateCheck:
    if check.verdict == "fail" or check.remedy or not (doubt := next(_doubts(check, new, old, tasks, compared), None)):
        return check
    return replace(check, verdict="undecided", finding=doubt[0], detail=doubt[0], remedy=doubt[1])


def _doubts(
    check: GateCheck, new: VersionTrials, old: VersionTrials | None, tasks: int, compared: int | None
) -> Iterator[tuple[str, str]]:
    """Why this check shows nothing, and what to do."""
    key, compares = check.name.partition(" ")[0], check.kind in _COMPARES
    counts_crashes = check.kind == "threshold" and is_pass_rate(key)
    for side in (new, *([old] if old and compares else [])):
        who, own, coverage = f"the {side.version} version" if old else "the agent", side.main, side.measures.coverage
        if side.mostly_crashed and not counts_crashes:
            scored = count(own.trials - own.unscored, "trial")
            yield f"{who} gave no answer in {own.crashed:,} of {scored}", "Mend what stops it, and gate again"
        if side is old and own.trials and own.pass_rate is None:
            yield f"none of {who}'s trials could be scored", "Mend what stops it, and gate again"
        if not coverage.independent:
            yield f"{who}'s repeats were not independent: {why_dependent(coverage)}", "Turn the agent's cache off"
        if any(MIXED in warning for warning in side.run.warnings):
            yield f"{who} was edited part of the way through its run", "Make a new run"
    if old and (borrowed := borrowing(new, old)):
        yield borrowed, "Turn the agent's cache off. If it has none, gate against a stored run with several repeats"
    if not new.ever_passed and (check.verdict == "pass" or new.main.pass_rate == 0):
        unscored = new.main.pass_rate is None
        yield "the agent passed no trial", "Grade its trials" if unscored else "Mend it, or add a task that it can pass"
    if compares and compared is not None and 2 * compared < tasks:
        remedy = "Run the old version on all of them, or pass --limit"
        yield "too few tasks were compared to speak for the suite", remedy
    if old and compares and key in ACCURACIES and (hidden := _hidden_from_faults(ACCURACIES[key], new, old)):
        yield hidden, "Let Surefoot see the new version's calls as it sees the old one's, or narrow the condition"
    if check.kind in ("threshold", "comparison") and (key in (*CONDITION_OF, *AGGREGATES) or key.startswith("cost_")):
        measure = new.measures[key]
        if measure.unseen:
            why, _, remedy = measure.unseen.partition(". ")
            yield f"{label_of(key)} is partial: {why}", remedy
        elif measure.estimator is None and key in ACCURACIES and new.measures.tables[ACCURACIES[key]].scored.any():
            yield f"{label_of(key)} was not measured: {measure.reason}", measure.hint or "Narrow the gate"


def borrowing(new: VersionTrials, old: VersionTrials) -> str | None:
    for side, other in ((new, old), (old, new)):
        if why := why_borrowed(side.trials, other.trials):
            return f"the {side.version} version {why}"
    return None


def _hidden_from_faults(condition: Condition, new: VersionTrials, old: VersionTrials) -> str | None:
    """A version that a condition no longer reaches would seem to have grown more robust."""
    coverage, tried = new.measures.coverage, new.counts.get(condition)
    lost = {*coverage.unreachable, *[MODEL] * (not coverage.model_calls)}.intersection(old.measures.coverage.faulted)
    if condition == "faults" and lost and tried:
        return f"faults reached {some(sorted(lost))} only in the old version"
    if tried and old.disturbed(condition) >= ENOUGH_TO_FAIL / 2 and not new.disturbed(condition):
        return f"the {condition} condition disturbed only the old version"
    return None


def _counts(check: GateCheck, new: VersionTrials, margin: float) -> bool:
    """A condition that disturbed nothing has shown nothing. One that stored trials are too few to settle holds the
    gate up only if it looks bad, or has trials unscored. Either is named among what a pass leaves open.
    """
    if check.kind != "condition" or check.verdict == "fail":
        return True
    condition = ACCURACIES.get(check.key or "", "baseline")
    own = new.counts.get(condition)
    if own is None or own.unscored or not check.metric or check.metric.value is None:
        return check.verdict != "pass" or bool(new.disturbed(condition))
    if condition != "baseline" and not new.disturbed(condition):
        # Faults are drawn at random, so a gate that ran out of trials early may just not have met one yet.
        coverage = new.measures.coverage
        could_meet = condition == "faults" and bool(coverage.marked or coverage.model_calls)
        return could_meet and check.verdict != "pass" and not check.fixed and own.trials < _ENOUGH_TO_MEET_A_FAULT
    looks_bad = check.metric.value <= Claim.no_worse_under(condition, margin).passes_above
    return check.verdict == "pass" or not check.fixed or looks_bad


def _left_open(checks: list[GateCheck], new: VersionTrials, old: VersionTrials, margin: float) -> Iterator[str]:
    compared = {ACCURACIES.get(check.key or "", "baseline"): check for check in checks if check.kind in _COMPARES}
    ruled_out = []
    for condition, check in compared.items():
        if check.kind == "comparison":
            yield f"a drop in {label_of(check.key or '')} of less than {margin * 100:g} points"
        elif condition != "baseline" and not new.disturbed(condition):
            yield f"any drop under {condition}, which disturbed no trial"
        elif check.verdict == "pass":
            ruled_out.append(condition)
        elif check.metric and check.metric.low is not None:
            yield f"a drop of up to {-check.metric.low * 100:.0f} points under {condition}"
    if ruled_out:
        wider = Claim.no_worse_under("baseline", margin).margin or 0
        yield f"a drop of less than {wider * 100:g} points under {' or '.join(ruled_out)}"
    if "faults" in compared and new.measures["accuracy:faults"].unseen:
        beyond = some(new.measures.coverage.unreachable) or "the model"
        yield f"any drop under faults at {beyond}, which they could not reach"
    for condition in CONDITIONS[1:]:
        if condition not in compared and (exposure_of(new.run, condition) or exposure_of(old.run, condition)):
            yield f"any drop under {condition}, which the versions did not run alike"
