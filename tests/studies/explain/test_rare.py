"""Rare faults on suites that are really run, and a quick version of benchmarks/rare_faults.py."""

import asyncio
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from layouts import on_page, on_screen
from msgspec.structs import replace
from provider import Say
from stored_runs import save, trials

import surefoot
from surefoot.conditions import faults
from surefoot.conditions.faults import FaultOptions
from surefoot.conditions.seeds import chance, derive
from surefoot.errors import InputError
from surefoot.records import Fault, Record, ToolCall
from surefoot.report.explain.rare import layout, small
from surefoot.studies.explain.chances import rolls
from surefoot.studies.explain.rare import estimate, rare_faults
from surefoot.studies.stored import read_run

bench = runpy.run_path(Path(__file__).parents[3] / "benchmarks" / "rare_faults.py")
AGENTS, study = bench["AGENTS"], bench["study"]


def shown(result):
    return " ".join(on_screen(layout, result).split())


@pytest.mark.parametrize(
    "agent", ["half of faults are fatal", "also fails 1% anyway", "60 to 100 calls, 1 in 20 fatal"]
)
def test_the_intervals_cover_the_true_rate(agent):
    found = study(AGENTS[agent], 15, 15, 30)
    assert found["total"]["covered"] >= 0.9 and found["added"]["covered"] >= 0.9


def test_a_tenth_of_the_trials_is_enough_where_only_faults_fail_it():
    """For the rate as a whole it takes a large study, since failures that need no fault must be ruled out too."""
    agent = AGENTS["half of faults are fatal"]
    for part in (study(agent, 25, 25, 10)["added"], study(agent, 1000, 1000, 2)["total"]):
        assert part["mean"] == pytest.approx(part["truth"], rel=0.06)
        assert part["saving"] >= 10 and part["claimed"] <= 1.1 * part["saving"]


def test_it_says_where_nothing_is_gained():
    def said(agent):
        return shown(estimate(AGENTS[agent].run(np.random.default_rng(0), 25, 25), 0.2, 0.001))

    assert "Nothing is gained on the failure rate as a whole" in said("also fails 30% anyway")
    assert "On what faults add, this is as precise as" in said("also fails 30% anyway")
    assert "Nothing is gained on what faults add" in said("60 to 100 calls, 1 in 20 fatal")
    assert "inject at about 0.01" in said("60 to 100 calls, 1 in 20 fatal")


def test_a_real_run_gives_the_rate_worked_out_by_hand(project, store):
    """Four reads, each tried again after an error. One kind of fault in two is silent, and fails the trial."""
    project.suite(
        """
        import surefoot

        @surefoot.tool(writes=False)
        def read():
            return "ok"

        async def answer(input):
            for _ in range(4):
                while True:
                    try:
                        if not read():
                            return "nothing there"
                        break
                    except TimeoutError:
                        pass
            return "ok"
        """,
        tasks=10,
        mode="shared",
        repeats=5,
        conditions={"faults": {"rate": 0.2, "repeats": 40, "kinds": ["timeout", "empty"]}},
    )
    project.run()
    run = read_run(store, store.find("latest"))
    result = rare_faults(run, 0.001)
    truth = 1 - (0.999 / (1 - 0.001 / 2)) ** 4
    assert result.failure_rate.low < truth < result.failure_rate.high
    assert 0.7 * truth < result.added_by_faults.low < truth < result.added_by_faults.high < 1.3 * truth
    assert result.meet_a_fault.value == pytest.approx(1 - 0.999**4)
    assert result.saving_on_added.factor > 10 and result.without_faults.value == 0
    assert all([fault.kind for fault in run.record(key).faults] == ["empty"] for key in result.examples())
    assert "about these tasks" in shown(result) and "With faults on 0.1% of calls" in shown(result)
    page = on_page(layout, result, {key: f"link to {key.task}" for key in result.examples()})
    assert small(result.added_by_faults.value) in page and "link to t0" in page
    assert not rare_faults(run, 0.2).saving_on_added.gained


