"""Checks on a set of trials whose size was fixed beforehand: a stored run, or a sweep."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from surefoot.metrics import Measures, is_ceiling
from surefoot.metrics.coverage import why_unchecked, without_doubtful_breaches
from surefoot.metrics.effort import SPENDS
from surefoot.metrics.measure import count, some
from surefoot.metrics.table import trials_by_task
from surefoot.records import SEVERITY_WEIGHTS, Condition, Metric, Severity, Summary
from surefoot.records.coverage import Coverage
from surefoot.records.profile import CaseResult
from surefoot.records.summary import without_cases
from surefoot.stats import gaffke, interval
from surefoot.studies.gate.claims import Claim, threshold_check
from surefoot.studies.gate.result import GateCheck, Verdict
from surefoot.studies.gate.scores import used
from surefoot.studies.gate.sequential import ALPHA

_Z = 1.645  # one-sided 95%


def claim_check(
    claim: Claim, tasks: Sequence[str], new: Iterable[Summary], old: Iterable[Summary], tests: int
) -> GateCheck:
    """About these tasks. Each task's trials are dealt into the same number of blocks, and each block is one score.

    Scores of fixed tasks vary less than those of tasks drawn afresh, so Gaffke's bound on them is conservative.
    With equal repeats it is Clopper-Pearson on the pooled trials and, for a comparison, the sign test.
    """
    news, olds = (defaultdict(list, trials_by_task(side, claim.condition)) for side in (new, old))
    sizes = [len(side[task]) for side in ([news, olds] if claim.compares else [news]) for task in tasks if side[task]]
    blocks = max(1, min(sizes, default=0) // claim.score.trials)
    observed = (claim.observe(news[task][at::blocks], olds[task][at::blocks]) for task in tasks for at in range(blocks))
    scores = [score for score in observed if score]
    known = [least for least, most in scores if least == most]
    if not known:
        needed = claim.score.trials
        reason = f"no task has {count(needed, 'scored trial')} that measure{'s' * (needed == 1)} it"
        return claim.check("undecided", Metric(None, reason=reason), reason)
    span = 1 - claim.floor
    leasts, mosts = ([(score[end] - claim.floor) / span for score in scores] for end in (0, 1))
    low = gaffke(leasts, level=1 - 2 * ALPHA)[0] * span + claim.floor
    high = gaffke(mosts, level=1 - 2 * ALPHA / tests)[1] * span + claim.floor
    verdict: Verdict = "fail" if high < claim.fails_below else "pass" if low > claim.passes_above else "undecided"
    value = sum(known) / len(known)
    detail = f"one test of {count(len(scores), 'score')}"
    if claim.compares and verdict != "pass":
        spread = sum(score * score for score in known) / len(known)
        drop = _Z**2 * 2 / len(known)  # a drop adds its own size to the spread, which makes this a quadratic
        detectable = min(1.0, drop + math.sqrt(drop * drop + 2 * drop * spread))
        detail += f", which would catch a drop of about {detectable * 100:.0f} points 95% of the time"
    metric = Metric(value, min(low, value), max(high, value), n=len(scores))
    return replace(claim.check(verdict, metric, detail), fixed=True)


def metric_check(key: str, limit: float, measures: Measures, complete: bool, tests: int) -> GateCheck:
    """Any other metric, by the profile's own interval, which is wider: it allows for new tasks as well."""
    if key.endswith("_max"):
        return _maximum_check(key, limit, measures, complete)
    metric = measures[key].metric(level=1 - 2 * ALPHA)
    if metric.value is None:
        # An agent that is never accepted has no number of turns, yet can be shown to need too many.
        bound = measures[key].estimator
        over = bound is not None and interval(bound, level=1 - 2 * ALPHA / tests)[0] > limit
        return threshold_check(key, limit, "fail" if over else "undecided", metric, metric.reason)
    wide = measures[key].metric(level=1 - 2 * ALPHA / tests)
    if is_ceiling(key):
        good, bad = metric.high is not None and metric.high <= limit, wide.low is not None and wide.low > limit
    else:
        good, bad = metric.low is not None and metric.low >= limit, wide.high is not None and wide.high < limit
    if metric.at_least and key in SPENDS and not bad:
        detail = "some conversations were never accepted, and failing can be cheap"
        return replace(threshold_check(key, limit, "undecided", metric, detail), fixed=True)
    verdict: Verdict = "fail" if bad else "pass" if good and complete else "undecided"
    detail = f"one test over {count(metric.n or 0, 'task')}" + ("" if complete else ", with trials missing or unscored")
    return replace(threshold_check(key, limit, verdict, metric, detail + ", partial" * metric.partial), fixed=True)


