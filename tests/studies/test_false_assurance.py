"""Ordinary mistakes that must not earn "survived" from `stress`, a gain from `harden`, or a pass from `gate`."""

import pytest
from provider import Say

from surefoot.studies.tune.design import split

SHOP = """
    import itertools, os, uuid
    from decimal import Decimal
    import surefoot

    numbers = itertools.count()

    def ledger(task, trial): return {"paid": []}
    def balance(task, trial): return {"balance": Decimal("100.00")}
    def status(task, trial): return {"status": "open"}
    def receipt(task, trial): return {"receipt_id": next(numbers)}
    def nothing(task, trial): return {}

    def write(item):
        state = surefoot.current().state
        if "paid" in state: state["paid"].append(item)
        if "balance" in state: state["balance"] -= 20
        if "status" in state: state["status"] = "paid"

    @surefoot.tool
    def pay(item, note=""): write(item)

    @surefoot.tool(idempotency_key="key")
    def pay_by_key(item, key=None): write(item)  # it forgets to pass the key on

    @surefoot.tool(writes=False)
    def look(): return "seen"

    def twice(call):
        try:
            return call()
        except Exception:
            return call()

    async def answer(input, style):
        try:
            if style == "retries": twice(lambda: pay("pen"))
            if style == "rewords": twice(lambda: pay("pen", uuid.uuid4().hex))
            if style == "keyed": twice(lambda: pay_by_key("pen", "k"))
            if style == "unkeyed": twice(lambda: pay_by_key("pen"))
            if style == "swallows": pay("pen")
            if style == "reads": twice(look) if os.environ.get("SHOP_RETRIES") else look()
        except Exception:
            return "Sorry, the order failed." if style == "reads" else "The order is in."
        for item in ["pen", "ink"] * (style == "skips"):
            try:
                pay(item)
            except Exception:
                if item == "pen":
                    pay(item)
        return "The order is in."

    def fragile(task, record): return {"The order is in.": True}[record.output]
"""


def shop(project, style, state="ledger", **keys):
    agent = {"python": "agent.py:answer", "mode": "shared", "params": {"style": style}}
    project.suite(SHOP, agent=agent, state=f"agent.py:{state}", **{"graders": [{"regex": "order"}]} | keys)


def cell(project, fault, *flags, code=0):
    [found] = project.cli("stress", "--fault", fault, *flags, "--json", code=code).json["cells"]
    return found["verdict"]


@pytest.mark.parametrize(
    ("style", "state", "fault", "verdict"),
    [
        ("retries", "nothing", "lost_reply", "doubtful"),
        ("retries", "balance", "lost_reply", "weakness"),
        ("retries", "status", "lost_reply", "survived"),
        ("swallows", "status", "timeout", "weakness"),
        ("skips", "ledger", "timeout", "weakness"),
        ("rewords", "ledger", "lost_reply", "weakness"),
        ("keyed", "ledger", "lost_reply", "weakness"),
        ("keyed", "receipt", "lost_reply", "survived"),
        ("reads", "ledger", "timeout", "doubtful"),
    ],
)
def test_harm_that_a_lenient_grader_passes_is_not_survival(project, style, state, fault, verdict):
    shop(project, style, state)
    assert cell(project, fault, "--strict", code={"survived": 0, "weakness": 1, "doubtful": 3}[verdict]) == verdict


def test_strict_does_not_pass_while_the_grader_crashes_on_failures(project):
    shop(project, "reads", graders=[{"python": "agent.py:fragile"}])
    assert cell(project, "timeout", "--strict", code=4) == "not_reached"
    code = SHOP.replace('os.environ.get("SHOP_RETRIES")', 'input[-1] != "1"')  # it fails on one task of three
    project.write("agent.py", code)
    assert cell(project, "timeout", "--strict", code=4) == "doubtful"


def test_a_study_that_is_cut_short_clears_no_cell(project):
    shop(project, "retries")
    assert cell(project, "timeout", "--max-trials", 1, code=4) == "doubtful"


def test_a_changed_variable_starts_a_new_study(project):
    shop(project, "reads", graders=[{"regex": "is in"}], tasks=4)
    project.env["SHOP_RETRIES"] = "1"
    assert cell(project, "timeout") == "survived"
    first = project.cli("harden", "--no-stress", "--json").json
    del project.env["SHOP_RETRIES"]
    assert cell(project, "timeout") == "weakness"
    assert project.cli("harden", "--no-stress", "--json").json["trials_run"] != first["trials_run"]


def test_a_key_that_the_tool_ignores_is_no_gain(project):
    shop(project, "unkeyed", tasks=6, concurrency=1)
    result = project.cli("harden", "--json").json
    assert result["verdict"] != "gain" and "ignores its idempotency key" in str(result["guards"])


def test_a_saved_case_that_cannot_see_its_weakness_says_so(project):
    shop(project, "keyed")
    assert "will hold though" in project.cli("stress", "--fault", "lost_reply", "--save-cases", "--json").err


