import runpy
from random import Random

import pytest
from parts import ROOT, public_data
from scipy.stats import binomtest, fisher_exact
from stored_runs import save

from surefoot.records import Record, Task, Usage, Violation
from surefoot.stats.discrete import fisher
from surefoot.studies.compare.compare import compare_runs as compare

simulation = runpy.run_path(ROOT / "benchmarks" / "compare.py")
OUTCOMES = {"1": "passed", "0": "failed", "?": "unscored"}


def records(*tasks, **fields):
    """A word for each task, and in it a character for each repeat."""
    return [
        Record(task=f"t{n}", repeat=repeat, outcome=OUTCOMES[mark], **fields)
        for n, marks in enumerate(tasks)
        for repeat, mark in enumerate(marks)
    ]


def compared(store, old, new, metric="accuracy"):
    return compare(save(store, "old", old), save(store, "new", new), metric)


def test_the_humaneval_agents_compare_as_published(project):
    project.cli("import", public_data("runs/humaneval_trials.csv.gz"))
    clear = project.cli("compare", "gpt-3.5", "gpt-4-turbo", "--json").json
    assert (clear["verdict"], round(clear["metrics"]["accuracy"]["value"], 3)) == ("better", 0.157)
    assert clear["p"] < 0.001 and clear["metrics"]["accuracy"]["low"] > 0
    close = project.cli("compare", "retry-gpt-4-turbo", "warming-gpt-4-turbo", "--json").json
    accuracy = close["metrics"]["accuracy"]
    assert (close["verdict"], round(accuracy["value"], 3), round(close["p"], 2)) == ("undecided", 0.012, 0.08)
    assert accuracy["low"] <= 0 and close["to_settle"]["more_tasks"] > 0


@pytest.mark.parametrize(("tasks", "repeats"), [(10, (1, 5)), (50, (5, 5)), (200, (1, 5))])
def test_an_agent_is_rarely_called_different_from_itself(tasks, repeats):
    assert simulation["false_alarms"](200, tasks, repeats, 0.85) <= 0.05 + 0.025
    assert simulation["falsely_named"](100, tasks, (5, 5)) <= 0.05 + 0.03


def test_a_planted_drop_is_caught_and_covered_and_the_plan_for_it_holds():
    need = simulation["needs_of"](simulation["Assumed"](accuracy=0.5, tasks=150), (), (0.1,)).claims[0]
    caught, covered = simulation["caught_and_covered"](100, 150, (need.repeats,) * 2, simulation["outright"], 0.1)
    assert caught >= 0.72 and covered >= 0.92


def test_with_one_repeat_it_is_the_sign_test_and_the_interval_agrees(store):
    for gained, lost in [(5, 0), (6, 0), (1, 8), (1, 7), (12, 4), (13, 4)]:
        found = compared(
            store, records(*"0" * gained, *"1" * lost, *"1" * 9), records(*"1" * gained, *"0" * lost, *"1" * 9)
        )
        p, accuracy = binomtest(gained, gained + lost).pvalue, found.metrics["accuracy"]
        assert found.p == pytest.approx(p)
        assert found.verdict == ("undecided" if p >= 0.05 else "better" if gained > lost else "worse")
        assert (accuracy.low > 0 or accuracy.high < 0) == (p < 0.05)


def test_many_repeats_of_a_few_tasks_settle_nothing(store):
    found = compared(store, records(*["0" * 30] * 3), records(*["1" * 31] * 3))
    assert (found.verdict, found.to_settle.repeats, len(found.changed_tasks)) == ("undecided", None, 3)


def test_an_outage_cannot_make_a_verdict(store):
    old = records(*["10"] * 20)
    assert compared(store, old, records(*["11"] * 20)).verdict == "better"
    found = compared(store, old, records(*["1?"] * 20))
    assert found.verdict == "undecided" and found.metrics["accuracy"].low <= 0
    assert found.to_settle.advice.startswith("Score the 20 unscored trials")
    hard_ones_lost = compared(store, records(*"1" * 10, *"0" * 10), records(*"1" * 10, *"?" * 10))
    assert (hard_ones_lost.metrics["accuracy"].value, hard_ones_lost.old.metrics["accuracy"].value) == (0, 1)


