"""How often `compare` is wrong, and whether its advice holds, by seeded simulation through its own decision code.

    python benchmarks/compare.py [comparisons for each cell]

An agent is a pass rate for each task, drawn from Beta(m, 1 - m).
"""

import sys
from random import Random
from statistics import fmean, median

from surefoot.records import Run, Summary
from surefoot.studies.compare.compare import task_changes
from surefoot.studies.compare.differences import PairedRuns, Version
from surefoot.studies.compare.evidence_needed import settling
from surefoot.studies.plan import Assumed, needs_of

RUN = Run(id="made up", name="made up", created=0, source="import")


def pair(rng, tasks, repeats, mean=0.5, change=lambda rng, rate: rate):
    rates = [rng.betavariate(mean, 1 - mean) for _ in range(tasks)]
    sides = [
        [
            Summary(str(task), "passed" if rng.random() < rate else "failed", repeat=repeat)
            for task, rate in enumerate(own)
            for repeat in range(times)
        ]
        for own, times in zip((rates, [change(rng, rate) for rate in rates]), repeats, strict=True)
    ]
    return PairedRuns(*(Version(RUN, trials) for trials in sides), map(str, range(tasks)))


def evenly(drop, mean=0.5):
    return lambda rng, rate: rate * (1 - drop / mean)


def outright(drop, mean=0.5):
    return lambda rng, rate: 0.0 if rng.random() < drop / mean else rate


def share(runs, seed, happened):
    rng = Random(seed)
    return fmean(bool(happened(rng)) for _ in range(runs))


def false_alarms(runs, tasks, repeats, mean):
    return share(
        runs, f"{tasks} {repeats} {mean}", lambda rng: pair(rng, tasks, repeats, mean).difference("accuracy").sign
    )


def falsely_named(runs, tasks, repeats):
    return share(runs, f"named {tasks} {repeats}", lambda rng: task_changes(pair(rng, tasks, repeats))[0])


def caught_and_covered(runs, tasks, repeats, change, drop):
    rng = Random(f"{tasks} {repeats} {drop}")
    found = [pair(rng, tasks, repeats, change=change(drop)).difference("accuracy") for _ in range(runs)]
    return fmean(each.sign < 0 for each in found), fmean(each.metric.low <= -drop <= each.metric.high for each in found)


def advised_tasks(runs, tasks, repeats, drop):
    """The tasks that `compare` asks for in all, where it was undecided having seen about the true difference."""
    rng, advised = Random(0), []
    while len(advised) < runs:
        found = (made := pair(rng, tasks, repeats, change=evenly(drop))).difference("accuracy")
        if not found.sign and abs(found.metric.value + drop) < drop / 8:
            advised.append(tasks + settling(made, "accuracy", found, 0).more_tasks)
    return round(median(advised))


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def main():
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("An agent against itself: the share called different, the worse of accuracies 0.5 and 0.9")
    row("Tasks", "1 against 1", "5 against 5", "1 against 5", "Any task called changed, 5 against 5", "20 against 20")
    for tasks in (10, 50, 200):
        alarms = [max(false_alarms(runs, tasks, k, mean) for mean in (0.5, 0.9)) for k in ((1, 1), (5, 5), (1, 5))]
        row(tasks, *alarms, falsely_named(runs, tasks, (5, 5)), falsely_named(runs // 2, tasks, (20, 20)))
    print("\nA drop of 10 points at 5 repeats: the share caught, and the share of intervals that cover it")
    row("Tasks", "On every task: caught", "Covered", "On a few: caught", "Covered")
    for tasks in (10, 50, 200):
        row(tasks, *(x for how in (evenly, outright) for x in caught_and_covered(runs, tasks, (5, 5), how, 0.1)))
    print("\nFollowing the advice, for a drop of 10 points")
    needed = advised_tasks(20, 20, (5, 5), 0.1)
    row("compare", f"{needed} tasks, 5 repeats", caught_and_covered(runs, needed, (5, 5), evenly, 0.1)[0])
    for tasks in (None, 150):
        need = needs_of(Assumed(accuracy=0.5, tasks=tasks), (), (0.1,)).claims[0]
        caught = caught_and_covered(runs, need.tasks, (need.repeats,) * 2, outright, 0.1)[0]
        row("plan", f"{need.tasks} tasks, {need.repeats} repeats", caught)


if __name__ == "__main__":
    main()
