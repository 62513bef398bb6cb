from itertools import product
from pathlib import Path
from random import Random

import pytest
from layouts import on_page, on_screen
from parts import public_data
from stored_runs import save, trials

from surefoot.errors import InputError
from surefoot.records import Grade, Record, Step, ToolCall
from surefoot.report.explain.composition import layout
from surefoot.studies.explain.composition import composition
from surefoot.studies.stored import read_run

ROOT = Path(__file__).parents[3]


def trial(task, passed, *events, repeat=0, graded=None, **fields):
    grades = tuple(Grade("own", right, step=name) for name, right in (graded or {}).items())
    fields = {"outcome": "passed" if passed else "failed"} | fields
    return Record(task=f"t{task}", repeat=repeat, events=events, grades=grades, **fields)


def step(name, right=True, within=()):
    return Step(name=name, error=None if right else "ValueError: no", step=within)


def shown(result):
    return " ".join(on_screen(layout, result).split())


def values(chain):
    return [metric.value for metric in (chain.at_least, chain.predicted, chain.at_most, chain.no_step_erred)]


def test_independent_steps_multiply_and_a_step_says_how_it_was_judged(store):
    """`find` is wrong in 2 of 10, and half of those pass anyway. `act` raises in 1 of 10, so `tell` is not reached."""
    records = [
        trial(
            f"{a}{b}",
            a > 0 and b > 0,
            step("agent"),
            step("find", within=("agent",)),
            step("act", False, ("agent",)),
            *([step("act", within=("agent",)), step("tell", within=("agent",))] if b else []),
            graded={"find": a > 1},
        )
        for a, b in product(range(10), repeat=2)
    ]
    run = save(store, "pipeline", [*records, trial("00", False, step("other", False), condition="faults")])
    result = composition(run, 0.97)
    rows = [(s.step, s.in_chain, s.judged_by, s.trials, s.errors, s.retried) for s in result.steps]
    assert rows == [
        ("agent", False, "inner graders", 100, 20, 0),
        ("find", True, "grader", 100, 20, 0),
        ("act", True, "raising", 100, 10, 90),
        ("tell", True, "raising", 90, 0, 0),
    ]
    _, find, act, tell = result.steps
    assert find.reliability == run.profile.metrics["step:find"]
    assert (find.reliability.low, find.reliability.high) == pytest.approx((0.708, 0.873), abs=0.005)  # Clopper-Pearson
    assert [find.recovered.value, act.recovered.value, tell.recovered.value] == [0.45, 0, None]
    assert [find.if_perfect.value, act.if_perfect.value] == pytest.approx([0.9, 0.8])
    assert [find.reaches_target, tell.reaches_target] == [False, None]
    assert values(result.chain) == pytest.approx([0.7, 0.72, 0.8, 0.72])
    assert (result.chain.passed.value, result.chain.recovered.value) == pytest.approx((0.81, 9 / 28))
    assert result.chain.each_step_needs**3 == pytest.approx(0.97)
    assert result.chain.each_step_needs_regardless == pytest.approx(0.99)
    assert [run.record(key).outcome for key in result.examples()[2:4]] == ["failed", "passed"]
    text = shown(result)
    assert "↓ find 80% [71%, 87%] grader 20 of 100 45%" in text
    assert "each of the 3 steps must reach 99.0%" in text and "Errors come together" not in text


def test_errors_that_come_together_are_told_from_chance(store):
    records = [trial(n, n >= 60, step("a"), step("b"), graded={"a": n >= 60, "b": n >= 60}) for n in range(200)]
    result = composition(save(store, "together", records))
    assert values(result.chain) == pytest.approx([0.4, 0.49, 0.7, 0.7])
    assert "Errors come together" in shown(result)


def test_a_branch_weighs_as_often_as_it_is_taken(store):
    def path(n):
        return [step("route"), *([step("look up"), step("refund", n >= 5)] if n < 10 else []), step("reply")]

    result = composition(save(store, "branch", [trial(n, n >= 5, *path(n)) for n in range(100)]))
    assert [s.step for s in result.steps] == ["route", "look up", "refund", "reply"]
    assert result.steps[2].reliability.value == 0.5
    assert values(result.chain) == pytest.approx([0.95] * 4)


def test_an_id_in_a_spans_name_does_not_make_a_new_step(store):
    crews = [f"Crew_1ef2217f-565e-4448-96ef-{n:012}.kickoff" for n in range(3)]
    result = composition(save(store, "crew", [trial(c, True, step(c), step("write", within=(c,))) for c in crews]))
    assert [(s.step, s.within, s.trials) for s in result.steps] == [
        ("Crew_*.kickoff", None, 3), ("write", "Crew_*.kickoff", 3),
    ]  # fmt: skip


