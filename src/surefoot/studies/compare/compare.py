"""`compare`: two stored runs, on the tasks that they share.

Repeats are averaged within each task. A task that only one run has, or that changed under its id, is left out and
named. Accuracy is also compared under each condition that both ran alike. Unscored trials count against the verdict, so
an outage cannot cause one. A run that mostly crashed, or passed nothing, is never called cheaper, quicker or more
consistent.

Pass rates, `score` and mean cost are tested by flipping the signs of the tasks' differences, so fewer than six
differing tasks settle nothing. If the runs have different numbers of repeats, a permutation test within each task must
also be significant.

Intervals are the profile's, paired by task. Where one disagrees with the test about zero, its near end is moved. A
metric with no test is judged by its interval alone. One that depends on the number of repeats uses the repeats that
both runs have.

Each task gets Fisher's exact test, and the expected share of false names in `changed_tasks` is held to 5%. Holm's
correction would name none, since five trials against five can never pass it over fifty tasks.
"""

from collections.abc import Iterator, Mapping
from typing import Literal

from surefoot.errors import InputError, suggest
from surefoot.identity.changes import changes, differences, grading_changes
from surefoot.metrics import is_ceiling, is_metric
from surefoot.metrics.catalogue import ACCURACIES, UNDIRECTED, is_pass_rate
from surefoot.metrics.coverage import blind_spots, why_borrowed, without_doubtful_breaches
from surefoot.metrics.effort import NONE_ACCEPTED
from surefoot.metrics.guards import guard_activity
from surefoot.metrics.measure import count, natural, some
from surefoot.metrics.safety import broken_rules
from surefoot.metrics.sharing import sharing_of
from surefoot.records import Run, Summary
from surefoot.records.coupling import REUSE, Sharing
from surefoot.records.profile import BrokenRule
from surefoot.stats.discrete import discoveries, fisher
from surefoot.stats.paired import holm
from surefoot.studies.compare.differences import LEVEL, Difference, PairedRuns, Version
from surefoot.studies.compare.evidence_needed import settling
from surefoot.studies.compare.result import ComparedRun, Comparison, EvidenceNeeded, TaskChange
from surefoot.studies.gate.claims import label_of
from surefoot.studies.gate.stored import regrade_first, require_fixed_size
from surefoot.studies.shared_tasks import shared_tasks
from surefoot.studies.stored import StoredRun

_SHORT_NAMES = {"cost": "cost_per_trial", "latency": "seconds_median", "seconds": "seconds_median"}
_SAME_AS = {"pass@1": "accuracy", "pass^1": "accuracy", "predictability": "brier_complement"}
_SETTINGS = (
    "model", "agent", "state", "world", "graders", "rules", "judge", "repeats", "conditions", "limits", "confidence",
    "seed", "request", "strategy", "providers", "prices", "user", "rubric", "guards",
)  # fmt: skip


def compare_runs(old: StoredRun, new: StoredRun, metric: str = "accuracy") -> Comparison:
    for side in (old, new):
        require_fixed_size(side.run)
    shared, warnings = shared_tasks(old.tasks, new.tasks, old.run, new.run, strict=False)
    pair = PairedRuns(Version(old.run, old.trials), Version(new.run, new.trials), shared)
    if not pair.tasks:
        raise InputError("no task has a baseline trial in both runs. Finish them with `surefoot run --resume RUN`.")
    key = _SHORT_NAMES.get(metric, metric)
    if not is_metric(key):
        raise InputError(f'--metric "{metric}" is unknown. {suggest(metric, [*pair.keys(), *_SHORT_NAMES])}')
    if key == UNDIRECTED:
        raise InputError(f"{key} has no verdict, since neither more nor fewer is better. Choose another --metric.")
    found = {name: pair.difference(name) for name in dict.fromkeys([*pair.keys(), key])}
    if (main := found[key]).metric.value is None or key.endswith("_max"):
        remedy = f"To measure it, {main.metric.hint}." if main.metric.hint else "Choose another --metric."
        raise InputError(f"{key} cannot be compared: {main.metric.reason or 'a maximum has no interval'}. {remedy}")
    sides = _side(old, pair, found, "old"), _side(new, pair, found, "new")
    regraded = bool(grading_changes(old.run, new.run))
    doubt = _doubt(key, _verdict(key, main) if main.sign else None, sides, regraded)
    verdict = _verdict(key, main) if main.sign and not doubt else "undecided"
    others = {name: how for name, how in _also_differ(found, key).items() if not _doubt(name, how, sides, regraded)}
    to_settle = None if main.sign else settling(pair, key, main, sum(side.unscored for side in sides))
    if doubt:
        to_settle = EvidenceNeeded(
            None, None, None, regrade_first(old.run, new.run) if regraded else "Mend the agent first."
        )
    broken = _broken_only_in(new, old)
    changed, flipped, flaky = task_changes(pair)
    return Comparison(
        verdict=verdict,
        summary=_bad_news(broken, others, sides)
        + _unfinished(old, new)
        + (doubt or _summary(verdict, key, main.metric.n or 0)),
        metric=key,
        p=main.p,
        tasks=len(pair.tasks),
        old=sides[0],
        new=sides[1],
        metrics={name: difference.metric for name, difference in found.items()},
        also_differ=others,
        changed_tasks=changed,
        flipped_tasks=flipped,
        flaky_tasks=flaky,
        newly_broken_rules=broken,
        no_longer_broken_rules=[
            rule for rule in _broken_only_in(old, new) if _had_the_chance(new, old, rule, set(pair.tasks))
        ],
        configuration=list(_configuration(old.run, new.run)),
        to_settle=to_settle,
        sharing=_sharing(old, new, set(shared)),
        warnings=[*warnings, *_warnings(old, new, pair, shared, sides)],
    )


