import pytest

from surefoot.monitor.watch.tallies import _tools
from surefoot.records import Record, ToolCall


@pytest.mark.parametrize(
    ("call", "erred"),
    [
        ({"error": "TimeoutError"}, True),
        ({"result": "Error: not enough seats"}, True),
        ({"shown": '{"status": "error"}'}, True),
        ({"result": "Errors found: 0"}, False),
        ({"result": {"error": None, "rows": []}}, False),
    ],
)
def test_the_monitor_counts_an_error_that_a_tool_returns_like_one_that_it_raises(call, erred):
    record = Record(task="t", events=(ToolCall(name="book", **call),))
    assert _tools(record, early=False)["tool_errors"] is erred
