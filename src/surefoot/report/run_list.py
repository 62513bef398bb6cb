"""The list of stored runs."""

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from surefoot.report.text import one_line
from surefoot.studies.run_list import RunList

_NARROWEST = 78
_ALARMS = 5


def show_runs(rows: RunList, console: Console) -> None:
    numbers = (Column(title, justify="right", no_wrap=True) for title in ("Trials", "Passed", "Failed", "Unscored"))
    keys = ("name", "model") if any(row.model for row in rows) else ("name",)
    names = (Column(key.title(), overflow="fold") for key in keys)
    table = Table(Column("Run", no_wrap=True, min_width=24), *names, *numbers, box=None, pad_edge=False)
    for row in rows:
        trials, planned = row.trials, row.planned
        total = f"{trials.total:,}" + (f" of {planned:,}" if planned and trials.total < planned else "")
        counts = (f"{getattr(trials, outcome):,}" for outcome in ("passed", "failed", "unscored"))
        table.add_row(
            Text(row.run + " !" * bool(row.alarms), "red" if row.alarms else ""),
            *(Text(one_line(getattr(row, key) or "", 60)) for key in keys),
            total,
            *counts,
        )
    console.width = max(console.width, _NARROWEST)  # a line that wraps is better than a number that is cut
    for row in (worrying := [row for row in rows if row.alarms])[:_ALARMS]:
        console.print(Text(f"{one_line(row.name, 40)} ({row.run}) {'; '.join(row.alarms)}.", "bold red"))
    if worrying:
        console.print(
            Text(
                f"So did {len(worrying) - _ALARMS:,} older runs, marked with !.\n" if worrying[_ALARMS:] else "", "red"
            )
        )
    console.print(table)
