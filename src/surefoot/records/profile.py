"""A run's metrics, as `--json` prints them."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

from surefoot.records.coupling import Sharing
from surefoot.records.coverage import Coverage
from surefoot.records.result import Result
from surefoot.records.trial import Condition, Rewording, Severity, TrialKey
from surefoot.records.usage import Usage


class Metric(Struct, frozen=True, omit_defaults=True):
    """A value with its 95% interval over `n` tasks, or None with the reason and a hint of how to measure it."""

    value: float | None  # the estimate, or null if it could not be measured
    low: float | None = None  # the low end of its 95% interval
    high: float | None = None  # the high end
    n: int | None = None  # the number of tasks behind it
    reason: str | None = None  # why it is null
    hint: str | None = None  # how to measure it
    note: str | None = None  # what was left out, or what else a reader must know
    approximate: bool = False  # in simulation, this kind of interval covered the truth under 93% of the time
    partial: bool = False  # an aggregate with a part missing, or a figure that rests on less than the suite asked for
    inconclusive: bool = False  # too little data to mean much, as for some robustness figures and their aggregates
    at_least: bool = False  # some conversations were never accepted, so what acceptance takes is this or more


class TrialCounts(Struct, frozen=True):
    total: int
    passed: int
    failed: int
    unscored: int


class FaultCounts(Struct, frozen=True):
    planned: int
    delivered: int


class TaskGroups(Struct, frozen=True):
    """Task ids by how their scored baseline trials went."""

    always: list[str]
    flaky: list[str]
    never: list[str]
    unscored: list[str]  # no scored baseline trial


class ConditionResult(Struct, frozen=True):
    """A condition against baseline, on the tasks that have both."""

    trials: TrialCounts
    disturbed: int  # trials that the condition really touched
    accuracy: Metric
    baseline_accuracy: Metric
    difference: Metric  # paired by task: condition minus baseline
    rewordings: list[Rewording] = []  # for `prompts`: the kinds used
    by_paraphrase: dict[str, Metric] = {}
    collapsed: bool = False  # accuracy fell by 10 points or more, and by more than chance on these tasks
    disturbed_failed: int = 0  # of the disturbed trials


class Recovery(Struct, frozen=True):
    """How the trials that met a fault went."""

    delivered: int
    trials: int
    passed: Metric


class BrokenRule(Struct, frozen=True):
    rule: str
    severity: Severity
    trials: int
    by_condition: dict[Condition, int]
    tasks: list[str]
    example: str
    trial: TrialKey | None = None  # the one that `example` is from


class GuardActivity(Struct, frozen=True, kw_only=True):
    """What one guard did. A blocked attempt did not run, and so broke no rule."""

    guard: str
    blocked: int  # attempts
    blocked_trials: int
    tools: list[str]  # whose calls it blocked
    retries: int  # calls of a tool or the model that it made
    retried_trials: int
    trial: TrialKey  # the one to read first


class CaseResult(Struct, frozen=True, kw_only=True):
    """How one of the suite's fault cases went. `failed` and `broke_rules` are of the trials that met its fault."""

    task: str
    at: str
    fault: str
    call: int
    writes: int | None
    verdict: Literal["holds", "fails", "undecided"]
    finding: str
    remedy: str | None = None  # set where finishing its trials would not settle it
    planned: int
    trials: int
    met: int
    failed: int
    broke_rules: int
    unscored: int  # or with a rule that could not be checked
    trial: TrialKey | None  # the one to read first
    error: str | None  # why that one gave no answer, or has no verdict

    @property
    def name(self) -> str:
        return f"{self.task}: {self.fault} at {self.at}" + f", call {self.call}" * (self.call > 1)


class Cause(Struct, frozen=True):
    """Trials that gave no answer, could not be graded, or failed with a reply cut short, for one reason."""

    outcome: str
    ending: str
    trials: int
    example: str
    cut: bool = False  # they failed, and their last model reply was cut at max_tokens
    kinds: int = 1  # of error: more than 1 for the rest, which holds all the rarer ones


class CalibrationBin(Struct, frozen=True):
    low: float
    high: float
    trials: int
    confidence: float
    accuracy: Metric


class RiskPoint(Struct, frozen=True):
    """What is left if the agent abstains below `threshold`."""

    threshold: float
    coverage: float
    accuracy: Metric


class RuledOut(Struct, frozen=True):
    """One-sided 95% bounds on the baseline failure rate. Unscored trials count as failures."""

    failure_rate: float  # on these very tasks
    nines: int  # of reliability that this shows: 3 where the bound is 0.1% or less
    failures: int
    trials: int  # the same number of each task
    on_new_tasks: float


