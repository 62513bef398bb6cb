"""What long work tells whoever is watching."""

from typing import Self

from msgspec import Struct

from surefoot.records import Record, Run
from surefoot.records.result import Result


class Plan(Result, Struct, frozen=True, kw_only=True):
    """What a command is about to do, before it spends anything."""

    name: str
    tasks: int
    trials: int  # to run now
    at_most: bool = False  # it may stop sooner
    repeats: dict[str, int] = {}  # by condition
    stored: int = 0  # already scored, so not run again
    to_grade: int = 0  # graded again from their stored output
    to_label: int = 0  # failures for a judge to read
    providers: list[str] = []
    budget: float | None = None
    notes: list[str] = []  # how the tasks were read
    warnings: list[str] = []


class Observer:
    """Does nothing. The command line draws progress with one of its own."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None: ...

    def planned(self, plan: Plan) -> None: ...

    def started(self, run: Run, trials: int) -> None: ...

    def finished(self, record: Record, spent: float) -> None: ...
