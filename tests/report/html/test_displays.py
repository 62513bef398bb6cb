import json
import random

from surefoot.records import Message, ModelCall, Record, ToolCall
from surefoot.report.html.transcript import transcript_html

MARKUP = "<img src=x onerror=1>"
SQL = "SELECT genre, sold\nFROM sales"


def chart(kind, points):
    drawn = {"chart": "/home/someone/chart.svg", "points": points}
    return ToolCall(name="chart", arguments={"kind": kind, "x": "genre", "y": "sold", "title": MARKUP}, result=drawn)


def test_each_call_gets_the_display_that_suits_it(script, visit):
    rows = [{"genre": "Rock", "sold": 75}, {"genre": MARKUP, "sold": -25}, {"genre": "Jazz", "sold": None}]
    events = (
        ModelCall(model="m", messages=(Message("user", "And by genre?"),)),
        ToolCall(name="search", arguments={"query": "sales"}, result=[{"title": MARKUP, "text": "What was sold"}]),
        ToolCall(name="run_sql", arguments={"query": SQL}, result=json.dumps(rows)),
        ModelCall(model="m", messages=(Message("user", "result: three rows"),)),
        chart("bar", 2),
        chart("line", 40),
    )
    page = visit(script([Record(task="a", outcome="failed", events=events)]).html())
    page.locator("button.cell").click()
    assert page.locator("li.user pre").all_inner_texts() == ["And by genre?"]
    assert page.locator(".hits b").inner_text() == MARKUP
    assert page.locator(".text:has(> .caption:text-is('SQL')) pre").inner_text() == SQL
    assert page.locator(".rows td").all_inner_texts() == ["Rock", "75", MARKUP, "-25", "Jazz", "null"]
    bars = [(bar.get_attribute("x"), bar.get_attribute("width")) for bar in page.locator(".bars rect").all()]
    assert bars == [("25.0%", "75.0%"), ("0.0%", "25.0%")]
    assert ["2 of 40 points" in text for text in page.locator(".chart").all_inner_texts()] == [False, True]
    assert not page.locator("img").count() and "chart.svg" not in page.content()


def test_no_shape_of_arguments_or_result_breaks_the_page():
    fault_seed = random.Random(0)
    names = ["genre", "sold", "rows", "sql", "title", "points", "kind", "x", "y", MARKUP]
    leaves = [None, True, 0, -2.5, 10**400, float("nan"), "", "bar", SQL, MARKUP, "[" * 5000, '[{"sold": NaN}]']

    def value(depth):
        shape = fault_seed.randrange(3) if depth else 0
        if shape == 1:
            return [value(depth - 1) for _ in range(fault_seed.randrange(3))]
        return {name: value(depth - 1) for name in fault_seed.sample(names, 4)} if shape else fault_seed.choice(leaves)

    for _ in range(200):
        rows = [{"genre": value(1), "sold": value(0)} for _ in range(2)]
        query = ToolCall(name="run", arguments={"sql": SQL}, result=rows)
        events = (
            query,
            chart(fault_seed.choice(["bar", "line"]), 2),
            ToolCall(name="find", arguments=value(2), result=value(3)),
        )
        assert "<img" not in transcript_html(Record(task="a", events=events), None, None)
