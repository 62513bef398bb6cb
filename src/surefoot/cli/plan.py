"""`surefoot plan`."""

from typing import Annotated

import typer

from surefoot.cli import common, flags
from surefoot.errors import InputError

_SMALLEST = 1e-9


def command(
    run: Annotated[
        str | None,
        typer.Argument(
            metavar="RUN",
            help="A pilot run's id or name. Default: latest, if nothing is assumed.",
            autocompletion=flags.run_names,
        ),
    ] = None,
    failure_rate: Annotated[
        list[float] | None, typer.Option(metavar="RATE", help="Show that the failure rate is under this, such as 1e-3.")
    ] = None,
    difference: Annotated[
        list[float] | None, typer.Option(metavar="RATE", help="Tell apart two versions this far apart, such as 0.05.")
    ] = None,
    assume: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="The true accuracy, a trial's cost or seconds, or the number of tasks."),
    ] = None,
    concurrency: flags.Concurrency = None,
    json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Say how many trials, dollars and hours a claim needs.

    Example: surefoot plan --failure-rate 1e-3 --assume cost=0.02 --assume seconds=9
    """
    from surefoot.report import views
    from surefoot.store import Store
    from surefoot.studies import plan
    from surefoot.studies.stored import read_run

    for flag, shares in {"--failure-rate": failure_rate, "--difference": difference}.items():
        for share in shares or ():
            if not _SMALLEST <= share <= 1 - _SMALLEST:
                raise InputError(f"{flag} {share:g}: give a share between 0 and 1, such as 0.05 for 5%.")
    given = {key: _number(key, text) for key, text in common.pairs(assume, "--assume")}
    with Store(store, create=False) as opened:
        has_pilot = run or (not given and any(stored.source in ("run", "import") for stored in opened.runs()))
        pilot = read_run(opened, opened.find(run or "latest")) if has_pilot else None
    needs = plan.plan(plan.assume(pilot, given, concurrency), failure_rate or (), difference or ())
    if json:
        common.print_json(needs)
    else:
        views.show(needs, common.console())


def _number(key: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--assume {key}={text}: give a plain number, such as 0.02.") from None
