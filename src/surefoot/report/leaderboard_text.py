"""Leaderboards and slices, for the terminal and as Markdown."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from surefoot.records.profile import Slices
from surefoot.report import glossary, leaderboard, markdown, numbers
from surefoot.report.leaderboard import BoardFigure, Name, Sheet
from surefoot.report.terminal import SIGNS, in_margin, signs
from surefoot.studies.leaderboard import Leaderboard

_NARROWEST_NAME = 20


def show_leaderboard(board: Leaderboard, console: Console) -> None:
    sheets = [*leaderboard.board_sheets(board), *leaderboard.conversation_sheets(board).values()]
    console.print(Text.assemble(("Leaderboard", "bold"), (f"  {leaderboard.extent(board)}", "dim")))
    console.print(Text(leaderboard.headline(board), "bold"))
    facts = {
        "n/a": [leaderboard.unmeasured(board)],
        "Warning": leaderboard.warnings(board),
        "Key": [f"{leaderboard.legend(sheets, SIGNS)} {leaderboard.RANKING}"],
    }
    show_sheets(sheets, facts, console)


def show_slices(by: Slices, console: Console, run: str | None = None) -> None:
    sheets = leaderboard.slice_sheets(by)
    console.print()
    console.print(Text(f"{f'{leaderboard.name(run)} by' if run else 'By'} {leaderboard.name(by.column)}", "bold"))
    show_sheets(sheets, {"Warning": by.warnings, "Key": [leaderboard.legend(sheets, SIGNS)]}, console)


def show_sheets(sheets: Sequence[Sheet], facts: dict[str, list[str]], console: Console) -> None:
    for sheet in sheets:
        console.print()
        console.print(_table(sheet, console.width))
    console.print()
    for line in in_margin(facts, console):
        console.print(line)


def _table(sheet: Sheet, width: int) -> Table:
    """Where the table is too wide, names are folded, and then intervals go under their values."""
    named = 1 if sheet.titles[0] == "rank" else 0
    for gap in " \n":
        rows = [[_cell(cell, gap) for cell in row] for row in sheet.rows]
        widths = [
            max(line.cell_len for cell in column for line in cell.split())
            for column in zip(map(Text, sheet.titles), *rows, strict=True)
        ]
        room = width - (sum(widths) - widths[named] + 2 * (len(widths) - 1))
        if room >= min(widths[named], _NARROWEST_NAME):
            break
    table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, header_style="bold")
    for index, title in enumerate(sheet.titles):
        table.add_column(title, overflow="fold", max_width=max(room, _NARROWEST_NAME) if index == named else None)
    for row in rows:
        table.add_row(*row)
    return table


def _cell(cell: str | BoardFigure, gap: str) -> Text:
    if isinstance(cell, str):
        return Text(cell, "dim" if cell == "n/a" else "")
    metric, form = cell.metric, glossary.form(cell.key)
    text = Text.assemble((numbers.value(metric, form), "dim" if metric.value is None else "bold"))
    if interval := numbers.interval(metric, form):
        text.append(gap + interval)
    return text + signs(metric)


def leaderboard_markdown(board: Leaderboard) -> str:
    sheets = [*leaderboard.board_sheets(board), *leaderboard.conversation_sheets(board).values()]
    blocks = [
        "# Leaderboard",
        f"**{leaderboard.headline(board)}** {leaderboard.extent(board)}.",
        *map(markdown_table, sheets),
        markdown.prose(f"{leaderboard.legend(sheets)} {leaderboard.RANKING} {leaderboard.FRONTIER}"),
        *markdown.section("Warnings", markdown.capped([markdown.literal(w, 600) for w in leaderboard.warnings(board)])),
        *markdown.section("Not measured", leaderboard.unmeasured(board)),
    ]
    return "\n\n".join(blocks) + "\n"


def slices_markdown(by: Slices, run: str | None = None) -> str:
    title = f"{f'{markdown.literal(run)} by' if run else 'By'} {markdown.literal(by.column)}"
    return "\n\n".join(markdown.section(title, *map(markdown_table, leaderboard.slice_sheets(by)), *by.warnings)) + "\n"


def markdown_table(sheet: Sheet) -> str:
    def text(cell: str | BoardFigure) -> str:
        if isinstance(cell, BoardFigure):
            return markdown.prose(numbers.estimate(cell.metric, glossary.form(cell.key)))
        return markdown.literal(cell) if isinstance(cell, Name) else markdown.prose(cell)

    return markdown.table(sheet.titles, [[text(cell) for cell in row] for row in sheet.rows])
