"""What `harden` gives, as `--json` prints it."""

from typing import Any, Literal

from msgspec import Struct

from surefoot.records import Metric
from surefoot.records.coupling import Sharing
from surefoot.records.result import Result

HardenVerdict = Literal["gain", "no real gain", "worse", "unfinished"]


class Touched(Struct, frozen=True):
    """The stored trials in which guards would have acted."""

    failing: int  # that failed, or broke a rule
    of_failing: int
    passing: int  # in which they would have blocked a call
    of_passing: int


class TriedGuard(Struct, frozen=True, kw_only=True):
    name: str
    guard: dict[str, Any]  # as a suite writes it
    why: str  # it was proposed
    stored: Touched
    kept: bool = False
    raced: str | None = None  # what trials with it and without it showed, or why there were none
    promise: str | None = None  # of a `write_once`


class HeldOutMeasure(Struct, frozen=True, kw_only=True):
    """The bare agent against the guarded one, in pairs of trials. The intervals are for these very tasks."""

    #: breaches, accuracy, accuracy:CONDITION, accuracy:weaknesses, pass^K, tool_calls, seconds, model_calls or
    #: cost_per_trial
    key: str
    pairs: int
    bare: Metric
    guarded: Metric
    difference: Metric  # guarded minus bare
    shown: Literal["better", "worse"] | None = None  # by more than chance, allowing for the number of measures
    undisturbed: bool = False  # for a condition that touched no trial, so that the figures are as at baseline


class ToMend(Struct, frozen=True):
    """What no guard that was kept makes right."""

    what: str
    remedy: str


class HardenResult(Result, Struct, frozen=True, kw_only=True):
    """What `harden` gives: the guards, and the evidence for them."""

    name: str
    verdict: HardenVerdict
    summary: str
    guards: list[TriedGuard] = []  # each proposal with its evidence, the kept ones first
    #: The held-out table. Each row has a `key`, its `pairs`, the `bare` and `guarded` values and their `difference`.
    #: `shown` is `better` or `worse` if that is more than chance.
    measures: list[HeldOutMeasure] = []
    sharing: Sharing | None = None  # the replies shared in the held-out pairs
    held_out_touched: Touched | None = None  # with `--run`, the trials in which the guards would have acted
    to_mend: list[ToMend] = []  # what no kept guard puts right, with the remedy
    in_production: list[str] = []  # the lines of "To ship": where `surefoot.guarded` alone is not enough
    search_tasks: list[str]
    held_out_tasks: list[str]
    output: str | None = None  # the hardened suite's file, which is written only for a gain
    trials_run: str | None = None  # the run that holds its trials
    stress_run: str | None = None
    trials: int = 0  # its trials, without those of `stress`
    new_trials: int = 0
    unscored: int = 0
    cost: float | None = None  # dollars, with those of `stress`
    stopped: str | None = None
    warnings: list[str] = []
