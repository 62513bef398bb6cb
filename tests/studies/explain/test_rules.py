"""Broken rules and graders' reasons in `explain`, and runs of which it must not say that all is well."""

import runpy
import shutil

import pytest
from parts import ROOT
from provider import Say
from store.released.reading import serving

bench = runpy.run_path(ROOT / "benchmarks" / "blame.py")


def said(project, *flags):
    return " ".join(project.cli("explain", *flags).out.split())


def test_the_double_refund_leads_every_view_and_is_replayed(project):
    shutil.copytree(ROOT / "examples/refunds", project.folder / "refunds")
    run = project.run("refunds", "--html", "run.html")["run"]
    headline = (
        "Broke rule refund-once (high) in 6 trials under faults, each time after an injected lost_reply at refund."
    )
    text = said(project, "--html", "explain.html")
    assert text.startswith(f"refunds run {run} {headline}")
    with serving(project) as request:
        served = request(f"/runs/{run}/explain")
    for view in (text, served, *((project.folder / name).read_text() for name in ("run.html", "explain.html"))):
        assert headline in view and "6 of 50 under faults, 0 of 50 under baseline" in view
        assert "books/faults/0" in view and "nothing to blame" not in view

    found = project.cli("explain", "--replay", "--json").json
    (rule,) = found["broken_rules"]
    assert (found["failed"], found["suspects"], rule["trials"], rule["passed"]) == (0, [], 6, 6)
    assert [(fault["kind"], fault["tool"], fault["met"]) for fault in rule["faults"]] == [
        ("lost_reply", "refund", {"broke": 6, "trials": 6})
    ]
    (replay,) = found["replays"]["replayed"]
    assert (replay["rule"], replay["verdict"]) == ("refund-once", "faults")
    assert replay["faults"]["fewest"] == [{"kind": "lost_reply", "tool": "refund", "call": 1}]

    whole = ("--trial", "books/faults/0", "--whole")
    assert "It did as recorded, and passed again. It broke refund-once again." in said(project, *whole)
    agent = project.folder / "refunds/agent.py"
    agent.write_text(agent.read_text().replace("if careful and", "if"))
    assert "It kept refund-once this time." in said(project, *whole)


def test_the_fault_that_breaks_a_rule_is_found_and_innocent_ones_are_not_blamed():
    assert bench["faults_named"](10, "lost reply")["planted"] >= 9
    # At a true rate of 5%, more than 7 of 60 would happen 1% of the time.
    assert sum(bench["faults_named"](15, habit)["any"] for habit in bench["INNOCENT"]) <= 7


CANCELLING = """
import surefoot

@surefoot.tool(writes=False)
def look(found):
    return ["order"] * found

@surefoot.tool(writes=False)
def cancel():
    return "cancelled"

def answer(input, trial):
    if not look(trial.repeat % 2):
        cancel()
    return "ok"
"""


def test_a_rule_has_suspects_of_its_own(project):
    project.suite(CANCELLING, tasks=6, repeats=4, rules=[{"never_call": "cancel"}])
    project.run()
    (rule,) = project.cli("explain", "--json").json["broken_rules"]
    assert (rule["suspects"][0]["step"], rule["suspects"][0]["signal"]) == ("look", "empty")
    assert rule["faults"] == []
    assert "tool look returned nothing: 12 of 12 such trials broke it, against 0 of 12" in said(project)
    assert "nothing to vary" in said(project, "--replay")


PAYING = """
import surefoot

@surefoot.tool
def pay():
    return "paid"

def answer(input):
    for _ in range(2):
        try:
            return pay() and "ok"
        except Exception:
            pass
    return "ok"
"""


def test_a_fault_that_hit_every_call_is_named_but_not_called_significant(project):
    project.write("state.py", "def fresh(task, trial): return {}")
    faults = {"rate": 1, "repeats": 2, "kinds": ["lost_reply"]}
    project.suite(PAYING, state="state.py:fresh", conditions={"faults": faults}, rules=[{"at_most": 1, "tool": "pay"}])
    project.run()
    counts = "With an injected lost_reply at pay, 6 of 6 trials broke it, against 0 of 3 others that made that call."
    assert counts in said(project)


