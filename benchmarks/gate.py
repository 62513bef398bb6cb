"""How often the gate is wrong, and how many trials it takes, by seeded simulation through its own decision code.

    python benchmarks/gate.py [gates for each cell]

An agent is a pass rate for each task, and its randomness owes nothing to the gate's seed.
"""

import heapq
import itertools
import math
import sys
from collections import Counter
from random import Random

import numpy as np
from scipy.stats import binom

from surefoot.records import Summary
from surefoot.stats.betting import Bet
from surefoot.studies.gate import fixed
from surefoot.studies.gate.claims import Claim, tests_for
from surefoot.studies.gate.result import overall
from surefoot.studies.gate.sequential import Sequential
from surefoot.studies.gate.verdict import secondary_claims

MARGIN, CAP = 0.1, 2000
NO_WORSE = Claim.no_worse("accuracy", MARGIN)
UNDER = secondary_claims(NO_WORSE, ["faults", "prompts", "environment"])
RESULTS = {True: Summary("", "passed"), False: Summary("", "failed")}


def rates(rng, tasks, mean):
    """Beta(mean, 1 - mean), so most tasks nearly always pass or nearly never do. None is the hardest case."""
    return {str(task): 0.5 if mean is None else rng.betavariate(mean, 1 - mean) for task in range(tasks)}


def scaled(old, drop=0.0, to=None):
    mean = sum(old.values()) / len(old)
    return {task: rate * max(0, (mean - drop if to is None else to) / mean) for task, rate in old.items()}


def gate(rng, claim, new, old=None, at_once=1, under=None, same=()):
    """The verdict, and the trials paid for, those in flight at the end included. A failure takes ten times as long.

    `under` gives the new and the old agent under each of the three other conditions. On the tasks in `same` the
    versions are coupled and never diverge, so the new one's trial is free and ends as its twin did.
    """
    agents, claims = {"baseline": (new, old), **(under or {})}, [claim, *(UNDER if under else ())]
    sequential = Sequential(claims, list(new), rng.getrandbits(32), CAP + 1000 * len(under or ()), old_tasks=old or ())
    running, waiting, order, now, paid = [], [], itertools.count(), 0.0, 0
    while not sequential.decided:
        while len(running) < at_once:
            if not waiting and (draw := sequential.draw()):
                waiting = [(draw, True)] * len(draw.old_repeats) + [(draw, False)] * len(draw.repeats)
                waiting = waiting[:1] if draw.task in same else waiting
            if not waiting:
                break
            draw, is_old = waiting.pop()
            passed = rng.random() < agents[draw.condition][is_old][draw.task]
            heapq.heappush(running, (now + rng.random() * (1 if passed else 10), next(order), draw, is_old, passed))
            paid += 1
        if not running:
            break
        now, _, draw, is_old, passed = heapq.heappop(running)
        if draw.task in same:
            sequential.add(draw, RESULTS[passed])
        sequential.add(draw, RESULTS[passed], old=is_old)
    return overall(sequential.checks()), paid


def stored(rng, agent, repeats, condition="baseline"):
    return [
        Summary(task, "passed" if rng.random() < rate else "failed", condition, repeat)
        for task, rate in agent.items()
        for repeat in range(repeats)
    ]


def tally(runs, one, seed):
    rng, verdicts, trials = Random(seed), Counter(), 0
    for _ in range(runs):
        verdict, paid = one(rng)
        verdicts[verdict] += 1
        trials += paid
    return {verdict: verdicts[verdict] / runs for verdict in ("pass", "fail", "undecided")} | {"trials": trials / runs}


def dropped(runs, tasks, mean, drop, at_once=1, method=None):
    def one(rng):
        old = rates(rng, tasks, mean)
        return method(rng, scaled(old, drop), old) if method else gate(rng, NO_WORSE, scaled(old, drop), old, at_once)

    return tally(runs, one, f"{tasks} {mean} {drop} {at_once}")


