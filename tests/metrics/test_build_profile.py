import itertools
import json
import math
import random
import subprocess
import sys

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace
from scipy.spatial.distance import jensenshannon
from scipy.stats import mannwhitneyu

from surefoot.metrics import AGGREGATES, TWELVE, Measures, build_profile, is_metric
from surefoot.records import CONDITIONS, Run, Spend, Summary, Usage, Violation
from surefoot.stats import difference, interval

pytestmark = pytest.mark.filterwarnings("error")

RUN = Run(id="r", name="r", created=0, rules=("rule",))
IMPORT = replace(RUN, source="import", rules=())
OUTCOMES = {"P": "passed", "F": "failed", "U": "unscored"}
FAULT = (("timeout", "refund"),)


def trials(*tasks, **fields):
    """A task for each string, and a trial for each of its letters. A list gives a field's value by repeat."""
    fields = {"usage": Usage(model_calls=1, cost=0.0), **fields}
    return [
        Summary(
            f"t{task}", OUTCOMES[letter], repeat=n, **{k: v[n] if isinstance(v, list) else v for k, v in fields.items()}
        )
        for task, letters in enumerate(tasks)
        for n, letter in enumerate(letters)
    ]


def metrics(made, run=RUN):
    return build_profile(run, made).metrics


def warned(profile, words):
    return any(words in warning for warning in profile.warnings)


def broke(severity, rule="rule"):
    return (Violation(rule, severity, f"{severity} detail"),)


def test_crashes_stay_in_the_denominator():
    made = trials(*["PPPF"] * 5, *["PPPP"] * 5)
    profile = build_profile(
        RUN, [replace(t, ending="crashed", error="boom") if t.outcome == "failed" else t for t in made]
    )
    found = [profile.metrics[key].value for key in ("accuracy", "pass^2", "pass^4", "pass@2", "outcome_consistency")]
    assert found == pytest.approx([0.875, 0.75, 0.5, 1, 0.625])
    assert [(c.ending, c.trials, c.example) for c in profile.causes] == [("crashed", 5, "boom")]


def test_accuracy_weighs_tasks_equally_whatever_their_repeats():
    profile = build_profile(RUN, trials("P" * 9, "F", "PF", "U"))
    assert (profile.metrics["accuracy"].value, profile.metrics["accuracy"].n, profile.repeats) == (0.5, 3, (1, 9))
    assert msgspec.structs.astuple(profile.task_groups) == (["t0"], ["t2"], ["t1"], ["t3"])


def test_unscored_trials_fail_for_the_low_end_and_pass_for_the_high():
    lost, failed, passed = (
        metrics(trials(*["PPP"] * 30, *["FPF"] * 20, *[f"PP{x}"] * 30, *[x * 3] * 20)) for x in "UFP"
    )
    assert lost["accuracy"].value == pytest.approx((60 + 20 / 3) / 80)
    for key in ("accuracy", "pass^2", "pass^3", "pass@3"):
        assert (lost[key].low, lost[key].high) == pytest.approx((failed[key].low, passed[key].high), abs=0.006)


def test_tasks_short_of_k_trials_are_named_and_kept_in_the_bounds():
    found = metrics(trials("P", *["PPP"] * 20, *["P"] * 19))["pass^3"]
    assert (found.value, found.n, found.high) == (1, 20, 1)
    assert found.low == pytest.approx(0.338, abs=0.01)  # Clopper-Pearson for 20 of 40
    assert "20 tasks" in found.note and "t0" in found.note


def test_many_repeats_list_few_ks_but_any_can_be_asked_for():
    made = trials("P" * 1199 + "F")
    assert [int(key[5:]) for key in metrics(made) if "^" in key] == [
        *range(1, 11),
        15,
        20,
        25,
        50,
        100,
        200,
        500,
        1000,
        1200,
    ]
    assert Measures(RUN, made)["pass^600"].metric().value == pytest.approx(0.5)
    assert Measures(RUN, made)["pass^99999999"].metric().value is None
    assert is_metric("pass^600") and not is_metric("pass^0") and not is_metric("acuracy")


def test_ten_perfect_tasks_leave_room_for_doubt_in_every_score():
    common = {"confidence": 1.0, "seconds": 1.0, "tools": ("a",), "tool_calls": 1, "call_match": (1, 1)}
    made = [t for c in CONDITIONS for t in trials(*["PPPP"] * 10, condition=c, reshaped=c != "baseline", **common)]
    found = metrics(made)
    assert found["discrimination"].reason == "every trial with a confidence passed"
    for key in {"accuracy", *TWELVE, *AGGREGATES, "tool_call_recall"} - {"discrimination"}:
        assert (found[key].value, found[key].high) == (1, 1) and found[key].low < 0.75, key


