"""Figures over traffic, against planted truth."""

import numpy as np
import pytest
from scipy.stats import binomtest

from surefoot.monitor.watch.figures import figures, share
from surefoot.monitor.watch.tallies import tally_of
from surefoot.records import Record, ToolCall, Usage
from surefoot.store.watch import add


def traffic(rng, n, overconfidence, searches, early=False):
    total = {}
    for stated, luck, tool, cost, seconds in zip(*rng.random((3, n)), *rng.lognormal(0, 0.7, (2, n)), strict=True):
        confidence = 0.3 + 0.7 * stated
        record = Record(
            task="t",
            outcome="passed" if luck < confidence - overconfidence else "failed",
            confidence=confidence,
            seconds=seconds,
            usage=Usage(1, cost=cost),
            events=(ToolCall(name="search" if tool < searches else "read"),),
        )
        add(total, tally_of(record, [], early))
    return total


@pytest.mark.parametrize(("overconfidence", "searches"), [(0, 0.5), (0.25, 0.8)])
def test_intervals_cover_the_truth_and_find_a_real_gap(overconfidence, searches):
    rng = np.random.default_rng(0)
    truth = {
        "pass_rate": 0.65 - overconfidence,
        "calibration": 1 - overconfidence,
        "drift": searches - 0.5,
        "cost_per_trace": np.exp(0.7**2 / 2),
        "seconds_median": 1,
        "seconds_p95": np.exp(1.645 * 0.7),
    }
    found = [figures(traffic(rng, 300, overconfidence, searches), traffic(rng, 200, 0, 0.5, True)) for _ in range(100)]
    for key, true in truth.items():
        assert sum(one[key].low <= true <= one[key].high for one in found) >= 90, key
    if overconfidence:
        assert sum(one["drift"].low > 0 and one["calibration"].high < 1 for one in found) >= 90


def test_what_was_not_seen_is_unknown():
    found = figures(tally_of(Record(task="t", usage=Usage(0, cost=0.0)), [], False), {})
    assert [key for key, metric in found.items() if metric.value is not None] == ["no_answer"]
    assert all(metric.reason for key, metric in found.items() if key != "no_answer")
    assert (share(3, 40, "").low, share(3, 40, "").high) == pytest.approx(tuple(binomtest(3, 40).proportion_ci()))
