"""`export`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from surefoot.api.common import FilePath, RunName, checked, name_of
from surefoot.api.saving import writing
from surefoot.errors import InputError, suggest
from surefoot.report.export import WRITERS, trial_rows
from surefoot.store import Store
from surefoot.studies.run_list import ExportedRun


@checked
def export(run: RunName, output: Path | str, *, format: str | None = None, store: FilePath = None) -> ExportedRun:
    """Write a run's trials to a file, as "jsonl" or "csv". By default the file's ending decides."""
    format = format_of(Path(output), format)
    with Store(store, create=False) as opened:
        found = opened.find(name_of(run))
        with writing(Path(output)) as file:
            file.write("\ufeff" if format == "csv" else "")  # without it Excel misreads UTF-8
            WRITERS[format](export_rows(found.id, store), file)
        return ExportedRun(found.id, str(output), format, sum(opened.outcomes(found).values()))


def export_rows(run: str, store: FilePath) -> Iterator[dict[str, Any]]:
    with Store(store, create=False) as opened:
        found = opened.find(run)
        yield from trial_rows(found, opened.tasks(found), opened.records(found), opened.spends(found))


def format_of(output: Path | None, format: str | None) -> str:
    format = format or ("csv" if output and output.suffix.lower() == ".csv" else "jsonl")
    if format not in WRITERS:
        raise InputError(f"--format {format} is unknown. {suggest(format, WRITERS)}")
    return format
