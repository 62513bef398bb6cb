"""Terminal-Bench 1: a results.json for each run, and a copy of each trial's result in a folder below it.

Reads version 1's `results.json`, one file for each repeat. A null `is_resolved` is a failure, unless the agent could
not be installed. Token counts are estimates, and 0 means unknown. Runs are split by the agent's name and arguments, and
by its version where that is logged.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from surefoot.importers.base import ImportedTrial, ImportOptions, LogFacts, LogFile
from surefoot.importers.names import agent_name
from surefoot.importers.outcomes import ended
from surefoot.importers.settings import Setup, setup_of
from surefoot.importers.transcripts import seconds_between, unix_time, used
from surefoot.records import Record, Task


def detect(source: LogFile) -> bool:
    keys = ('"task_id"', '"is_resolved"', '"failure_mode"')
    return source.head.startswith("{") and all(key in source.head for key in keys)


def is_part(source: LogFile) -> bool:
    return not _is_run(source) and any((up / "results.json").is_file() for up in source.path.parents[2:3])


def _is_run(source: LogFile) -> bool:
    return bool(re.search(r'"results"\s*:\s*\[', source.head))


def read(source: LogFile, options: ImportOptions) -> Iterator[ImportedTrial | LogFacts]:
    whole = _is_run(source)
    folder = source.path.resolve().parent
    metadata = _metadata(folder if whole else folder.parent.parent)
    agent = agent_name(metadata.get("agent_name"), metadata.get("model_name"), metadata.get("agent_kwargs"))
    setup = setup_of(metadata.get("agent_kwargs") or {})
    accuracy, found = None, 0
    for piece in source.pieces(*(["results.*"] if whole else [])):
        if piece.path == "accuracy":
            accuracy = piece.value
        elif piece.path in ("results.*", ""):
            found += 1
            yield _trial(agent, setup, piece.value, options)
    planned = (metadata.get("dataset_size") or 0) * (metadata.get("n_attempts") or 1)
    short = (
        f"The run {folder.name} planned {planned:,} trials, and has results for {found:,}. "
        "The figures leave out the rest, which may be the slowest."
    )
    warnings = (short,) if whole and found < planned else ()
    yield LogFacts(agent, accuracy=accuracy, model=metadata.get("model_name"), warnings=warnings)


def _metadata(folder: Path) -> dict[str, Any]:
    path = folder / "run_metadata.json"
    return next((piece.value for piece in LogFile(path).pieces()), {}) if path.is_file() else {}


def _trial(agent: str | None, setup: Setup, result: dict[str, Any], options: ImportOptions) -> ImportedTrial:
    task, mode = str(result["task_id"]), result.get("failure_mode")
    error = None if mode in (None, "none", "unset") else str(mode)
    unready = mode == "agent_installation_failed"
    end = ended(bool(result.get("is_resolved")), error, options, grader="tests", provider=unready)
    if end.ending == "outage" and unready:
        end = end._replace(ending="harness")
    elif end.ending == "limit" and mode == "test_timeout":  # the limit was not the agent's
        end = end._replace(ending="crashed")
    # The harness writes 0 for an agent whose tokens it cannot see.
    tokens = result.get("total_input_tokens") or None, result.get("total_output_tokens") or None
    record = Record(
        task=task,
        input=result.get("instruction"),
        started=unix_time(result.get("agent_started_at")),
        seconds=seconds_between(result.get("agent_started_at"), result.get("agent_ended_at")),
        usage=used(*tokens, calls=None),
        **end._asdict(),
    )
    return ImportedTrial(agent, Task(task, record.input), record, result.get("id"), setup)