def _sharing(old: StoredRun, new: StoredRun, tasks: set[str]) -> Sharing | None:
    later = next((one for one, other in ((new, old), (old, new)) if one.run.settings.get(REUSE) == other.run.id), None)
    twins = (old if later is new else new).trials
    return sharing_of((trial for trial in later.trials if trial.task in tasks), twins) if later else None


def _verdict(key: str, found: Difference) -> Literal["better", "worse"]:
    return "better" if (found.sign > 0) != is_ceiling(key) else "worse"


def _doubt(key: str, verdict: str | None, sides: tuple[ComparedRun, ComparedRun], regraded: bool) -> str | None:
    """Why a difference in this metric is no verdict on the agent."""
    if regraded and (not key.startswith(("cost_", "seconds_")) or key == "cost_per_pass"):
        return "The runs were graded differently, so a difference between them may not be the agent's."
    if not verdict or is_pass_rate(key):
        return None
    which, (better, other) = ("new", sides[::-1]) if verdict == "better" else ("old", sides)
    if better.crashed / better.trials > max(0.5, other.crashed / other.trials):
        return f"The {which} run has the better {label_of(key)}, but it mostly crashed."
    if other.passed and not better.passed and better.unscored < better.trials:
        return f"The {which} run has the better {label_of(key)}, but it passed no trial."
    return None


def _bad_news(broken: list[BrokenRule], others: Mapping[str, str], sides: tuple[ComparedRun, ComparedRun]) -> str:
    """What must be read before the verdict."""
    news = [f"The new run breaks {count(len(broken), 'rule')} that the old one did not."] * bool(broken)
    news += [
        f"The {name} run gave no answer in {side.crashed:,} of {count(side.trials, 'baseline trial')}."
        for name, side in zip(("old", "new"), sides, strict=True)
        if 2 * side.crashed > side.trials
    ]
    news += [
        f"The new run's {label_of(key)} is lower." for key in ("accuracy", *ACCURACIES) if others.get(key) == "worse"
    ]
    return "".join(f"{sentence} " for sentence in news)


def _unfinished(old: StoredRun, new: StoredRun) -> str:
    if old.unfinished and new.unfinished:
        return "Both runs are unfinished. "
    return "The old run is unfinished. " if old.unfinished else "The new run is unfinished. " if new.unfinished else ""


def _summary(verdict: str, key: str, tasks: int) -> str:
    label, where = label_of(key), f"On {count(tasks, 'shared task')}"
    if verdict == "undecided":
        return f"{where}, chance could explain any difference in {label}. That does not show the runs to be equal."
    higher = (verdict == "better") != is_ceiling(key)
    return f"{where}, the new run's {label} is {'higher' if higher else 'lower'} by more than chance."


def _side(stored: StoredRun, pair: PairedRuns, found: dict[str, Difference], which: str) -> ComparedRun:
    trials = [trial for task in pair.tasks for trial in getattr(pair, which)[task]]
    metrics = {key: getattr(difference, which).metric() for key, difference in found.items()}
    unscored, passed = (sum(trial.outcome == outcome for trial in trials) for outcome in ("unscored", "passed"))
    crashed, compared = sum(trial.crashed for trial in trials), set(pair.tasks)
    guards = guard_activity(trial for trial in stored.trials if trial.task in compared)
    return ComparedRun(stored.run.id, stored.run.name, len(trials), unscored, metrics, passed, crashed, guards)


def _also_differ(found: dict[str, Difference], main: str) -> dict[str, Literal["better", "worse"]]:
    same = {*_SAME_AS, main, _SAME_AS.get(main), UNDIRECTED}
    if "score" in found and _values(found["score"]) == _values(found["accuracy"]):  # every score is 0 or 1
        same |= {"score", "accuracy"} if main == "score" else {"score"}
    others = [
        key
        for key, difference in found.items()
        if difference.metric.value is not None and key not in same and not key.endswith("_max")
    ]
    adjusted = holm([found[key].p_to_correct() for key in others])
    return {key: _verdict(key, found[key]) for key, p in zip(others, adjusted, strict=True) if p < LEVEL}


