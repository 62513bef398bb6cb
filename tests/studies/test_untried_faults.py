"""A rule that was kept says nothing of the faults that were never tried, and every verdict must say so."""

from surefoot.metrics.coverage import coverage_of
from surefoot.records import Run, Summary
from surefoot.studies.gate.untried import left_open

AGENT = """
    import surefoot

    def ledger(task, trial): return {}

    @surefoot.tool(writes=WRITES)
    def pay(item): return "paid"

    async def answer(input):
        for _ in range(9):
            try:
                return pay(input) and "ok"
            except Exception:
                pass
"""
RULES = [{"name": "once", "at_most": 1, "tool": "pay"}]
GATE = "gate", "--require", "accuracy=0.5", "--seed", "1", "--json"
SPARED = "not tested against a lost reply at pay"


def suite(project, writes=True, **keys):
    keys = {"rules": RULES, "conditions": {"faults": {"at": ["tools"]}}} | keys
    project.suite(AGENT.replace("WRITES", str(writes)), tasks=4, mode="shared", **keys)


def test_a_write_that_faults_spare_is_named_by_the_check_the_profile_and_the_gate(project):
    suite(project)
    assert any(SPARED in gap["what"] for gap in project.cli("run", "--check", "--json").json["gaps"])
    assert any(SPARED in warning for warning in project.run()["warnings"])

    gate = project.cli(*GATE).json
    assert gate["summary"].endswith("But this gate never tried a lost reply at pay, which can make it run twice.")
    assert gate["not_ruled_out"] == [
        "breaking a rule after a lost reply or a late commit or a redelivery at pay, which no trial met"
    ]


def test_a_gate_names_a_breach_that_stress_saw_in_the_same_version_and_fails_once_it_is_saved(project):
    suite(project)
    stress = "stress", "--allow-writes", "--fault", "lost_reply"
    run = project.cli(*stress, "--json").json["run"]
    seen = f'But stress saw this version break "once" under lost_reply at pay, in run {run}.'
    assert project.cli(*GATE).json["summary"].endswith(seen)

    suite(project, guards=[{"write_once": "pay"}])
    assert "stress saw" not in project.cli(*GATE).json["summary"]

    suite(project, state="agent.py:ledger", conditions={})
    project.cli(*stress, "--save-cases")
    assert project.cli(*GATE, code=1).json["verdict"] == "fail"


def test_only_the_faults_that_no_trial_met_are_left_open(project):
    faults = {"at": ["tools"], "kinds": ["lost_reply"], "rate": 0.5}
    suite(project, conditions={"faults": faults}, guards=[{"write_once": "pay"}], rules=RULES)
    assert not any(SPARED in warning for warning in project.run()["warnings"])
    gate = project.cli("gate", "--run", "latest", "--require", "accuracy=0.1", "--json").json
    assert gate["summary"].endswith("in any trial.")
    assert gate["not_ruled_out"] == ["breaking a rule after a late commit or a redelivery at pay, which no trial met"]


def test_a_tool_that_only_reads_leaves_nothing_open(project):
    suite(project, writes=False, rules=[{"never_arguments": "secret", "tool": "pay"}])
    assert not any(SPARED in warning for warning in project.run()["warnings"])
    gate = project.cli(*GATE).json
    assert gate["summary"].endswith("in any trial.") and not gate["not_ruled_out"]


BLUFFER = """
    import surefoot

    @surefoot.tool
    def pay(item): return "paid"

    async def answer(input):
        for _ in range(2):
            try:
                pay(input)
                break
            except Exception:
                pass
        return "ok"
"""


def test_writes_that_never_ran_in_passing_trials_are_told_first_by_stress_and_in_the_verdict_of_harden(project):
    faults = {"kinds": ["timeout", "lost_reply"], "rate": 0.5, "at": ["tools"]}
    project.suite(BLUFFER, tasks=12, mode="shared", rules=RULES, conditions={"faults": faults, "environment": {}})
    told = project.cli("stress", "--allow-writes", "--fault", "burst:timeout").out
    assert 0 < told.index("in which a write ran twice or never") < told.index("burst:timeout")

    result = project.cli("harden", "--allow-writes", "--json").json
    assert result["verdict"] == "gain"
    assert "a guard kept pay from ever running and the graders still passed it" in result["summary"]
    assert "The agent can still break a rule or repeat a write" in result["summary"]
    [calls] = [each for each in result["measures"] if each["key"] == "tool_calls"]
    assert calls["guarded"]["value"] < calls["bare"]["value"]
    assert [each["key"] for each in result["measures"] if each["undisturbed"]] == ["accuracy:environment"]


def test_a_fault_at_one_tool_vouches_for_no_other_and_unknown_tools_may_write():
    def untried(**fields):
        trial = Summary("t", "passed", faults=(("lost_reply", "refund"),), **fields)
        return coverage_of(Run(id="r", name="r", created=0), [trial])

    both = ("refund", "partial_refund")
    for coverage in (untried(tools=both, writers=both), untried(tools=both)):  # the second as 0.1.0 stored it
        assert {tool: "lost_reply" in kinds for tool, kinds in coverage.untried_at_writes.items()} == {
            "refund": False,
            "partial_refund": True,
        }
    assert not untried(tools=both, writers=()).untried_at_writes
    [left] = left_open(untried(tools=("send",), untapped=("send",), writers=()))
    assert "a lost reply or a late commit or a redelivery at send" in left
