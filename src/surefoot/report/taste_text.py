"""Preferences and tries, for the terminal and as Markdown. Where there are none, nothing is shown."""

from rich.console import Console
from rich.text import Text

from surefoot.report import markdown, taste
from surefoot.report.leaderboard_text import markdown_table, show_sheets
from surefoot.studies.preferences.ranking import Preferences


def show_taste(found: Preferences | None, tried: taste.Tried, console: Console) -> None:
    if found:
        console.print()
        console.print(Text.assemble(("Preferences", "bold"), (f"  {taste.extent(found)}", "dim")))
        console.print(Text(taste.headline(found), "bold"))
        show_sheets([taste.ranking_sheet(found)], {"Warning": found.warnings, "Key": [taste.legend(found)]}, console)
    if tried:
        console.print()
        console.print(Text("Test of use", "bold"))
        show_sheets([taste.tries_sheet(tried)], {"Warning": [taste.presets(tried)], "Key": [taste.USE]}, console)


def taste_markdown(found: Preferences | None, tried: taste.Tried) -> str:
    blocks = []
    if found:
        lead, table = f"**{taste.headline(found)}** {taste.extent(found)}.", markdown_table(taste.ranking_sheet(found))
        warnings = [markdown.literal(warning, 600) for warning in found.warnings]
        blocks += markdown.section("Preferences", lead, table, taste.legend(found), *warnings)
    if tried:
        table = markdown_table(taste.tries_sheet(tried))
        blocks += markdown.section("Test of use", table, taste.USE, taste.presets(tried))
    return "".join(f"\n{block}\n" for block in blocks)
