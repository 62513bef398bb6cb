"""A quick version of benchmarks/gate.py. Each limit allows for the simulation's own error."""

import runpy

import pytest
from parts import ROOT

from surefoot.stats.betting import Bet

bench = runpy.run_path(ROOT / "benchmarks" / "gate.py")


@pytest.mark.parametrize("tasks", [10, 50, 200])
def test_an_agent_is_seldom_failed_against_itself(tasks):
    assert bench["dropped"](200, tasks, 0.5, 0, at_once=16)["fail"] <= 0.08
    assert bench["stored_against_itself"](100, tasks, (1, 5))["fail"] <= 0.09


@pytest.mark.parametrize(("mean", "fixed_design"), [(0.5, 674), (0.95, 308)])
def test_drops_are_caught_with_far_fewer_trials_than_a_fixed_design(mean, fixed_design):
    small, large = bench["dropped"](400, 50, mean, 0.1), bench["dropped"](100, 50, mean, 0.3)
    assert small["fail"] >= 0.93 and small["trials"] <= 0.65 * fixed_design
    assert large["fail"] >= 0.99 and large["trials"] <= 0.2 * fixed_design


def test_conditions_share_the_false_alarms_and_a_collapse_under_one_is_caught():
    assert bench["with_conditions"](200, 50, 0.5, at_once=8)["fail"] <= 0.07
    assert bench["with_conditions"](200, 50, 0.95, 0.65, at_once=8)["fail"] >= 0.9


def test_a_threshold_has_no_margin():
    assert bench["threshold"](80, 0.89, at_once=16)["pass"] <= 0.05
    assert bench["threshold"](200, 0.89, repeats=5)["pass"] <= 0.05
    assert bench["threshold"](50, 0.99)["pass"] == 1


def test_a_clean_agent_rules_out_ten_points_in_forty_five_draws():
    bet = Bet(-0.1, -1)
    for _ in range(45):
        assert not bet.won
        bet.add(0)
    assert bet.won and bet.bound() == pytest.approx(-0.1, abs=0.003)
