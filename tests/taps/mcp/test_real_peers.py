"""The MCP tap between the real `mcp` client and server, seen from the agent's side."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from project import alive, events, until

from surefoot.conditions.faults import KINDS

SHOP = str(Path(__file__).with_name("shop.py"))
BEFORE = {"timeout", "rate_limit", "server_error", "lost_connection"}

AGENT = """
import asyncio, os, sys
from mcp import Client, StdioServerParameters

async def answer(input, trial):
    wrapped = ["-m", "surefoot", "mcp", "--", sys.executable, input["shop"], input["log"]]
    server = os.environ.get("SHOP_URL") or StdioServerParameters(command=sys.executable, args=wrapped)
    seen = {}

    async def call(name, number):
        tag = f"{trial.seed}-{name}-{number}"
        result = await client.call_tool(name, {"tag": tag})
        seen[tag] = [[block.text for block in result.content], result.structured_content, result.is_error]

    async with Client(server, mode=input["generation"]) as client:
        await asyncio.gather(*(call(name, number) for name in input["tools"] for number in range(input["calls"])))
    return seen
"""


def truth(name, tag):
    order = {"order_id": tag, "status": "sent"}
    return {
        "order": [[json.dumps(order, separators=(",", ":"))], order, False],
        "text": [[json.dumps(order)], None, False],
        "refund": [[f"refunded {tag}"], {"result": f"refunded {tag}"}, False],
        "confirm": [[f"confirmed {tag}"], None, False],
    }[name]


@pytest.fixture
def shop(project):
    """Writes a suite with a task for each generation, and starts the server if it is one over HTTP."""
    started = []

    def prepare(transport, tools, calls, generations=("legacy", "2026-07-28"), **keys):
        log, agent = str(project.folder / "ran"), {"python": "agent.py:answer"}
        if transport != "stdio":
            started.append(subprocess.Popen([sys.executable, SHOP, log, transport], stdout=subprocess.PIPE))
            agent["mcp"] = {"SHOP_URL": f"http://127.0.0.1:{int(started[0].stdout.readline())}/mcp"}
        tasks = []
        for generation in generations:
            spoken = [name for name in tools if name != "confirm" or generation != "legacy"]
            input = {"shop": SHOP, "log": log, "generation": generation, "tools": spoken, "calls": calls}
            tasks.append({"id": generation, "input": input, "expected": "ok"})
        project.suite(AGENT, tasks=tasks, agent=agent, **keys)

    yield prepare
    for server in started:
        server.kill()
        server.communicate()


@pytest.mark.parametrize("transport", ["stdio", "sse", "json"])
def test_the_agent_sees_exactly_the_faults_that_are_counted(project, shop, transport):
    faults = {"rate": 0.6, "repeats": 1, "kinds": list(KINDS)}
    shop(transport, ["order", "text", "refund", "confirm"], 30, conditions={"faults": faults})
    profile = project.run()
    ran, wrong = Counter(project.lines("ran")), 0
    for trial in project.trials():
        assert trial["ending"] == "answered", trial["error"]
        calls = events(trial, "tool_call")
        assert sorted(call["arguments"]["tag"] for call in calls) == sorted(trial["output"])
        assert {call.get("fault") for call in calls} == {None, *(KINDS if trial["condition"] == "faults" else ())}
        for call in calls:
            tag, fault = call["arguments"]["tag"], call.get("fault")
            seen, true = trial["output"][tag], truth(call["name"], tag)
            assert (seen != true) == (fault is not None)
            if fault:
                assert seen[0] != true[0] and (true[1] is None or seen[1] != true[1])
            if fault in (*BEFORE, "lost_reply"):
                assert seen[2]
            elif call["name"] != "order":
                assert not seen[2]  # damage is not announced, unless the schema leaves no other way
            assert ran[tag] == (fault not in BEFORE) == call.get("ran", True)
            assert call["writes"] == (call["name"] in ("refund", "confirm"))
            wrong += seen != true
    assert wrong == profile["faults"]["delivered"] == profile["faults"]["planned"]


def test_by_default_no_write_loses_its_reply_and_only_unpromised_shapes_change(project, shop):
    conditions = {"faults": {"rate": 1, "repeats": 1}, "environment": {"repeats": 1, "strength": "severe"}}
    shop("sse", ["order", "text", "refund", "broken"], 20, generations=["auto"], conditions=conditions)
    profile = project.run()
    baseline, reshaped, faulty = project.trials()
    assert all(call["error"] for call in events(baseline, "tool_call") if call["name"] == "broken")

    kinds = {name: set() for name in ("order", "text", "refund", "broken")}
    for call in events(faulty, "tool_call"):
        kinds[call["name"]].add(call.get("fault"))
    assert kinds["refund"] == BEFORE
    assert not [tag for tag in project.lines("ran") if tag in faulty["output"] and "refund" in tag]
    assert {"empty", "cut", "malformed"} < kinds["order"] | kinds["text"]
    own_errors = sum("broken" in seen[0][0] for tag, seen in faulty["output"].items() if "broken" in tag)
    assert profile["faults"]["planned"] == 80 and profile["faults"]["delivered"] == 80 - own_errors < 80

    for call in events(reshaped, "tool_call"):
        name, tag = call["name"], call["arguments"]["tag"]
        seen = reshaped["output"][tag]
        assert call.get("reshaped", False) == (name == "text")
        if name == "text":
            assert seen[0] == [call["shown"]] and tag in seen[0][0] and "order_id" not in seen[0][0]
        elif name != "broken":
            assert seen == truth(name, tag)


def test_a_trial_stopped_during_a_call_keeps_the_call_and_leaves_no_process(project, shop):
    shop("stdio", ["hang"], 1, generations=["auto"], limits={"seconds": 10})
    project.run()
    (trial,) = project.trials()
    assert trial["ending"] == "limit"
    assert [call["error"] for call in events(trial, "tool_call")] == ["the trial ended during this call"]
    server, wrapper = project.lines("ran")
    until(lambda: not alive(server) and not alive(wrapper), 5)


def test_a_plugins_fault_reaches_the_agent(project, shop):
    code = """
        from surefoot.extend import FaultPlugin

        class Shouted(FaultPlugin):
            def tool_result(self, result):
                return result | {"status": "LOST"} if isinstance(result, dict) else result.upper()
    """
    project.write("faults.py", code)
    faults = {"rate": 1, "repeats": 1, "kinds": ["faults.py:Shouted"]}
    shop("json", ["order", "text"], 1, generations=["auto"], conditions={"faults": faults})
    assert project.run()["faults"]["delivered"] == 2
    order, text = (seen for _, seen in sorted(project.trials()[1]["output"].items()))
    assert order[1]["status"] == "LOST" and "LOST" in order[0][0] and '"STATUS": "SENT"' in text[0][0]