def _values(found: Difference) -> list[float | None]:
    return [side.estimator.value if side.estimator else None for side in (found.old, found.new)]


def task_changes(pair: PairedRuns) -> tuple[list[TaskChange], list[TaskChange], list[TaskChange]]:
    """The tasks that changed, those that flipped with too few repeats to be sure, and those that are flaky."""

    def tally(trials: list[Summary]) -> tuple[int, int]:
        return sum(t.outcome == "passed" for t in trials), sum(t.outcome != "unscored" for t in trials)

    tables = {task: (*tally(pair.old[task]), *tally(pair.new[task])) for task in pair.tasks}
    tables = {task: counts for task, counts in tables.items() if counts[1] and counts[3]}
    groups: tuple[list[TaskChange], list[TaskChange], list[TaskChange]] = [], [], []
    for (task, counts), real in zip(tables.items(), discoveries(list(tables.values()), LEVEL), strict=True):
        if (change := TaskChange(task, *counts, fisher(counts))).difference:
            groups[0 if real else 1 if abs(change.difference) == 1 else 2].append(change)
    for group in groups:
        group.sort(key=lambda change: (change.difference, natural(change.task)))
    return groups


def _broken_only_in(one: StoredRun, other: StoredRun) -> list[BrokenRule]:
    elsewhere = {violation.rule for trial in other.trials for violation in trial.violations}
    tried = {trial.task for trial in other.trials}  # these come first, so that a rule's example has a trial to stand by
    trials = sorted(without_doubtful_breaches(one.trials, one.coverage), key=lambda trial: trial.task not in tried)
    return [rule for rule in broken_rules(trials) if rule.rule not in elsewhere]


def _had_the_chance(stored: StoredRun, other: StoredRun, rule: BrokenRule, tasks: set[str]) -> bool:
    """Whether this run was held to the rule where the other broke it."""
    held = [t for t in stored.trials if t.outcome != "unscored" and rule.rule not in t.unchecked]
    checked = {(t.task, t.condition) for t in held}
    cases = {(t.task, t.case) for t in other.trials if t.case and any(v.rule == rule.rule for v in t.violations)}
    unchecked = {unseen.rule for unseen in stored.coverage.unchecked_rules}
    return (
        rule.rule in stored.run.rules
        and rule.rule not in unchecked
        and cases <= {(t.task, t.case) for t in held}
        and all(
            task in tasks and (task, condition) in checked for task in rule.tasks for condition in rule.by_condition
        )
    )


def _configuration(old: Run, new: Run) -> Iterator[str]:
    known = tuple(key for key in _SETTINGS if key in old.settings and key in new.settings)
    yield from differences(old.settings, new.settings, known)
    edited = changes(old, new)
    for whose, names in {
        "agent's": edited.agent,
        "state's": edited.state,
        "world's": edited.world,
        "graders'": edited.graders,
        "rules'": edited.rules,
        "fault plugins'": edited.faults,
    }.items():
        if names:
            yield f"the {whose} code differs: {some(names)}"


def _warnings(
    old: StoredRun, new: StoredRun, pair: PairedRuns, shared: list[str], sides: tuple[ComparedRun, ComparedRun]
) -> Iterator[str]:
    if untried := sorted(set(shared) - set(pair.tasks), key=natural):
        yield f"{count(len(untried), 'task')} had no baseline trial in one run, and went uncompared: {some(untried)}."
    for name, side in zip(("old", "new"), sides, strict=True):
        if (turns := side.metrics.get("user_turns")) and (turns.at_least or turns.reason == NONE_ACCEPTED):
            yield f"The {name} run's effort is only a lower bound: {turns.reason or turns.note}."
    if not pair.equal_repeats:
        yield "The runs have unequal repeats. The test allows for that; consistency is compared on the first ones."
    for name, side, stored in zip(("old", "new"), sides, (old, new), strict=True):
        yield from (f"In the {name} run: {check.notice}" for check in stored.judges)
        yield from (f"In the {name} run: {spot}" for spot in blind_spots(stored.run, stored.coverage))
        if why := why_borrowed(stored.trials, (old if stored is new else new).trials):
            yield f"The {name} run {why}. If so, turn the cache off and run it again."
        if side.unscored:
            yield f"The {name} run has {count(side.unscored, 'unscored trial')}, set against either verdict."
        if stored.unfinished:
            yield f"The {name} run is {stored.unfinished}."
    if unheld := [
        rule.rule for rule in _broken_only_in(new, old) if not _had_the_chance(old, new, rule, set(pair.tasks))
    ]:
        yield f"The old run was not held to {some(unheld)} wherever the new one broke it, so that may not be new."
