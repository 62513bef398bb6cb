"""How the web app's pages slow down as a store grows from 1,000 trials to 100,000.

python benchmarks/pages.py [STARTS]

The small store has two scripted runs of 500 trials, five a task, and 20 labels on the newer. It grows in two ways: to
200 such runs, and to two runs of 50,000. Each is served by the real command, once a tiny pair of runs has made the
server load its libraries. A first visit is timed until the page itself arrives, through any "working" pages, and is
the median over several starts of the server (3 unless given). A later visit is the median of many, each to another page
of the grid and another transcript.

The server works ahead on large runs that are finished. "Worked ahead" waits until it says that it has. For "cold", each
run is marked as one trial short, so that it does not. Small runs are never worked ahead, so both are set against a
cold visit to the small store.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from random import Random

from msgspec.structs import replace

from surefoot.records import Message, ModelCall, Record, Run, Task, ToolCall, Usage
from surefoot.records.labels import Label
from surefoot.store import Store
from surefoot.store.labels import Labels

SMALL, LARGE = 100, 10_000  # tasks in a run
REPEATS = 5
LABELS = 20
VISITS = 5  # later ones, at each start
MOST = 3.0
PAGES = {
    "runs": "/",
    "profile": "/runs/{new}",
    "grid": "/runs/{new}/trials?page={page}",
    "grid, flaky": "/runs/{new}/trials?filter=flaky",
    "transcript": "/runs/{new}/trial?task=t{task}&repeat=3",
    "explain": "/runs/{new}/explain",
    "leaderboard": "/leaderboard?run={old}&run={new}",
    "comparison": "/compare?old={old}&new={new}",
    "label": "/runs/{new}/label",
    "criteria": "/runs/{new}/criteria",
}


def save(store, name, tasks):
    fault_seed, run = Random(name), Run(id=name, name=name, created=time.time())
    usage = Usage(model_calls=1, input_tokens=400, output_tokens=30, total_tokens=430, cost=0.001, cost_floor=0.001)
    with store.transaction():
        store.save_run(run)
        for number in range(tasks):
            task = Task(f"t{number}", f"Where is order {number}?", "shipped")
            store.save_tasks(run, [task])
            for repeat in range(REPEATS):
                passed = fault_seed.random() < (0.5, 0.7, 0.9, 1)[number % 4]
                error = "timed out" if not passed and fault_seed.random() < 0.5 else None
                events = (
                    ModelCall(model="scripted", messages=(Message("user", task.input),), usage=usage),
                    ToolCall(name="get_order", arguments={"id": number}, result={"status": "shipped"}, error=error),
                )
                record = Record(
                    task=task.id,
                    repeat=repeat,
                    outcome="passed" if passed else "failed",
                    output="shipped" if passed else "lost",
                    confidence=round(fault_seed.uniform(0.3 + 0.3 * passed, 1), 2),
                    seconds=fault_seed.uniform(1, 3),
                    usage=usage,
                    tool_call_count=1,
                    events=events,
                )
                store.save_trial(run, record, task)


def build(folder, tasks, others=0):
    with Store(folder) as store:
        for name, size in ({"a": 10, "b": 10} | {f"r{n}": tasks for n in range(others)}).items():
            save(store, name, size)
        for name in ("old", "new"):
            save(store, name, tasks)
        for run, size in (("b", 10), ("new", tasks)):
            common = {"run": run, "labeller": "scripted", "sample": "random", "drawn_from": size * REPEATS}
            for n in range(LABELS):
                Labels(store).add(Label(task=f"t{n % 10}", repeat=n // 10, passed=n % 3 > 0, created=n, **common))
    return folder


def plan(folder, trials):
    with Store(folder) as store:
        for name in ("old", "new"):
            store.save_run(replace(store.find(name), planned=trials))


@contextmanager
def serving(folder):
    words = [sys.executable, "-m", "surefoot", "serve", "--port", "0", "--json", "--store", folder]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = json.loads("".join(server.stdout.readline() for _ in range(3)))["url"]
            yield HTTPConnection(url.removeprefix("http://")), server.stderr
        finally:
            server.terminate()


def visit(connection, path):
    began = time.perf_counter()
    while True:
        connection.request("GET", path)
        reply = connection.getresponse()
        body = reply.read()
        if reply.status != 202:
            assert reply.status == 200, (path, body)
            return time.perf_counter() - began


def measure(folder, tasks, *, ahead=False):
    """Each page's first visit and later ones, and how long the server worked ahead."""
    fault_seed, began = Random(0), time.perf_counter()

    def address(path):
        return path.format(
            old="old", new="new", page=fault_seed.randint(1, tasks // 50), task=fault_seed.randrange(tasks)
        )

    with serving(folder) as (connection, said):
        if ahead:
            next(line for line in said if line.startswith("Worked out"))
        waited = time.perf_counter() - began
        for path in PAGES.values():
            visit(connection, path.format(old="a", new="b", page=1, task=0))
        return {name: [visit(connection, address(p)) for _ in range(1 + VISITS)] for name, p in PAGES.items()}, waited


def report(title, small, large, visits):
    """Whether every page is within the limit."""
    print(f"\n{title}\n{'ms':12}{'1,000':>10}{'100,000':>10}{'ratio':>8}")
    over = []
    for name in PAGES:
        a, b = (statistics.median(t for times, _ in starts for t in times[name][visits]) for starts in (small, large))
        print(f"{name:12}{1000 * a:10,.1f}{1000 * b:10,.1f}{b / a:8.1f}")
        over += [name] * (b / a > MOST)
    print(f"Over the limit of {MOST:.0f}: {'; '.join(over) or 'none'}.")
    return not over


def main(starts=3):
    small, many, ahead, cold = [], [], [], []
    with tempfile.TemporaryDirectory() as folder:
        few = build(Path(folder, "small"), SMALL)
        more = build(Path(folder, "many"), SMALL, others=2 * LARGE // SMALL - 2)
        large = build(Path(folder, "large"), LARGE)
        for start in range(starts):
            print(f"Start {start + 1} of {starts}", file=sys.stderr)
            small.append(measure(few, SMALL))
            many.append(measure(more, SMALL))
            plan(large, LARGE * REPEATS)
            ahead.append(measure(large, LARGE, ahead=True))
            plan(large, LARGE * REPEATS + 1)
            cold.append(measure(large, LARGE))
    first, later, waited = slice(1), slice(1, None), statistics.median(seconds for _, seconds in ahead)
    met = [
        report("(a) 100 times as many runs: first visit", small, many, first),
        report(f"(b) Runs 100 times as large: first visit, worked ahead for {waited:.0f} s", small, ahead, first),
        report("(b) Runs 100 times as large: later visits", small, cold, later),
    ]
    report("(b) Runs 100 times as large: first visit, cold (not in the exit status)", small, cold, first)
    return not all(met)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
