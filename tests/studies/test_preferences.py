from collections import Counter

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import binomtest
from simulated_votes import ranked, rates
from stored_runs import save, trials

from surefoot.records import Record, Task
from surefoot.records.taste import Vote, VoteSide
from surefoot.stats import bradley_terry
from surefoot.store import Store
from surefoot.studies.preferences.pairs import Pool
from surefoot.studies.preferences.ranking import preferences


def vote(task, left, right, choice="left", voter="ann"):
    return Vote(task=str(task), left=VoteSide(left, 0), right=VoteSide(right, 0), choice=choice, voter=voter, created=0)


def test_the_fit_agrees_with_a_general_optimiser_and_two_players_with_the_sign_test():
    rng = np.random.default_rng(0)
    wins = rng.integers(1, 30, (1, 5, 5)) * (1 - np.eye(5)) / 2

    def loss(s):
        return (wins[0] * np.logaddexp(0, s[None] - s[:, None])).sum() + s.sum() ** 2

    assert bradley_terry.strengths(wins) == pytest.approx(minimize(loss, np.zeros(5)).x, abs=2e-3)
    two, exact = np.array([[[0, 1.0], [0, 0]]] * 10 + [[[0, 0], [1.0, 0]]] * 2), binomtest(10, 12)
    assert bradley_terry.equality_tests(two)[0, 1] == pytest.approx(exact.pvalue)
    assert bradley_terry.chance_intervals(two)[0] == pytest.approx(tuple(exact.proportion_ci()), abs=0.02)


def test_a_planted_order_is_recovered_and_equal_runs_are_tied():
    found = ranked([4.5, 3, 3, 0], 80, seed=0, voters=1)
    assert [(found[f"r{n}"].rank, found[f"r{n}"].worst_rank) for n in range(4)] == [(1, 1), (2, 3), (2, 3), (4, 4)]
    few = ranked([3, 0, 0], 3, seed=0, repeats=5, fixed=True)
    assert [(few[f"r{n}"].rank, few[f"r{n}"].worst_rank) for n in range(3)] == [(1, 1), (2, 3), (2, 3)]
    equal = rates([0, 0], 12, 100)
    assert equal["tied"] >= 0.92 and equal["covered"] >= 0.95


def test_unbeaten_and_unconnected_runs_and_many_votes_on_one_task():
    chain = [vote(task, *pair) for task in range(12) for pair in ("ab", "bc")]
    found = preferences([*chain, vote(0, "d", "e", "tie"), vote(0, "a", "elsewhere")], {n: n for n in "abcdef"})
    assert [(own.run, own.group, own.rank, own.worst_rank) for own in found.ranks] == [
        ("a", 1, 1, 1), ("b", 1, 2, 2), ("c", 1, 3, 3), ("d", 2, 1, 2), ("e", 2, 1, 2), ("f", None, None, None),
    ]  # fmt: skip
    first, tied = found.ranks[0], found.ranks[3]
    assert 0 < first.strength < 10 and first.preferred.low < 0.9 < first.preferred.value < 1
    assert (first.won, tied.tied, tied.preferred.value, found.votes, len(found.warnings)) == (12, 1, 0.5, 25, 2)

    crowd = preferences(
        [*(vote(0, "a", "b", voter=str(n)) for n in range(99)), vote(1, "b", "a")], {"a": "a", "b": "b"}
    )
    assert [(own.preferred.value, own.rank, own.worst_rank) for own in crowd.ranks] == [(0.5, 1, 2)] * 2
    assert "these alone" in crowd.warnings[0] and "at least 6" in crowd.warnings[1]
    assert preferences(chain, {"a": "a", "c": "c"}) is None


def test_pairs_are_balanced_never_repeated_and_include_failures(tmp_path):
    with Store(tmp_path) as store:
        extra = [Record(task="t0", repeat=2, ending="outage"), Record(task="t0", condition="faults"), Record(task="x")]
        runs = [save(store, n, trials(1, tasks=3, repeats=2) + extra, [Task("x", n)]).run for n in "abc"]
        pool, votes = Pool(store, runs), []
    while pair := pool.next(votes, "ann"):
        votes.append(Vote(task=pair[0], left=pair[2], right=pair[1], choice="tie", voter="ann", created=0))
        if len(votes) == 9:  # each two runs have met once on each task
            assert set(Counter((v.task, v.left.run, v.right.run) for v in votes).values()) == {1}
            assert pool.next(votes, "bob") not in {v.pair for v in votes}
    assert len({v.pair for v in votes}) == len(votes) == pool.size == 18
    assert (pool.cut_short, pool.revised) == (3, {"x"})