def test_tasks_that_changed_are_told_from_flaky_ones(store):
    old, new = ["11111"] * 12 + ["11100"] * 30, ["00000"] * 12 + ["10100"] * 30
    found = compared(store, records(*old), records(*new))
    assert {change.task for change in found.changed_tasks} == {f"t{n}" for n in range(12)}
    assert len(found.flaky_tasks) == 30
    once = compared(store, records(*"110"), records(*"010"))
    assert (once.changed_tasks, [change.task for change in once.flipped_tasks]) == ([], ["t0"])


def test_fishers_test_matches_scipy():
    rng = Random(0)
    for _ in range(100):
        left, right = rng.randint(1, 30), rng.randint(1, 30)
        a, b = rng.randint(0, left), rng.randint(0, right)
        assert fisher((a, left, b, right)) == pytest.approx(fisher_exact([[a, left - a], [b, right - b]]).pvalue)


def test_a_lower_cost_is_better(store):
    dear, cheap = (records(*"1" * 10, usage=Usage(cost=cost, cost_floor=cost)) for cost in (0.3, 0.1))
    found = compared(store, dear, cheap, "cost")
    assert (found.verdict, found.metrics["cost_per_trial"].value) == ("better", pytest.approx(-0.2))
    assert found.metrics["cost_per_trial"].high < 0


def test_consistency_is_compared_at_equal_repeats(store):
    found = compared(store, records(*["11", "00"] * 30), records(*["110100", "001011"] * 30))
    assert found.metrics["outcome_consistency"].value == 0


def test_rules_settings_and_tasks_that_differ_are_named(store):
    tasks = [Task(f"t{n}", "same") for n in range(3)]
    settings = {"model": "acme/small", "graders": ["exact"]}
    old = save(store, "old", records(*"111"), tasks, rules=("no-deletes",), settings=settings)
    breaking = records(*"111", violations=(Violation("no-deletes", "high"),))
    changed = [*tasks[:2], Task("t2", "edited")]
    new = save(store, "new", breaking, changed, rules=("no-deletes",), settings={"model": "acme/big", "graders": ["x"]})
    found = compare(old, new)
    assert (found.tasks, [rule.rule for rule in found.newly_broken_rules]) == (2, ["no-deletes"])
    assert "model: acme/small is now acme/big" in found.configuration
    assert "went uncompared: t2" in found.warnings[0] and "graders" in found.warnings[1]


def test_what_cannot_be_compared_is_refused(project):
    for name, task in {"a": "x", "b": "x", "c": "y"}.items():
        project.cli("import", project.write(f"{name}.csv", f"task,passed,note\n{task},1,{name}\n"))
    assert "no task in common" in project.refused("compare", "a", "c")
    assert "cost_per_trial cannot be compared" in project.refused("compare", "a", "b", "--metric", "cost")
    assert 'Did you mean "accuracy"' in project.refused("compare", "a", "b", "--metric", "acuracy")


@pytest.mark.parametrize(("tasks", "marked"), [(6, False), (20, True)])
def test_a_quantile_is_marked_only_on_the_evidence_that_its_tasks_can_give(store, tasks, marked):
    def timed(seconds):
        return [Record(task=f"t{n}", outcome="passed", seconds=seconds + n / 1000) for n in range(tasks)]

    # Six tasks all fall one way by chance once in 32, which is too often for one metric among several.
    found = compared(store, timed(2.0), timed(1.0))
    assert found.metrics["seconds_median"].high < 0
    assert found.also_differ == ({"seconds_median": "better"} if marked else {})


def test_tasks_are_listed_in_the_order_of_their_numbers(store):
    found = compared(store, records(*"1" * 12), records(*"0" * 12))
    assert [change.task for change in found.flipped_tasks] == [f"t{n}" for n in range(12)]
