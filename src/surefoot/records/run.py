"""A run, apart from its trials."""

from typing import Any, Literal

from msgspec import Struct

from surefoot.records.coverage import RuleTools
from surefoot.records.trial import Condition
from surefoot.records.usage import Usage


class Run(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    created: float  # Unix time
    source: Literal["run", "import", "gate", "recording", "replay", "tune", "monitor"] = "run"
    suite: str | None = None  # the suite file's path, if it had one
    settings: dict[str, Any] = {}  # the suite's keys as they were used, without the tasks
    rules: tuple[str, ...] = ()  # the names of the rules that its trials were held to
    rule_tools: dict[str, RuleTools] | None = None  # for those that are about tools; None in release 0.1's runs
    identity: dict[str, dict[str, str]] = {}  # digests of the code and files behind each part: see `surefoot.identity`
    origin: str | None = None  # for an import, a digest of the files and options, so that a second adds nothing
    planned: int | None = None  # trials in all, once the run is complete
    warnings: tuple[str, ...] = ()  # what only the maker of the run could know


class Spend(Struct, frozen=True, kw_only=True):
    """Usage on a run's bill that belongs to none of its standing trials.

    With a `task` it is an attempt at a trial that was abandoned or, on resuming, replaced.
    Without one it is work for the whole run, such as writing paraphrases.
    """

    usage: Usage = Usage()  # the agent's
    overhead: dict[str, Usage] = {}
    task: str | None = None
    condition: Condition = "baseline"
    repeat: int = 0
