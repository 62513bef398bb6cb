"""The graders that compare an answer with the expected value."""

import asyncio

import pytest
from graded import graded, load, trial
from hypothesis import given, settings
from hypothesis import strategies as st

from surefoot.graders import grade, parse_grader, patterns
from surefoot.records import Task

CASES = [
    # grader, expected, answers that pass, answers that fail
    ("exact", 4, [4, 4.0, "4", " 4.0\n"], [5, "04", "four", "4 apples", None, [4]]),
    ("exact", "4", [4, 4.0, "4 "], ["42", True]),
    ("exact", "007", ["007"], [7, "7"]),
    ("exact", 7, [7], ["007"]),
    ("exact", "3.10", ["3.10"], ["3.1"]),
    ("exact", True, [True, "true", "True"], [1, "1", 1.0, False]),
    ("exact", 1, [1], [True, "true"]),
    ("exact", 0, [0, "0"], [False, "", None]),
    ("exact", False, [False, "false"], [0, "", None]),
    ("exact", "", ["", " \n"], [None, 0, False, []]),
    ("exact", 10**20 + 1, [str(10**20 + 1)], [1e20, 10**20]),
    ("exact", "caf\u00e9", ["cafe\u0301"], ["cafe", "Caf\u00e9"]),
    ("exact", {"a": [1]}, [{"a": [1.0]}, '{"a": [1]}'], [{"a": [True]}, {"a": [1], "b": 2}, "{"]),
    ({"exact": {"ignore_case": True}}, "Paris", ["PARIS"], ["Pari"]),
    ("contains", "4", ["It is 4.", "(4)", 4, "3, 4, 5", "4,5"], ["42", "24", "4.5", "3.4", "4,000", "-4", ".4", None]),
    ("contains", 1234.5, ["Total: $1,234.50"], ["11234.5", "-1234.5"]),
    ("contains", 0, ["0 orders"], ["10", "0.5", ""]),
    ("contains", 4, ["4.0", "4kg"], ["2024-01-04", "4 million", "v1.4"]),
    ("contains", "no", ["No, sorry"], ["I know", "nothing"]),
    ("contains", "New York", ["in new\nyork"], [["New", "York"]]),
    ("contains", "北京", ["首都是北京市"], ["上海"]),
    ("contains", ["a.b", "C++"], ["C++ and a.b"], ["C++ and axb", "a.b"]),
    ({"contains": 'say "hi"'}, None, [{"reply": 'I say "hi"'}], ["say hi"]),
    ("number", 1234.5, ["$1,234.50", "The total is 1234.5.", 1234.5, {"total": 1234.5}], ["1234", "-$1,234.50"]),
    ("number", 4, ["4, yes 4", "Order ORD-17 has 4 items"], ["1 2 3 4", "3 or 4", "3-4", [4, 5], "four", "4k", None]),
    ("number", 1, [1], [True, "nan", "1e999", "1.2.3", "1,5"]),
    ("number", 0, ["0", "-0.0"], ["", False, "0.001"]),
    ("number", -5, ["\u22125", "$-5", "it is -5"], ["5"]),
    ("number", 0.3, [0.1 + 0.2, ".3", "3e-1"], [0.3001]),
    ("number", 10**15, ["1e15"], [10**15 + 1]),
    ("number", "1,200,000", ["1.2 million"], ["1.2"]),
    ({"number": 0.1}, 1.0, [1.1, 0.9], [1.11]),
    ({"number": {"relative": 0.01}}, -200, [-202], [-203]),
    ({"number": {"pick": "last"}}, 4, ["2 + 2 = 4"], ["4 - 2 = 2"]),
    ("set", ["a", "b"], [["b", "a", "a"], "b, a", "- a\n- b", '["a","b"]', "a and b."], ["a", "a, b, c", None, ""]),
    ("set", ["Trinidad and Tobago", "Peru"], ["Peru, Trinidad and Tobago"], ["Peru, Trinidad"]),
    ("set", ["Smith, J", "Li"], ["Li; Smith, J"], ["Li"]),
    ("set", "1, 2", [[2, 1]], [[True, 2]]),
    ("set", [], [[], "[]"], [None, "a"]),
    ("json", {"a": 1}, ['{"a": 1.0}', 'So:\n```json\n{"a": 1}\n```'], ['{"a": true}', '{"a": "1"}', "{a: 1}", None]),
    ("json", "[1, 2]", [[1, 2]], [[2, 1], [1], "[" * 100_000, "[1, NaN]", "9" * 5000]),
    ("json", {"a": None}, [{"a": None}], [{}, {"a": None, "b": 1}]),
    ({"json": {"extra_keys": True}}, {"a": {"b": 1}}, [{"a": {"b": 1, "c": 2}}], [{"a": {}}]),
    ("regex", r"^\d+$", ["12\n", 12], ["a12", None]),
    ("regex", r"^\d*$", ["12"], ["a12"]),
    ("regex", ".*", ["anything"], [None]),
    ({"regex": {"pattern": "refund|", "whole": True}}, None, ["refund"], ["no"]),
    ({"regex": {"pattern": "n.ll", "whole": True, "ignore_case": True}}, None, ["NULL"], ["a null", None]),
]