CHOOSING = """
import surefoot

@surefoot.tool(writes=False)
def cancel():
    return "cancelled"

def answer(input, trial):
    trial.model.chat(messages="greet")
    choice = trial.model.chat(messages="choose").text
    if choice == "crash":
        raise ValueError("no choice")
    if choice == "cancel":
        cancel()
    trial.model.chat(messages="part")
    return "ok"
"""


@pytest.mark.parametrize("otherwise", ["wait", "crash"])
def test_a_replay_finds_the_reply_that_broke_a_rule_and_takes_no_crash_for_keeping_it(project, provider, otherwise):
    project.suite(CHOOSING, provider=provider, tasks=1, rules=[{"never_call": "cancel", "name": "keep-orders"}])
    provider.script = lambda asked: Say("cancel")
    project.run()
    provider.script = lambda asked: Say(otherwise)
    (replay,) = project.cli("explain", "--replay", "--json").json["replays"]["replayed"]
    assert (replay["rule"], replay["control"]) == ("keep-orders", "passed")
    if otherwise == "wait":
        assert (replay["verdict"], replay["culprit"]["step"], replay["culprit"]["instead"]) == ("found", 2, "wait")
        assert "trials kept the rule with that reply drawn afresh" in replay["finding"]
    else:
        assert replay["verdict"] == "undetermined"
        assert not any(point["passed"] for point in replay["points"])


def test_reasons_that_differ_only_in_their_values_are_one_group(project):
    project.write(
        "check.py",
        """
        def check(task, record):
            n = int(task.id[1:])
            if n < 5:
                return False, f"refunded {n * 101} cents of order R-{n}, to 'customer {'abcde'[n]}'"
            return n >= 8, "the order was <b>never</b> looked up"
        """,
    )
    agent = "def answer(input): return 'ok' if input[-1] in '012345' else 'No, ' + 'x' * int(input[-1])"
    graders = [{"python": {"function": "check.py:check", "name": "paid"}}, "exact", {"contains": {"decides": False}}]
    project.suite(agent, tasks=10, graders=graders)
    project.run()
    found = project.cli("explain", "--json", "--html", "page.html").json["reasons"]
    assert [(one["grader"], one["failed"], one["examples"][0]["task"]) for one in found] == [
        ("paid", 5, "t0"),
        ("exact", 4, "t6"),
        ("paid", 3, "t5"),
    ]
    assert "5 trials failed (grader paid), as in t0/baseline/0 refunded 0 cents of order R-0" in said(project)
    assert "&lt;b&gt;never&lt;/b&gt; looked up" in (project.folder / "page.html").read_text()


BROKEN = "def check(task, record):\n    if task.id in {}:\n        raise OSError('no database')\n    return True"
SOUND = "def answer(input): return 'ok'"


@pytest.mark.parametrize(
    ("agent", "ungraded", "rules", "news"),
    [
        ("def answer(input): raise OSError('down')", (), [], "3 of 3 trials failed; 3 crashed."),
        (SOUND, ("t0", "t1", "t2"), [], "No trial was scored."),
        (SOUND, ("t0", "t1"), [], "2 trials could not be scored. No scored trial failed."),
        (SOUND, ("t0", "t1", "t2"), [{"never_output": "ok"}], "Broke rule never say ok (medium) in 3 trials."),
        (SOUND, (), [{"python": "rule.py:check", "name": "r"}], "Rule r could not be checked in 3 trials."),
    ],
)
def test_it_never_says_that_all_is_well_when_it_is_not(project, agent, ungraded, rules, news):
    project.write("check.py", BROKEN.format(ungraded))
    project.write("rule.py", BROKEN.format(("t0", "t1", "t2")))
    project.suite(agent, graders=[{"python": "check.py:check"}], rules=rules)
    project.run(code=0 if "crashed" in news else 4)
    text = said(project, "--replay")
    assert news in text
    assert "nothing to blame" not in text
    assert ("no database" in text) == bool(ungraded)
