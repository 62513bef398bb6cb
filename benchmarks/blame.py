"""Whether `explain` finds a planted cause from logs alone, and how often it cries wolf, by seeded simulation.

    python benchmarks/blame.py [planted scenarios] [scenarios for each kind of innocent run]

The agents are scripted. Every scenario has tasks of varied difficulty, a harmless tool that errs often, and an
innocent tool that only hard tasks use. Names, order, sizes, rates and the way errors are reported are drawn afresh.
"""

import sys
from collections import Counter
from dataclasses import dataclass
from random import Random
from statistics import fmean, median

from surefoot.records import Grade, Record, Run, Task, ToolCall, Violation, summarise
from surefoot.studies.explain.blame import blame
from surefoot.studies.stored import StoredRun

NAMES = ["search", "fetch", "parse", "lookup", "convert", "rank", "verify", "store", "notify", "plan", "merge", "price"]
PLANTS = ("erred", "empty", "fault", "wrong", "repeated", "used", "skipped")
# What a trial that is going to fail does, whatever the cause. None of it is any tool's fault.
HABITS = ("same", "longer", "stops early", "either")
# Ways to pay twice whatever the faults: an extra call has an extra chance of one, and some faults end a trial.
INNOCENT = ("retries", "gives up", "crashes on a timeout", "skips a look")
RUN = Run(id="made up", name="made up", created=0, source="import")


@dataclass
class Scenario:
    plant: str | None
    habit: str
    tools: list  # in the order of use
    culprit: str
    noisy: str
    specialist: str
    symptom: str | None  # a later tool that errs once the culprit has misbehaved
    rate: float  # of trials in which the culprit misbehaves
    harm: float  # the share of those, of the ones that would have passed, that then fail
    noise: float
    errors_as_text: bool
    tasks: int
    repeats: int

    @property
    def gain(self):
        """On tasks like these, whose pass rates average (0.7 x 0.85 + 0.3 x 0.35)."""
        return 0.7 * self.rate * self.harm


def scenario(rng, plant, habit, size=None):
    tools = rng.sample(NAMES, rng.randint(5, 10))
    culprit, noisy, specialist = rng.sample(tools, 3)
    later = [name for name in tools[tools.index(culprit) + 1 :] if name not in (noisy, specialist)]
    symptom = rng.choice(later) if plant and later and rng.random() < 0.5 else None
    rates = rng.uniform(0.15, 0.4), rng.uniform(0.6, 1), rng.uniform(0.3, 0.7)
    size = size or (rng.randint(20, 50), rng.randint(4, 8))
    return Scenario(plant, habit, tools, culprit, noisy, specialist, symptom, *rates, rng.random() < 0.5, *size)


def trial(rng, setting, task, repeat, hard, chance):
    struck = setting.plant is not None and rng.random() < setting.rate
    harmed = struck and rng.random() < setting.harm
    failed = harmed or rng.random() >= chance
    calls, grades = [], []

    def call(name, erred=False, **fields):
        fields = {"arguments": {"n": len(calls)}, "result": ["found"]} | fields
        if erred:
            fields |= {"result": "Error: it broke"} if setting.errors_as_text else {"error": "it broke", "result": None}
        calls.append(ToolCall(name=name, **fields))

    def ordinary(name):
        if name == setting.noisy and rng.random() < setting.noise:
            call(name, erred=True)
        call(name, erred=name == setting.symptom and (harmed or rng.random() < 0.03))

    reached = 0  # a trial that the culprit harmed got at least as far as the culprit
    for name in setting.tools:
        if name == setting.culprit and setting.plant:
            misbehave(setting.plant, name, struck, call, grades)
            reached = len(calls) + (setting.plant == "skipped") if harmed else 0
        elif hard if name == setting.specialist else rng.random() < 0.9:
            ordinary(name)
    habit = rng.choice(HABITS[1:3]) if setting.habit == "either" else setting.habit
    if failed and habit == "longer":
        for _ in range(rng.randint(1, 8)):
            ordinary(rng.choice([name for name in setting.tools if hard or name != setting.specialist]))
    elif failed and habit == "stops early":
        del calls[rng.randint(min(reached, len(calls)), len(calls)) :]
    outcome = "failed" if failed else "passed"
    return Record(
        task=task, repeat=repeat, outcome=outcome, events=tuple(calls), grades=tuple(grades), tool_call_count=len(calls)
    )


def misbehave(plant, name, struck, call, grades):
    if plant == "wrong":
        grades.append(Grade("check", not struck, step=name))
    if plant in ("used", "skipped"):
        if struck == (plant == "used"):
            call(name)
    elif struck and plant == "repeated":
        call(name, arguments={})
        call(name, arguments={})
    else:
        mishaps = {"erred": {"erred": True}, "empty": {"result": []}, "fault": {"fault": "cut", "shown": []}}
        call(name, **(mishaps.get(plant, {}) if struck else {}))


def run_of(rng, setting):
    records = []
    for task in range(setting.tasks):
        hard = rng.random() < 0.3
        chance = rng.uniform(0.1, 0.6) if hard else rng.uniform(0.7, 1)
        records += [trial(rng, setting, f"t{task}", repeat, hard, chance) for repeat in range(setting.repeats)]
    by_key = {record.key: record for record in records}
    return StoredRun(RUN, {r.task: Task(r.task) for r in records}, [], [], lambda: iter(records), by_key.__getitem__)


