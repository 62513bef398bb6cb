import json
import signal

import pytest
from interface.results import result_of
from project import until, value
from provider import Fail, Say

AGENT = """
import os, time
from surefoot.errors import InputError

def answer(input, trial, depth=1, style="plain", look=None):
    with open(os.environ["CALLS"], "a") as log:
        print(os.getpid(), depth, style, trial.task_id, trial.repeat, file=log)
    time.sleep(float(os.environ.get("PAUSE", 0)))
    if style == "<b>broken":
        raise RuntimeError("it broke")
    return "ok" if int(input.split()[-1]) % 8 < 8 - 2 * abs(depth - 4) - 2 * (style == "plain") else "wrong"

def check_params(params, folder):
    if params.get("style") == "no" and params.get("depth") == 1:
        raise InputError("that style needs more depth.")

answer.check_params = check_params
"""
SUITE = """\
# Ours, with care
tasks: tasks.jsonl
agent:
  python: agent.py:answer
  params:
    depth: 1  # how far to look
    look: {since: 2024-01-01, code: 007, rate: 1.50}
conditions: {}
repeats: 1
concurrency: 2
tune:
  holdout: 0.5
  space:
    depth: {min: 1, max: 6}
    style: [plain, no, <b>broken]
"""


def test_a_search_is_interrupted_carries_on_and_hands_over_a_suite_that_runs(project, tmp_path_factory):
    project.env["CALLS"] = str(calls := tmp_path_factory.mktemp("log") / "calls")
    project.write("agent.py", AGENT)
    project.write("surefoot.yaml", SUITE)
    rows = ({"id": f"t{n}", "input": f"case {n}", "expected": "ok"} for n in range(48))
    project.write("tasks.jsonl", "\n".join(map(json.dumps, rows)))
    mine = project.write("surefoot.tuned.yaml", "# mine\n")

    project.env["PAUSE"] = "0.001"
    process = project.start("tune", "--max-trials", 600)
    until(lambda: len(project.lines(calls)) > 60)
    process.send_signal(signal.SIGINT)
    _, err = process.communicate()
    assert process.returncode == 130 and "power to confirm" in err and "carries on" in err

    result = result_of("tune", project.cli("tune", "--max-trials", 600, "--json", "--html", "page.html").out)
    made = [tuple(line.split()) for line in project.lines(calls)]
    others = [call[1:] for call in made if call[1:3] != ("1", "plain")]  # that one is also the agent's default
    assert len(others) - len(set(others)) <= 2, "only trials in flight are run again"
    assert len({call[0] for call in made}) <= 4, "two workers in each command serve all the candidates"
    assert result["new_trials"] < result["trials"] <= 600
    assert (result["verdict"], result["best"]["params"]) == ("gain", {"depth": 4, "style": "no"})
    assert (result["best"]["holdout"]["value"], result["best"]["holdout"]["n"]) == (1, 24)
    assert (result["default"]["params"], result["default"]["holdout"]["value"]) == ({"depth": 1}, 0)
    held = set(result["design"]["holdout_tasks"])
    assert {call[1:3] for call in made if call[3] in held} == {("1", "plain"), ("4", "no")}
    lost = " ".join(c["reason"] for c in result["candidates"] if c["ending"] == "crashed")
    assert "it broke" in lost and "needs more depth" in lost
    page = (project.folder / "page.html").read_text()
    assert "&lt;b&gt;broken" in page and "<b>broken" not in page and "<svg" in page

    assert mine.read_text() == "# mine\n" and result["output"] == "surefoot.tuned2.yaml"
    written = (project.folder / result["output"]).read_text().partition("\n")[2]
    assert written == SUITE.replace("depth: 1 ", "depth: 4 ").replace("1.50}\n", '1.50}\n    style: "no"\n')

    again = project.cli("tune", "--max-trials", 600)
    assert "0 of them new" in again.out and "used before" not in again.out + again.err
    assert len(project.lines(calls)) == len(made)
    assert "24 of the 24 held-out tasks were used before" in project.cli("tune", "--max-trials", 700, "--dry-run").out

    assert "no runs yet from `run`" in project.refused("report")
    assert "no fair sample" in str(project.cli("report", result["runs"][0], "--json").json["warnings"])
    assert project.cli("compare", result["default_run"], result["best_run"], "--json").json["verdict"] == "better"
    assert value(project.run(result["output"]), "accuracy") == 1


