"""How much of its accuracy the agent keeps under a condition.

robustness = min(1, accuracy under the condition / baseline accuracy), on the tasks that have both
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from surefoot.metrics.capability import accuracy
from surefoot.metrics.measure import NO_BASELINE, Measure, notes, unmeasured
from surefoot.metrics.table import Table
from surefoot.records import Condition
from surefoot.records.profile import ConditionResult, Recovery
from surefoot.stats import Floats, combine, difference, divide

_Label = TypeVar("_Label", int, str)

FEWEST_PASSES = 30
FEWEST_DISTURBED = 10  # undisturbed trials pass as at baseline, so with fewer the ratio is near 1 for any agent
UNTOUCHED: dict[Condition, Measure] = {
    "faults": unmeasured("no fault was delivered", "raise the fault rate, and check that the agent's calls are seen"),
    "environment": unmeasured("no tool result was reshaped", "use tools that return JSON, marked with @surefoot.tool"),
    "prompts": unmeasured("no prompt was changed", "give the tasks paraphrases"),
}
_UNPAIRED = Measure(None, "no task has scored trials under both this condition and baseline", NO_BASELINE.hint)


def robustness(condition: Condition, table: Table, baseline: Table) -> Measure:
    if not table.trials:
        return unmeasured(f"no trial ran under {condition}", f"run a suite with {condition} among its conditions")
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
    return Measure(combine(_kept, [under.estimator], [base.estimator]), note=note, inconclusive=bool(doubts))


def condition_result(table: Table, baseline: Table) -> ConditionResult:
    under, base = _paired(table, baseline)
    change = _UNPAIRED
    if under.estimator and base.estimator:
        change = Measure(difference(under.estimator, base.estimator))
    elif table.scored.any():
        under = replace(accuracy(table), note="over all this condition's tasks, since none has a baseline")
    paraphrases = _rows_by([] if trial.paraphrase is None else [trial.paraphrase] for trial in table.trials)
    return ConditionResult(
        trials=table.counts,
        disturbed=sum(trial.disturbed for trial in table.trials),
        accuracy=under.metric(),
        baseline_accuracy=base.metric(),
        difference=change.metric(),
        rewordings=sorted({trial.rewording for trial in table.trials if trial.rewording}),
        by_paraphrase={str(number): table.take(rows).pass_share().metric() for number, rows in paraphrases},
    )


def recovery(table: Table, *, by_tool: bool) -> dict[str, Recovery]:
    """The share that passed of the trials that met each kind of fault, or a fault at each tool."""
    groups = _rows_by(
        [(tool or "(model)") if by_tool else kind for kind, tool in trial.faults] for trial in table.trials
    )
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


def _paired(table: Table, baseline: Table) -> tuple[Measure, Measure]:
    both = (table.sizes > 0) & (baseline.sizes > 0)
    if not both.any():
        return _UNPAIRED, _UNPAIRED
    tried = (table.sizes + table.unscored > 0) & (baseline.sizes + baseline.unscored > 0)
    return accuracy(table, both, tried), accuracy(baseline, both, tried)


def _kept(under: Floats, base: Floats) -> Floats:
    return np.minimum(1, divide(under, base, 1.0))
