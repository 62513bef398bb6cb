"""Bradley-Terry strengths from games that come in clusters, with intervals and tests whose unit is the cluster.

Player i beats j with chance 1 / (1 + exp(s[j] - s[i])). `wins[t, i, j]` is what i won from j in task t, where a tie
is half a win each. The players must be connected by their games: see `groups`.
"""

from itertools import combinations

import numpy as np

from surefoot.stats.estimator import Floats

PRIOR = 0.01  # of a win, given to each side of each pair that met, so that an unbeaten player's strength is finite
_DRAWS = 2000
_FEWEST_DRAWS = 200
_WORK = 2_000_000  # draws times players cubed, past which there are fewer draws
_EXACT_TASKS = 14
_FLIPS = 20_000


def groups(wins: Floats) -> list[list[int]]:
    """The sets of players that games connect. One who has not played is in none."""
    total = wins.sum(axis=0)
    reach = total + total.T > 0
    for middle in range(len(reach)):
        reach |= np.outer(reach[:, middle], reach[middle])
    return [list(group) for group in sorted({tuple(np.flatnonzero(row).tolist()) for row in reach if row.any()})]


def strengths(wins: Floats) -> Floats:
    """On the log scale, with a mean of 0."""
    total = wins.sum(axis=0)
    return _fit(total + _prior(total))


def chances(strength: Floats) -> Floats:
    """Each player's chance against one of the others, drawn at random."""
    result: Floats = (_beats(strength).sum(axis=-1) - 0.5) / (strength.shape[-1] - 1)
    return result


def chance_intervals(wins: Floats, *, seed: int = 0) -> list[tuple[float, float]]:
    """95% intervals, by reweighting whole tasks as `intervals.py` does.

    The unseen task is one in which the player loses to all that it has met, or for the high end beats them all.
    With two players this is the Gaffke interval of the share won.
    """
    tasks, players = wins.shape[:2]
    draws, rng = min(_DRAWS, max(_FEWEST_DRAWS, _WORK // players**3)), np.random.default_rng(seed)
    prior, fitted = _prior(wins.sum(axis=0)), strengths(wins)
    totals = np.tensordot(rng.exponential(size=(draws, tasks)), wins, 1) + prior
    unseen, rank, intervals = rng.exponential(size=(draws, 1, 1)), round(0.025 * draws) - 1, []
    for player, value in enumerate(chances(fitted)):
        sweep = np.zeros_like(prior)
        sweep[player] = prior[player] > 0
        lows, highs = (np.sort(chances(_fit(totals + unseen * won, fitted))[:, player]) for won in (sweep.T, sweep))
        intervals.append((float(min(lows[rank], value)), float(max(highs[-1 - rank], value))))
    return intervals


def equality_tests(wins: Floats, *, seed: int = 0) -> dict[tuple[int, int], float]:
    """For each pair of players, a two-sided p for their strengths being equal.

    The model is fitted with the two held equal, and each task's pull away from that (its efficient score) has its
    sign flipped. So games against third players count. With two players this is the exact sign-flip test.
    """
    tasks, players = wins.shape[:2]
    total = wins.sum(axis=0)
    total, games = total + _prior(total), wins + wins.transpose(0, 2, 1)
    pairs, pulls = list(combinations(range(players), 2)), []
    for first, second in pairs:
        merge = np.delete(np.eye(players), second, axis=1)
        merge[second, first] = 1
        beats = _beats(merge @ _fit(merge.T @ total @ merge))
        direction = np.linalg.solve(_information(total, beats), np.eye(players)[first] - np.eye(players)[second])
        pulls.append((wins - games * beats).sum(axis=2) @ direction)
    pull, rng = np.array(pulls).T, np.random.default_rng(seed)
    reach = np.abs(pull.sum(axis=0)) - 1e-9 * (1 + np.abs(pull).sum(axis=0))  # rounding must not break a tie
    if tasks <= _EXACT_TASKS:
        signs = 1.0 - 2 * (np.arange(2**tasks)[:, None] >> np.arange(tasks) & 1)
        p = (np.abs(signs @ pull) >= reach).mean(axis=0)
    else:
        batches = (1.0 - 2 * rng.integers(2, size=(1000, tasks), dtype=np.int8) for _ in range(_FLIPS // 1000))
        p = (1 + sum((np.abs(signs @ pull) >= reach).sum(axis=0) for signs in batches)) / (1 + _FLIPS)
    return dict(zip(pairs, p.tolist(), strict=True))


def _prior(total: Floats) -> Floats:
    return np.where(total + total.T > 0, PRIOR, 0.0)


def _beats(strength: Floats) -> Floats:
    result: Floats = 1 / (1 + np.exp(strength[..., None, :] - strength[..., :, None]))
    return result


def _information(total: Floats, beats: Floats) -> Floats:
    """With 1 added throughout, which pins the mean strength and makes it invertible."""
    weights = (total + total.swapaxes(-1, -2)) * beats * beats.swapaxes(-1, -2)
    result: Floats = np.eye(total.shape[-1]) * weights.sum(axis=-1)[..., None] - weights + 1
    return result


def _fit(total: Floats, start: Floats | None = None) -> Floats:
    """Newton's method, on one table of wins or a stack of them. Steps are held short of where it could overshoot."""
    strength = np.zeros(total.shape[:-1]) + (0 if start is None else start)
    games = total + total.swapaxes(-1, -2)
    met = games > 0
    for _ in range(500):
        beats = _beats(strength)
        step = np.linalg.solve(_information(total, beats), (total - games * beats).sum(axis=-1)[..., None])[..., 0]
        widest = (met * np.abs(step[..., None] - step[..., None, :])).max(axis=(-1, -2))[..., None]
        strength += step / np.maximum(widest, 1)
        if widest.max() < 1e-5:  # convergence is quadratic, so what is left is about the square of this
            return strength
    raise ArithmeticError("the Bradley-Terry fit did not converge")