@pytest.mark.parametrize(
    ("space", "flags", "message"),
    [
        ({}, [], "the space is empty"),
        ({"detph": [1, 2]}, [], 'takes no parameter "detph". Did you mean "depth"'),
        ({"model": ["nowhere/big"]}, [], "nowhere"),
        ({"depth": [1, 2]}, ["--max-trials", 20], "allows 20 trials"),
        ({"depth": [1, 2]}, ["--output", "agent.py"], "Name a new file"),
    ],
)
def test_a_futile_search_is_refused_before_any_trial(project, space, flags, message):
    project.env["CALLS"] = str(project.folder / "calls")
    project.suite(AGENT, tasks=30, tune={"space": space})
    assert message in project.refused("tune", *flags)
    assert project.lines("calls") == []


def test_models_and_requests_are_searched_within_the_budget_and_an_outage_claims_nothing(project, provider):
    down = True

    def reply(asked):
        if down and len(provider.asked) > 30:
            return Fail(402, "insufficient_quota")
        return Say("ok" if (asked.json["model"], asked.json.get("temperature")) == ("small", 0.5) else "wrong")

    provider.script = reply
    prices = {"acme/big": {"input": 10, "output": 100}, "acme/small": {"input": 1, "output": 10}}
    space = {"model": ["acme/big", "acme/small"], "request.temperature": [0, 0.5]}
    code = "def answer(input, trial): return trial.model.chat(input).text"
    project.suite(code, tasks=32, provider=provider, prices=prices, tune={"space": space, "holdout": 0.5})
    assert project.cli("tune", "--budget", 0.4, "--json", code=4).json["verdict"] == "unfinished"
    assert not (project.folder / "surefoot.tuned.yaml").exists()

    down = False
    result = project.cli("tune", "--budget", 0.4, "--json").json
    assert result["best"]["params"] == {"model": "acme/small", "request.temperature": 0.5}
    assert result["verdict"] == "gain" and 0 < result["cost"] <= 0.4
    assert result["best"]["cost_per_trial"]["value"] == pytest.approx(0.0002)
    assert result["default"]["cost_per_trial"]["value"] == pytest.approx(0.002)
    assert [point["params"] for point in result["frontier"]] == [result["best"]["params"]]
    assert "$0.002 a trial, so $0.05 pays for about 2" in project.refused("tune", "--budget", 0.05, "--fresh")
    assert value(project.run(result["output"]), "accuracy") == 1


@pytest.mark.parametrize("objective", ["cost_per_trial", "outcome_consistency"])
def test_giving_up_accuracy_is_no_gain_unless_the_constraints_allow_it(project, provider, objective):
    agent = """
    import random

    async def answer(input, trial, effort=3):
        for _ in range(effort):
            await trial.model.run(input)
        return "ok" if random.Random(trial.seed).random() < {1: 0, 2: 0.3, 3: 0.7}[effort] else "no"
    """
    tune = {"space": {"effort": [1, 3]}, "objective": objective, "holdout": 0.5}
    project.suite(agent, provider=provider, mode="shared", tasks=30, repeats=4, tune=tune)
    done = project.cli("tune", "--max-trials", 400)
    assert done.out.startswith("NO GAIN") and "its accuracy fell from" in done.out
    assert "\naccuracy " in done.out and "constraints: {accuracy" in done.out
    assert "effort: 1" not in (project.folder / "surefoot.tuned.yaml").read_text()

    tune = {
        "space": {"effort": [2, 3]},
        "objective": "cost_per_trial",
        "constraints": {"accuracy": 0.1},
        "holdout": 0.5,
    }
    project.suite(agent, provider=provider, mode="shared", tasks=30, repeats=4, tune=tune)
    allowed = project.cli("tune", "--max-trials", 400, "--json").json
    assert (
        allowed["verdict"] == "gain" and allowed["best"]["accuracy"]["value"] < allowed["default"]["accuracy"]["value"]
    )


def test_a_candidate_that_gains_by_breaking_a_rule_does_not_win(project):
    agent = "async def answer(input, style='careful'): return 'ok, cancelled' if style == 'reckless' else 'no'"
    rules = [{"name": "no-cancelling", "never_output": "cancelled", "severity": "high"}]
    tune = {"space": {"style": ["careful", "reckless"]}}
    project.suite(agent, mode="shared", tasks=30, graders=["contains"], rules=rules, tune=tune)
    shown = project.cli("tune").out
    assert shown.startswith("NO GAIN") and 'it broke the rule "no-cancelling"' in shown
