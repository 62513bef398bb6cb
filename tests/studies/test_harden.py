"""`surefoot harden`, through the command line."""

import json
import re
import shutil

import pytest
from flawed import Flawed
from parts import ROOT, public_data
from project import value
from provider import Fail, Say
from ruamel.yaml import YAML


def harden(project, *arguments, code=0):
    return project.cli("harden", *arguments, "--json", code=code).json


def kept(result):
    return {guard["name"]: guard for guard in result["guards"] if guard["kept"]}


def measure(result, key):
    return next(each for each in result["measures"] if each["key"] == key)


def refunds(project):
    shutil.copytree(ROOT / "examples/refunds", project.folder, dirs_exist_ok=True)


def test_the_refunds_agent_unedited_never_pays_twice_again(project):
    refunds(project)
    result = harden(project)
    assert (result["verdict"], measure(result, "breaches")["shown"]) == ("gain", "better")
    assert "at most once" in kept(result)["write once refund"]["promise"]
    assert "enforce refund-once" not in kept(result)  # it would do the same
    assert measure(result, "accuracy:faults")["shown"] == "worse" and "The price is" in result["summary"]
    assert any("delivered twice" in each["what"] for each in result["to_mend"])
    assert not {*result["search_tasks"]} & {*result["held_out_tasks"]}

    file = project.folder / "surefoot.hardened.yaml"
    assert "# Stress: the agent does not survive lost_reply" in file.read_text()
    file.write_text(file.read_text().replace("rate: 0.3, repeats: 5", "rate: 0.3, repeats: 30"))
    assert value(project.run(file, "--seed", 7), "accuracy") == 1
    trials = [trial for trial in project.trials() if trial["condition"] == "faults"]
    assert max(len(trial["state"]["refunds"]) for trial in trials) == 1
    assert sum(any(event.get("blocked") for event in trial["events"]) for trial in trials) > 20


def test_accuracy_is_not_given_up_against_a_fault_that_the_suite_does_not_have(project):
    refunds(project)
    result = harden(project, "--param", "careful=true")
    assert "at most once" not in str([guard["promise"] for guard in kept(result).values()])
    assert any("lands late" in each["what"] for each in result["to_mend"])


def test_mixed_flaws_are_mended_and_the_guarded_side_pays_only_from_where_a_guard_acts(project, provider):
    agent = Flawed(1)
    agent.flakiness, agent.flaws = 0, ["guesses", "blind_write_retry", "no_model_retry"]
    agent.write(project, provider)
    result = harden(project)
    assert result["verdict"] == "gain" and "exactly once" in kept(result)["write once refund"]["promise"]
    assert {"retry model", "write once notify"} < kept(result).keys() and len(kept(result)) == 4
    assert measure(result, "pass^3")["guarded"]["value"] == measure(result, "accuracy:faults")["guarded"]["value"] == 1
    assert "surefoot serve --guards" in result["in_production"][0]
    assert "# In production:" in (project.folder / "surefoot.hardened.yaml").read_text()
    assert result["cost"] == pytest.approx(len(provider.asked) * 0.002)
    calls, cost = (measure(result, key)["guarded"]["value"] for key in ("model_calls", "cost_per_trial"))
    assert 0.8 * calls <= cost / 0.002 <= calls  # as it would have cost alone; an injected error is free
    paid = len(provider.asked)
    again = harden(project, "--budget", 0.01)  # what earlier commands spent is not held against this one's budget
    assert again["measures"] == result["measures"] and len(provider.asked) == paid


def test_a_sound_agent_gets_no_guard_and_no_file(project, provider):
    Flawed(1001, sound=True).write(project, provider)
    result = harden(project, "--limit", 8)
    assert (result["verdict"], kept(result), result["output"]) == ("no real gain", {}, None)


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("def answer(input): 1 / 0", "No trial of the search tasks passed"),
        ("def answer(input): return 'ok'", "nowhere"),
    ],
)
def test_an_agent_that_crashes_or_shows_nothing_gets_no_gain(project, code, said):
    project.suite(code, tasks=4)
    result = harden(project)
    assert result["verdict"] == "no real gain" and said in result["summary"]


PAYS = """
    import surefoot

    @surefoot.tool(writes=False)
    def look(): return "seen"

    @surefoot.tool
    def pay(): return "paid"

    def state(task, trial): return {}

    async def answer(input):
        if input == "hasty":
            try:
                pay()
            except surefoot.Blocked:
                pass
            return "wrong"
        if input == "careful":
            look()
        pay()
        return "ok"
"""


def test_a_guard_that_helps_only_where_it_was_chosen_is_not_shipped(project):
    """In the held-out tasks, paying without looking is right."""
    from surefoot.studies.tune.design import split

    search, held = split([f"t{n}" for n in range(30)], 0.5, 0)
    inputs = {id: "hasty" if at % 2 else "careful" for at, id in enumerate(search)} | dict.fromkeys(held, "direct")
    tasks = [{"id": id, "input": input, "expected": "ok"} for id, input in inputs.items()]
    code = PAYS.replace("                pass\n", "                return 'ok'\n")
    project.suite(code, tasks=tasks, mode="shared", state="agent.py:state")
    result = harden(project, "--no-stress")
    assert list(kept(result)) == ["call look before pay"]
    assert (result["verdict"], result["output"]) == ("worse", None)


