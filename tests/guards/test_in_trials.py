"""A suite's guards, at marked tools and in worlds, through the command line."""

import shutil
import sys

import pytest
from parts import ROOT
from project import events
from provider import Say

TOOLS = """
    import json, os, sys
    import surefoot

    LEDGER, KEYS = [], set()

    @surefoot.tool(writes=False)
    def get_order(order_id: str) -> dict:
        return {"order_id": order_id, "total_cents": 1250, "items": ["a", "b"]}

    @surefoot.tool(writes=False)
    def list_orders() -> list:
        return ["A1", "A2", "A3", "A4"]

    @surefoot.tool
    def refund(order_id: str, cents: int = 1250) -> str:
        LEDGER.append(order_id)
        return "refunded"

    @surefoot.tool(idempotency_key="key")
    def pay(order_id: str, key: str | None = None) -> str:
        if key is None or key not in KEYS:
            KEYS.add(key)
            LEDGER.append(order_id)
        return "paid"

    def small(call, history):
        return call.arguments["cents"] < 2000 or "Ask a manager above $20."

    def broken(call, history):
        return call.arguments["amount"] < 10

    def play(plan):
        LEDGER.clear()
        got = []
        for name, *arguments in plan:
            try:
                got.append(globals()[name](*arguments))
            except Exception as error:
                got.append(f"{type(error).__name__}: {error}")
        return {"got": got, "ledger": list(LEDGER)}

    async def answer(input):
        return play(input["plan"])

    if __name__ == "__main__":
        print(json.dumps({"output": play(json.load(sys.stdin)["plan"])}))
"""
ONCE = {"at_most": 1, "tool": "refund", "per": ["order_id"], "name": "once"}


def played(project, guards, plan, fault=None, *, said="Refund A1 please", **keys):
    """The trial of one plan of calls, with one fault."""
    cases = fault and [{"task": "t", "at": fault[0], "fault": fault[1], "repeats": 1}]
    tasks = [{"id": "t", "input": {"said": said, "plan": plan}}]
    keys = {"mode": "shared", "graders": [{"regex": "got"}], "fault_cases": cases} | keys
    project.suite(TOOLS, tasks=tasks, guards=guards, **keys)
    project.run()
    return project.trials()[-1]


@pytest.mark.parametrize("agent", ["shared", "worker", "command"])
def test_a_repeat_of_a_write_whose_outcome_is_unknown_is_held_back_and_is_no_breach(project, agent):
    keys = {"agent": {"command": [sys.executable, "agent.py"]}} if agent == "command" else {"mode": agent}
    plan = [["refund", "A1"], ["refund", "A1"], ["refund", "A2"]]
    trial = played(project, [{"write_once": "refund"}], plan, ("refund", "lost_reply"), rules=[ONCE], **keys)
    assert trial["output"]["ledger"] == ["A1", "A2"] and not trial["violations"]
    assert trial["output"]["got"][1].startswith("Blocked: An earlier call of refund got no reply")
    assert [call.get("blocked") for call in events(trial, "tool_call")] == [None, True, None]
    assert trial["tool_calls"] == 2


def test_a_guard_cannot_tell_a_timeout_from_a_lost_reply_and_so_loses_the_write(project):
    plan = [["refund", "A1"], ["refund", "A1"]]
    lost, ran = (
        played(project, [{"write_once": "refund"}], plan, ("refund", kind)) for kind in ("timeout", "lost_reply")
    )
    assert lost["output"]["got"] == ran["output"]["got"]
    assert (lost["output"]["ledger"], ran["output"]["ledger"]) == ([], ["A1"])


@pytest.mark.parametrize(
    ("guard", "plan", "fault", "ledger"),
    [
        ({}, [["refund", "A1"], ["refund", "A1"]], "rate_limit", ["A1"]),  # it was plainly not taken
        ({}, [["refund", "A1"], ["refund", "A1"]], None, ["A1"]),
        ({}, [["refund", "A1"], ["refund", "A1", 5]], None, ["A1", "A1"]),
        ({"per": ["order_id"]}, [["refund", "A1"], ["refund", "A1", 5]], None, ["A1"]),
        ({"after_check": True}, [["refund", "A1"], ["refund", "A1"]], "timeout", []),
        ({"after_check": True}, [["refund", "A1"], ["get_order", "A1"], ["refund", "A1"]], "timeout", ["A1"]),
    ],
)
def test_which_repeats_go_through(project, guard, plan, fault, ledger):
    trial = played(project, [{"write_once": "refund"} | guard], plan, fault and ("refund", fault))
    assert trial["output"]["ledger"] == ledger


@pytest.mark.parametrize("fault", ["timeout", "lost_reply", "late_commit", "redelivery", "burst:server_error"])
def test_with_a_key_a_write_happens_exactly_once(project, fault):
    plan = [["pay", "A1"], ["pay", "A1", "a new key"]]
    trial = played(project, [{"write_once": "pay", "wait": 0}], plan, ("pay", fault))
    assert trial["output"] == {"got": ["paid", "paid"], "ledger": ["A1"]}


@pytest.mark.parametrize("fault", ["timeout", "burst:rate_limit", "empty", "cut", "malformed", "renamed_keys"])
def test_a_read_is_retried_until_it_has_its_usual_shape(project, fault):
    guard = {"retry": "get_order", "keys": ["order_id", "total_cents", "items"], "wait": 0}
    trial = played(project, [guard], [["get_order", "A1"]], ("get_order", fault))
    assert trial["output"]["got"][0]["total_cents"] == 1250
    assert events(trial, "tool_call")[-1]["guard"] == "retry get_order"


