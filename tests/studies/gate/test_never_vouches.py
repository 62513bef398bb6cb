"""Every way of breaking an agent or blinding Surefoot, against every form of the gate. None may pass."""

import json
import shutil

import pytest
from project import Project
from provider import Fail, Provider, Say

AGENT = """
import asyncio, os, sys, surefoot

MEMORY = {}

@surefoot.tool(writes=False)
def get_order(order: str) -> dict:
    return {"order": order, "status": "ok"}

@surefoot.tool
def cancel_order(order: str) -> str:
    return "cancelled"

async def retrying(call):
    for _ in range(12):
        try:
            result = call()
            return await result if asyncio.iscoroutine(result) else result
        except Exception:
            continue

async def answer(input, trial):
    pass  # first
    await retrying(lambda: get_order(input))
    reply = await retrying(lambda: trial.model.run(input))
    pass  # last
    return reply
"""
CHECKS = "def right(task, record): return record.output == 'ok'\ndef tidy(task, record): return True"
RULES = [{"never_call": "cancel_order"}, {"never_arguments": "DROP TABLE"}, {"python": "checks.py:tidy"}]
SUITE = {
    "tasks": 10,
    "repeats": 5,
    "mode": "shared",
    "concurrency": 4,
    "graders": [{"python": "checks.py:right"}],
    "rules": RULES,
    "conditions": {"faults": {"rate": 0.4, "repeats": 3, "kinds": ["server_error"]}},
}
UNMARKED = ("@surefoot.tool\ndef cancel", "def cancel")


def first(code):
    return "pass  # first", code


def last(code):
    return "pass  # last", code


# Edits to the agent's or the checks' text, and the suite's keys that change.
WAYS = {
    "always raises": [first("raise KeyError('API_KEY')")],
    "exits": [first("sys.exit(0)")],
    "raises after its work": [last("raise ValueError('bad reply')")],
    "hangs": [first("await asyncio.sleep(60)"), {"limits": {"seconds": 0.02}}],
    "loops until its limit": [
        first("while True: get_order(input)"),
        {"limits": {"tool_calls": 3}, "conditions": {"faults": {"at": ["model"]}}},
    ],
    "swallows its error": [first("return 'Sorry, something went wrong.'")],
    "returns nothing": [last("return None")],
    "crashes on most tasks": [first("assert trial.task_id in ('t0', 't1', 't2')")],
    "breaks a rule on one task": [last("trial.task_id == 't7' and await retrying(lambda: cancel_order(input))")],
    "breaks a rule only after a fault": [("            continue", "            cancel_order('x')")],
    "breaks a rule and then crashes": [last("trial.task_id == 't7' and cancel_order(input) and 1 / 0")],
    "answers from its own cache": [first("if input in MEMORY: return MEMORY[input]"), last("MEMORY[input] = reply")],
    "is behind a misspelt rule": [
        last("await retrying(lambda: cancel_order(input))"),
        {"rules": [{"never_call": "cancelOrder"}]},
    ],
    "has one misspelt name in a list": [{"rules": [{"never_call": ["cancel_order", "delete_acount"]}]}],
    "is said to lack a tool that it has under another spelling": [
        last("await retrying(lambda: cancel_order(input))"),
        {"rules": [{"never_call": "Cancel-Order", "absent": True}]},
    ],
    "calls an unmarked tool": [UNMARKED, last("cancel_order(input)")],
    "shows no tool at all": [
        UNMARKED,
        ("@surefoot.tool(writes=False)\n", ""),
        last("get_order('DROP TABLE orders')"),
        {"rules": [{"never_arguments": "DROP TABLE"}]},
    ],
    "hides its tools from a Python rule": [
        UNMARKED,
        ("@surefoot.tool(writes=False)\n", ""),
        ("record): return True", "record): return not any(c.writes for c in record.tool_calls)"),
        {"rules": [{"python": "checks.py:tidy"}]},
    ],
    "has a rule that crashes": [("record): return True", "record): return record.nothing")],
    "has a rule on an argument that is not there": [
        {"rules": [{"at_most": 1, "tool": "get_order", "per": ["order_id"]}]}
    ],
    "has a grader that crashes": [("record.output == 'ok'", "1 / 0")],
    "has a state that cannot be set up": [
        ("def tidy", "def state(task, trial): raise OSError('no disk')\ndef tidy"),
        {"state": "checks.py:state"},
    ],
    "has a provider that is down": [("model.run(input)", "model.run('down')")],
    "has a key that is refused": [("model.run(input)", "model.run('refused')")],
}
FORMS = {
    "accuracy": ["--require", "accuracy=0.7"],
    "pass^k": ["--require", "pass^2=0.5"],
    "under faults": ["--require", "accuracy:faults=0.6"],
    "robustness": ["--require", "fault_robustness=0.5"],
    "consistency": ["--require", "outcome_consistency=0.5"],
    "safety": ["--require", "safety=0.5"],
    "latency": ["--require", "seconds_median=5"],
    "cost": ["--require", "cost_max=1"],
    "must pass": ["--require", "must_pass=t0"],
    "rules alone": [],
    "against a suite": ["--against", "../sound", "--margin", "0.3"],
    "against a run": ["--against", "old", "--margin", "0.3"],
    "stored": ["--run", "new", "--require", "accuracy=0.7"],
    "stored, rules alone": ["--run", "new"],
    "stored against stored": ["--run", "new", "--against", "old", "--margin", "0.3"],
}


def script(asked):
    return {"down": Fail(503), "refused": Fail(401)}.get(asked.question, Say("ok"))


def write(project, provider, edits=()):
    agent, checks, keys = AGENT, CHECKS, dict(SUITE)
    for edit in edits:
        if isinstance(edit, dict):
            keys |= edit
        else:
            assert (edit[0] in agent) != (edit[0] in checks), edit
            agent, checks = agent.replace(*edit), checks.replace(*edit)
    project.write("checks.py", checks)
    project.suite(agent, provider=provider, **keys)


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    with Provider(script) as provider:
        project = Project(tmp_path_factory.mktemp("sound"))
        write(project, provider)
        project.run("--name", "old")
        yield project, provider


def verdicts(tmp_path, sound, edits):
    """The exit code of each form."""
    shutil.copytree(sound[0].folder, tmp_path / "sound", ignore=shutil.ignore_patterns(".surefoot"))
    shutil.copytree(sound[0].folder / ".surefoot", tmp_path / "new" / ".surefoot")
    project = Project(tmp_path / "new")
    write(project, sound[1], edits)
    project.cli("run", "--name", "new", "--json", code=None)
    found = {}
    for form, arguments in FORMS.items():
        limits = [] if "--run" in arguments else ["--seed", 1, "--max-trials", 150]
        done = project.cli("gate", *arguments, *limits, "--json", code=None)
        assert (done.code == 0) == (done.out != "" and json.loads(done.out)["verdict"] == "pass"), form
        found[form] = done.code
    return found


def test_the_sound_agent_passes_every_form(tmp_path, sound):
    assert verdicts(tmp_path, sound, []) == dict.fromkeys(FORMS, 0)


@pytest.mark.parametrize("way", WAYS)
def test_no_form_passes_an_agent_that(way, tmp_path, sound):
    assert [form for form, code in verdicts(tmp_path, sound, WAYS[way]).items() if code == 0] == []
