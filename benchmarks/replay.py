"""How often replay finds the planted step of a ten-step trial, and with how many trials.

Real agents run against a scripted provider on loopback, whose replies go wrong by chance at one step. The search
alone is also simulated, on more shapes and where no step is to blame.

python benchmarks/replay.py [scenarios]
"""

import json
import re
import sys
import tempfile
from pathlib import Path
from random import Random
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from provider import Provider, Say

from surefoot.runner.event_loop import block_on
from surefoot.runner.progress import Observer
from surefoot.runner.run_suite import run_suite
from surefoot.store import Store
from surefoot.studies.explain.refs import TrialRef
from surefoot.studies.explain.replay.replayer import TRIALS_EACH, Replayer, ReplayOptions
from surefoot.studies.explain.replay.search import StepSearch
from surefoot.studies.stored import read_run
from surefoot.suite import load_suite

STEPS = 10
OWN_LOOP = """
import surefoot

@surefoot.tool(writes=False)
def move(how: str, folder: str) -> str:
    return f"moved {how}"

async def answer(input, trial):
    return await trial.model.run(input, tools=[move])
"""
# It knows nothing of Surefoot but where its scratch folder is. Its tool works only in that folder.
OPENAI = """
import datetime, json, pathlib, openai

client = openai.OpenAI()
TOOLS = [{"type": "function", "function": {"name": "move", "parameters": {"type": "object"}}}]

def move(how, folder):
    (pathlib.Path(folder) / "moves").write_text(how)
    return f"moved {how}"

def answer(input, trial):
    system = f"It is {datetime.datetime.now().isoformat()}. Work in {trial.workdir} only."
    messages = [{"role": "system", "content": system}, {"role": "user", "content": input}]
    while True:
        message = client.chat.completions.create(model="big", messages=messages, tools=TOOLS).choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message)
        for call in message.tool_calls:
            result = move(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
"""


def scenario(number):
    """The planted step, its chance of going wrong, that of each other step, and that of recovering."""
    rng = Random(number)
    return 1 + number % STEPS, rng.choice([0.3, 0.5, 0.7]), rng.choice([0, 0.01, 0.03]), rng.choice([0, 0, 0.05])


def model(seed):
    """Nine tool calls and an answer. The question is the number of a scenario."""
    rng = Random(seed)

    def reply(asked):
        planted, chance, slip, recovery = scenario(int(asked.question))
        step = len(asked.results) + 1
        wrong = rng.random() < (chance if step == planted else slip)
        if step == STEPS:
            lost = "moved wrongly" in asked.results and rng.random() >= recovery
            return Say("no" if wrong or lost else "ok")
        folder = re.search(r"Work in (\S+)", asked.body.decode())
        return Say(calls=[("move", {"how": "wrongly" if wrong else "well", "folder": folder[1] if folder else ""})])

    return reply


def first_error(record):
    wrong = ("wrongly" in str(call.reply) or call.reply.text == "no" for call in record.model_calls)
    return next((step for step, is_wrong in enumerate(wrong, 1) if is_wrong), None)


def measure(code, mode, scenarios):
    """For each scenario with a trial that failed at the planted step: that step, the step found, and the trials."""
    with tempfile.TemporaryDirectory() as folder, Provider(model(0)) as provider, Store(Path(folder, "store")) as store:
        suite = {
            "tasks": [{"id": str(n), "input": str(n), "expected": "ok"} for n in range(scenarios)],
            "agent": {"python": f"agent_{mode}.py:answer", "mode": mode},
            "model": "acme/big",
            "providers": {"acme": {"base_url": provider.url}},
            "repeats": 12,
            "conditions": {},
            "confidence": False,
            "concurrency": 1,
        }
        Path(folder, f"agent_{mode}.py").write_text(code)
        Path(folder, "surefoot.yaml").write_text(json.dumps(suite))
        run = read_run(store, block_on(run_suite(load_suite(folder), store, None, None, Observer())).run)
        failed = {
            record.task: record
            for record in run.records()
            if record.outcome == "failed" and first_error(record) == scenario(int(record.task))[0]
        }
        for record in failed.values():
            wanted = ReplayOptions(trial=str(TrialRef.of(record)), allow_writes=True)
            (replay,) = block_on(Replayer(store, run, wanted).run(Observer())).replayed
            provider.asked.clear()
            yield first_error(record), replay.culprit and replay.culprit.step, replay.trials


def simulate(rates, rng):
    """The step that the search names where a trial that keeps k replies passes at `rates[k]`, and its trials."""
    search, trials = StepSearch(len(rates) - 1), 0
    while (batch := search.next()) and trials + len(batch) < TRIALS_EACH:
        search.add(batch, [rng.random() < rates[kept] for kept in batch])
        trials += len(batch)
    return search.found, trials


def simulated(before, after, searches, steps=STEPS):
    """With `before` equal to `after` nothing is planted."""
    rng = Random(0)
    for number in range(searches):
        planted = 1 + number % steps
        rates = [before] * planted + [after] * (steps + 1 - planted)
        yield planted if before != after else None, *simulate(rates, rng)


def summary(name, results):
    planted, found, trials = zip(*results, strict=True)
    right = sum(step is not None and step == named for step, named in zip(planted, found, strict=True))
    wrong = len(found) - found.count(None) - right
    return (
        f"{name:<34}{len(found):>6}{right / len(found):>8.1%}{wrong / len(found):>8.1%}"
        f"{found.count(None) / len(found):>14.1%}{median(trials):>8.0f}{max(trials):>6}"
    )


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 50
    print(f"{'':<34}{'n':>6}{'found':>8}{'wrong':>8}{'undetermined':>14}{'median':>8}{'most':>6} trials")
    for before, after in [(0.9, 0), (0.5, 0), (0.3, 0), (0.15, 0), (0.7, 0.1), (0.5, 0.5), (0.2, 0.2), (0, 0)]:
        print(summary(f"simulated, {before:.0%} falls to {after:.0%}", simulated(before, after, 500)), flush=True)
    print(summary("simulated, 50% to 0%, 40 steps", simulated(0.5, 0, 500, 40)), flush=True)
    print(summary("trial.model.run", measure(OWN_LOOP, "shared", count)), flush=True)
    print(summary("openai, with a time and a path", measure(OPENAI, "worker", count)), flush=True)
