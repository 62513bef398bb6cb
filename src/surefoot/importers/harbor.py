"""Harbor's job folders: a folder for each trial, with its result.json and perhaps an ATIF trajectory."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from surefoot.errors import InputError, suggest
from surefoot.importers import atif
from surefoot.importers.base import ImportedTrial, ImportOptions, LogFacts, LogFile
from surefoot.importers.harbor_errors import ended_by, is_verifiers
from surefoot.importers.names import agent_name
from surefoot.importers.transcripts import seconds_between, unix_time
from surefoot.records import Record, Task

_TOTALS = ("n_input_tokens", "n_output_tokens", "cost_usd", "n_cache_tokens")


def detect(source: LogFile) -> bool:
    head = source.head
    trial = '"task_name"' in head and '"trial_name"' in head and ('"agent_info"' in head or '"verifier_result"' in head)
    return head.startswith("{") and (trial or _is_job(source))


def is_part(source: LogFile) -> bool:
    return _is_job(source) and any(source.path.parent.glob("*/result.json"))


def _is_job(source: LogFile) -> bool:
    return '"n_total_trials"' in source.head


def read(source: LogFile, options: ImportOptions) -> Iterator[ImportedTrial | LogFacts]:
    if is_part(source):
        for path in sorted(source.path.parent.glob("*/result.json")):
            if not _is_job(trial := source.beside(path)):
                yield from read(trial, options)
    elif _is_job(source):
        for piece in source.pieces("trial_results.*"):
            if piece.path == "trial_results.*":
                yield from _trial(source, piece.value, options)
    else:
        for piece in source.pieces():
            yield from _trial(source, piece.value, options)


def _trial(source: LogFile, result: dict[str, Any], options: ImportOptions) -> Iterator[ImportedTrial | LogFacts]:
    info, configured = result.get("agent_info") or {}, (result.get("config") or {}).get("agent") or {}
    parts = info.get("model_info") or {}
    model = "/".join(filter(None, (parts.get("provider"), parts.get("name")))) or configured.get("model_name")
    agent = agent_name(info.get("name") or configured.get("name"), model, configured.get("kwargs"))
    # A task with several steps has its usage, times and trajectories on each step that ran, and none on the trial.
    steps = [step for step in result.get("step_results") or () if step.get("agent_result") is not None]
    record, warnings = _trajectory(source.path.parent, steps[-1:] if configured.get("resume_trajectory") else steps)
    phases = steps or [result]
    totals = [_sum([(phase.get("agent_result") or {}).get(name) for phase in phases]) for name in _TOTALS]
    timings = [phase.get("agent_execution") or {} for phase in phases]
    seconds = [seconds_between(timing.get("started_at"), timing.get("finished_at")) for timing in timings]
    task, end = str(result["task_name"]), ended_by(result, _reward(source, result, options), options)
    if is_verifiers(end):
        warnings += ("Some trials count as failed because Harbor's verifier gave no reward. See --errors.",)
    record = replace(
        record,
        task=task,
        started=unix_time(timings[0].get("started_at") or result.get("started_at")),
        seconds=_sum(seconds) or record.seconds,
        usage=atif.with_totals(record.usage, *totals),
        metadata={"trial_name": result.get("trial_name")},
        **end._asdict(),
    )
    # The first message holds the agent's own prompt and terminal too, so it is not the task's input.
    dataset = {"dataset": result["source"]} if result.get("source") else {}
    yield ImportedTrial(agent, Task(task, metadata=dataset), record, identity=result.get("id"))
    yield LogFacts(agent, model=model, warnings=warnings + _unfinished(source.path.resolve().parent.parent))


def _sum(values: list[Any]) -> Any:
    return None if None in values else sum(values)


def _unfinished(job: Path) -> tuple[str, ...]:
    summary = job / "result.json"
    planned = re.search(r'"n_total_trials"\s*:\s*(\d{1,9})', LogFile(summary).head) if summary.is_file() else None
    if planned and (found := _results(job, job.stat().st_mtime_ns)) < int(planned[1]):
        return (
            f"The job {job.name} planned {int(planned[1]):,} trials, and has results for {found:,}. "
            "The figures leave out the rest, which may be the slowest.",
        )
    return ()


@lru_cache(maxsize=8)
def _results(job: Path, changed: int) -> int:
    return sum(1 for _ in job.glob("*/result.json"))


def _reward(source: LogFile, result: dict[str, Any], options: ImportOptions) -> Any:
    rewards = (result.get("verifier_result") or {}).get("rewards")
    if not rewards:
        return None
    name = options.scorer or (next(iter(rewards)) if len(rewards) == 1 else "reward")
    if name not in rewards:
        raise source.error(f'no reward is named "{name}". Pick one with --scorer. {suggest(name, rewards)}')
    return rewards[name]


def _trajectory(trial: Path, steps: list[dict[str, Any]]) -> tuple[Record, tuple[str, ...]]:
    try:
        parts = []
        for folder in [trial / "steps" / Path(step["step_name"]).name for step in steps] or [trial]:
            paths = (*folder.glob("agent/trajectory.json"), *sorted(folder.glob("artifacts/**/trajectory.json")))
            if (part := next(filter(atif.detect, map(LogFile, paths)), None)) is None:
                return Record(task=""), ()
            parts.append((part.path, next(part.pieces()).value))
        return atif.trajectory(parts)
    except InputError as error:  # a trial that is killed leaves half a file, and its result still stands
        return Record(task=""), (f"A trial has no transcript. {error}",)
