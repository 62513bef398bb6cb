"""`stress`."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from surefoot.api.common import FilePath, SuiteSource, plannable, watching
from surefoot.api.saving import save_views
from surefoot.errors import InputError, require_counts
from surefoot.records.values import masked
from surefoot.report.text import command_line
from surefoot.runner.event_loop import block_on
from surefoot.runner.suites import open_suite
from surefoot.store import Store
from surefoot.studies.stress.harm import PASSED
from surefoot.studies.stress.result import StressResult
from surefoot.studies.stress.stress import Stress, StressOptions
from surefoot.suite import Overrides
from surefoot.suite.fault_cases import FaultCase, add_fault_cases

_DEFAULTS = StressOptions()


@plannable
def stress(
    suite: SuiteSource | None = None,
    *,
    at: Sequence[str] = (),
    faults: Sequence[str] = (),
    tasks: Sequence[str] = (),
    tries: int | None = None,
    max_trials: int | None = None,
    allow_writes: bool = False,
    save_cases: bool = False,
    fresh: bool = False,
    budget: float | None = None,
    seed: int | None = None,
    limit: int | None = None,
    model: str | None = None,
    params: Mapping[str, Any] | None = None,
    concurrency: int | None = None,
    cluster: str | None = None,
    dry_run: bool = False,
    html: FilePath = None,
    markdown: FilePath = None,
    store: FilePath = None,
    progress: bool = True,
) -> StressResult:
    """Put each kind of fault at each tool and at the model, and name those that break the agent.

    `at`, `faults` and `tasks` narrow it. `save_cases` adds the weaknesses to the suite's file, as fault cases.
    """
    require_counts(1, tries=tries, max_trials=max_trials)
    overrides = Overrides(None, limit, model, dict(params or {}), concurrency, budget, cluster, seed)
    loaded = open_suite(suite, overrides)
    if save_cases and loaded.path is None:
        raise InputError("fault cases are saved in a suite's file, and this suite has none. Leave out save_cases.")
    at, faults, tasks = ([given] if isinstance(given, str) else list(given) for given in (at, faults, tasks))
    options = StressOptions(
        at=at, faults=faults, tasks=tasks, tries=tries or _DEFAULTS.tries,
        max_trials=max_trials or _DEFAULTS.max_trials, allow_writes=allow_writes, fresh=fresh,
    )  # fmt: skip
    command = stress_command(suite, overrides, allow_writes, store)
    with Store(store, create=not dry_run) as opened, watching(progress, dry_run) as observer:
        result = block_on(Stress(loaded, opened, options, command).run(observer))
    if save_cases and loaded.path:
        cases = [
            FaultCase(task=each.trial.task, at=each.at, fault=each.fault, call=each.call, writes=each.writes)
            for each in result.weaknesses
        ]
        unseen = [
            f"The fault case for {each.fault} at {each.at} will hold though the weakness is there, until a grader "
            "checks the state."
            for each in result.weaknesses
            if each.writes is None and each.detail.endswith(PASSED)
        ]
        result = replace(result, saved=add_fault_cases(loaded.path, cases), warnings=[*result.warnings, *unseen])
    save_views(result, store, html, markdown)
    return result


def stress_command(
    suite: SuiteSource | None, overrides: Overrides, allow_writes: bool, store: FilePath
) -> Callable[..., str]:
    """Writes a command line, with the flags that change the agent or its draws and then any further words."""
    given = [("--model", overrides.model), ("--seed", overrides.seed)]
    given += [("--param", f"{key}={json.dumps(value, default=str)}") for key, value in masked(overrides.params).items()]
    words = [str(suite)] * isinstance(suite, str | Path) + ["--allow-writes"] * allow_writes
    words += [str(word) for pair in given if pair[1] is not None for word in pair]
    return partial(command_line, "stress", *words, store=Path(store) if store else None)
