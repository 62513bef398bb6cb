"""The censored estimators, against a hand calculation, SciPy and a planted truth."""

import runpy

import numpy as np
import pytest
from msgspec.structs import replace
from parts import ROOT
from scipy import stats

from surefoot.metrics import Measures, build_profile
from surefoot.records import Conversation, Grade, Record, Requirement, Run, Summary, Task, Usage, UserTurn, summarise
from surefoot.records.replies import asks, claims_done
from surefoot.records.steering import Steering
from surefoot.studies.compare.differences import PairedRuns, Version

RUN = Run(id="r", name="r", created=0, source="import")


def talk(close, tokens, task="t", max_turns=4, outcome=None):
    outcome = outcome or {"accepted": "passed", "interrupted": "unscored"}.get(close, "failed")
    cost = tuple(used and used / 100 for used in tokens)
    own = Steering(close, max_turns, tuple(tokens), cost, (1.0,) * len(tokens), len(tokens) - (close == "stopped"))
    return Summary(task, outcome, usage=Usage(cost=None if None in cost else sum(cost)), steering=own)


def metrics(*trials):
    return build_profile(RUN, trials).metrics


def test_the_curve_is_scipys_kaplan_meier():
    rng = np.random.default_rng(1)
    needed, watched = rng.geometric(0.3, 200), rng.integers(1, 9, 200).clip(max=6)
    trials = [
        talk("accepted", [1] * need, max_turns=6)
        if need <= seen
        else talk(*(("max_turns", [1] * 6) if seen == 6 else ("interrupted", [1] * (seen + 1))), max_turns=6)
        for need, seen in zip(needed, watched, strict=True)
    ]
    found = metrics(*trials)
    curve = stats.ecdf(stats.CensoredData.right_censored(np.minimum(needed, watched), needed > watched)).sf
    survival = curve.evaluate(np.arange(7))
    assert [found[f"accepted_by:{turn}"].value for turn in range(1, 7)] == pytest.approx(1 - survival[1:])
    assert found["user_turns"].value == pytest.approx(survival.sum())


def test_failing_early_never_looks_quick_and_what_is_unknown_stays_null():
    good = talk("accepted", [10, 20])
    for early in (talk("stopped", [1]), talk("gave_up", [10]), talk("accepted", [10], outcome="failed")):
        found = metrics(good, early)
        assert (found["user_turns"].value, found["user_turns"].at_least) == ((2 + 5) / 2, True)
        assert found["tokens_to_acceptance"].value == (30 + 10 + 20 + 20 + 20) / 2
        assert found["accepted_by:4"].value == 0.5
    assert metrics(good, talk("stopped", [500]))["tokens_to_acceptance"].value == (30 + 500 + 60) / 2
    assert metrics(good, talk("max_turns", [1] * 4, outcome="passed"))["accepted_by:4"].value == 0.5

    lost = metrics(good, talk("stopped", [1], outcome="unscored"))["user_turns"]
    assert (lost.value, lost.at_least, lost.note) == (2, False, "1 unscored conversation left out")
    unknown = metrics(good, talk("accepted", [10, None]))
    assert [unknown[f"{what}_to_acceptance"].value for what in ("tokens", "cost", "seconds")] == [None, None, 2]
    assert metrics(replace(good, usage=Usage(cost=6.0)))["cost_to_acceptance"].value == pytest.approx(6)  # repriced
    mixed = metrics(good, good, good, talk("max_turns", [1, 1], task="short", max_turns=2))
    assert (mixed["user_turns"].value, mixed["tokens_to_acceptance"].value) == ((2 + 3) / 2, (30 + 2) / 2)
    assert Measures(RUN, [good])["accepted_by:5"].reason == "no task allows 5 turns"
    assert "user_turns" not in metrics(Summary("t", "passed"))


def test_a_run_that_does_not_finish_neither_wins_nor_ties():
    def difference(key, old, new):
        sides = [[replace(t, task=f"t{n}") for n in range(8) for t in side] for side in (old, new)]
        return PairedRuns(*(Version(RUN, side) for side in sides), [f"t{n}" for n in range(8)]).difference(key)

    just, never = talk("accepted", [10] * 4), talk("max_turns", [1] * 4)
    lost = difference("user_turns", [just], [never])
    assert (lost.sign, lost.metric.value, lost.p) == (1, 1, 2 / 2**8)
    assert difference("user_turns", [never], [never]).metric.reason == "in both runs, no conversation was accepted"
    assert "different numbers" in difference("user_turns", [just], [talk("max_turns", [1], max_turns=1)]).metric.reason
    assert "less of its work" in difference("tokens_to_acceptance", [just, just], [just, never]).metric.reason
    assert difference("tokens_to_acceptance", [just], [talk("accepted", [10])]).sign == -1


def test_intervals_hold_a_planted_truth():
    simulate = runpy.run_path(str(ROOT / "benchmarks" / "conversation_coverage.py"))["simulate"]
    for key, (truth, estimate, coverage, _) in simulate(20, 60).items():
        assert coverage >= 0.93, key
        assert estimate == pytest.approx(truth, rel=0.08), key


def test_only_what_nobody_asked_for_shows_initiative_and_an_unjudged_failure_meets_no_criterion():
    task = Task("t", requirements=tuple(Requirement(name, "exact", "?", name == "a") for name in "abcd"))

    def turn(met, raised=None):
        return UserTurn(text="", reply="", raised=raised, checks=tuple(Grade(name, name in met) for name in "abcd"))

    rubric = Grade("plain", True), Grade("quick", False), Grade("kind", None)
    events = turn("a"), turn("abc", raised="b"), turn("abcd")  # the last message is in a person's own words
    record = Record(
        task="t", outcome="passed", events=events, conversation=Conversation("person", "accepted", 6, rubric)
    )
    crash = Record(task="t", repeat=1, outcome="failed", ending="crashed")
    profile = build_profile(RUN, [summarise(record, task), summarise(crash, task)])
    assert (profile.conversations.counts["met_unasked"], profile.conversations.counts["rubric"]) == ((1, 6), (1, 5))
    assert profile.metrics["user_turns"].value == (3 + 7) / 2


CLAIMS = [
    "Done.", "**Done!** Labels are saved.", "All done, enjoy", "The page is ready.", "I\u2019ve fixed the reload bug.",
    "It's now working.", "Export now works. Anything else?", "The task has been completed.", "Fixed: labels persist",
]  # fmt: skip
OTHERS = [
    "Not done.", "It isn't ready yet.", "I haven't finished.", "Is it done?", "Tell me when it is ready.",
    "Almost done.", "Saving is done, but export fails.", "Saving is fixed. Export is not done.", "I am working on it.",
    "Fixed width it is", 'I added a button named "Done".', "```\ndone\n```", "Nothing is fixed.", "It should be fixed.",
    {"done": True}, None, "The script is working through the items.", "Done. I couldn't get export to run.",
]  # fmt: skip


def test_claims_and_questions_are_read_conservatively():
    assert [reply for reply in CLAIMS + OTHERS if claims_done(reply)] == CLAIMS
    replies = [
        "Which topics?",
        "Done. **Dark or light?** Tell me.",
        "See a.html?page=2",
        "`a ? b : c`",
        '"Why?" it says',
    ]
    assert [asks(reply) for reply in replies] == [True, True, False, False, False]