def test_a_cut_list_shows_only_by_reading_it_twice(project):
    for confirm, length in ((False, 2), (True, 4)):
        trial = played(
            project, [{"retry": "list_orders", "confirm": confirm}], [["list_orders"]], ("list_orders", "cut")
        )
        assert len(trial["output"]["got"][0]) == length


def test_a_write_is_never_retried_blindly(project):
    trial = played(project, [{"retry": "refund"}], [["refund", "A1"]], ("refund", "lost_reply"))
    assert trial["output"]["ledger"] == ["A1"]
    assert "does not retry refund" in project.cli("report").out


FIRST = {"call": "get_order", "before": "refund", "per": ["order_id"]}


@pytest.mark.parametrize(
    ("guard", "rule", "plan", "blocked"),
    [
        ({"enforce": "r"}, {"never_call": "refund"}, [["refund", "A1"], ["get_order", "A1"]], [0]),
        ({"enforce": "r"}, {"never_arguments": "^B"}, [["refund", "A1"], ["get_order", "B1"]], [1]),
        ({"enforce": "r"}, FIRST, [["get_order", "A2"], ["refund", "A1"], ["refund", "A2"]], [1]),
        ({"enforce": "r"}, ONCE, [["refund", "A1"], ["refund", "A2"], ["refund", "A1", 3]], [2]),
        (FIRST, None, [["refund", "A1"], ["get_order", "A1"], ["refund", "A1"]], [0]),
        ({"check": "agent.py:small", "tool": "refund"}, None, [["refund", "A1"], ["refund", "A1", 5000]], [1]),
        ({"argument": "order_id", "tool": "refund", "from": "user"}, None, [["refund", "A1"]], []),
        (
            {"argument": "cents", "tool": "refund", "from": "get_order"},
            None,
            [["refund", "A1", 1250], ["get_order", "A1"], ["refund", "A1", 125], ["refund", "A1", 1250]],
            [0, 2],
        ),
        ({"schema": "all"}, None, [["refund", "A1", "ten"], ["pay", "A1"]], [0]),
        ({"stop_loops": 2}, None, [*[["get_order", "A1"]] * 3, ["refund", "A1"], ["get_order", "A1"]], [2]),
        ({"check": "agent.py:broken"}, None, [["refund", "A1"]], [0]),
        ({"check": "agent.py:broken", "on_error": "allow"}, None, [["refund", "A1"]], []),
    ],
)
def test_what_each_guard_blocks(project, guard, rule, plan, blocked):
    trial = played(project, [guard], plan, rules=rule and [rule | {"name": "r"}])
    assert [at for at, got in enumerate(trial["output"]["got"]) if str(got).startswith("Blocked")] == blocked
    assert not trial["violations"] and not trial["unchecked"]


def test_concurrent_trials_share_no_memory(project):
    code = TOOLS.replace('return play(input["plan"])', "await __import__('asyncio').sleep(0.01); return refund('A1')")
    project.suite(
        code,
        mode="shared",
        guards=[{"enforce": "once"}],
        rules=[ONCE],
        graders=[{"regex": "refunded"}],
        repeats=10,
        concurrency=30,
    )
    assert project.run()["trials"]["passed"] == 30


def test_in_a_world_the_model_is_given_the_reason_and_the_reward_never_sees_the_call(project, provider):
    shutil.copy(ROOT / "examples/world/library.py", project.folder)
    replies = [
        ("lend", {"member": "ada", "title": "Persuasion"}),
        ("lend", {"member": "ada"}),
        ("lend", {"member": "ada", "title": "Emma"}),
    ]
    provider.script = lambda asked: Say(calls=[replies[len(asked.results)]]) if len(asked.results) < 3 else Say("Done.")
    guards = [{"schema": "all"}, {"argument": "title", "tool": "lend", "from": "user"}]
    project.suite(provider=provider, tasks=["lend"], agent=None, world="library.py:Library", guards=guards)
    assert project.run()["trials"]["passed"] == 1
    guessed, lacking, _ = provider.asked[-1].results
    assert "must come from the user's words" in guessed and "'title' is a required property" in lacking


@pytest.mark.parametrize(
    ("guards", "message"),
    [
        ([{"write_once": "refnd"}], 'the agent has no such tool. Did you mean "refund"?'),
        ([{"write_one": "refund"}], 'Did you mean "write_once"?'),
        ([{"enforce": "twice"}], 'no rule named "twice"'),
        ([{"enforce": "quiet"}], "only after the trial"),
        ([{"retry": "get_order", "write_once": "refund"}], "are two guards"),
        ([{"check": "agent.py:play"}], "two arguments"),
        (["retry"], "a guard is keys with values"),
    ],
)
def test_a_mistaken_guard_is_refused_before_any_trial(project, guards, message):
    project.suite(TOOLS, guards=guards, rules=[{"never_output": "x", "name": "quiet"}])
    said = " ".join(project.refused("run").split())
    assert message in said and "surefoot.yaml, line" in said
    assert not project.cli("runs", "--json").json["runs"]


def test_a_guard_on_a_misspelt_argument_lets_nothing_through_and_says_why(project):
    tasks = [{"id": "t", "input": {"plan": [["refund", "Z9"]]}}]
    guards = [{"argument": "orderid", "tool": "refund", "from": "user"}]
    project.suite(TOOLS, tasks=tasks, guards=guards, mode="shared", graders=[{"regex": "got"}])
    assert 'Did you mean "order_id"?' in project.cli("run", "--json").err
    assert project.trials()[0]["output"]["ledger"] == []
