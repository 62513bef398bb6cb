import numpy as np
import pytest

from surefoot.stats import interval, retries

# The example of Stroebl, Kapoor and Narayanan: easy and hard tasks, and a verifier that passes a quarter of the wrong.
SUCCESS, SHARE = np.array([0.87, 0.13]), np.array([0.58, 0.42])
CHANCES = np.array([SUCCESS, 0.25 * (1 - SUCCESS), 0.75 * (1 - SUCCESS)]).T
RIGHT, WRONG = {1: 0.559, 2: 0.644, 5: 0.698}, {1: 0.110, 2: 0.172, 5: 0.253}


def sample(rng, tasks, repeats):
    return retries.Tallies(*rng.multinomial(repeats, CHANCES[rng.choice(2, tasks, p=SHARE)]).T.astype(float))


def test_known_chances_give_the_known_curves_ceiling_and_best_attempts():
    tallies = retries.Tallies(*(np.repeat(CHANCES, [58, 42], axis=0) * 1e9).T)
    shares = [retries.after(tallies, k) for k in range(11)]
    assert {k: round(shares[k].right.mean(), 3) for k in RIGHT} == RIGHT
    assert {k: round(shares[k].wrong.mean(), 3) for k in WRONG} == WRONG
    assert round(retries.ceiling(tallies).value, 3) == 0.716
    assert [retries.best_attempts([s.reward(c).mean() for s in shares]) for c in (0.7, 1, 2, 8)] == [3, 2, 1, 0]


def test_five_repeats_give_unbiased_curves_where_observed_shares_would_not():
    tallies = sample(np.random.default_rng(0), 400_000, 5)
    for k in RIGHT:
        shares = retries.after(tallies, k)
        assert (shares.right.mean(), shares.wrong.mean()) == pytest.approx((RIGHT[k], WRONG[k]), abs=0.002)
    plug_in = tallies.right / 5 * sum((tallies.rejected / 5) ** k for k in range(5))
    assert plug_in.mean() < RIGHT[5] - 0.01


def test_intervals_cover_the_truth():
    rng, covered = np.random.default_rng(1), []
    for _ in range(100):
        tallies = sample(rng, 50, 5)
        estimators = (*retries.after(tallies, 5).estimators()[:2], retries.ceiling(tallies))
        ends = map(interval, estimators)
        covered.append([low <= true <= high for (low, high), true in zip(ends, (0.698, 0.253, 0.716), strict=True)])
    assert np.mean(covered, axis=0).min() >= 0.93
