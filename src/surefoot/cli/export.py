"""`surefoot export`."""

import io
import sys
from itertools import takewhile
from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli import common, flags
from surefoot.cli.streams import is_read
from surefoot.errors import InputError, suggest


def command(
    run: flags.Run = "latest",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write them here. Default: stdout.")
    ] = None,
    format: Annotated[
        str | None,
        typer.Option("--format", metavar="FORMAT", help="jsonl or csv. Default: by the file's ending, or else jsonl."),
    ] = None,
    json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Write a run's trials as JSON Lines or CSV.

    Example: surefoot export latest -o trials.csv
    """
    from surefoot.report.export import WRITERS, trial_rows
    from surefoot.store import Store

    format = format or ("csv" if output and output.suffix.lower() == ".csv" else "jsonl")
    if format not in WRITERS:
        raise InputError(f"--format {format} is unknown. {suggest(format, WRITERS)}")
    with Store(store, create=False) as opened:
        found = opened.find(run)
        rows = trial_rows(found, opened.tasks(found), opened.records(found), opened.spends(found))
        if output is not None:
            with common.writing(output) as file:
                file.write("\ufeff" if format == "csv" else "")  # without it Excel misreads UTF-8
                WRITERS[format](rows, file)
            count = sum(opened.outcomes(found).values())
            common.say(f"Wrote {count:,} trials to {output}")
            if json:
                common.print_json({"run": found.id, "file": str(output), "format": format, "trials": count})
        elif json:
            common.print_json({"run": found.id, "trials": list(rows)})
        else:
            wanted = takewhile(lambda _: is_read(), rows)
            WRITERS[format](wanted, _Terminal() if sys.stdout.isatty() else sys.stdout)


class _Terminal(io.StringIO):
    """Stdout, where a model's output must not act as an escape sequence."""

    def write(self, text: str) -> int:
        from surefoot.report.text import safe_text

        return sys.stdout.write(safe_text(text))
