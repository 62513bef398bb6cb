"""How much of its accuracy the agent keeps under a condition.

robustness = min(1, accuracy under the condition / baseline accuracy), on the tasks that have both

The keys are `fault_robustness`, `environment_robustness` and `prompt_robustness`. Each is inconclusive with under 30
baseline passes or under 10 disturbed trials. The accuracies themselves are `accuracy:faults`, `accuracy:environment`
and `accuracy:prompts`. Both figures are null for a condition that disturbed nothing.

A condition heads the report if the pass rate falls under it by 10 points or more, with p < 0.05 in Fisher's exact test.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from surefoot.metrics.capability import accuracy
from surefoot.metrics.coverage import MODEL, beyond_faults
from surefoot.metrics.measure import NO_BASELINE, Measure, notes, some, unmeasured
from surefoot.metrics.table import TrialTable
from surefoot.records import Condition, Run
from surefoot.records.coverage import Coverage
from surefoot.records.profile import ConditionResult, Recovery
from surefoot.stats import Floats, combine, difference, divide
from surefoot.stats.discrete import fisher

_Label = TypeVar("_Label", int, str)

FEWEST_PASSES = 30
FEWEST_DISTURBED = 10  # undisturbed trials pass as at baseline, so with fewer the ratio is near 1 for any agent
_COLLAPSE = 0.1
UNTOUCHED: dict[Condition, Measure] = {
    "faults": unmeasured("no fault was delivered", "raise the fault rate, and check that the agent's calls are seen"),
    "environment": unmeasured("no tool result was reshaped", "use tools that return JSON, marked with @surefoot.tool"),
    "prompts": unmeasured("no prompt was changed", "give the tasks paraphrases"),
}
_UNPAIRED = Measure(None, "no task has scored trials under both this condition and baseline", NO_BASELINE.hint)


def robustness(condition: Condition, table: TrialTable, baseline: TrialTable) -> Measure:
    if not table.trials:
        return _not_run(condition)
    under, base = _paired(table, baseline)
    if under.estimator is None or base.estimator is None:
        return _UNPAIRED
    both = base.estimator.counted
    used = table.scored & both[table.task]
    disturbed = int((table.mask(trial.disturbed for trial in table.trials) & used).sum())
    if not disturbed:
        untouched = UNTOUCHED[condition]
        if any(trial.disturbed for trial in table.trials):
            return Measure(None, f"{untouched.reason} in a trial that could be compared", NO_BASELINE.hint)
        return untouched
    passes = int(baseline.passes[both].sum())
    if not passes:
        return unmeasured("baseline accuracy is 0, so there was nothing to lose", "add tasks that the agent can pass")
    doubts = notes(
        f"inconclusive with under {FEWEST_PASSES} baseline passes" if passes < FEWEST_PASSES else None,
        f"inconclusive with under {FEWEST_DISTURBED} disturbed" if disturbed < FEWEST_DISTURBED else None,
    )
    note = notes(
        f"accuracy {under.estimator.value:.0%} against {base.estimator.value:.0%} at baseline",
        f"{disturbed:,} of {int(used.sum()):,} trials disturbed",
        doubts,
    )
    return Measure(combine(_accuracy_ratio, [under.estimator], [base.estimator]), note=note, inconclusive=bool(doubts))


def accuracy_under(condition: Condition, table: TrialTable) -> Measure:
    if not table.trials:
        return _not_run(condition)
    if not table.scored.any():
        return Measure(None, f"no trial under {condition} was scored", NO_BASELINE.hint)
    if not (disturbed := int((table.mask(trial.disturbed for trial in table.trials) & table.scored).sum())):
        return UNTOUCHED[condition]
    found = accuracy(table)
    note = notes(f"{disturbed:,} of {int(table.scored.sum()):,} trials disturbed", found.note)
    return replace(found, note=note, inconclusive=disturbed < FEWEST_DISTURBED)


def _not_run(condition: Condition) -> Measure:
    return unmeasured(f"no trial ran under {condition}", f"run a suite with {condition} among its conditions")


def exposure_of(run: Run, condition: Condition) -> dict[str, object] | None:
    """The options of a condition that decide how hard it is. None if the run does not say."""
    options = (run.settings.get("conditions") or {}).get(condition)
    if options and condition == "faults" and "faults" in run.identity:
        options = options | {"plugins": run.identity["faults"]}
    return options and {key: value for key, value in options.items() if key not in ("repeats", "file")}


def with_reach(found: Measure, condition: Condition, run: Run, coverage: Coverage) -> Measure:
    """A figure under a condition, with what was disturbed and what could not be. Only like figures are compared."""
    if found.estimator is None:
        return found
    unseen = beyond_faults(run, coverage) if condition == "faults" else None
    found = replace(found, parts=(repr(exposure_of(run, condition)), *["partial"] * bool(unseen)))
    if condition != "faults":
        return found
    reached = f"faults were delivered at {some(['the model' if at == MODEL else at for at in coverage.faulted])}"
    no_tools = None if coverage.called else "no tool call was seen"
    return replace(found, note=notes(found.note, reached, no_tools, unseen), partial=bool(unseen), unseen=unseen)


def collapsed(passed: int, scored: int, baseline_passed: int, baseline_scored: int) -> bool:
    """Whether a condition's pass rate is well below the baseline's, by more than chance on these tasks."""
    if not (scored and baseline_scored) or baseline_passed / baseline_scored - passed / scored < _COLLAPSE:
        return False
    return fisher((passed, scored, baseline_passed, baseline_scored)) < 0.05


def condition_result(table: TrialTable, baseline: TrialTable) -> ConditionResult:
    under, base = _paired(table, baseline)
    change = _UNPAIRED
    if under.estimator and base.estimator:
        change = Measure(difference(under.estimator, base.estimator))
    elif table.scored.any():
        under = replace(accuracy(table), note="over all this condition's tasks, since none has a baseline")
    paraphrases = _rows_by([] if trial.paraphrase is None else [trial.paraphrase] for trial in table.trials)
    both = (table.sizes > 0) & (baseline.sizes > 0)
    counts = (int(column[both].sum()) for side in (table, baseline) for column in (side.passes, side.sizes))
    return ConditionResult(
        trials=table.counts,
        disturbed=sum(trial.disturbed for trial in table.trials),
        accuracy=under.metric(),
        baseline_accuracy=base.metric(),
        difference=change.metric(),
        rewordings=sorted({trial.rewording for trial in table.trials if trial.rewording}),
        by_paraphrase={str(number): table.take(rows).pass_share().metric() for number, rows in paraphrases},
        collapsed=collapsed(*counts),
        disturbed_failed=sum(trial.disturbed and trial.outcome == "failed" for trial in table.trials),
    )


def recovery(table: TrialTable, *, by_tool: bool) -> dict[str, Recovery]:
    """The share that passed of the trials that met each kind of fault, or a fault at each tool."""
    groups = _rows_by([(tool or MODEL) if by_tool else kind for kind, tool in trial.faults] for trial in table.trials)
    found = {}
    for name, rows in groups:
        met = table.take(sorted(set(rows)))
        found[name] = Recovery(delivered=len(rows), trials=len(met.trials), passed=met.pass_share().metric())
    return found


def _rows_by(labels: Iterable[Iterable[_Label]]) -> list[tuple[_Label, list[int]]]:
    rows = defaultdict(list)
    for row, own in enumerate(labels):
        for label in own:
            rows[label].append(row)
    return sorted(rows.items())


def _paired(table: TrialTable, baseline: TrialTable) -> tuple[Measure, Measure]:
    both = (table.sizes > 0) & (baseline.sizes > 0)
    if not both.any():
        return _UNPAIRED, _UNPAIRED
    tried = (table.sizes + table.unscored > 0) & (baseline.sizes + baseline.unscored > 0)
    return accuracy(table, both, tried), accuracy(baseline, both, tried)


def _accuracy_ratio(under: Floats, base: Floats) -> Floats:
    return np.minimum(1, divide(under, base, 1.0))
