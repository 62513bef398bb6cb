"""Judging a stored run, which spends nothing.

A stored run gets a single test for each check. It is compared under the conditions that both runs ran alike. If it has
too few trials to settle one of them, that holds the gate up only where the drop seen is twice the margin or more.

It is held to its own fault cases and to those that its suite has now, so it is undecided if it lacks one. A gate's own
runs stop on the evidence, which biases them. They are never `latest`, and cannot be gated against.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from surefoot.errors import InputError, OptionError
from surefoot.identity.changes import changes, grading_changes, world_changes
from surefoot.metrics import Measures
from surefoot.metrics.fault_cases import case_results, planned_cases
from surefoot.metrics.measure import some
from surefoot.metrics.prompt_cache import as_new_tasks
from surefoot.metrics.sharing import sharing_of
from surefoot.records import CONDITIONS, Run, Summary
from surefoot.records.coupling import REUSE
from surefoot.records.summary import without_cases
from surefoot.runner.rereading import reading_of, require_todays_reading
from surefoot.store import Store
from surefoot.studies.align.notices import notices
from surefoot.studies.gate import fixed
from surefoot.studies.gate.claims import Claim, tests_for
from surefoot.studies.gate.result import GateCheck, GateResult
from surefoot.studies.gate.terms import read_terms
from surefoot.studies.gate.verdict import VersionTrials, alike_conditions, conclude, secondary_claims
from surefoot.studies.shared_tasks import shared_tasks

NOTHING_TO_SHOW = (
    'the gate has nothing to show. Add "gate: {accuracy: 0.9}" to the suite, or pass --require or --against.'
)
_RUN_THE_CASES = "Run the suite as it is now with `surefoot run`, and gate that run"
_NO_SAMPLE = {
    "replay": "holds replays of failures",
    "tune": "is a candidate that a search ran for as long as it did well",
    "gate": "was made by a gate, which stopped when it liked what it saw",
}


def judge_run(
    store: Store, run: Run, against: Run | None, given: Mapping[str, Any], now: Run | None = None
) -> GateResult:
    """`now` is the run that its suite would begin today, if it has one."""
    tasks, trials = store.tasks(run), store.summaries(run)
    for side in filter(None, (run, against)):
        require_fixed_size(side)
    if against and against.id == run.id:
        raise InputError(f"run {run.id} would be gated against itself. Name two runs; `surefoot runs` lists their ids.")
    try:
        terms = read_terms(given, tasks)
    except OptionError as error:
        raise InputError(f"the gate's {'.'.join(map(str, error.path))}: {error}") from None
    new, old = VersionTrials("new", run, trials, store.spends(run)), None
    measures = Measures(run, trials, tasks=list(tasks), coverage=new.measures.coverage)
    unscored = sum(trial.outcome == "unscored" for trial in trials)
    whole = len(trials) >= (run.planned or 0)
    sample = list(as_new_tasks(without_cases(trials)))
    sample = sample if whole else _with_gaps(tasks, sample)
    common, warnings, comparisons = None, list[str](), []
    require_todays_reading(store, run, if_flattered=True)
    if against is not None:
        common, warnings = shared_tasks(store.tasks(against), tasks, against, run, strict=True)
        require_same_grading(against, run, regrade_first(against, run))
        if reading_of(against) != reading_of(run):
            for each in (against, run):
                require_todays_reading(store, each)
        claim = Claim.no_worse(terms.metric, terms.margin)
        for side in (against, run):
            require_repeats(store, side, claim)
        comparisons = [claim, *secondary_claims(claim, alike_conditions(against, run))]
        old = VersionTrials("old", against, store.summaries(against), store.spends(against))
    tests = partial(tests_for, primary=len(terms.limits) + bool(old), secondary=len(comparisons[1:]))
    compared = [fixed.claim_check(c, common or (), sample, old.trials if old else (), tests(c)) for c in comparisons]
    checks = compared[:1]
    for key, limit in terms.limits.items():
        if (measure := measures[key]).estimator is None and whole and not unscored and new.is_sound:
            raise InputError(f"run {run.id} does not measure {key}: {measure.reason}. To measure it, {measure.hint}.")
        if threshold := Claim.threshold(key, limit):
            checks.append(fixed.claim_check(threshold, list(tasks), sample, (), tests(None)))
        else:
            checks.append(fixed.metric_check(key, limit, measures, whole and not unscored, tests(None)))
    listed = {name for name, options in (run.settings.get("conditions") or {}).items() if options}
    conditions = [name for name in CONDITIONS if name == "baseline" or name in listed]
    if run.rules and terms.rules != "none":
        checks.append(fixed.rules_check(terms.rules, tasks, conditions, trials, measures.coverage))
    if now and terms.rules != "none" and (unheld := _rules_not_held(run, now)):
        finding = f"the run was not held to the suite's rules as they are now: {some(unheld)}"
        checks.append(GateCheck("the suite's rules", "rules", "undecided", finding, remedy=regrade_first(run, now)))
    if terms.must_pass:
        checks.append(fixed.must_pass_check(terms.must_pass, dict.fromkeys(conditions, 1), trials))
    cases = case_results([*planned_cases(run), *(planned_cases(now) if now else ())], trials, measures.coverage)
    checks += [fixed.case_check(case, _RUN_THE_CASES) for case in cases]
    if not checks:
        raise InputError(NOTHING_TO_SHOW)
    if not whole:
        warnings.append(f"The run was cut short at {len(trials):,} of {run.planned:,} trials.")
    reused = run.settings.get(REUSE) if any(t.coupling and t.coupling.saved.model_calls for t in trials) else None
    if reused:
        warnings.append(
            f"The run was served replies from run {reused}, so the verdict is on the model as it was then. If it may "
            "have changed, or the agent was edited against those replies, gate the suite itself."
        )
    if now and (edited := [*changes(run, now).agent, *changes(run, now).graders, *changes(run, now).world]):
        warnings.append(f"The verdict is on the run as it was made. Edited since: {some(edited)}.")
    return conclude(
        [*checks, *compared[1:]],
        new,
        old,
        store=store,
        tasks=len(tasks),
        compared=len(common) if common else None,
        margin=terms.margin,
        whose="this run's",
        warnings=[*notices(store, run, trials), *warnings, *run.warnings],
        name=run.name,
        trials=len(trials),
        unscored=unscored,
        sharing=sharing_of(trials, old.trials) if old and reused == old.run.id else None,
    )


def _rules_not_held(run: Run, now: Run) -> list[str]:
    held, specs = run.settings.get("rules") or [], now.settings["rules"]
    return [name for name, spec in zip(now.rules, specs, strict=True) if spec not in held] or changes(run, now).rules


def _with_gaps(tasks: Collection[str], trials: list[Summary]) -> list[Summary]:
    """What a run that was cut short lacks of the rounds it began counts as unscored: slow trials often fail."""
    done = {(trial.task, trial.repeat) for trial in trials if trial.condition == "baseline"}
    rounds = range(max((repeat + 1 for _, repeat in done), default=0))
    return trials + [Summary(task, "unscored", repeat=at) for task in tasks for at in rounds if (task, at) not in done]


def require_same_grading(old: Run, new: Run, remedy: str) -> None:
    """A looser grader would hide a drop. One that only the new version has cannot."""
    if found := grading_changes(old, new, added=False):
        remedy = "Run both versions in the same world." if world_changes(old, new) else remedy
        raise InputError(
            f"the versions are graded differently, so a difference would not be the agent's: {some(found)}. {remedy}"
        )


def regrade_first(old: Run, new: Run) -> str:
    return f"First: surefoot regrade {old.id} --suite {new.suite or 'SUITE'}"


def require_repeats(store: Store, run: Run, claim: Claim) -> None:
    repeats = Counter(trial.task for trial in store.summaries(run) if trial.condition == claim.condition)
    if not repeats and claim.condition != "baseline":
        raise InputError(f"run {run.id} has no trial under {claim.condition}. Use one whose suite has that condition.")
    if max(repeats.values(), default=0) < (needed := claim.score.trials):
        raise InputError(
            f"run {run.id} does not measure {claim.key}. Use one finished with --repeats {needed} or more."
        )


def require_fixed_size(run: Run) -> None:
    if run.source in _NO_SAMPLE and not (run.source == "tune" and run.settings["candidate"]["holdout"]):
        why = _NO_SAMPLE[run.source]
        raise InputError(f"run {run.id} {why}, so it is no fair sample. Use one made by `surefoot run`.")
