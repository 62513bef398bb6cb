"""Checks one production trial against the rules, and grades it."""

import time
from typing import NamedTuple

from msgspec.structs import replace

from surefoot.conditions.seeds import chance
from surefoot.graders import grade
from surefoot.graders.base import NoVerdict
from surefoot.monitor.ingest.trials import is_unread
from surefoot.monitor.watch.checks import Checks
from surefoot.monitor.watch.judge import TraceJudge
from surefoot.records import Message, Outcome, Record, Run, Task, UncheckedRule
from surefoot.store.traces import Change

_OURS = "monitor"  # the basis of the grades that watching adds
_PATIENCE = 6 * 3600  # seconds for which a trace waits for a judge that is away


class AssessedTrace(NamedTuple):
    change: Change
    run: Run
    record: Record
    reported: Outcome  # before our graders
    ended: bool  # no more spans are expected
    due: float | None  # when to look again


def as_received(record: Record, reported: Outcome) -> Record:
    return replace(record, outcome=reported, grades=tuple(made for made in record.grades if made.basis != _OURS))


async def assess(
    checks: Checks, judging: TraceJudge, change: Change, run: Run, record: Record, live: bool
) -> AssessedTrace:
    """Unless `live`, the judge is not called, and a trace that needs it is left due."""
    quiet_at = change.received + checks.options.wait
    ended = change.rooted or time.time() >= quiet_at
    if unread := is_unread(record):  # with no events, it would seem to keep every rule
        record = replace(record, unchecked=tuple(UncheckedRule(r.name, "it was not read.") for r in checks.rules))
    if unread or not (checks.graders or checks.rules):
        return AssessedTrace(change, run, record, record.outcome, ended, None if ended else quiet_at)
    sampled = ended and chance("sample", change.trace) < checks.options.sample
    waiting = False

    async def judge(messages: list[Message]) -> str:
        nonlocal waiting
        reply = judging.remembered(change.trace, messages)
        if reply is None and live:
            reply = await judging.ask(run, change.trace, messages)
        if reply is None:
            waiting = not live or time.time() < change.received + _PATIENCE
            raise NoVerdict("it is waiting for the judge." if waiting else "the judge could not be reached.")
        return reply

    graded = ended and (sampled or not checks.judge_decides)
    if graded and checks.judge_decides and record.ending != "answered":
        # A crash fails without the judge. It must queue and be dropped as the others are, or crashes would be all
        # that is counted whenever the judge is away or out of money.
        waiting, graded = not live, live and not judging.exhausted
    graders = [grader for grader in checks.graders if graded and (sampled or not grader.judged)]
    rules = [rule for rule in checks.rules if sampled or not rule.judged]
    found = await grade(Task(record.task, record.input), record, graders, rules, judge)

    is_reported = record.outcome != "unscored" and bool(record.grades)
    ours = found.grades if graders else ()
    # For the same reason, one grader's failure counts only where all the others gave their verdicts too.
    whole = graders and all(made.passed is not None for made in ours if made.decides and not made.step)
    outcome = record.outcome if is_reported or not checks.graders else found.outcome if whole else "unscored"
    why = "it is not in the judge's sample." if ended else "the trace has not ended."
    result = replace(
        found,
        outcome=outcome,
        held=tuple(rule.name for rule in rules) if ended else (),  # it may yet break one
        grades=(*record.grades, *(replace(g, basis=_OURS, decides=g.decides and not is_reported) for g in ours)),
        unchecked=(*found.unchecked, *(UncheckedRule(r.name, why) for r in checks.rules if r.judged and not sampled)),
    )
    due = change.received if waiting else None if ended else quiet_at
    return AssessedTrace(change, run, result, record.outcome, ended, due)
