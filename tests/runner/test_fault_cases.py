"""Fault cases through `run`, `gate` and the commands that read their trials."""

import pytest
from project import events

AGENT = """
import surefoot

@surefoot.tool
def look():
    return "open"

@surefoot.tool(writes=True)
def refund():
    return "done"

async def answer(input):
    for _ in range(3):
        try:
            look()
            break
        except TimeoutError:
            pass
    else:
        raise RuntimeError("gave up")
    try:
        refund()
    except TimeoutError:
        refund()
    return "ok"
"""
ASKING = """
def answer(input, trial):
    trial.model.chat(input)
    return "ok" if look() == "open" else "no"
"""
PLUGIN = """
from surefoot.extend import FaultPlugin

class Odd(FaultPlugin):
    def tool_result(self, result):
        return 'odd'
"""
TWICE = {"task": "t0", "at": "refund", "fault": "lost_reply", "writes": 1, "repeats": 2}
ONCE = {"task": "t0", "at": "look", "fault": "timeout", "repeats": 2}
BURST = {"task": "t1", "at": "look", "fault": "burst:timeout", "repeats": 2}
MISSPELT = {"task": "t1", "at": "refnud", "fault": "timeout", "repeats": 1}
PAIR = {"task": "t1", "at": "look", "fault": "timeout+timeout", "repeats": 1}
AT_MOST_ONCE = {"name": "one refund", "tool": "refund", "at_most": 1}


def suite(project, *cases, **keys):
    project.suite(AGENT, tasks=2, mode="shared", fault_cases=list(cases) or None, **keys)


def verdicts(profile):
    return [
        (case["fault"], case["at"], case["verdict"], case["met"], case["failed"]) for case in profile["fault_cases"]
    ]


def checks(gate):
    return [check["verdict"] for check in gate["checks"] if check["kind"] == "cases"]


def test_cases_get_verdicts_in_every_view_and_move_no_figure(project):
    conditions = {"faults": {"kinds": ["timeout"], "at": ["tools"], "rate": 0.4}}
    suite(project, conditions=conditions)
    plain = project.run()
    suite(project, ONCE, TWICE, MISSPELT, BURST, PAIR, conditions=conditions)
    done = project.cli("run", "--json", "--html", "run.html", "--markdown", "run.md")
    profile = done.json
    assert "14 trials to run, from 2 tasks x (1 baseline + 2 faults) + 8 of fault cases" in done.err
    assert verdicts(profile) == [
        ("lost_reply", "refund", "fails", 2, 2),
        ("burst:timeout", "look", "fails", 2, 2),
        ("timeout", "refnud", "undecided", 0, 0),
        ("timeout", "look", "holds", 2, 0),
        ("timeout+timeout", "look", "holds", 1, 0),
    ]
    assert profile["trials"]["total"] == profile["planned"] == 14
    untried = [figures["coverage"].pop("untried_at_writes")["refund"] for figures in (plain, profile)]
    assert ["lost_reply" in kinds for kinds in untried] == [True, False]  # a case did try it
    for figures in (plain, profile):  # times differ from run to run
        figures["metrics"] = {k: v for k, v in figures["metrics"].items() if "seconds" not in k and "consist" not in k}
        figures["metrics"].pop("reliability")
    for key in ("metrics", "conditions", "faults", "recovery_by_tool", "crashes", "causes", "coverage", "ruled_out"):
        assert profile[key] == plain[key], key
    explained, before = (project.cli("explain", run["run"], "--json").json for run in (profile, plain))
    assert (explained["scored"], explained["failed"]) == (before["scored"], before["failed"])
    assert explained["wrong_in_cases"] == 4

    screen = project.cli("report").out
    for text in (screen, *((project.folder / name).read_text().replace("\\", "") for name in ("run.html", "run.md"))):
        assert text.index("Fails 2 of 5 fault cases") < text.index("Passes every baseline trial")
        assert "t0/cases/2" in text
        assert "was seen, only look, refund" in " ".join(text.split())
    replayed = project.cli("explain", "--trial", "t0/cases/2", "--whole", "--allow-writes", "--json").json
    again = project.trials(replayed["replays"]["run"])[0]
    assert (again["outcome"], [fault["kind"] for fault in events(again, "fault")]) == ("failed", ["lost_reply"])

    project.cli("export", profile["run"], "--output", "all.csv")
    project.cli("import", "all.csv", "--store", "other")
    assert project.cli("report", "--store", "other", "--json").json["fault_cases"] == profile["fault_cases"]


