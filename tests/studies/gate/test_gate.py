"""The gate, through the command line."""

from xml.etree import ElementTree

import pytest
from provider import Fail, Say

AGENT = """
import asyncio, random, surefoot

@surefoot.tool
def wipe(): ...

async def answer(input, trial, rate=1.0, wipes=None, fails=None, seconds=0):
    print(trial.task_id, trial.repeat, file=open("calls.txt", "a"))
    if trial.task_id == wipes:
        wipe()
    await asyncio.sleep(seconds)
    lucky = random.Random(f"{rate} {trial.task_id} {trial.repeat}").random() < rate
    return "ok" if lucky and trial.task_id != fails else "no"
"""
CHAT = "async def answer(input, trial): return await trial.model.run(input)"


def suite(project, file="surefoot.yaml", params=None, **keys):
    agent = {"python": "agent.py:answer", "mode": "shared", "params": params or {}}
    project.suite(AGENT, file=file, **{"tasks": 20, "agent": agent} | keys)


def gate(project, *arguments, code):
    return project.cli("gate", *arguments, "--json", code=code).json


def test_thresholds_give_three_verdicts_with_their_exit_codes(project):
    suite(project, gate={"accuracy": 0.9, "pass^3": 0.7})
    passed = gate(project, "--junit", "gate.xml", code=0)
    assert passed["summary"] == "On this suite's 20 tasks, accuracy is at least 0.9, and pass^3 is at least 0.7."
    assert passed["trials"] == len(set(project.lines("calls.txt"))) < 120
    assert ElementTree.parse(project.folder / "gate.xml").getroot().attrib == {
        "tests": "2",
        "failures": "0",
        "errors": "0",
    }

    done = project.cli("gate", "--param", "rate=0.4", "--junit", "gate.xml", "--markdown", "gate.md", code=1)
    assert done.out.startswith("FAIL") and "is below" in done.out and "Seed" in done.out
    assert ElementTree.parse(project.folder / "gate.xml").find(".//failure") is not None
    assert project.lines("gate.md")[0].endswith(": fail")

    assert gate(project, "--max-trials", 12, "--fresh", code=3)["trials"] == 12
    assert "no runs yet" in project.refused("report")  # a gate's trials are never `latest`


def test_a_rerun_carries_on_the_same_bet_until_something_changes(project):
    suite(project, gate={"accuracy": 0.9}, concurrency=1)
    project.write("agent.py", AGENT + "\nimport os; os.environ.get('FLAVOUR'); open('prompt.txt', 'a')")
    first = gate(project, "--max-trials", 30, code=3)
    second = gate(project, code=0)
    assert (second["seed"], second["continued"], second["trials"], second["new_trials"]) == (
        first["seed"],
        True,
        45,
        15,
    )
    assert gate(project, code=0)["new_trials"] == 0
    for change in (
        lambda: project.write("prompt.txt", "new"),
        lambda: project.env.update(FLAVOUR="x"),
        lambda: project.write("lib.py", ""),
    ):
        change()
        assert not gate(project, code=0)["continued"]
    assert not gate(project, "--seed", 10**7, code=0)["continued"]


@pytest.mark.parametrize("way", ["repository", "import path", "beside"])
def test_a_change_to_code_outside_the_suites_folder_starts_a_new_gate(project, way):
    found = {"repository": "'../' + 'LIB'.lower()", "import path": "'.'", "beside": "'../lib'"}[way]
    project.write(
        "evals/agent.py",
        f"import os, sys\nsys.path.append(os.path.join(os.path.split(__file__)[0], {found}))\n"
        "from core import WORD\nasync def answer(input): return WORD",
    )
    project.suite(file="evals/surefoot.yaml", mode="shared", gate={"accuracy": 0.5})
    if way == "repository":
        project.write(".git/HEAD", "")
    if way == "import path":
        project.env["PYTHONPATH"] = str(project.folder / "lib")
    project.write("lib/core.py", "WORD = 'ok'")
    gate(project, "evals", "--seed", 1, code=0)
    project.write("lib/core.py", "WORD = 'wrong'")
    assert not gate(project, "evals", "--seed", 1, code=1)["continued"]


@pytest.mark.parametrize("mode", ["worker", "shared"])
def test_two_versions_with_the_same_file_names_are_told_apart(project, mode):
    for version, word in (("old", "ok"), ("new", "no")):
        project.write(f"{version}/words.py", f"WORD = {word!r}\ndef check(task, record): return record.output == 'ok'")
        project.write(f"{version}/agent.py", "from words import WORD\nasync def answer(input): return WORD")
        project.suite(file=f"{version}/surefoot.yaml", mode=mode, graders=[{"python": "words.py:check"}])
    worse = gate(project, "new", "--against", "old", code=1)
    assert worse["checks"][0]["metric"]["value"] == -1 and worse["trials"] < 60  # those in flight count too
    assert gate(project, "old", "--against", "new", code=0)["checks"][0]["metric"]["value"] == 1


