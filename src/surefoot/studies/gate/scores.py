"""Metrics that are the mean of a score in [0, 1] over a few trials of a task, as the sequential test needs.

A score is a pair, the least and the most that it can be, since an unscored trial could have gone either way.
"""

import re
from collections.abc import Callable, Sequence
from math import comb
from typing import NamedTuple

from surefoot.metrics.catalogue import ACCURACIES
from surefoot.records import Summary

Bounds = tuple[float, float]
_QUANTILES = {"median": 0.5, "p95": 0.95}


class Score(NamedTuple):
    trials: int  # that one score needs
    of: Callable[[Sequence[Summary]], Bounds]
    share: float | None = None  # for a limit on a quantile: the share of trials that must be within it


def score_for(key: str, limit: float = 0.0) -> Score | None:
    if found := re.fullmatch(r"pass([@^])(\d+)", "pass^1" if key == "accuracy" or key in ACCURACIES else key):
        return _pass_k(int(found[2]), every=found[1] == "^")
    resource, _, quantile = key.partition("_")
    if quantile in _QUANTILES:
        return Score(1, lambda trials: _within(trials, resource, limit), _QUANTILES[quantile])
    return None


def _pass_k(k: int, every: bool) -> Score:
    def chance(passes: int, trials: int) -> float:
        return comb(passes, k) / comb(trials, k) if every else 1 - comb(trials - passes, k) / comb(trials, k)

    def of(trials: Sequence[Summary]) -> Bounds:
        size = max(len(trials), k)  # trials that are missing count as unscored
        passed = sum(trial.outcome == "passed" for trial in trials)
        failed = sum(trial.outcome == "failed" for trial in trials)
        return chance(passed, size), chance(size - failed, size)

    return Score(k, of)


def used(trial: Summary, resource: str) -> float | None:
    if trial.ending in ("outage", "harness"):
        return None
    if resource == "seconds":
        return trial.seconds
    return None if trial.usage.model_calls == 0 else trial.usage.cost  # calls that were not seen are not free


def _within(trials: Sequence[Summary], resource: str, limit: float) -> Bounds:
    amounts = [used(trial, resource) for trial in trials] or [None]
    within = sum(amount is not None and amount <= limit for amount in amounts)
    return within / len(amounts), (within + amounts.count(None)) / len(amounts)