@surefoot.tool(writes=False)
def inner():
    return []  # emptying or cutting it changes nothing, so such a fault is drawn but not delivered


@surefoot.tool(writes=False)
def outer():
    return inner()


@surefoot.tool
def write():
    return "done"


@surefoot.tool(writes=False)
async def hang():
    await asyncio.sleep(60)


async def meddler(input, trial):
    for call in (outer, inner, write) * 3:
        try:
            call()
        except Exception:
            continue
    try:
        await trial.model.run(input, tools=[outer])  # the model asks for a tool that does not exist
        await trial.model.chat(input)  # and here for one that is never run
    except Exception:
        pass
    if trial.repeat == 0:
        await hang()


@pytest.mark.parametrize(
    "options", [{"burst": 2}, {"kinds": ["lost_reply"]}, {"at": ["model"]}, {"at": ["tools"], "kinds": ["empty"]}]
)
def test_every_roll_of_the_dice_is_counted_and_no_other(options, project, provider, store, monkeypatch):
    rolled = Counter()

    def watched(fault_seed, what, *call):
        value = chance(fault_seed, what, *call)
        rolled[fault_seed, value < 0.4] += what == "fault"
        return value

    provider.script = lambda asked: Say("ok") if asked.results else Say(calls=[("unknown", {})])
    monkeypatch.setenv("ACME_KEY", "sk-test-0123456789abcdef")
    suite = {
        "tasks": [{"id": f"t{n}", "input": "go", "expected": "ok"} for n in range(6)],
        "agent": {"python": meddler, "mode": "shared"},
        "model": "acme/big",
        "providers": {"acme": {"base_url": provider.url, "key_env": "ACME_KEY"}},
        "conditions": {"faults": {"rate": 0.4, "repeats": 2} | options},
        "limits": {"seconds": 0.4},
    } | {"repeats": 1, "confidence": False, "concurrency": 18, "seed": 7}
    with monkeypatch.context() as patch:
        patch.setattr(faults, "chance", watched)
        surefoot.run(suite, store=project.folder / ".surefoot", progress=False)
    records = [record for record in store.records(store.find("latest")) if record.condition == "faults"]
    assert len(records) == 12 and any(call.nested for record in records for call in record.tool_calls)
    for record in records:
        fault_seed = derive(7, *record.key)
        assert rolls(record, FaultOptions(rate=0.4, **options), 7, False) == (
            rolled[fault_seed, True],
            rolled[fault_seed, False],
        )
    assert rolled.total() > 12


def test_a_run_that_cannot_give_it_is_refused_with_the_remedy(store):
    call = ToolCall(name="read", writes=False, seconds=0.1)
    clean = Record(task="t0", outcome="passed", events=(call,))
    spared = replace(clean, condition="faults")
    hit = replace(spared, events=(call, Fault(kind="timeout", tool="read")))
    for records, rate, real, remedy in [
        (trials(3), None, 0.001, "injected no faults"),
        ([clean, hit], 0.2, 0, r"give 0\.001"),
        ([clean, hit], 0.2, float("nan"), r"give 0\.001"),
        ([clean, hit], 0.2, 0.5, "Give a lower one"),
        ([clean, hit], 1, 0.001, "hit every call"),
        ([clean], 0.2, 0.001, "--resume"),
        ([clean, spared], 0.2, 0.001, 'Raise "rate"'),
        ([replace(clean, events=()), replace(spared, events=())], 0.2, 0.001, "@surefoot.tool"),
        ([clean, replace(hit, events=hit.events[1:])], 0.2, 0.001, "JSONL"),
    ]:
        run = save(store, "run", records, settings={"conditions": {"faults": rate and {"rate": rate}}})
        with pytest.raises(InputError, match=remedy):
            rare_faults(run, real)
