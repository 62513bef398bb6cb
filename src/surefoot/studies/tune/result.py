"""What `tune` gives and stores: a search's outcome, and where its trials and its winner are."""

import msgspec

from surefoot.records.result import Result
from surefoot.studies.tune.outcome import SearchOutcome


class TuneResult(Result, SearchOutcome, frozen=True, kw_only=True):
    format: int = 1
    id: str
    name: str
    created: float  # Unix time
    seed: int
    runs: list[str | None]  # of each of the candidates, on the search tasks
    best_run: str | None  # on the holdout
    default_run: str | None
    new_trials: int
    unscored: int
    cost: float | None  # of all the trials, stored ones too
    output: str | None = None  # the winning suite's file
    tools: "list[TuneResult]" = msgspec.field(default_factory=list)  # the searches that came first
    warnings: list[str] = msgspec.field(default_factory=list)
