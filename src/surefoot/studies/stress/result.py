"""What `stress` finds, as `--json` prints it."""

from typing import Literal, get_args

from msgspec import Struct

from surefoot.records import Metric
from surefoot.records.result import Result
from surefoot.studies.explain.refs import TrialRef

Harm = Literal[  # the worst first
    "broken_rule",
    "wrong_state",  # it wrote what it should not have, or wrote it twice
    "false_success",  # it failed, and answered as if it had not
    "crash",  # or a limit
    "no_answer",
    "gave_up",  # it failed, and said so
]
HARMS: tuple[Harm, ...] = get_args(Harm)

CellVerdict = Literal[
    "weakness",
    "doubtful",  # too few tries were judged, or it is not known whether the fault did harm
    "no_drop",  # some tries failed, about as they do with no fault
    "survived",  # every try
    "not_reached",
]


class StressCell(Struct, frozen=True, kw_only=True):
    """One kind of fault at one place. `at` is a tool's name, or "model"."""

    at: str
    fault: str
    verdict: CellVerdict
    tries: int = 0  # scored trials that met the fault
    failed: int = 0
    controls: int = 0  # the same trials with no fault, which are run only where tries fail
    controls_failed: int = 0
    harm: Harm | None = None  # of `trial`
    trial: TrialRef | None = None  # the worst try
    reason: str | None = None  # why it was not reached


class Weakness(Struct, frozen=True, kw_only=True):
    """A place and a kind of fault that the agent was shown not to survive."""

    at: str  # a tool's name, or `model`
    fault: str
    harm: Harm  # the worst harm seen more than once, or else the commonest
    summary: str
    tries: int
    failed: int
    rate: Metric  # `failed` over `tries`, with an approximate interval
    controls: int
    controls_failed: int
    control_rate: Metric  # `controls_failed` over `controls`
    p: float  # the p-value, before allowing for the number of cells
    harms: dict[Harm, int]
    tasks: list[str]  # the tasks on which it failed
    trial: TrialRef  # a trial to read, in the result's `run`
    call: int  # which call of that tool or the model met the fault in that trial, from 1
    detail: str  # what went wrong in that trial
    rule: str | None = None
    repeated: str | None = None  # the tool that took effect twice in that trial
    writes: int | None = None  # how often the tool should take effect there, if the suite's own checks pass that trial
    remedy: str
    reproduce: str  # a command that tries it afresh

    @property
    def is_breach(self) -> bool:
        return self.harm == "broken_rule" or self.repeated is not None


class Unreached(Struct, frozen=True):
    """What was never disturbed, and so is not known to survive."""

    kind: Literal["place", "task"]
    names: list[str]
    reason: str


class StressResult(Result, Struct, frozen=True, kw_only=True):
    """What `stress` gives: the faults that were tried, and the weaknesses that were found."""

    name: str
    run: str  # the run that holds its trials
    baseline_run: str  # the run whose passing trials it started from
    weaknesses: list[Weakness] = []  # the weaknesses, worst first
    #: The matrix. Each cell has `at`, `fault`, `failed` of `tries`, and a `verdict`: `weakness`, `doubtful`
    #: (undecided), `no_drop` (it failed no more than with no fault), `survived` or `not_reached`.
    cells: list[StressCell] = []
    unreached: list[Unreached] = []  # the places and tasks that no fault reached, with the reason
    tasks: int  # how many tasks had trials run again
    trials: int = 0
    new_trials: int = 0
    paid_calls: int = 0  # calls to the agent's model, over all of its trials
    served_calls: int = 0  # calls answered from the record, free
    cost: float | None = None  # dollars, over all of its trials
    stopped: str | None = None  # why it is not finished
    saved: int = 0  # fault cases added to the suite
    warnings: list[str] = []
    checks: int = 0  # further runs of the agent by this command, with no fault, to see that a record can be replayed
    unseen_writes: int = 0  # tries that passed though a write ran twice or never, with no state to show the harm
