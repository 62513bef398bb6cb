"""`surefoot runs`."""

from datetime import datetime
from typing import Annotated, Any

import typer

from surefoot.cli import common, flags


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
    from msgspec import convert

    from surefoot.report import views
    from surefoot.studies.run_list import RunList

    views.show(convert({"runs": rows}, RunList), common.console())
