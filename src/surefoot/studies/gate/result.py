"""A gate's verdict, as `--json` prints it."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from surefoot.records import Metric

Verdict = Literal["pass", "fail", "undecided"]
Kind = Literal["threshold", "comparison", "rules", "must_pass"]


class Check(Struct, frozen=True):
    """One thing that the gate was asked to show."""

    name: str
    kind: Kind
    verdict: Verdict
    finding: str  # what was shown, as a clause
    metric: Metric | None = None  # each end is a one-sided 95% bound; for a comparison, new minus old
    key: str | None = None  # what `metric` measures; "share" for the share of trials within a limit
    detail: str | None = None
    fixed: bool = False  # one test of a set number of trials, so only more repeats or tasks can narrow it


class GateResult(Struct, frozen=True, kw_only=True):
    format: int = 1
    verdict: Verdict
    summary: str
    name: str
    checks: list[Check]
    tasks: int
    tasks_never_drawn: int = 0
    trials: int  # of both versions; for a stored run, those that were judged
    new_trials: int = 0  # run by this command
    unscored: int = 0
    cost: float | None = 0.0  # of this command
    seed: int | None = None
    run: str
    against: str | None = None
    continued: bool = False  # an earlier gate's evidence was carried on
    stopped: str | None = None  # why it could not go on
    warnings: list[str] = []


def overall(checks: Iterable[Check]) -> Verdict:
    verdicts = {check.verdict for check in checks}
    return "fail" if "fail" in verdicts else "pass" if verdicts == {"pass"} else "undecided"


def summary(checks: list[Check], tasks: int, whose: str) -> str:
    """What was shown, and about which tasks, in one sentence."""
    verdict = overall(checks)
    findings = [check.finding for check in checks if check.verdict == verdict]
    listed = findings[0] if len(findings) == 1 else f"{', '.join(findings[:-1])}, and {findings[-1]}"
    return f"On {whose} {tasks:,} task{'' if tasks == 1 else 's'}, {listed}."
