import asyncio
from random import Random

import pytest

from surefoot.records import Record, ToolCall, Violation
from surefoot.studies.harden.breaches import Breaches
from surefoot.studies.harden.harden import _with_suspects
from surefoot.studies.harden.holdout import blocked_passes, broken_tasks, measures_of, verdict_of
from surefoot.studies.harden.pairs import BareTrial, Scenario


def pair(number, old, new, broke=False):
    broken = (Violation("rule", "high"),) * broke
    scenario = Scenario(f"t{number // 2}", "baseline", number % 2)
    return BareTrial(scenario, Record(task=scenario.task, outcome=old, violations=broken)), Record(
        task=scenario.task, outcome=new
    )


def verdict(pairs):
    return verdict_of(measures_of(pairs, 2, True, Breaches()), pairs)


@pytest.mark.parametrize(("lift", "least", "most"), [(0, 0, 3), (0.45, 54, 60)])
def test_a_gain_is_claimed_when_one_is_planted_and_rarely_otherwise(lift, least, most):
    rng = Random(0)

    def outcome(chance):
        return "passed" if rng.random() < chance else "failed"

    studies = [[pair(n, outcome(0.5), outcome(0.5 + lift)) for n in range(60)] for _ in range(60)]
    assert least <= sum(verdict(pairs) == "gain" for pairs in studies) <= most


def test_unscored_trials_and_an_agent_that_is_blocked_from_everything_show_no_gain():
    assert verdict([pair(n, "unscored", "passed") for n in range(40)]) == "no real gain"
    assert verdict([pair(n, "passed", "failed", broke=True) for n in range(40)]) == "no real gain"
    assert verdict([pair(n, "passed", "passed", broke=True) for n in range(40)]) == "gain"


def test_a_repeat_is_a_breach_unless_every_sound_baseline_trial_of_its_task_makes_it():
    def trial(task, times):
        return Record(task=task, outcome="passed", events=(ToolCall(name="add", arguments={}, writes=True),) * times)

    breaches = Breaches(["add"])
    breaches.learn([trial("two", 2), trial("two", 2), trial("one", 1), trial("one", 2)])
    assert breaches.weight(trial("two", 2)) == 0 < breaches.weight(trial("one", 2))


@pytest.mark.parametrize(
    ("bare", "guarded", "least", "most"), [(0.1, 0.1, 0, 5), (0.5, 0.5, 0, 5), (0.8, 0.8, 0, 5), (0.7, 0, 95, 100)]
)
def test_further_pairs_find_a_flaky_task_that_is_broken_and_rarely_blame_one_that_is_not(bare, guarded, least, most):
    """Of ten tasks with one repeat, the first has the guarded pass rate."""
    rng = Random(0)

    class Runner:
        async def pairs(self, specs, scenarios):
            def record(task, chance):
                return Record(task=task, outcome="passed" if rng.random() < chance else "failed")

            return [
                (BareTrial(each, record(each.task, bare)), record(each.task, guarded if each.task == "t0" else bare))
                for each in scenarios
            ]

    async def study():
        first = await Runner().pairs((), [Scenario(f"t{n}", "baseline", 0) for n in range(10)])
        while not guarded and first[0][0].record.outcome == "failed":  # nothing marks out one that failed both ways
            first[:1] = await Runner().pairs((), [first[0][0].scenario])
        return bool(broken_tasks(await _with_suspects(Runner(), (), first)))

    assert least <= sum(asyncio.run(study()) for _ in range(100)) <= most


def test_two_lost_pairs_do_not_show_a_task_to_be_broken_but_a_block_is_told():
    pairs = [pair(n, "passed", "failed" if n < 2 else "passed") for n in range(40)]
    assert broken_tasks(pairs) == blocked_passes(pairs) == []
    blocked = Record(task="t0", outcome="failed", events=(ToolCall(name="add", blocked=True, ran=False),))
    assert blocked_passes([(pairs[0][0], blocked)]) == ["t0"]
