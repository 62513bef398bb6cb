"""Outcomes, and the graders and rules that are functions."""

import asyncio
import sys
import threading

import numpy as np
import pytest
from graded import call, graded, load, trial

from surefoot.graders import grade, parse_grader
from surefoot.records import Grade, Task


def returning(value):
    return lambda task, record: value


@pytest.mark.parametrize(
    ("ending", "outcome"), [("crashed", "failed"), ("limit", "failed"), ("outage", "unscored"), ("harness", "unscored")]
)
def test_without_an_answer_no_grader_runs_but_rules_are_checked(ending, outcome):
    record = graded(trial(4, [call("wipe")], ending=ending), ["exact"], [{"never_call": "wipe"}], expected=4)
    assert (record.outcome, record.grades, len(record.violations)) == (outcome, (), 1)


@pytest.mark.parametrize(
    ("verdicts", "outcome"), [([True, True], "passed"), ([True, None], "unscored"), ([None, False, True], "failed")]
)
def test_a_failure_outranks_a_missing_verdict_which_outranks_a_pass(verdicts, outcome):
    assert graded(trial(), map(returning, verdicts)).outcome == outcome


def test_rules_never_change_the_outcome_and_grading_again_replaces_every_verdict():
    first = graded(trial(4), ["exact"], [returning(False), lambda task, record: 1 / 0], expected=4)
    assert (first.outcome, len(first.violations)) == ("passed", 1)
    assert first.unchecked[0].reason == "ZeroDivisionError: division by zero"
    assert graded(first, ["exact"], expected=5) == graded(trial(4), ["exact"], expected=5)


def asserts(task, record):
    raise AssertionError("refunded twice")


async def waits(task, record):
    await asyncio.sleep(0)
    return record.state == task.expected, "compared"


async def exits(task, record):
    sys.exit(1)


@pytest.mark.parametrize(
    ("function", "passed", "reason"),
    [
        (returning(np.bool_(True)), True, ""),
        (returning((False, "why")), False, "why"),
        (returning(Grade("other", True, "fine", 0.5)), True, "fine"),
        (returning(Grade("other", None, "no data")), None, "no data"),
        (asserts, False, "refunded twice"),
        (waits, True, "compared"),
        (exits, None, "SystemExit"),
        (lambda task, record: sys.exit(1), None, "SystemExit"),
        (lambda task, record: next(iter(())), None, "StopIteration"),
        *[(returning(odd), None, "returned") for odd in (None, 1, 0, 0.9, "no", [], (1, "why"), Grade("g", "no"))],
    ],
)
def test_what_a_python_grader_may_return(function, passed, reason):
    [result] = graded(trial(), [function]).grades
    assert result.passed is passed
    assert reason in result.reason


@pytest.mark.parametrize(
    ("function", "details", "unchecked"),
    [
        (returning(True), [], 0),
        (returning(False), ["the function returned False"], 0),
        (returning("paid twice"), ["paid twice"], 0),
        (asserts, ["refunded twice"], 0),
        *[(returning(odd), [], 1) for odd in (None, "", 0, [])],
    ],
)
def test_what_a_python_rule_may_return(function, details, unchecked):
    record = graded(trial(), rules=[function])
    assert ([violation.detail for violation in record.violations], len(record.unchecked)) == (details, unchecked)


def test_a_function_cannot_alter_the_record_or_the_task():
    def spoils(task, record):
        return record.output.pop() == task.expected.pop()

    record = graded(trial([1]), [spoils, spoils], expected=[1])
    assert (record.outcome, record.output, record.grades[0].grader) == ("passed", [1], "spoils")


def test_a_function_that_blocks_is_given_up_on():
    release = threading.Event()
    record = graded(trial(), [{"python": {"function": lambda task, record: release.wait(), "seconds": 0.05}}])
    release.set()
    assert (record.outcome, record.grades[0].reason) == ("unscored", "the function took over 0.05 s")


def test_cancelling_is_not_mistaken_for_a_graders_crash():
    async def main():
        grader = parse_grader(lambda task, record: asyncio.Event().wait(), load)
        await asyncio.wait_for(grade(Task("t"), trial(), [grader], [], None), 0.05)

    with pytest.raises(TimeoutError):
        asyncio.run(main())