def test_the_bounds_hold_whatever_the_paths(store):
    for seed in range(15):
        fault_seed, records = Random(seed), []
        for task, repeat in product(range(8), range(3)):
            names = fault_seed.sample("abcd", fault_seed.randint(1, 4))
            records.append(trial(task, True, *(step(name, fault_seed.random() < 0.8) for name in names), repeat=repeat))
        least, predicted, most, measured = values(composition(save(store, f"paths {seed}", records)).chain)
        assert least - 1e-9 <= min(predicted, measured) and max(predicted, measured) <= most + 1e-9
        assert measured == pytest.approx(sum(not any(e.error for e in r.events) for r in records) / 24)


def test_the_prediction_covers_the_planted_rate(store):
    fault_seed, covered = Random(0), 0
    for study in range(20):
        records = []
        for task, repeat in product(range(25), range(2)):
            right = {"a": fault_seed.random() < 0.9, "b": fault_seed.random() < 0.7}
            records.append(trial(task, all(right.values()), step("a"), step("b"), repeat=repeat, graded=right))
        chain = composition(save(store, f"study {study}", records)).chain
        covered += chain.predicted.low <= 0.63 <= chain.predicted.high and chain.dependence.low <= 0
    assert covered >= 19


def test_an_outage_is_no_error_of_the_step_but_a_hang_is(store):
    records = [
        trial(0, True, step("ask")),
        trial(1, False, step("ask", False), outcome="unscored", ending="outage"),
        trial(2, False, Step(name="ask", at=0.1), ending="limit"),
    ]
    [ask] = composition(save(store, "stopped", records)).steps
    assert (ask.errors, ask.reliability.value, ask.failed_example.task) == (1, 0.5, "t2")


def test_length_is_shown_without_steps_and_difficulty_is_not_taken_for_it(store):
    """Hard tasks are long and always fail. Within a task, length makes no difference."""
    records = [
        trial(task, task < 20, *[ToolCall(name="look")] * (1 + repeat + 10 * (task >= 20)), repeat=repeat)
        for task, repeat in product(range(40), range(2))
    ]
    result = composition(save(store, "lengths", records))
    assert (result.steps, result.chain) == ([], None)
    assert [(b.longest, b.trials, b.passed.value) for b in result.lengths.bins] == [
        (1, 20, 1), (2, 20, 1), (11, 20, 0), (12, 20, 0),
    ]  # fmt: skip
    assert result.lengths.longer_minus_shorter.value == 0
    assert "difficulty confounds" in shown(result) and "names no steps" in shown(result)

    bare = save(store, "bare", trials(10))
    assert composition(bare) is None
    with pytest.raises(InputError, match=r"give 0\.95"):
        composition(bare, 95)


def test_a_steps_name_stays_text(store):
    name = "<script>x</script>[/b]\x1b[2J"
    result = composition(save(store, "hostile", [trial(n, n, step(name, n), step("b")) for n in range(30)]))
    page = on_page(layout, result)
    assert "&lt;script&gt;" in page and "<script>" not in page and "\x1b" not in page + shown(result)


def test_imported_spans_are_steps(project, store):
    project.cli("import", public_data("logs/otel/openinference_rag_earnings_agent.json"))
    result = composition(read_run(store, store.find("latest")))
    assert {s.judged_by for s in result.steps} == {"raising"}
    assert result.steps[0].reliability.value is not None and result.chain.passed.value is None
    assert "No trial was scored" in shown(result)


def test_the_team_example_passes_alone_and_fails_together(project, store):
    def run(*params):
        project.run(ROOT / "examples" / "team", "--concurrency", 1, "--repeats", 1, *params)
        return composition(read_run(store, store.find("latest")))

    for who in ("seller", "restocker"):
        alone = run("--param", f"who={who}")
        assert [(s.step, s.reliability.value) for s in alone.steps] == [(who, 1)]
        assert alone.chain.passed.value == 1
    together = run()
    assert [(s.judged_by, s.alongside, s.errors > 1) for s in together.steps] == [
        ("grader", False, True), ("grader", True, True),
    ]  # fmt: skip
    # Only one of the two can be overwritten, so the team is as bad as its steps allow.
    assert together.chain.passed.value == pytest.approx(together.chain.at_least.value)
    assert together.chain.passed.high < 0.9
    assert run("--param", "careful=true").chain.passed.value == 1
