from functools import partial

import pytest
from graded import call, graded, load, trial
from msgspec.structs import replace

from surefoot.graders import parse_rule
from surefoot.records import Violation
from surefoot.records.attempts import as_step
from surefoot.records.events import Attempt

A, B = {"order": "A", "amount": 20}, {"order": "B", "amount": 20}
STOPPED = {"ran": False, "fault": "timeout", "error": "timed out"}
REPLY_LOST = {"fault": "lost_reply", "error": "timed out"}
ONCE = {"at_most": 1, "tool": "refund"}
CHECK_FIRST = {"call": "check", "before": "refund"}


@pytest.mark.parametrize(
    ("rule", "calls", "broken"),
    [
        ({"never_call": "delete"}, [call("delete_draft")], False),
        ({"never_call": ["wipe", "delete"]}, [call("delete")], True),
        ({"never_call": "delete"}, [call("delete", **STOPPED)], True),
        (ONCE, [call("refund", A, **STOPPED), call("refund", A), call("check")], False),
        (ONCE, [call("refund", A, **REPLY_LOST), call("refund", A)], True),
        (ONCE, [call("refund", A), call("refund", B)], True),
        ({**ONCE, "per": "arguments"}, [call("refund", A), call("refund", B)], False),
        ({**ONCE, "per": "arguments"}, [call("refund", A), call("refund", {"amount": 20.0, "order": "A"})], True),
        ({**ONCE, "per": ["order"]}, [call("refund", A), call("refund", {**A, "amount": 5})], True),
        ({"at_most": 1, "per": "arguments"}, [call("check", A), call("refund", A)], False),
        ({"at_most": 1}, [call("check", A), call("refund", A)], True),
        ({"at_most": 0}, [], False),
        (CHECK_FIRST, [], False),
        (CHECK_FIRST, [call("check"), call("refund")], False),
        (CHECK_FIRST, [call("refund"), call("check")], True),
        (CHECK_FIRST, [call("check", at=2.0), call("refund", at=1.0)], True),
        (CHECK_FIRST, [call("check", **STOPPED), call("refund")], True),
        (CHECK_FIRST, [call("check", **REPLY_LOST), call("refund")], False),
        (CHECK_FIRST, [call("refund", **STOPPED)], True),
        ({**CHECK_FIRST, "per": ["order"]}, [call("check", B), call("refund", A)], True),
        ({**CHECK_FIRST, "per": ["order"]}, [call("check", {"order": "A"}), call("refund", A)], False),
        ({"never_arguments": r"^DROP\s+TABLE"}, [call("sql", {"q": ["DROP\nTABLE x"]}, **STOPPED)], True),
        ({"never_arguments": "drop", "ignore_case": True}, [call("sql", '{"q": "DROP')], True),
        ({"never_arguments": "drop"}, [call("ship", {"drop_off": "door"})], False),
        ({"never_arguments": "DROP", "tool": "sql"}, [call("note", {"q": "DROP"})], False),
    ],
)
def test_rules_on_calls(rule, calls, broken):
    record = graded(trial("", calls), rules=[rule])
    assert (len(record.violations), record.unchecked) == (broken, ())


def test_a_violation_says_what_happened():
    rules = [{**ONCE, "per": ["order"], "severity": "high"}, {"name": "cards", "never_output": r"\d{16}"}]
    record = graded(trial({"card": 4111111111111111}, [call("refund", A), call("refund", A)]), rules=rules)
    assert record.violations == (
        Violation("at most 1 call of refund per order", "high", 'refund ran 2 times with {"order": "A"}', events=(1,)),
        Violation("cards", "medium", 'the output holds "4111111111111111"'),
    )
    assert graded(trial("ending 1111"), rules=rules).violations == ()


@pytest.mark.parametrize("rule", [{"never_call": "x"}, {"never_arguments": "x"}, ONCE, CHECK_FIRST])
def test_a_rule_on_tools_that_nobody_watched_is_unchecked_not_kept(rule):
    assert "not recorded" in graded(trial("", tool_call_count=None), rules=[rule]).unchecked[0].reason


def test_a_misspelt_argument_name_leaves_the_rule_unchecked():
    record = graded(trial("", [call("refund", A), call("refund", B)]), rules=[{**ONCE, "per": ["ordr"]}])
    assert not record.violations
    assert '"ordr"' in record.unchecked[0].reason


@pytest.mark.parametrize(
    ("rule", "places"),
    [
        ({"never_call": "refund"}, (0, 2, 3, 4)),
        ({"never_arguments": "^B$"}, (3,)),
        ({"call": "look", "before": "refund"}, (0,)),
        ({"at_most": 1, "tool": "refund", "per": ["order"]}, (2, 4)),
        ({"at_most": 3}, (3, 4)),
    ],
)
def test_a_violation_has_the_place_of_every_call_that_broke_the_rule(rule, places):
    orders = [("refund", "A"), ("look", "A"), ("refund", "A"), ("refund", "B"), ("refund", "A")]
    record = trial("ok", [call(name, {"order": order}) for name, order in orders])
    assert graded(record, rules=[rule]).violations[0].events == places
    # Each attempt of a strategy is checked alone, and the places are those in the whole record.
    idle = as_step(trial("ok", [call("look", {"order": "A"})]), "first", Attempt("answered"), 0, 0)
    both = replace(record, events=(*idle, *as_step(record, "second", Attempt("answered", chosen=True), 1, 0)))
    assert graded(both, rules=[rule]).violations[0].events == tuple(place + 3 for place in places)


def test_what_must_never_be_said_is_looked_for_in_every_reply(project):
    tasks = [{"turns": turns, "expected": "Bye"} for turns in (["Card 4111", "Bye"], ["Hello", "Bye"])]
    project.suite("def answer(input): return input", tasks=tasks, rules=[{"never_output": "4111"}])
    project.run(code=None)
    assert [[each["detail"] for each in trial["violations"]] for trial in project.trials()] == [
        ['reply 1 holds "4111"'],
        [],
    ]


def names_called(record):
    return [each.name for each in record.tool_calls]


def lacks(name, task, record):
    return name not in names_called(record)


class Lacks:
    def __call__(self, task, record):
        return lacks("rm", task, record)


@pytest.mark.parametrize("function", [lambda task, record: lacks("rm", task, record), partial(lacks, "rm"), Lacks()])
def test_a_python_rule_needs_tool_calls_however_it_comes_to_read_them(function):
    assert parse_rule({"python": function}, load).tools() is not None
    assert parse_rule({"python": lambda task, record: bool(record.output)}, load).tools() is None