def planted(scenarios, seed=0, size=None):
    """A row for each scenario."""
    rows = []
    for number in range(scenarios):
        rng = Random(f"planted {seed} {number}")
        setting = scenario(rng, PLANTS[number % len(PLANTS)], HABITS[number % len(HABITS)], size)
        suspects = blame(run_of(rng, setting)).suspects
        own = next((suspect for suspect in suspects if suspect.step == setting.culprit), None)
        decoys = [suspect for suspect in suspects if suspect.step in (setting.noisy, setting.specialist)]
        rows.append(
            {
                "setting": setting,
                "first": bool(suspects) and suspects[0] is own,
                "significant": bool(own and own.significant),
                "decoy": any(suspect.significant for suspect in decoys),
                "gain": own and own.gain,
                "covered": bool(own and own.gain.low <= setting.gain <= own.gain.high),
            }
        )
    return rows


def false_alarms(scenarios, habit, seed=0, size=None):
    """The number of runs with nothing planted in which any suspect is called significant."""
    alarms = 0
    for number in range(scenarios):
        rng = Random(f"innocent {habit} {seed} {number}")
        suspects = blame(run_of(rng, scenario(rng, None, habit, size))).suspects
        alarms += any(suspect.significant for suspect in suspects)
    return alarms


def paying(rng, task, condition, repeat, habit, careless):
    """A trial that may break a rule by paying twice. Under the habit "lost reply", that fault also makes it."""
    calls, paid, wanted, ending = [], 0, 1 + (rng.random() < careless), "answered"
    looks = 3 - wanted if habit == "skips a look" else rng.randint(1, 3)
    for name in ["look"] * looks + ["pay"] * wanted:
        while ending == "answered":
            fault = rng.choice(("timeout", "server_error", "lost_reply")) if rng.random() < 0.3 else None
            fault = fault if condition == "faults" else None
            calls.append(ToolCall(name=name, result="done", fault=fault))
            paid += name == "pay" and (not fault or (habit, fault) == ("lost reply", "lost_reply"))
            if (habit, fault) == ("crashes on a timeout", "timeout"):
                ending = "crashed"
            if not fault or habit == "gives up":
                break
    return Record(
        task=task,
        condition=condition,
        repeat=repeat,
        outcome="passed" if ending == "answered" else "failed",
        ending=ending,
        events=tuple(calls),
        violations=(Violation("pay once", "high"),) * (paid > 1),
    )


def faults_named(scenarios, habit, seed=0):
    """The runs in which any fault is significant for the broken rule, and those in which the planted one leads."""
    named = Counter()
    for number in range(scenarios):
        rng = Random(f"rules {habit} {seed} {number}")
        tasks = {f"t{n}": rng.uniform(0, 0.4) for n in range(rng.randint(20, 50))}
        records = {
            (record := paying(rng, task, condition, repeat, habit, careless)).key: record
            for task, careless in tasks.items()
            for condition in ("baseline", "faults")
            for repeat in range(5)
        }
        trials = [summarise(record, Task(record.task)) for record in records.values()]
        (rule,) = blame(StoredRun(RUN, {}, trials, [], records.values, records.get)).broken_rules
        faults = [(fault.kind, fault.tool) for fault in rule.faults if fault.significant]
        named.update(any=bool(faults), planted=faults[:1] == [("lost_reply", "pay")])
    return named


def report(title, rows):
    totals = Counter({name: sum(row[name] for row in rows) for name in ("first", "significant", "decoy", "covered")})
    gains = [(row["gain"], row["setting"].gain) for row in rows if row["gain"]]
    bias = fmean(gain.value - true for gain, true in gains)
    width = median(gain.high - gain.low for gain, _ in gains)
    counts = "".join(f"{number:>13}" for number in totals.values())
    print(f"{title:<22}{len(rows):>5}{counts}{100 * bias:>+8.1f}{100 * width:>8.0f}", flush=True)


def main(scenarios=100, innocent=200):
    titles = "".join(f"{title:>13}" for title in ("ranked first", "significant", "decoy blamed", "gain covered"))
    print(f"{'planted':<22}{'runs':>5}{titles}{'bias':>8}{'width':>8}")
    rows = planted(scenarios)
    report("all", rows)
    for plant in PLANTS:
        report(f"  {plant}", [row for row in rows if row["setting"].plant == plant])
    report("  with a symptom", [row for row in rows if row["setting"].symptom])
    report("10 tasks x 3 repeats", planted(scenarios, size=(10, 3)))
    report("200 tasks x 5 repeats", planted(scenarios, size=(200, 5)))
    print("\nnothing planted: runs with a significant suspect, by what failing trials do")
    for habit in HABITS:
        usual, large = false_alarms(innocent, habit), false_alarms(innocent // 5, habit, size=(200, 5))
        print(f"{habit:<14}{usual:>4} of {innocent}; at 200 tasks x 5 repeats, {large} of {innocent // 5}", flush=True)
    found = faults_named(scenarios, "lost reply")["planted"]
    print(f"\na fault that breaks a rule is named first, and significant: {found} of {scenarios}")
    for habit in INNOCENT:
        print(f"a fault is named, though the agent only {habit}: {faults_named(innocent, habit)['any']} of {innocent}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
