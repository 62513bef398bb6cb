import io
import re

import pytest
from msgspec.structs import replace

from surefoot.records import Metric, Record
from surefoot.report.console import Console
from surefoot.report.views import ViewOptions, show


def shown(profile, width=80):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    show(profile, console, ViewOptions(full=True))
    return console.file.getvalue()


def test_a_full_profile_fits_one_screen_and_leads_with_what_matters(shop):
    lines = shown(shop.profile).splitlines()
    assert len(lines) <= 36
    assert lines[1] == "Broke rule refund-once (high) in 2 trials under faults."
    assert lines[3] == "Passes 72% of trials, but only 6 of 12 tasks every time."
    assert re.fullmatch(r"accuracy +72% \[.*\] +reliability +0\.\d+ \[.*\]", lines[6])


@pytest.mark.parametrize("width", [50, 80, 120])
def test_all_twelve_have_intervals_at_any_width(shop, width):
    text = shown(shop.profile, width)
    names = "outcome action sequence resource fault environment prompt calibration discrimination compliance"
    for name in [*names.split(), "Brier complement", "harm containment"]:
        assert re.search(rf"  {name} +[\d.]+ ~?\[[\d.]+, [\d.]+\]", text), name


def test_conditions_crashes_and_the_kind_of_rewording_are_shown(shop):
    text = shown(shop.profile)
    assert re.search(r"faults +72% \[.*\] +71% \[.*\] +-1 ~?\[.*\] +54% of 24", text)  # 17 and 13 of 24
    assert "paraphrases written by a model" in text
    assert "1 trial failed (crashed): KeyError: 'total'" in text


def test_doubtful_values_are_marked_and_the_marks_explained(shop):
    doubtful = Metric(0.5, 0.1, 0.9, approximate=True, inconclusive=True)
    text = shown(replace(shop.profile, metrics=shop.profile.metrics | {"fault_robustness": doubtful}), 120)
    assert "0.50 ~[0.10, 0.90] ?" in text
    assert "~ approximate; ? inconclusive" in text


def test_unmeasured_metrics_share_their_reasons(script):
    profile = script([Record(task="a", repeat=repeat, outcome="passed") for repeat in range(2)]).profile
    text = shown(profile, 100)
    assert "robustness: no trial ran under faults, prompts or environment" in text
    assert text.count(profile.metrics["calibration"].reason) == 1
    assert "$0" not in text
    assert text.count("n/a") == 1 and len(text.splitlines()) <= 26
    refused = script([Record(task="a", outcome="unscored", ending="outage", error="401")]).profile
    assert "n/a" not in shown(refused) and "401" in shown(refused)


def test_piped_lines_have_no_trailing_spaces(shop):
    text = shown(shop.profile)
    assert "\nfaults  " in text and " \n" not in text


def test_markup_and_escape_sequences_stay_text(hostile):
    text = shown(hostile.profile, 300)
    assert "\x1b" not in text
    assert "[/b]\\x1b[2J" in text