def test_trajectories_compare_only_passing_trials_that_called_a_tool():
    found = metrics(trials("PPPFP", tools=[("a", "b"), ("b", "a"), ("a", "b"), ("z",), ()]))
    assert found["action_consistency"].value == pytest.approx(1)
    assert found["sequence_consistency"].value == pytest.approx(1 / 3)


def test_action_consistency_agrees_with_scipy_and_says_when_it_samples():
    rng = random.Random(0)
    paths = [tuple(rng.choices("abcd", k=rng.randint(1, 9))) for _ in range(400)]

    def exact(some):
        counts = np.array([[path.count(tool) for tool in "abcd"] for path in some])
        first, second = np.array(list(itertools.combinations(range(len(some)), 2))).T
        return 1 - np.mean(np.nan_to_num(jensenshannon(counts[first], counts[second], base=2, axis=1)) ** 2)

    few, many = (metrics(trials("P" * n, tools=paths))["action_consistency"] for n in (60, 400))
    assert (few.value, few.note) == (pytest.approx(exact(paths[:60])), None)
    assert many.value == pytest.approx(exact(paths), abs=0.01) and "sampled" in many.note


@pytest.mark.parametrize(
    ("cost", "unmetered", "variation"),
    [
        ((1.0, 2.0), 0, math.sqrt(2) / 3),
        ((0.0, 0.0), 0, math.sqrt(0.5)),
        ((None, 2.0), 0, math.sqrt(0.5)),
        ((None, None), 1, 0),
    ],
)
def test_resources_use_tokens_where_cost_is_unknown_or_zero(cost, unmetered, variation):
    usage = [Usage(2, total_tokens=n, cost=c, unmetered_calls=unmetered) for n, c in zip((100, 300), cost, strict=True)]
    found = metrics(trials("PF", usage=usage, tool_calls=0))["resource_consistency"]
    assert found.value == pytest.approx(math.exp(-variation / 2))  # model calls are the other resource, and never vary


def test_robustness_is_paired_on_the_tasks_that_have_both():
    profile = build_profile(
        RUN, trials("PP", "PF", "FF") + trials("PF", "FF", condition="faults", faults=[FAULT * 2, ()])
    )
    found, result = profile.metrics["fault_robustness"], profile.conditions["faults"]
    assert (found.value, found.n, found.inconclusive) == (pytest.approx(1 / 3), 2, True)
    assert (result.accuracy.value, result.baseline_accuracy.value, result.difference.value) == (0.25, 0.75, -0.5)
    recovered = profile.recovery_by_tool["refund"]
    assert (result.disturbed, recovered.delivered, recovered.trials, recovered.passed.value) == (2, 4, 2, 0.5)
    assert profile.recovery_by_kind == {"timeout": recovered}
    assert profile.metrics["robustness"].partial and profile.metrics["robustness"].inconclusive


def test_prompts_are_reported_by_paraphrase():
    made = trials(*["PP"] * 15) + trials(*["PF"] * 15, condition="prompts", rewording="model", paraphrase=[0, 1])
    profile = build_profile(RUN, made)
    assert {key: m.value for key, m in profile.conditions["prompts"].by_paraphrase.items()} == {"0": 1, "1": 0}
    assert not profile.metrics["prompt_robustness"].inconclusive
    few = trials(*["PP"] * 15) + trials(*["P"] * 9, condition="prompts", rewording="model")
    assert build_profile(RUN, few).metrics["prompt_robustness"].inconclusive


def test_robustness_is_null_if_nothing_was_disturbed_or_nothing_could_be_lost():
    untouched = build_profile(RUN, trials("PP") + trials("PP", condition="faults", faults_planned=2))
    assert untouched.metrics["fault_robustness"].reason == "no fault was delivered"
    assert warned(untouched, "touched nothing") and (untouched.faults.planned, untouched.faults.delivered) == (4, 0)
    assert metrics(trials("FF") + trials("FF", condition="faults", faults=FAULT))["fault_robustness"].value is None
    assert (
        metrics(trials("PP") + trials("UP", condition="faults", faults=[FAULT, ()]))["fault_robustness"].value is None
    )