def test_one_task_of_two_hundred_that_breaks_a_rule_always_fails_the_gate(project):
    rules = [{"name": "no-wiping", "never_call": "wipe", "severity": "medium"}]
    suite(project, tasks=200, params={"wipes": "t177"}, rules=rules, gate={"accuracy": 0.5})
    for seed in range(3):
        assert '"no-wiping" was broken on task "t177"' in gate(project, "--seed", seed, code=1)["summary"]
    assert gate(project, "--max-trials", 100, "--fresh", code=3)["tasks_never_drawn"] == 100
    assert gate(project, "--require", "rules=high", code=0)["tasks_never_drawn"] == 0


def test_rules_are_swept_under_every_condition(project):
    code = AGENT.replace("trial.task_id == wipes", "input != 'Please handle case ' + trial.task_id[1:]")
    suite(project, rules=[{"never_call": "wipe"}], conditions={"prompts": {}})
    project.write("agent.py", code)
    assert "under prompts" in gate(project, code=1)["summary"]


def test_tasks_that_must_pass_latency_and_other_metrics(project):
    terms = {"must_pass": ["t3"], "seconds_median": 5, "outcome_consistency": 0.5, "seconds_max": 20}
    suite(project, repeats=3, gate=terms)
    assert [check["verdict"] for check in gate(project, code=0)["checks"]] == ["pass"] * 4
    assert 'task "t3", which must pass' in gate(project, "--param", "fails=t3", code=1)["summary"]
    assert (
        "seconds p95 is above"
        in gate(project, "--param", "seconds=0.02", "--require", "latency=0.01", code=1)["summary"]
    )


def test_an_outage_can_neither_pass_nor_fail_it_and_a_rerun_finishes(project, provider):
    provider.script = lambda asked: "ok" if "case 0" in asked.question else Fail(503)
    project.suite(CHAT, tasks=2, provider=provider, mode="shared", gate={"accuracy": 0.9, "must_pass": "t1"})
    stuck = gate(project, "--max-trials", 80, code=4)
    assert stuck["verdict"] == "undecided" and stuck["unscored"] > 20
    provider.script = lambda asked: "ok"
    finished = gate(project, code=0)
    assert finished["continued"] and finished["unscored"] == 0


def test_cost_is_gated_and_the_budget_stops_it(project, provider):
    provider.script = lambda asked: Say("ok", input=0, output=100)
    project.suite(CHAT, tasks=20, provider=provider, mode="shared", gate={"accuracy": 0.9, "cost": 0.005})
    assert "budget" in gate(project, "--budget", 0.1, code=4)["stopped"]
    assert "cost per trial is above $0.005" in gate(project, code=1)["summary"]


def test_a_cost_that_cannot_be_seen_stops_it_early(project):
    project.suite(AGENT, gate={"cost_p95": 1})
    assert "no trial's cost is known" in project.refused("gate")
    assert len(project.lines("calls.txt")) < 30


def test_stored_runs_are_judged_without_spending(project):
    suite(project, repeats=5, gate={"accuracy": 0.9})
    project.run("--name", "old")
    project.run("--name", "new", "--param", "rate=0.6")
    calls = len(project.lines("calls.txt"))
    passed = gate(project, "--run", "old", code=0)
    assert passed["checks"][0]["metric"]["low"] == pytest.approx(0.05 ** (1 / 100), abs=0.002)  # Clopper-Pearson
    assert gate(project, "--run", "old", "--require", "accuracy=0.99", code=3)["verdict"] == "undecided"
    worse = gate(project, "new", "--against", "old", "--require", "accuracy=0", code=1)
    assert "would catch a drop of about" in worse["checks"][0]["detail"]
    assert "--repeats 6" in project.refused("gate", "new", "--against", "old", "--require", "metric=pass^6")
    assert len(project.lines("calls.txt")) == calls
    assert gate(project, "--against", "old", code=0)["against"] == passed["run"]


def test_what_cannot_be_gated_is_refused_before_anything_is_spent(project, provider):
    for terms, words in [
        ({}, "nothing to show"),
        ({"acuracy": 0.9}, 'mean "accuracy"'),
        ({"accuracy": 90}, "from 0 to 1"),
        ({"accuracy": 1}, "perfect score"),
        ({"safety": 0.9}, "no rules"),
        ({"fault_robustness": 0.9}, '"faults"'),
        ({"must_pass": ["t99"]}, 'no task "t99"'),
    ]:
        suite(project, gate=terms)
        assert words in project.refused("gate")
    suite(project, gate={"cost": 1}, provider=provider, prices={})
    assert "No price is known" in project.refused("gate")
    suite(project, "other.yaml", tasks=[{"id": "x", "input": "?", "expected": "ok"}])
    suite(project, "changed.yaml", tasks=[{"id": "t1", "input": "?", "expected": "ok"}])
    suite(project)
    assert "no task in common" in project.refused("gate", "--against", "other.yaml")
    assert "same id: t1" in project.refused("gate", "--against", "changed.yaml")
    assert project.lines("calls.txt") == []
