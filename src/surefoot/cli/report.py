"""`surefoot report`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surefoot.cli import common, flags
from surefoot.cli.common import Views
from surefoot.errors import InputError

if TYPE_CHECKING:
    from surefoot.records import Profile, Run
    from surefoot.records.profile import Slices
    from surefoot.store import Store
    from surefoot.studies.leaderboard import Leaderboard
    from surefoot.studies.stored import StoredRun


def command(
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="RUN", help="A run's id or name. Default: latest.", autocompletion=flags.run_names),
    ] = None,
    full: flags.Full = False,
    html: flags.Html = None,
    markdown: flags.Markdown = None,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="Slice by a column of the tasks' metadata.")] = None,
    prices: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Recompute costs at the prices in a suite, or a YAML or JSON file."),
    ] = None,
    price: Annotated[
        list[str] | None,
        typer.Option(metavar="MODEL=INPUT,OUTPUT[,CACHED]", help="Recompute costs, in dollars a million tokens."),
    ] = None,
    json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Show a run's profile, or a leaderboard of several runs.

    Example: surefoot report small large --html report.html
    """
    from surefoot.store import Store
    from surefoot.studies.slices import slice_runs
    from surefoot.studies.stored import read_run

    with Store(store, create=False) as opened:
        found = [opened.find(name) for name in runs or ["latest"]]
        if twice := next((run for run in found if found.count(run) > 1), None):
            raise InputError(f'run "{twice.name}" ({twice.id}) is named twice. `surefoot runs` lists the others.')
        stored = [read_run(opened, run) for run in found]
        if prices or price:
            from surefoot.studies.reprice import parse_price, read_prices, reprice

            stored = reprice(stored, read_prices(prices) if prices else {}, dict(map(parse_price, price or ())))
        slices = [] if by is None else slice_runs(stored, by)
        views = Views(html, markdown, json, full)
        if len(stored) > 1:
            board = write_leaderboard(stored, slices, views)
            print_leaderboard(board, json)
        else:
            write_profile(stored[0], slices[0] if slices else None, views)
            print_profile(opened, stored[0], slices[0] if slices else None, views)


def write_profile(stored: "StoredRun", by: "Slices | None", views: Views) -> None:
    from msgspec.structs import replace

    _write(replace(stored.profile, by=by) if by else stored.profile, views, stored)


def _write(result: "Profile | Leaderboard", views: Views, *runs: "StoredRun") -> None:
    from surefoot.report.views import markdown, page

    if views.html:
        common.write_file(views.html, page(result, *runs))
    if views.markdown:
        common.write_file(views.markdown, markdown(result))


def advice(store: "Store", run: "Run", profile: "Profile", resume: str | None = None) -> str:
    from surefoot.report.next_step import next_step
    from surefoot.store import default_folder

    lacking = bool(profile.trials.unscored or store.has_unchecked_rules(run))
    elsewhere = store.folder if store.folder != default_folder() else None
    return next_step(profile, run, elsewhere, lacks_verdicts=lacking, resume=resume)


def print_profile(store: "Store", stored: "StoredRun", by: "Slices | None", views: Views) -> None:
    from msgspec.structs import replace

    from surefoot.report.views import ViewOptions, show

    profile = replace(stored.profile, by=by) if by else stored.profile
    if views.json:
        common.print_json(profile)
    else:
        show(profile, common.console(), ViewOptions(full=views.full, next_step=advice(store, stored.run, profile)))


def write_leaderboard(runs: Sequence["StoredRun"], slices: Sequence["Slices"], views: Views) -> "Leaderboard":
    from msgspec.structs import replace

    from surefoot.studies.leaderboard import leaderboard

    board = leaderboard(runs)
    if slices:
        board = replace(board, runs=[replace(run, by=by) for run, by in zip(board.runs, slices, strict=True)])
    _write(board, views)
    return board


def print_leaderboard(board: "Leaderboard", json: bool) -> None:
    from surefoot.report.views import show

    if json:
        common.print_json(board)
    else:
        show(board, common.console())
