"""The figures of the evaluation run that a service's live traffic is compared with."""

import time
from itertools import islice
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from surefoot.errors import InputError
from surefoot.metrics.catalogue import Measures
from surefoot.metrics.measure import Measure
from surefoot.monitor.watch.tallies import mix_of
from surefoot.records import Metric, Run, Summary
from surefoot.stats import pooled
from surefoot.store import Store
from surefoot.store.status import RunStatuses
from surefoot.store.watch import Tally, add
from surefoot.studies.tool_results import error_of

_SAME = {
    "pass_rate": "accuracy",
    "calibration": "calibration",
    "cost_per_trace": "cost_per_trial",
    "seconds_median": "seconds_median",
    "seconds_p95": "seconds_p95",
}
_MOST_RECORDS = 1000  # read for their tool errors, which summaries lack
_FRESH_SECONDS = 60


class Evaluation(Struct, frozen=True):
    """The figures of a run's baseline trials. Here `n` counts tasks."""

    run: str
    name: str
    metrics: dict[str, Metric]
    mix: Tally


_remembered: dict[tuple[Path, str], tuple[float, Evaluation]] = {}
_of_failures: dict[tuple[Path, str], bool] = {}


def evaluation_of(store: Store, service: str, named: str | dict[str, str] | None) -> Evaluation | str:
    """Or why there is none. By default it is the last fair run with the service's name, or else the last of all."""
    name = named.get(service) if isinstance(named, dict) else named
    runs = [run for run in store.runs() if run.source in ("run", "import", "gate")]
    fitting = [run for run in runs if (name or service) in (run.id, run.name)]
    if name in (None, "latest") and (name or not fitting):
        fitting = [run for run in runs if run.source != "gate"]
    if not fitting:
        return f'the store has no evaluation named "{name}"' if name else "the store has no evaluation yet"
    if not name and not (fitting := [*islice((run for run in fitting if _is_fair(store, run)), 1)]):
        return 'the runs are unfinished, or have tasks made from failures. Name one as the monitor\'s "evaluation"'
    key = store.folder, fitting[0].id
    if key not in _remembered or _remembered[key][0] < time.monotonic():
        try:
            found = _measure(store, fitting[0])
        except InputError as error:
            return str(error)
        _remembered[key] = time.monotonic() + _FRESH_SECONDS, found
    return _remembered[key][1]


def _is_fair(store: Store, run: Run) -> bool:
    """Tasks that were chosen for having failed in production would make any traffic look good."""
    if RunStatuses(store).of(run).is_unfinished:
        return False
    if (key := (store.folder, run.id)) not in _of_failures:
        _of_failures[key] = any({"trace", "service"} <= task.metadata.keys() for task in store.tasks(run).values())
    return not _of_failures[key]


def _measure(store: Store, run: Run) -> Evaluation:
    trials = [trial for trial in store.summaries(run) if trial.condition == "baseline"]
    measures = Measures(run, trials, store.spends(run))
    metrics = {ours: measures[theirs].metric() for ours, theirs in _SAME.items()}
    kept = measures["compliance"].metric()
    value, low, high = (None if end is None else 1 - end for end in (kept.value, kept.high, kept.low))
    metrics["broken_rules"] = replace(kept, value=value, low=low, high=high)
    metrics["no_answer"] = _share(trials, [trial.ending != "answered" for trial in trials], "it has no trials")
    users = [trial for trial in trials if trial.tools]
    if len(users) > _MOST_RECORDS:
        users = [users[index] for index in np.random.default_rng(0).choice(len(users), _MOST_RECORDS, replace=False)]
    errors = [any(error_of(call) is not None for call in store.record(run, trial.key).tool_calls) for trial in users]
    metrics["tool_errors"] = _share(users, errors, "no trial shows a tool call")
    seen = [trial for trial in trials if trial.tools or trial.tool_calls is not None]
    mix: Tally = {}
    for trial in seen:
        add(mix, mix_of(trial.tools))
    return Evaluation(run.id, run.name, metrics, {name: amount / len(seen) for name, amount in mix.items()})


def _share(trials: list[Summary], happened: list[bool], reason: str) -> Metric:
    if not trials:
        return Metric(None, reason=reason)
    task = np.unique([trial.task for trial in trials], return_inverse=True)[1]
    counts = np.bincount(task, happened).astype(float)
    return Measure(pooled(counts, np.bincount(task).astype(float))).metric()