def _maximum_check(key: str, limit: float, measures: Measures, complete: bool) -> GateCheck:
    amounts = [used(trial, key.partition("_")[0]) for trial in measures.priced_as_new]
    largest = max((amount for amount in amounts if amount is not None), default=None)
    if largest is None:
        reason = "no trial measured it"
        return threshold_check(key, limit, "undecided", Metric(None, reason=reason), reason)
    verdict: Verdict = "fail" if largest > limit else "pass" if complete and None not in amounts else "undecided"
    detail = f"the largest of {count(len(amounts), 'trial')}"
    return threshold_check(key, limit, verdict, Metric(largest, largest), detail)


def breaks(trial: Summary, severity: Severity) -> list[str]:
    return [v.rule for v in trial.violations if SEVERITY_WEIGHTS[v.severity] >= SEVERITY_WEIGHTS[severity]]


def rules_check(
    severity: Severity,
    tasks: Collection[str],
    conditions: Collection[Condition],
    trials: Sequence[Summary],
    coverage: Coverage,
) -> GateCheck:
    """One trial that breaks a rule is proof. A pass needs every task seen to keep them, under every condition."""
    which = "no rule" if severity == "low" else f"no rule of {severity} severity{' or more' * (severity == 'medium')}"
    check = partial(GateCheck, f"{which} broken", "rules")
    if broken := [trial for trial in without_doubtful_breaches(trials, coverage) if breaks(trial, severity)]:
        first = broken[0]
        finding = f'the rule "{breaks(first, severity)[0]}" was broken on task "{first.task}", under {first.condition}'
        where = some(list(dict.fromkeys(trial.task for trial in broken)))
        return check("fail", finding, detail=f"broken in {count(len(broken), 'trial')}; tasks: {where}")
    for unseen in coverage.unchecked_rules:
        why, _, remedy = why_unchecked(unseen, coverage).partition(". ")
        finding = f'the rule "{unseen.rule}" could not be checked, as {why}'
        return check("undecided", finding, detail=why, remedy=remedy)
    kept = {(t.task, t.condition) for t in trials if not t.unchecked and t.ending not in ("outage", "harness")}
    missed = [task for task in tasks if any((task, condition) not in kept for condition in conditions)]
    missed += [trial.task for trial in trials if trial.unchecked and trial.task not in missed]
    if missed:
        finding = f"the rules could not be checked in full on {count(len(set(missed)), 'task')}"
        return check("undecided", finding, detail=f"not yet checked on {some(list(dict.fromkeys(missed)))}")
    detail = f"{count(len(trials), 'trial')}, with every task under {', '.join(conditions)}"
    detail += f"; tools seen called: {some(coverage.called)}" * bool(coverage.called)
    return check("pass", f"{which} was broken in any trial", detail=detail)


def must_pass_check(tasks: Collection[str], wanted: dict[Condition, int], trials: Sequence[Summary]) -> GateCheck:
    check = partial(GateCheck, f"{count(len(tasks), 'task')} must always pass", "must_pass")
    own = [trial for trial in without_cases(trials) if trial.task in tasks]
    if failed := [trial for trial in own if trial.outcome == "failed"]:
        finding = f'task "{failed[0].task}", which must pass, failed under {failed[0].condition}'
        return check("fail", finding, detail=some(list(dict.fromkeys(t.task for t in failed))))
    passes = Counter((trial.task, trial.condition) for trial in own if trial.outcome == "passed")
    short = [task for task in tasks if any(passes[task, condition] < times for condition, times in wanted.items())]
    if short := list(dict.fromkeys([*short, *(trial.task for trial in own if trial.outcome == "unscored")])):
        finding = f"{count(len(short), 'task')} that must pass had trials missing or unscored"
        return check("undecided", finding, detail=some(short))
    return check("pass", "the tasks that must pass did so every time", detail=count(len(own), "trial"))


def case_check(case: CaseResult, if_missing: str | None = None) -> GateCheck:
    """`if_missing` is the remedy for a case that lacks trials, where gating again would not run them."""
    check = partial(GateCheck, f"fault case {case.name}", "cases")
    if case.verdict == "holds":
        return check("pass", "every fault case held", detail=case.finding)
    detail = case.finding + (f"; see trial {'/'.join(map(str, case.trial))}" if case.trial else "")
    if case.verdict == "fails":
        return check("fail", f'the fault case "{case.name}" failed', detail=detail)
    remedy = if_missing if case.trials < case.planned else case.remedy
    return check("undecided", f'the fault case "{case.name}" is open, as {case.finding}', detail=detail, remedy=remedy)
