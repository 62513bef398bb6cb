"""`surefoot runs`."""

from datetime import datetime
from typing import Annotated, Any

import typer

from surefoot.cli import common, flags

_NARROWEST = 78
_ALARMS = 5


def command(
    all: Annotated[bool, typer.Option("--all", help="List the candidates of searches too.")] = False,
    json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """List the stored runs, newest first.

    Example: surefoot runs --json
    """
    from surefoot.report.alarms import in_brief
    from surefoot.store import Store
    from surefoot.store.browser import StoreBrowser

    rows, candidates = [], 0
    with Store(store, create=False) as opened:
        for run in opened.runs():
            if run.source == "tune" and not (all or json or run.settings["candidate"]["holdout"]):
                candidates += 1
                continue
            outcomes = opened.outcomes(run)
            created = datetime.fromtimestamp(run.created).astimezone().isoformat(timespec="seconds")
            about: dict[str, Any] = {"run": run.id, "name": run.name, "created": created, "source": run.source}
            counts = {"planned": run.planned, "trials": {"total": sum(outcomes.values()), **outcomes}}
            rows.append(
                about
                | {"model": run.settings.get("model")}
                | counts
                | {"alarms": in_brief(StoreBrowser(opened).by_condition(run))}
            )
    if json:
        common.print_json({"runs": rows})
    elif rows:
        _show(rows)
    elif not candidates:
        common.say("There are no runs yet. Make one with `surefoot run`.")
    if candidates:
        common.say(f"Candidates of searches, which --all lists: {candidates:,}.")


def _show(rows: list[dict[str, Any]]) -> None:
    from rich.table import Column, Table
    from rich.text import Text

    from surefoot.report.text import one_line

    numbers = (Column(title, justify="right", no_wrap=True) for title in ("Trials", "Passed", "Failed", "Unscored"))
    keys = ("name", "model") if any(row["model"] for row in rows) else ("name",)
    names = (Column(key.title(), overflow="fold") for key in keys)
    table = Table(Column("Run", no_wrap=True, min_width=24), *names, *numbers, box=None, pad_edge=False)
    for row in rows:
        trials, planned = row["trials"], row["planned"]
        total = f"{trials['total']:,}" + (f" of {planned:,}" if planned and trials["total"] < planned else "")
        counts = (f"{trials[outcome]:,}" for outcome in ("passed", "failed", "unscored"))
        table.add_row(
            Text(row["run"] + " !" * bool(row["alarms"]), "red" if row["alarms"] else ""),
            *(Text(one_line(row[key] or "", 60)) for key in keys),
            total,
            *counts,
        )
    console = common.console()
    console.width = max(console.width, _NARROWEST)  # a line that wraps is better than a number that is cut
    for row in (worrying := [row for row in rows if row["alarms"]])[:_ALARMS]:
        console.print(Text(f"{one_line(row['name'], 40)} ({row['run']}) {'; '.join(row['alarms'])}.", "bold red"))
    if worrying:
        console.print(
            Text(
                f"So did {len(worrying) - _ALARMS:,} older runs, marked with !.\n" if worrying[_ALARMS:] else "", "red"
            )
        )
    console.print(table)