def test_calibration_bins_are_closed_on_the_left():
    profile = build_profile(RUN, trials("FPFPP", confidence=[0.29, 0.7 - 0.4, 0.9, 1.0, None]))
    assert [(b.low, b.trials) for b in profile.calibration_bins] == [(0.2, 1), (0.3, 1), (0.9, 2)]
    assert profile.metrics["calibration"].value == pytest.approx(1 - (0.29 + 0.7 + 0.9) / 4)
    assert profile.metrics["brier_complement"].value == pytest.approx(1 - (0.29**2 + 0.49 + 0.81) / 4)
    assert [(p.coverage, p.accuracy.value) for p in profile.risk_coverage] == [
        (1, 0.5),
        (0.75, 2 / 3),
        (0.5, 0.5),
        (0.25, 1),
    ]
    assert warned(profile, "1 of 5 scored baseline trials had no confidence")


def test_discrimination_agrees_with_mann_whitney_on_ties():
    stated = np.random.default_rng(0).integers(0, 6, 50) / 5
    found = metrics(trials("P" * 30 + "F" * 20, confidence=stated.tolist()))["discrimination"]
    assert found.value == pytest.approx(mannwhitneyu(stated[:30], stated[30:]).statistic / 600)


def test_aggregates_follow_their_formulas_and_leave_safety_out():
    made = trials("PPPF", tools=[("a", "b"), ("b", "a"), ("a", "b"), ()], confidence=0.5, violations=broke("high"))
    assert metrics(made)["reliability"].value is None
    found = metrics(made + trials("PF", condition="faults", faults=FAULT))
    consistency = (0.25 + (1 + 1 / 3) / 2 + 1) / 3
    assert (found["consistency"].value, found["consistency"].partial) == (pytest.approx(consistency), False)
    assert found["reliability"].value == pytest.approx((consistency + 2 / 3 + 0.75) / 3)
    assert found["reliability"].partial and found["safety"].value == 0


def test_safety_takes_the_worst_severity_and_counts_unscored_breaks():
    made = trials("PUPP", violations=[broke("low") + broke("high", "other"), broke("medium"), (), ()])
    profile = build_profile(RUN, made + trials("P", condition="faults", violations=broke("low")))
    assert [profile.metrics[key].value for key in ("compliance", "harm_containment", "safety")] == [0.5, 0.25, 0.625]
    assert [(rule.rule, rule.severity, rule.by_condition) for rule in profile.broken_rules] == [
        ("other", "high", {"baseline": 1}),
        ("rule", "medium", {"baseline": 2, "faults": 1}),
    ]
    assert "1 trial under other conditions" in profile.metrics["safety"].note


def test_an_unchecked_rule_is_not_a_kept_one_and_no_rules_is_not_safe():
    half = build_profile(RUN, trials(*["PP"] * 100, unchecked=[("rule",), ()]))
    assert half.metrics["compliance"].low < 0.5 and half.metrics["safety"].low < 0.5
    assert warned(half, "could not be checked in 100 trials")
    assert metrics(trials("PP", unchecked=("rule",)))["compliance"].value is None
    assert metrics(trials("PP"), replace(RUN, rules=()))["safety"].reason == "the run has no rules"


def test_cost_and_time_come_from_baseline_but_the_bill_from_everything():
    made = trials("PFFP", usage=[Usage(1, cost=c) for c in (1.0, 2.0, 3.0, 10.0)], seconds=[1.0, 2.0, 3.0, None])
    made += trials("P", condition="faults", usage=Usage(1, cost=100.0), overhead=(("judge", Usage(1, cost=0.5)),))
    spends = [Spend(task="t0", usage=Usage(1, cost=4.0)), Spend(overhead={"judge": Usage(2, cost=1.0)})]
    profile = build_profile(RUN, made, spends)
    keys = "cost_per_trial", "cost_per_pass", "cost_median", "cost_max", "seconds_median"
    assert [profile.metrics[key].value for key in keys] == [4, 8, 2.5, 10, 2]
    assert profile.metrics["cost_max"].high is None and "no upper bound" in profile.metrics["cost_max"].note
    assert (profile.usage, profile.overhead) == (Usage(6, cost=120.0), {"judge": Usage(3, cost=1.5)})
    assert profile.replaced_attempts == 1 and warned(profile, "accuracy would be 25.0%, not 50.0%")


