"""`surefoot import`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import surefoot
from surefoot.cli import common, flags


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
    from surefoot.report.numbers import count

    imported = surefoot.import_logs(
        paths, name=name, format=format, map=common.grouped(map, "--map"), where=common.grouped(where, "--where"),
        errors=errors, threshold=threshold, scorer=scorer, encoding=encoding, html=html, markdown=markdown, store=store,
    )  # fmt: skip
    done = "Imported" if imported.new else "Nothing was added, since this was imported before:"
    sizes = [f"{profile.name} ({count(profile.trials.total, 'trial')})" for profile in imported.runs]
    common.say(f"{done} {', '.join(sizes)}")
    common.wrote(html, markdown)
    if json:
        common.print_json(imported)
    elif imported.runs[1:]:
        common.show(surefoot.leaderboard(imported.runs, store=store), json)
    else:
        common.show_profile(imported.runs[0], json, full, store)