class Agreement(Struct, frozen=True, kw_only=True):
    kappa: Metric
    coverage: Metric  # of the outputs that people failed, the share that the judge fails
    false_failure_rate: Metric  # of the outputs that people passed, the share that the judge fails
    alignment: Metric  # the harmonic mean of coverage and 1 - false_failure_rate
    both_pass: int
    both_fail: int
    missed: int  # only people failed these
    false_failures: int  # only the judge failed these
    ties: int = 0  # outputs that people split evenly on. The values leave them out, and the intervals allow for them

    @property
    def pairs(self) -> int:
        return self.both_pass + self.both_fail + self.missed + self.false_failures


class JudgeCheck(Struct, frozen=True, kw_only=True):
    """What is known of one judged measure of a run."""

    criterion: str  # a grader or rule; "" is the outcome
    notice: str
    agreement: Agreement | None = None  # None if it was not checked against people
    corrected_rate: Metric | None = None


class Conversations(Struct, frozen=True):
    """The counts behind the measures of baseline conversations."""

    tasks: int
    max_turns: int  # the most that any task allows
    closes: dict[str, int]  # by Close, "unscored", or "failed" for one that the user accepted and a check did not
    counts: dict[str, tuple[int, int]]  # by metric: how often it happened, and how often it could have
    turns_on_these_tasks: Metric | None  # `user_turns`, with an interval for more conversations on the same tasks


class Use(Struct, frozen=True):
    """How one person did with the tool that a baseline trial built. The metrics' `n` counts items."""

    task: str
    repeat: int
    person: str
    items: int
    seconds: Metric  # the median for an item
    accuracy: Metric
    preset: int  # labels that the tool gave by itself and the person never changed, which are not counted


class Slice(Struct, frozen=True):
    value: str | None  # None for the trials that have no value
    tasks: int
    trials: TrialCounts  # baseline
    metrics: dict[str, Metric]


class Slices(Struct, frozen=True):
    column: str
    k: int | None  # for pass^k, if every slice has one above 1
    slices: list[Slice]
    left_out: int  # values past the commonest that are shown
    warnings: list[str]


class Profile(Result, Struct, frozen=True, kw_only=True):
    """A run's metrics, as `--json` prints them. If the run stopped early, `stopped` says why.

    Each of `metrics` has a `value`, an interval from `low` to `high`, and `n`. One that could not be measured has a
    null `value` and a `reason`. `trials` and `usage` cover all conditions. `usage` is the agent's, and other calls are
    under `overhead`. Repeating a failed request is not another call. `cost` is null if any call's price or usage is
    unknown, and `cost_floor` is then the known part.
    """

    format: int = 1
    run: str
    name: str
    tasks: int
    trials: TrialCounts  # under all conditions
    metrics: dict[str, Metric]
    usage: Usage  # the agent's whole bill, abandoned attempts included
    faults: FaultCounts
    warnings: list[str]
    baseline: TrialCounts
    repeats: tuple[int, int]  # the fewest and most baseline trials of a task
    ruled_out: RuledOut | None = None  # None if no baseline trial passed
    planned: int | None
    replaced_attempts: int
    overhead: dict[str, Usage]  # judges, paraphrases and confidence calls
    task_groups: TaskGroups
    conditions: dict[Condition, ConditionResult]
    recovery_by_kind: dict[str, Recovery]
    recovery_by_tool: dict[str, Recovery]  # faults at the model are under "(model)"
    broken_rules: list[BrokenRule]  # under any condition, worst first
    causes: list[Cause]
    calibration_bins: list[CalibrationBin]
    risk_coverage: list[RiskPoint]
    fault_cases: list[CaseResult] = []  # worst first
    guards: list[GuardActivity] = []  # those that acted, under any condition, most blocks first
    sharing: Sharing | None = None  # for a run that reused another's replies
    judges: list[JudgeCheck] = []  # the measures that a model decided
    conversations: Conversations | None = None
    tries: list[Use] = []  # the test of use
    coverage: Coverage = Coverage()
    crashes: dict[Condition, int] = {}  # trials in which the agent crashed or hit a limit
    resumable: int = 0  # trials that lack a verdict, which resuming may give
    source: str = "run"  # as in the run: "import" for imported logs
    unchecked: bool = False  # some rule could not be checked on some trial
    stopped: str | None = None  # why the command that gave this profile stopped early
    running: bool = False  # another command was still working on the run
    by: Slices | UnsetType = UNSET  # only if it was asked for