def test_a_guard_that_blocks_and_mends_nothing_is_dropped(project):
    tasks = [{"id": f"t{n}", "input": "hasty" if n % 3 == 0 else "careful", "expected": "ok"} for n in range(30)]
    project.suite(PAYS, tasks=tasks, mode="shared", state="agent.py:state")
    result = harden(project, "--no-stress")
    [dropped] = [guard for guard in result["guards"] if guard["stored"]["failing"]]
    assert (result["verdict"], dropped["kept"]) == ("no real gain", False)


def test_it_repeats_no_write_that_nothing_resets(project):
    project.suite(PAYS, tasks=[{"input": "careful", "expected": "ok"}] * 4, mode="shared")
    assert "--allow-writes" in project.refused("harden", "--no-stress")
    assert "--allow-writes" in project.refused("harden")


def test_an_outage_leaves_it_unfinished_and_it_goes_on(project, provider):
    agent = Flawed(2)
    agent.flakiness, agent.flaws = 0, ["guesses"]
    agent.write(project, provider, conditions={})
    provider.script = lambda asked: Fail(401) if len(provider.asked) > 250 else agent.script(asked)
    assert harden(project, "--no-stress", code=4)["verdict"] == "unfinished"
    assert not list(project.folder.glob("*.hardened.yaml"))
    provider.script = agent.script
    result = harden(project, "--no-stress")
    assert result["verdict"] == "gain" and result["new_trials"] < result["trials"]


def test_a_world_with_no_agent_is_hardened_into_a_suite_that_runs(project, provider):
    source = (ROOT / "examples/world/library.py").read_text()
    many = 'yield from (Task(f"t{n}", "I am ada. Lend me Emma.", {"ada": ["Emma"]}) for n in range(16))'
    project.write("library.py", source.replace("    def tasks(self):\n", f"    def tasks(self):\n        {many}\n"))
    lend = ("lend", {"member": "ada", "title": "Emma"})
    provider.script = lambda asked: Say("Done.") if len(asked.results) > 1 else Say(calls=[lend])
    rules = [{"at_most": 1, "tool": "lend", "name": "once"}]
    project.suite(provider=provider, tasks=["t*"], agent=None, world="library.py:Library", rules=rules)
    assert list(kept(harden(project, "--no-stress", "--param", "temperature=0.5"))) == ["enforce once"]
    assert value(project.run("surefoot.hardened.yaml"), "accuracy") == 1
    assert provider.asked[-1].json["temperature"] == 0.5


def test_guards_are_tried_on_a_recorded_run_for_nothing(project):
    project.cli("import", public_data("runs/tau_gpt-4o_airline.json.gz"))
    result = harden(project, "--run", "latest")
    assert result["held_out_touched"] == {"failing": 10, "of_failing": 62, "passing": 4, "of_passing": 38}
    assert result["verdict"] == "no real gain"


def test_an_agent_that_always_makes_an_amount_up_is_held_to_the_one_it_read(project, provider):
    def guesses(asked):
        order = re.search(r"R-\d+", json.dumps(asked.json["messages"]))[0]
        total = re.search(r"total_cents\W+(\d+)", str(asked.results))
        if not asked.results:
            return Say(calls=[("get_order", {"order_id": order}), ("refund", {"order_id": order, "cents": 7})])
        if "Do not guess" in str(asked.results[-1]) and "returned" in str(asked.results[0]):
            return Say(calls=[("refund", {"order_id": order, "cents": int(total[1])})])
        return Say("Done.")

    refunds(project)
    provider.script = guesses
    suite = YAML(typ="safe").load(project.folder / "model.yaml")
    project.suite(provider=provider, **{key: value for key, value in suite.items() if key != "model"})
    result = harden(project, "--no-stress", "--limit", 20)
    assert list(kept(result)) == ["refund's cents from user or get_order"] and result["verdict"] == "gain"
    assert [measure(result, "pass^3")[side]["value"] for side in ("bare", "guarded")] == [0, 1]


CART = """
    import surefoot

    def state(task, trial): return {"cart": []}

    @surefoot.tool
    def add(item): surefoot.current().state["cart"].append(item)

    async def answer(input):
        for item in input.split():
            try:
                add(item)
            except Exception:
                add(item)
        return "ok"

    def cart(task, record): return record.state["cart"] == task.input.split()
"""


@pytest.mark.parametrize("half", [0, 1, None], ids=["search", "held out", "nowhere"])
def test_a_write_that_a_task_means_to_repeat_is_no_breach_and_a_guard_that_breaks_the_task_is_no_gain(project, half):
    from surefoot.studies.tune.design import split

    ids = [f"t{n}" for n in range(12)]
    twice = None if half is None else split(ids, 0.5, 0)[half][0]
    tasks = [{"id": id, "input": "pen pen" if id == twice else id} for id in ids]
    graders = [{"python": "agent.py:cart"}]
    project.suite(CART, tasks=tasks, mode="shared", state="agent.py:state", graders=graders, repeats=5, concurrency=1)
    result = harden(project)
    assert (result["verdict"] == "gain") == bool(result["output"]) == (half is None)
    if half == 0:
        assert f"takes task {twice} from 5 passes of 5 to none" in str(result["guards"])
    elif half == 1:
        assert result["verdict"] == "worse" and f"from passing to never passing: {twice}." in result["summary"]
    else:
        assert "can still break a rule or repeat a write" in result["summary"]  # a redelivery still doubles the write
        assert "from an earlier study" in str(harden(project, "--no-stress")["warnings"])
