"""`surefoot import`."""

import time
from pathlib import Path
from typing import Annotated, Literal

import typer

from surefoot.cli import common, flags, report

_SECONDS_BETWEEN_LINES = 5


def command(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Files or folders.")],
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="A name for the run. Default: the agent's, or the file's."),
    ] = None,
    format: Annotated[
        str | None, typer.Option("--format", metavar="FORMAT", help="Such as inspect or otel. Default: detected.")
    ] = None,
    map: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=COLUMN", help="A table's column for a field. task=A,B joins two.")
    ] = None,
    where: Annotated[list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Keep only these rows.")] = None,
    errors: Annotated[
        Literal["auto", "failed", "unscored"],
        typer.Option(
            metavar="OUTCOME",
            help="Of a trial with an error: failed, unscored, or auto, which is unscored only for a provider's error.",
        ),
    ] = "auto",
    threshold: Annotated[float, typer.Option(metavar="SCORE", help="The score at which a trial passes.")] = 1.0,
    scorer: Annotated[str | None, typer.Option(metavar="NAME", help="Which score counts, of a log's several.")] = None,
    encoding: flags.Encoding = None,
    full: flags.Full = False,
    html: flags.Html = None,
    markdown: flags.Markdown = None,
    json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Profile a table of results, another harness's logs, or traces.

    Example: surefoot import results.csv --map task=case --map passed=ok
    """
    from surefoot.importers.base import ImportOptions
    from surefoot.importers.files import import_files
    from surefoot.report.numbers import count
    from surefoot.store import Store
    from surefoot.studies.stored import read_run

    mapping: dict[str, tuple[str, ...]] = {}
    for field, column in common.pairs(map, "--map"):
        mapping[field] = (*mapping.get(field, ()), column)
    options = ImportOptions(mapping, tuple(common.pairs(where, "--where")), errors, threshold, scorer, encoding)
    shown = time.monotonic()

    def progress(path: Path, trials: int) -> None:
        nonlocal shown
        if time.monotonic() - shown > _SECONDS_BETWEEN_LINES:
            shown = time.monotonic()
            common.say(f"{trials:,} trials read, now in {path}")

    imported = import_files(paths, store, options, name, format, progress)
    for note in imported.notes:
        common.say(note)
    with Store(store, create=False) as opened:
        runs = [read_run(opened, run) for run in imported.runs]
        profiles = [stored.profile for stored in runs]
        done = "Imported" if imported.new else "Nothing was added, since this was imported before:"
        sizes = [f"{profile.name} ({count(profile.trials.total, 'trial')})" for profile in profiles]
        common.say(f"{done} {', '.join(sizes)}")
        views = common.Views(html, markdown, json, full)
        if len(runs) == 1:
            report.write_profile(runs[0], None, views)
            if not json:
                report.print_profile(opened, runs[0], None, views)
        elif html or markdown or not json:
            board = report.write_leaderboard(runs, (), views)
            if not json:
                report.print_leaderboard(board, (), json=False)
    if json:
        common.print_json({"runs": profiles})
