"""Votes drawn from planted strengths. Run it for the rates in the docs: python tests/simulated_votes.py"""

from itertools import combinations, product

import numpy as np

from surefoot.records.taste import Vote, VoteSide
from surefoot.studies.preferences.ranking import preferences


def ranked(strengths, tasks, seed, *, voters=3, spread=1.0, met=1.0, repeats=2, fixed=False):
    """Each run has its good and bad tasks and trials, which every voter sees alike, so votes are far from independent.

    `met` is the chance that two runs are compared on a task. With `fixed` tasks, the strengths are those on each.
    """
    rng, votes = np.random.default_rng(seed), []
    for task in range(tasks):
        quality = np.array(strengths)[:, None] + spread * rng.normal(size=(len(strengths), 1)) * (not fixed)
        quality = quality + spread * rng.normal(size=(len(strengths), repeats)) / 2
        for a, b in (pair for pair in combinations(range(len(strengths)), 2) if rng.random() < met):
            for repeat, voter in product(range(repeats), range(voters)):
                lead = quality[a, repeat] - quality[b, repeat] + rng.logistic()
                choice = "tie" if abs(lead) < 0.2 else "left" if lead > 0 else "right"
                sides = {"left": VoteSide(f"r{a}", repeat), "right": VoteSide(f"r{b}", repeat)}
                votes.append(Vote(task=f"t{task}", choice=choice, voter=f"v{voter}", created=0, **sides))
    found = preferences(votes, {f"r{n}": f"r{n}" for n in range(len(strengths))})
    return {own.run: own for own in found.ranks}


def rates(strengths, tasks, draws, **options):
    """How often: unequal runs were in order; all of them were separated; all equal runs were tied; intervals held."""
    pairs = list(combinations(range(len(strengths)), 2))
    rng, size = np.random.default_rng(0), 200_000
    noise = rng.logistic(size=size) + options.get("spread", 1.0) * (
        0.5 if options.get("fixed") else 2.5
    ) ** 0.5 * rng.normal(size=size)
    wins = [
        [np.mean((np.sign(a - b + noise) * (abs(a - b + noise) >= 0.2) + 1) / 2) for b in strengths] for a in strengths
    ]
    truth, results = (np.sum(wins, axis=1) - np.diag(wins)) / (len(strengths) - 1), []
    for seed in range(draws):
        found = ranked(strengths, tasks, seed, **options)
        runs = [found[f"r{n}"] for n in range(len(strengths))]
        unequal = [(runs[a], runs[b]) for a, b in pairs if strengths[a] > strengths[b]]
        ordered = all(a.strength > b.strength for a, b in unequal)
        apart = ordered and all(b.run not in a.tied_with for a, b in unequal)
        tied = all(runs[b].run in runs[a].tied_with for a, b in pairs if strengths[a] == strengths[b])
        held = np.mean([run.preferred.low <= true <= run.preferred.high for run, true in zip(runs, truth, strict=True)])
        results.append((ordered, apart, tied, held))
    return dict(zip(("ordered", "separated", "tied", "covered"), np.mean(results, axis=0).tolist(), strict=True))


if __name__ == "__main__":
    for strengths, tasks, met in [
        ([0, 0], 30, 1), ([0, 0, 0, 0], 30, 1), ([2, 0, 0, -2], 30, 0.5), ([3, 2, 1, 0], 30, 1), ([3, 2, 1, 0], 100, 1),
    ]:  # fmt: skip
        print(strengths, tasks, met, rates(strengths, tasks, 400, met=met), flush=True)
    for strengths in ([0, 0], [2, 0, 0, -2], [2, 0]):
        print(strengths, "3 tasks, 5 repeats", rates(strengths, 3, 400, repeats=5, fixed=True), flush=True)
