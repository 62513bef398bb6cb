"""Every view of a run leads with the worst that it showed."""

import re

from parts import ROOT

FRAGILE = """
import surefoot

@surefoot.tool(writes=False)
def look(): return "ok"

async def answer(input, tries=1, gives_up=True):
    for _ in range(tries):
        try:
            return look()
        except TimeoutError:
            if not gives_up:
                raise
"""
FAULTS = {"faults": {"rate": 0.4, "repeats": 4, "kinds": ["timeout"]}}


def test_a_broken_rule_heads_every_view_and_the_summary_fits_a_screen(project):
    shown = project.cli("run", ROOT / "examples/refunds", "--html", "r.html", "--markdown", "r.md").out.splitlines()
    lead = "Broke rule refund-once (high) in 6 trials under faults."
    assert shown[1] == project.cli("report", "--full").out.splitlines()[1] == lead
    assert len(shown) <= 25 and re.fullmatch(r"Next +To see where it breaks: surefoot explain \S+", shown[-1])
    assert project.lines("r.md")[2] == f"**{lead}**"
    assert re.search(r"<h1[^>]*>(.*?)</h1>", (project.folder / "r.html").read_text())[1] == lead
    assert project.cli("runs").out.splitlines()[0].endswith("broke a rule in 6 trials.")
    assert "calibration" in project.cli("report", "--full").out and "calibration" not in "".join(shown)


def test_a_crash_or_a_collapse_under_a_condition_comes_before_the_pass_rate(project):
    project.suite(FRAGILE, mode="shared", tasks=30, conditions=FAULTS)
    assert re.fullmatch(r"Accuracy falls from 100% to \d\d% under faults\.", project.cli("run").out.splitlines()[1])
    assert project.cli("run", "--param", "gives_up=false").out.splitlines()[1].startswith("Crashed in")
    assert project.cli("run", "--param", "tries=20").out.splitlines()[1].startswith("Passes every baseline trial")
    sound, crashed, fell = (run["alarms"] for run in project.cli("runs", "--json").json["runs"])
    assert sound == [] and crashed[0].startswith("crashed in") and fell[0].endswith("under faults")


def test_compare_tests_accuracy_under_a_condition(project):
    project.suite(FRAGILE, mode="shared", tasks=30, conditions=FAULTS)
    project.run("--name", "old")
    project.run("--name", "new", "--param", "tries=3")
    assert re.search(r"^accuracy under faults .* better", project.cli("compare", "old", "new").out, re.M)
    found = project.cli("compare", "old", "new", "--metric", "accuracy:faults", "--json").json
    assert found["verdict"] == "better" and found["p"] < 0.001
    assert project.cli("compare", "new", "old").out.startswith("The new run's accuracy under faults is lower.")
    project.suite(FRAGILE, mode="shared", tasks=30, conditions={"faults": FAULTS["faults"] | {"rate": 0.05}})
    project.run("--name", "milder")
    assert "differ in that condition" in project.refused("compare", "old", "milder", "--metric", "accuracy:faults")


def test_crashing_is_not_being_quicker(project):
    code = """
    import asyncio
    async def answer(input, broken=False):
        assert not broken
        await asyncio.sleep(0.02)
        return 'ok'
    """
    project.suite(code, mode="shared", tasks=20, concurrency=10)
    project.run("--name", "old")
    project.run("--name", "new", "--param", "broken=true")
    found = project.cli("compare", "old", "new", "--metric", "latency", "--json").json
    assert found["verdict"] == "undecided" and "better" not in found["also_differ"].values()


def test_a_leaderboard_says_first_what_its_ranks_hide(project):
    project.cli("run", ROOT / "examples/refunds")
    project.suite("async def answer(input): raise KeyError('lost')", mode="shared", tasks=3)
    project.cli("run")
    ids = [run["run"] for run in project.cli("runs", "--json").json["runs"]]
    rules, crashes, *_ = project.cli("report", *ids, "--json").json["warnings"]
    assert "refunds broke refund-once" in rules and re.search(r"crashed.* in (\d+) of \1 trials", crashes)