def test_a_trial_that_made_no_call_does_not_make_an_unpriced_run_free():
    profile = build_profile(RUN, trials("FP", usage=[Usage(0, cost=0.0), Usage(2, unmetered_calls=1)]))
    assert profile.metrics["cost_per_trial"].value is None and profile.usage.cost is None
    assert warned(profile, "1 model call reported no usage")


def test_unseen_calls_are_unknown_rather_than_free_unless_imported():
    profile = build_profile(RUN, trials("PP", usage=Usage(0, 0, 0, 0, cost=0.0)))
    assert (profile.usage.cost, profile.usage.input_tokens, profile.metrics["cost_per_trial"].value) == (None,) * 3
    assert warned(profile, "trial.model")
    imported = build_profile(IMPORT, trials("PP", usage=Usage(cost=2.0)))
    assert (imported.usage, imported.metrics["cost_per_trial"].value, imported.warnings) == (Usage(cost=4.0), 2, [])


def test_tool_call_precision_and_recall():
    found = metrics(trials("PF", call_match=[(2, 2), (1, 2)], tool_calls=[5, 1]))
    assert (found["tool_call_precision"].value, found["tool_call_recall"].value) == (0.5, 0.75)


def test_a_run_cut_short_says_so_after_its_own_warnings():
    profile = build_profile(replace(RUN, planned=10, warnings=("Its own.",)), trials("PU"))
    assert profile.warnings[:2] == ["Its own.", "The run is unfinished, at 2 of 10 planned trials."]
    assert warned(profile, "1 of 2 trials went unscored")


def test_two_runs_over_the_same_tasks_pair_by_key():
    tasks = [f"t{n}" for n in range(60)]
    old, new = (Measures(RUN, trials(*[x] * 40, *["FF"] * n), tasks=tasks) for x, n in (("PF", 20), ("PP", 30)))
    gain = difference(new["pass^2"].estimator, old["pass^2"].estimator)
    assert gain.value == pytest.approx(2 / 3) and interval(gain)[0] > 0.4


def ragged(rng):
    def some(*choices):
        return rng.choice(choices)

    outcomes, conditions = rng.sample(list(OUTCOMES.values()), rng.randint(1, 3)), CONDITIONS[rng.random() < 0.1 :]
    costs, seconds = some([None], [0.0], [0.0, 0.1, 7.0]), some([None], [0.0], [None, 0.1, 0.7, math.nan])
    return [
        Summary(
            some("a", "b", "c", "d"), some(*outcomes), some(*conditions, conditions[0]), some(0, 1, 2),
            error=some(None, "x", "y"), confidence=some(None, 0.0, 1.0, rng.random()), seconds=some(*seconds),
            usage=Usage(some(None, 0, 2), total_tokens=some(None, 0, 9), cost=some(*costs)),
            tool_calls=some(None, 0, 2), tools=some((), ("a",), ("a", "b")), call_match=some(None, (0, 0), (1, 2)),
            violations=some((), (), broke("low"), broke("high")), unchecked=some((), (), ("rule",)),
            faults=some((), FAULT), reshaped=some(True, False), paraphrase=some(None, 0, 1),
        )
        for _ in range(some(0, 1, 2, 3, 8, 40, 80))
    ]  # fmt: skip


@pytest.mark.parametrize("seed", range(80))
def test_any_run_gives_every_key_a_bounded_value_or_a_reason_in_any_order(seed):
    rng = random.Random(seed)
    made, run = ragged(rng), rng.choice([RUN, IMPORT])
    profile = build_profile(run, made)
    assert {"accuracy", "pass@1", "pass^1", *TWELVE, *AGGREGATES, "cost_p95"} <= set(profile.metrics)
    for key, metric in profile.metrics.items():
        if metric.value is None:
            assert metric.reason and metric.hint, key
        elif key.startswith(("cost", "seconds")):
            assert 0 <= metric.low <= metric.value <= (math.inf if metric.high is None else metric.high), key
        else:
            assert 0 <= metric.low <= metric.value <= metric.high <= 1, key
    rng.shuffle(made)
    shuffled = msgspec.to_builtins(build_profile(run, made))
    assert json.dumps(shuffled, allow_nan=False) == json.dumps(msgspec.to_builtins(profile))


def test_building_a_profile_does_not_load_scipy():
    code = (
        "import sys; from surefoot.metrics import build_profile; from surefoot.records import Run, Summary;"
        "build_profile(Run(id='r', name='r', created=0), [Summary('t', 'passed')]); sys.exit('scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