@pytest.mark.parametrize(("spec", "expected", "right", "wrong"), CASES)
def test_right_answers_pass_and_wrong_or_unreadable_ones_fail_with_a_reason(spec, expected, right, wrong):
    for answer in right:
        assert graded(trial(answer), [spec], expected=expected).outcome == "passed", answer
    for answer in wrong:
        record = graded(trial(answer), [spec], expected=expected)
        assert record.outcome == "failed", answer
        assert 0 < len(record.grades[0].reason) < 300


@pytest.mark.parametrize(
    ("spec", "expected", "words"),
    [
        *[(name, None, 'no value for "expected"') for name in ("exact", "contains", "number", "set", "json")],
        ("number", "many", "not one number"),
        ("number", True, "not one number"),
        ("contains", "", "every answer contains"),
        ("contains", [], "every answer contains"),
        ("regex", "(", "not a regular expression"),
        ("regex", None, "no pattern"),
        *[("regex", loose, "every answer would pass") for loose in ("refund|", r"|\bpaid", r"^\d*", "(yes)?", "a|$")],
        ("json", "{oops", "not JSON"),
        ("tool_calls", 1, "expected_calls"),
        ("judge", None, "rubric"),
    ],
)
def test_a_task_that_cannot_be_graded_is_named_beforehand_and_never_scored(spec, expected, words):
    assert words in parse_grader(spec, load).check_task(Task("t", expected=expected))
    assert graded(trial("x"), [spec], expected=expected).outcome == "unscored"


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.text('019e.,-$%k[]"{} '),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(JSON)
def test_no_answer_escapes_a_verdict(answer):
    record = graded(trial(answer), ["exact", "contains", "number", "set", "json", "grounded"], expected=4)
    assert None not in [grade.passed for grade in record.grades]


@settings(derandomize=True, deadline=None)
@given(st.integers(-(10**12), 10**12))
def test_money_as_python_formats_it_is_read_to_the_cent(cents):
    answer = trial(f"The balance is ${cents / 100:,.2f}.")
    assert graded(answer, ["number"], expected=cents / 100).outcome == "passed"
    assert graded(answer, ["number"], expected=(cents + 2) / 100).outcome == "failed"


def test_a_runaway_pattern_gives_up_and_other_trials_go_on_meanwhile(monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS", 0.3)

    async def main():
        grader = parse_grader({"regex": "^(a|aa)+$"}, load)
        grading = asyncio.create_task(grade(Task("t"), trial("a" * 200 + "!"), [grader], [], None))
        turns = 0
        while not grading.done():
            turns += 1
            await asyncio.sleep(0.001)
        return grading.result(), turns

    record, turns = asyncio.run(main())
    assert record.outcome == "unscored"
    assert "Simplify" in record.grades[0].reason
    assert turns > 3
