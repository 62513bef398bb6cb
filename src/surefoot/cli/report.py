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
            print_leaderboard(board, slices, json)
        else:
            write_profile(stored[0], slices[0] if slices else None, views)
            print_profile(opened, stored[0], slices[0] if slices else None, views)


def write_profile(stored: "StoredRun", by: "Slices | None", views: Views) -> None:
    from surefoot.report import taste
    from surefoot.report.leaderboard_text import slices_markdown
    from surefoot.report.markdown import profile_markdown
    from surefoot.report.taste_text import taste_markdown

    if views.html:
        from surefoot.report.html.explain import run_html

        common.write_file(views.html, run_html(stored, by))
    if views.markdown:
        text = profile_markdown(stored.profile) + taste_markdown(None, taste.alone(stored.profile.tries))
        common.write_file(views.markdown, text + (f"\n{slices_markdown(by)}" if by else ""))


def show_profile(profile: "Profile", full: bool) -> None:
    from surefoot.report import brief, terminal

    (terminal.show_profile if full else brief.show_brief)(profile, common.console())


def advice(store: "Store", run: "Run", profile: "Profile", resume: str | None = None) -> str:
    from surefoot.report.next_step import next_step
    from surefoot.store import default_folder

    lacking = bool(profile.trials.unscored or store.has_unchecked_rules(run))
    elsewhere = store.folder if store.folder != default_folder() else None
    return next_step(profile, run, elsewhere, lacks_verdicts=lacking, resume=resume)


def print_profile(store: "Store", stored: "StoredRun", by: "Slices | None", views: Views) -> None:
    from msgspec.structs import asdict

    from surefoot.report import taste
    from surefoot.report.brief import show_next
    from surefoot.report.leaderboard_text import show_slices
    from surefoot.report.taste_text import show_taste

    profile = stored.profile
    if views.json:
        common.print_json(asdict(profile) | {"by": by} if by else profile)
        return
    show_profile(profile, views.full)
    show_taste(None, taste.alone(profile.tries), common.console())
    if by:
        show_slices(by, common.console())
    show_next(advice(store, stored.run, profile), common.console())


def write_leaderboard(runs: Sequence["StoredRun"], slices: Sequence["Slices"], views: Views) -> "Leaderboard":
    from surefoot.report import taste
    from surefoot.report.leaderboard_text import leaderboard_markdown, slices_markdown
    from surefoot.report.taste_text import taste_markdown
    from surefoot.studies.leaderboard import leaderboard

    board = leaderboard(runs)
    if views.html:
        from surefoot.report.html.leaderboard import leaderboard_html

        common.write_file(views.html, leaderboard_html(board, slices))
    if views.markdown:
        text = leaderboard_markdown(board) + taste_markdown(board.preferences, taste.of_board(board))
        parts = [text, *(slices_markdown(by, name) for name, by in _named(board, slices))]
        common.write_file(views.markdown, "\n".join(parts))
    return board


def print_leaderboard(board: "Leaderboard", slices: Sequence["Slices"], json: bool) -> None:
    from msgspec.structs import asdict

    from surefoot.report import taste
    from surefoot.report.leaderboard_text import show_leaderboard, show_slices
    from surefoot.report.taste_text import show_taste

    if json:
        profiles = [asdict(profile) | {"by": by} for profile, by in zip(board.runs, slices, strict=False)]
        common.print_json(asdict(board) | {"runs": profiles or board.runs})
        return
    show_leaderboard(board, common.console())
    show_taste(board.preferences, taste.of_board(board), common.console())
    for name, by in _named(board, slices):
        show_slices(by, common.console(), name)


def _named(board: "Leaderboard", slices: Sequence["Slices"]) -> list[tuple[str, "Slices"]]:
    names = {rank.run: rank.name for rank in board.ranks}
    return [(names[profile.run], by) for profile, by in zip(board.runs, slices, strict=False)]
