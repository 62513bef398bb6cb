"""What users' code returns, as JSON."""

import itertools
import sqlite3
import uuid
from collections import deque
from contextlib import closing

import numpy as np
from project import events
from provider import Say

from surefoot.records.values import MAX_ITEMS, plain


def test_a_uuid_a_row_and_a_view_keep_their_meaning():
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        row = database.execute("SELECT 1 AS id, 'Ana' AS name").fetchone()
    given = [uuid.UUID(int=7), row, {"a": 1}.items(), deque([2])]
    assert plain(given) == ["00000000-0000-0000-0000-000000000007", {"id": 1, "name": "Ana"}, [["a", 1]], [2]]


def test_what_json_cannot_hold_becomes_text():
    loop = []
    loop.append(loop)
    given = {1: float("nan"), (2, 3): "a\ud800", "n": np.arange(2), "loop": loop}
    assert plain(given) == {"1": "nan", "[2,3]": "a?", "n": [0, 1], "loop": ["(circular or nested too deeply)"]}


def test_an_iterator_is_read_only_when_asked_and_an_endless_one_is_cut():
    numbers = (n for n in (1, 2))
    assert plain({"n": numbers}) == {"n": "(an unread generator)"}
    assert plain({"n": numbers}, consume=True) == {"n": [1, 2]}
    assert plain(itertools.count(), consume=True)[MAX_ITEMS - 1 :] == [MAX_ITEMS - 1, "(and more)"]


def test_iterators_reach_the_model_the_agent_and_the_answer_whole(project, provider):
    agent = """
        import surefoot

        @surefoot.tool
        def orders():
            "List the orders."
            return {"ids": (n for n in (41, 42))}

        def answer(input, trial):
            trial.model.run(input, tools=[orders])
            return map(str, orders()["ids"])
    """
    provider.script = lambda asked: Say("ok") if asked.results else Say(calls=[("orders", {})])
    project.suite(agent, tasks=1, provider=provider)
    project.run()
    [trial] = project.trials()
    assert trial["output"] == ["41", "42"]
    assert "42" in str(provider.asked[1].results)
    assert [call["result"]["ids"] for call in events(trial, "tool_call")] == [[41, 42], "(an unread generator)"]