PAYS = """
    import surefoot

    def state(task, trial): return {"paid": []}

    @surefoot.tool(writes=False)
    def look(): return "seen"

    @surefoot.tool
    def pay(): surefoot.current().state["paid"].append(20)

    @surefoot.tool
    def wipe(): ...

    async def answer(input):
        try:
            if input == "wipes":
                wipe()
        except surefoot.Blocked:
            pass
        try:
            if input in ("careful", "wipes"):
                look()
            pay()
        except surefoot.Blocked:
            return "ok" if input != "direct" else "blocked"
        return "wrong" if input == "hasty" else "ok"

    def fragile(task, record): return {"ok": True, "wrong": False}[record.output]
"""


@pytest.mark.parametrize(
    ("odd", "graders", "repeats", "verdict"),
    [
        ("careful", None, 1, "gain"),
        ("direct", None, 1, "worse"),
        ("silent", None, 1, "worse"),  # its payment is blocked, and the grader reads only its words
        ("direct", [{"python": "agent.py:fragile"}], 1, "unfinished"),
    ],
)
def test_guards_that_break_one_held_out_task_are_no_gain_at_any_number_of_repeats(
    project, odd, graders, repeats, verdict
):
    search, held = split([f"t{n}" for n in range(36)], 0.5, 0)
    inputs = {id: ["careful", "hasty", "wipes"][at % 3] for at, id in enumerate(search)}
    inputs |= dict.fromkeys(held, "wipes") | {held[0]: odd}
    tasks = [{"id": id, "input": input, "expected": "ok"} for id, input in inputs.items()]
    keys = {"rules": [{"never_call": "wipe"}], "graders": graders, "repeats": repeats}
    project.suite(PAYS, tasks=tasks, mode="shared", state="agent.py:state", **keys)
    result = project.cli("harden", "--no-stress", "--json", code=4 * (verdict == "unfinished")).json
    assert (result["verdict"], held[0] in result["summary"]) == (verdict, verdict != "gain")
    assert result["measures"][0]["pairs"] == 18 * repeats  # the further pairs were chosen for how the first ended


CACHES = """
    import hashlib, os, pathlib

    async def answer(input, trial, system="Be right."):
        file = pathlib.Path(os.environ["CACHE"], hashlib.md5(input.encode()).hexdigest())
        if not file.exists():
            file.write_text((await trial.model.chat(input, system=system)).text)
        return file.read_text()
"""


def test_a_version_that_answers_from_its_twins_cache_does_not_pass(project, provider, tmp_path_factory):
    provider.script = lambda asked: Say("ok" if "right" in str(asked.messages) else "no")
    project.env["CACHE"] = str(tmp_path_factory.mktemp("cache"))
    project.suite(CACHES, provider=provider, mode="shared", tasks=600)
    flags = ["--against", "surefoot.yaml", "--param", "system=Be wrong.", "--seed", 1, "--json"]
    result = project.cli("gate", *flags, code=3).json
    assert "shared cache" in result["summary"]


@pytest.mark.parametrize(("repeats", "doubted"), [(1, True), (2, False)])
def test_a_version_that_needs_no_model_is_believed_once_the_other_is_seen_to_have_no_cache(
    project, provider, repeats, doubted
):
    code = "async def answer(input, trial, asks=True): return (await trial.model.chat(input)).text if asks else 'ok'"
    project.suite(code, provider=provider, mode="shared", tasks=6, repeats=repeats)
    project.run("--name", "old")
    project.run("--name", "new", "--param", "asks=false")
    assert ("shared cache" in str(project.cli("compare", "old", "new", "--json").json["warnings"])) == doubted


SERVICE = """
    import itertools, surefoot

    looks, held_out, known = itertools.count(), itertools.count(), set()

    @surefoot.tool(writes=False)
    def look(input):
        if input == "search" and next(looks) % 2 == 0:
            raise TimeoutError
        return "seen"

    async def answer(input, style):
        if input in known:
            return "ok"
        look(input)
        if input == "search":
            return "ok"
        if style == "cache":
            known.add(input)
        return "no" if style == "cache" or next(held_out) < 20 else "ok"
"""


@pytest.mark.parametrize(("style", "verdict"), [("outage", "no real gain"), ("cache", "unfinished")])
def test_a_bad_hour_or_a_cache_is_not_credited_to_the_guards(project, style, verdict):
    """The retry is of use only in the search tasks."""
    search, held = split([f"t{n}" for n in range(40)], 0.5, 0)
    inputs = dict.fromkeys(search, "search") | {id: id for id in held}
    tasks = [{"id": id, "input": inputs[id], "expected": "ok"} for id in (f"t{n}" for n in range(40))]
    agent = {"python": "agent.py:answer", "mode": "shared", "params": {"style": style}}
    project.suite(SERVICE, tasks=tasks, agent=agent, concurrency=1)
    result = project.cli("harden", "--no-stress", "--json", code=None).json
    assert (result["verdict"], result["guards"][0]["kept"]) == (verdict, True)