def stored_against_itself(runs, tasks, repeats):
    def one(rng):
        agent = rates(rng, tasks, 0.5)
        new, old = (stored(rng, agent, count) for count in repeats)
        return fixed.claim_check(NO_WORSE, list(agent), new, old, 1).verdict, 0

    return tally(runs, one, f"stored {tasks} {repeats}")


def with_conditions(runs, tasks, mean, faults_to=None, at_once=1, repeats=None):
    """Each condition has pass rates of its own. The versions differ only under faults, and only with `faults_to`."""

    def one(rng):
        agents = {claim.condition: (own := rates(rng, tasks, mean), own) for claim in (NO_WORSE, *UNDER)}
        if faults_to is not None:
            agents["faults"] = scaled(agents["faults"][1], drop=mean - faults_to), agents["faults"][1]
        if not repeats:
            return gate(rng, NO_WORSE, *agents.pop("baseline"), at_once, agents)
        checks = []
        for claim in (NO_WORSE, *UNDER):
            new, old = (stored(rng, own, repeats[claim.secondary], claim.condition) for own in agents[claim.condition])
            checks.append(fixed.claim_check(claim, list(agents["baseline"][0]), new, old, tests_for(claim, 1, 3)))
        return overall(checks), 0

    return tally(runs, one, f"conditions {tasks} {mean} {faults_to} {at_once} {repeats}")


def threshold(runs, truth, at_once=1, repeats=None):
    claim = Claim.threshold("accuracy", 0.9)

    def one(rng):
        agent = rates(rng, 50, 0.98)
        while sum(agent.values()) / 50 < truth:
            agent = rates(rng, 50, 0.98)
        agent = scaled(agent, to=truth)
        if repeats:
            return fixed.claim_check(claim, list(agent), stored(rng, agent, repeats), (), 1).verdict, 50 * repeats
        return gate(rng, claim, agent, at_once=at_once)

    return tally(runs, one, f"threshold {truth} {at_once} {repeats}")


def fixed_design(mean, drop=MARGIN):
    """The fewest trials at which one exact paired test (the sign test, one-sided at 5%) has 95% power."""
    old = rates(Random(0), 200_000, mean)
    pairs = list(zip(old.values(), scaled(old, drop).values(), strict=True))
    differ = sum(p * (1 - q) + q * (1 - p) for p, q in pairs) / len(pairs)
    for size in range(10, CAP):
        differing = np.arange(size + 1)
        caught = binom.sf(binom.isf(0.05, differing, 0.5), differing, (differ + drop) / (2 * differ))
        if binom.pmf(differing, size, differ) @ np.nan_to_num(caught) >= 0.95:
            return 2 * size
    raise ValueError("no fixed design is small enough")