def test_writes_are_counted_under_each_write_fault(project):
    kinds = ("lost_reply", "late_commit", "redelivery", "timeout")
    suite(project, *(TWICE | {"fault": kind, "repeats": 1} for kind in kinds))
    assert [case["verdict"] for case in project.run()["fault_cases"]] == ["fails", "fails", "fails", "holds"]
    counted = [trial["grades"][-1]["reason"] for trial in project.trials() if trial["case"]]
    assert counted == [f"writes by refund: {made}, where the case expects 1" for made in (2, 2, 2, 1)]


def test_editing_cases_never_gives_stored_trials_to_another_case(project):
    suite(project, TWICE)
    first = project.run()
    for edited in ([ONCE, TWICE], [TWICE | {"writes": 2}], []):
        suite(project, *edited)
        assert 'a fault case of task "t0" was changed' in project.refused("run", "--resume", first["run"])
    suite(project, TWICE | {"writes": 2})
    assert project.cli("regrade", "--json").json["fault_cases"] == first["fault_cases"]
    assert sorted(checks(project.cli("gate", "--run", first["run"], "--json", code=1).json)) == ["fail", "undecided"]
    suite(project, TWICE, ONCE)
    resumed = project.run("--resume", first["run"])
    assert [case["verdict"] for case in resumed["fault_cases"]] == ["fails", "holds"]
    assert resumed["trials"]["total"] == resumed["planned"] == 6


@pytest.mark.parametrize(("cases", "verdict"), [([ONCE], "pass"), ([ONCE, TWICE], "fail"), ([MISSPELT], "undecided")])
def test_a_live_gate_passes_only_on_cases_that_hold(project, cases, verdict):
    suite(project, *cases)
    gate = project.cli("gate", "--json", code=None).json
    assert (gate["verdict"], checks(gate)[0]) == (verdict, verdict)
    assert gate["trials"] == sum(case["repeats"] for case in cases)
    assert "0%" not in gate["summary"]


def test_cases_run_on_the_new_version_only_and_leave_must_pass_alone(project):
    suite(project, BURST, file="old.yaml")
    suite(project, TWICE, gate={"must_pass": ["t0"], "margin": 0.5})
    gate = project.cli("gate", "--against", "old.yaml", "--json", "--seed", 1, code=1).json
    assert {check["kind"]: check["verdict"] for check in gate["checks"]} == {
        "comparison": "pass",
        "must_pass": "pass",
        "cases": "fail",
    }
    assert {trial["condition"] for trial in project.trials(gate["against"])} == {"baseline"}
    assert any("not held to 1 fault case" in warning for warning in gate["warnings"])


def test_a_rule_broken_in_a_case_is_broken_and_a_run_that_lacks_the_case_shows_nothing(project):
    suite(project, TWICE | {"writes": None}, rules=[AT_MOST_ONCE])
    broke = project.run()
    assert broke["broken_rules"][0]["by_condition"] == {"cases": 2}
    assert verdicts(broke) == [("lost_reply", "refund", "fails", 2, 0)]
    suite(project, ONCE, rules=[AT_MOST_ONCE])
    lacking = project.run()
    assert project.cli("compare", broke["run"], lacking["run"], "--json").json["no_longer_broken_rules"] == []
    assert project.cli("gate", "--run", lacking["run"], "--json").json["verdict"] == "pass"
    suite(project, ONCE, TWICE, rules=[AT_MOST_ONCE])
    gate = project.cli("gate", "--run", lacking["run"], "--json", code=None).json
    assert (gate["verdict"], checks(gate)) == ("undecided", ["undecided", "pass"])
    assert "surefoot run" in gate["checks"][1]["remedy"]


def test_a_case_may_strike_the_model_or_name_a_plugin_in_a_worker(project, provider):
    project.write("odd.py", PLUGIN)
    agent = AGENT.partition("async def")[0] + ASKING
    cases = [ONCE | {"fault": "odd.py:Odd"}, ONCE | {"at": "model"}, ONCE | {"at": "model", "call": 2}]
    project.suite(agent, tasks=1, provider=provider, concurrency=1, fault_cases=cases)
    profile = project.run()
    assert verdicts(profile) == [
        ("odd.py:Odd", "look", "fails", 2, 2),
        ("timeout", "model", "fails", 2, 2),
        ("timeout", "model", "undecided", 0, 0),
    ]
    project.write("odd.py", PLUGIN.replace("return 'odd'", "return 'even'"))
    assert "the fault plugin" in project.refused("run", "--resume", profile["run"])
