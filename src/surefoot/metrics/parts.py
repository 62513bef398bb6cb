"""Finer marks than pass or fail: graders' scores, and the grades of single steps.

score          = mean over tasks of the graders' mean score; a failure with no score counts 0
step:NAME      = mean over tasks of the share of trials in which the step passed, among those that came to it

A trial with no score counts 1 if it passed. A judge gives no score, so a trial that it fails can still score 1 by
another grader.
"""

import numpy as np

from surefoot.metrics.measure import Measure, count, notes, unmeasured
from surefoot.metrics.table import TrialTable

STEP = "step:"
FULL_SCORE = "failed with a full score"


def listed(table: TrialTable) -> list[str]:
    steps = dict.fromkeys(name for trial in table.trials if trial.steps for name, _ in trial.steps)
    scored = any(trial.score is not None for trial in table.trials)
    return [*(["score"] if scored else []), *(STEP + name for name in steps)]


def score(table: TrialTable) -> Measure:
    if all(trial.score is None for trial in table.trials):
        return unmeasured("no grader gave a score from 0 to 1", "return a surefoot.Grade with a score")
    stated = table.numbers(trial.score for trial in table.trials)
    values = np.where(table.scored, np.where(np.isnan(stated), table.passed, stated), np.nan)
    if (estimator := table.task_mean(values, np.ones(len(values), bool))) is None:
        return unmeasured("no baseline trial was scored", "finish the run with --resume")
    flattered = int((table.scored & (stated == 1) & (table.passed == 0)).sum())
    note = f"{count(flattered, 'trial')} {FULL_SCORE}, since a check that gives no score has no part in it"
    return Measure(estimator, note=notes(note if flattered else None, table.unscored_note))


def step(table: TrialTable, name: str) -> Measure:
    verdicts = [dict(trial.steps) for trial in table.trials]
    reached = table.mask(name in steps for steps in verdicts)
    values = table.numbers(steps.get(name) for steps in verdicts)
    if np.isnan(values).all():
        return unmeasured(f'no baseline trial has a grade for the step "{name}"', f"give a grader `step: {name}`")
    missed = int((table.scored & ~reached).sum())
    note = f"leaves out {count(missed, 'trial')} that never came to it" if missed else None
    return Measure(table.task_mean(values, reached | ~table.scored), note=note)
