"""`surefoot report`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surefoot.cli import common
from surefoot.errors import InputError

if TYPE_CHECKING:
    from surefoot.studies.slices import Slices
    from surefoot.studies.stored import StoredRun


def command(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN...]", help="Runs' ids or names. Default: latest.")
    ] = None,
    html: common.Html = None,
    markdown: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a Markdown summary.")] = None,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="Slice by a column of the tasks' metadata.")] = None,
    prices: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Recompute costs at the prices in a suite, or a YAML or JSON file."),
    ] = None,
    price: Annotated[
        list[str] | None,
        typer.Option(metavar="MODEL=INPUT,OUTPUT[,CACHED]", help="Recompute costs, in dollars a million tokens."),
    ] = None,
    json: common.Json = False,
    store: common.StoreFolder = None,
) -> None:
    """Show a stored run's profile, or a leaderboard of several runs.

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
            from surefoot.studies.repricing import parse_price, read_prices, reprice

            stored = reprice(stored, read_prices(prices) if prices else {}, dict(map(parse_price, price or ())))
        slices = [] if by is None else slice_runs(stored, by)
        if len(stored) == 1:
            _profile(stored[0], slices[0] if slices else None, html, markdown, json)
        else:
            _leaderboard(stored, slices, html, markdown, json)


def _profile(stored: "StoredRun", by: "Slices | None", html: Path | None, markdown: Path | None, json: bool) -> None:
    from msgspec.structs import asdict

    from surefoot.report import taste
    from surefoot.report.html.explain import run_html
    from surefoot.report.leaderboard_text import show_slices, slices_markdown
    from surefoot.report.markdown import profile_markdown
    from surefoot.report.taste_text import show_taste, taste_markdown
    from surefoot.report.terminal import show_profile

    profile = stored.profile
    if html:
        common.write_file(html, run_html(stored, by))
    if markdown:
        text = profile_markdown(profile) + taste_markdown(None, taste.alone(profile.tries))
        common.write_file(markdown, text + (f"\n{slices_markdown(by)}" if by else ""))
    if json:
        common.print_json(asdict(profile) | {"by": by} if by else profile)
        return
    show_profile(profile, common.console())
    show_taste(None, taste.alone(profile.tries), common.console())
    if by:
        show_slices(by, common.console())


def _leaderboard(
    runs: Sequence["StoredRun"], slices: Sequence["Slices"], html: Path | None, markdown: Path | None, json: bool
) -> None:
    from msgspec.structs import asdict

    from surefoot.report import taste
    from surefoot.report.html.leaderboard import leaderboard_html
    from surefoot.report.leaderboard_text import leaderboard_markdown, show_leaderboard, show_slices, slices_markdown
    from surefoot.report.taste_text import show_taste, taste_markdown
    from surefoot.studies.leaderboard import leaderboard

    board = leaderboard(runs)
    names = {rank.run: rank.name for rank in board.ranks}
    sliced = list(zip(board.runs, slices, strict=False))
    if html:
        common.write_file(html, leaderboard_html(board, slices))
    if markdown:
        text = leaderboard_markdown(board) + taste_markdown(board.preferences, taste.of_board(board))
        parts = [text, *(slices_markdown(by, names[profile.run]) for profile, by in sliced)]
        common.write_file(markdown, "\n".join(parts))
    if json:
        profiles = [asdict(profile) | {"by": by} for profile, by in sliced]
        common.print_json(asdict(board) | {"runs": profiles or board.runs})
        return
    show_leaderboard(board, common.console())
    show_taste(board.preferences, taste.of_board(board), common.console())
    for profile, by in sliced:
        show_slices(by, common.console(), names[profile.run])