def weighted_draws(rng, new, old):
    """A challenger: tasks on which the versions have disagreed are drawn more often, and weighed less.

    Like `adaptive_stakes`, it catches more drops in a very flaky suite, but takes more trials in a common case. So
    the gate uses neither.
    """
    tasks, most = list(new), 1.5  # the largest weight; the bets must allow for it
    fails, passes = Bet(0, -most), Bet(-MARGIN, -most)
    drawn, differed = Counter(), Counter()
    for pair in range(CAP // 2):
        if pair % 10 == 0:
            rate = (differed.total() + 1) / (pair + 4)
            spreads = [math.sqrt((differed[task] + 2 * rate) / (drawn[task] + 2)) for task in tasks]
            chances = [1 / most + (1 - 1 / most) * len(tasks) * spread / sum(spreads) for spread in spreads]
        [at] = rng.choices(range(len(tasks)), chances)
        lost = (rng.random() < old[tasks[at]]) - (rng.random() < new[tasks[at]])
        drawn[tasks[at]] += 1
        differed[tasks[at]] += lost != 0
        fails.add(lost / chances[at])
        passes.add(-lost / chances[at])
        if fails.won or passes.won:
            return "fail" if fails.won else "pass", 2 * pair + 2
    return "undecided", CAP


def adaptive_stakes(rng, new, old):
    """A challenger: each stake is the expected gain over its variance so far (aGRAPA). A pass needs 4%, not 5%."""
    tasks, fails, passes, lost_sum, lost_squares, kept_squares = list(new), 1.0, 1.0, 0, 0, 0.0
    for pair in range(CAP // 2):
        task = rng.choice(tasks)
        lost = (rng.random() < old[task]) - (rng.random() < new[task])
        kept = (MARGIN - lost) / (1 - MARGIN)
        expected = max(0.8 * MARGIN, (lost_sum + 20 * MARGIN) / (pair + 20))
        fails *= 1 + min(0.9, expected * (pair + 4) / (lost_squares + 1)) * lost
        passes *= 1 + min(0.9, MARGIN / (1 - MARGIN) * (pair + 4) / (kept_squares + 1)) * kept
        lost_sum, lost_squares, kept_squares = lost_sum + lost, lost_squares + lost**2, kept_squares + kept**2
        if fails >= 20 or passes >= 25:
            return "fail" if fails >= 20 else "pass", 2 * pair + 2
    return "undecided", CAP


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def main():
    runs = int(sys.argv[1]) if sys.argv[1:] else 2000
    print("An agent against itself: the share failed")
    row("Tasks", "One at a time", "16 at once", "Stored, 5 against 5", "1 against 5", "5 against 1")
    for tasks in (10, 50, 200):
        live = [dropped(runs, tasks, 0.5, 0, at_once) for at_once in (1, 16)]
        kept = [stored_against_itself(runs // 4, tasks, repeats) for repeats in ((5, 5), (1, 5), (5, 1))]
        row(tasks, *(f"{result['fail']:.1%}" for result in live + kept))
    print("\n50 tasks: the share failed, mean trials, and the saving on a fixed design sized for 10 points")
    row("Pass rates", "Method", "No drop", "10 points", "30 points", "Fixed design", "Saved at 10", "Saved at 30")
    for mean in (0.5, 0.95, None):
        size = fixed_design(mean)
        for name, method in (("gate", None), ("weighted draws", weighted_draws), ("adaptive stakes", adaptive_stakes)):
            results = [dropped(runs, 50, mean, drop, method=method) for drop in (0, 0.1, 0.3)]
            cells = [f"{result['fail']:.1%}, {result['trials']:.0f}" for result in results]
            row(mean or "all one half", name, *cells, size, *(f"{1 - r['trials'] / size:.0%}" for r in results[1:]))
    print("\nWith faults, prompts and environment compared too: the share failed, and mean trials")
    row("Tasks", "No drop, m = 0.5", "No drop, m = 0.95", "No drop, stored", "Faults 95% to 65%", "The same, stored")
    for tasks in (10, 50, 200):
        live = [with_conditions(runs, tasks, mean, to, 8) for mean, to in ((0.5, None), (0.95, None), (0.95, 0.65))]
        kept = [with_conditions(runs // 4, tasks, *case, repeats=(5, 2)) for case in ((0.5, None), (0.95, 0.65))]
        cells = [f"{result['fail']:.1%}, {result['trials']:.0f}" for result in live]
        row(tasks, *cells[:2], f"{kept[0]['fail']:.1%}", cells[2], f"{kept[1]['fail']:.1%}")
    print("\nA threshold of 0.9: the share passed, and mean trials")
    row("True accuracy", "One at a time", "16 at once", "Stored, 5 repeats")
    for truth in (0.89, 0.9, 0.95, 0.99):
        results = [threshold(runs // 4, truth), threshold(runs // 4, truth, 16), threshold(runs // 4, truth, repeats=5)]
        row(truth, *(f"{result['pass']:.1%}, {result['trials']:.0f}" for result in results))


if __name__ == "__main__":
    main()
