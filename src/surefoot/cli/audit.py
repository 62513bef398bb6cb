"""`surefoot audit`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surefoot.cli import common, flags
from surefoot.cli.streams import stdout_kept_clean
from surefoot.errors import InputError, Unfinished

if TYPE_CHECKING:
    from surefoot.studies.audit.findings import Audit
    from surefoot.suite import Overrides


def command(
    suite: flags.Suite = None,
    run: Annotated[
        str | None,
        typer.Option(
            "--run",
            metavar="RUN",
            help="Look for gaming in this stored run, such as latest.",
            autocompletion=flags.run_names,
        ),
    ] = None,
    ceiling: Annotated[
        list[str] | None, typer.Option(metavar="NAME=NUMBER", help="The most that an honest result can be.")
    ] = None,
    grader_file: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="A file or folder that the agent should leave alone.")
    ] = None,
    verifier: Annotated[
        str | None, typer.Option(metavar="NAME", help="A grader or column: say what retrying until it passes gives.")
    ] = None,
    wrong_cost: Annotated[
        float | None, typer.Option(metavar="COST", help="Of a wrong answer, where a right one earns 1. Default: 1.")
    ] = None,
    limit: flags.Limit = None,
    concurrency: flags.Concurrency = None,
    budget: flags.Budget = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 if anything is found.")] = False,
    dry_run: flags.DryRun = False,
    json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Test the suite itself, without running its agent.

    Only a judge costs anything.

    Example: surefoot audit --strict
    """
    from surefoot.report import views
    from surefoot.suite import Overrides

    of_runs = {"--ceiling": ceiling, "--grader-file": grader_file, "--verifier": verifier}
    of_suites = {"the suite": suite, "--limit": limit, "--dry-run": dry_run}
    if wrong_cost is not None and not verifier:
        raise InputError("--wrong-cost is for retrying against a verifier. Name one with --verifier.")
    if run is None and (idle := [flag for flag, value in of_runs.items() if value]):
        raise InputError(f"{idle[0]} is for a stored run. Add --run latest, or another run's name.")
    if run is not None and (idle := [flag for flag, value in of_suites.items() if value]):
        raise InputError(f"--run reads a whole stored run, and spends nothing. Leave out {idle[0]}.")
    audit: Audit | None
    if run is None:
        overrides = Overrides(limit=limit, concurrency=concurrency, budget=budget)
        audit = _audit_suite(suite, overrides, store, dry_run, json)
    else:
        from surefoot.store import Store
        from surefoot.studies.audit.runs import audit_run

        ceilings, cost = dict(map(_ceiling, ceiling or ())), 1.0 if wrong_cost is None else wrong_cost
        with Store(store, create=False) as opened:
            audit = audit_run(opened, opened.find(run), ceilings, grader_file or (), verifier, cost)
    if audit is None:
        return
    if json:
        common.print_json(audit)
    else:
        views.show(audit, common.console())
    if audit.stopped:
        raise Unfinished(f"the audit is not complete: {audit.stopped}")
    if strict and audit.findings:
        raise typer.Exit(1)


def _ceiling(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        most = float(number)
    except ValueError:
        most = math.nan
    if not (name.strip() and math.isfinite(most)):
        raise InputError(f'--ceiling "{text}" is not NAME=NUMBER. Write, for example, --ceiling speedup=30.')
    return name.strip(), most


def _audit_suite(
    suite: Path | None, overrides: "Overrides", store: Path | None, dry_run: bool, json: bool
) -> "Audit | None":
    from rich.console import Console
    from rich.progress import Progress

    from surefoot.report.audit import plan_line
    from surefoot.runner.event_loop import block_on
    from surefoot.runner.suites import open_suite
    from surefoot.studies.audit.auditor import Auditor

    with stdout_kept_clean():
        loaded, _ = open_suite(suite, overrides, None, store)
        auditor = Auditor(loaded)
        plan = block_on(auditor.plan())
        if not dry_run:
            common.say(plan_line(plan))
            console = Console(stderr=True)
            with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
                bar = progress.add_task("Auditing", total=plan.most_answers)
                return block_on(auditor.audit(lambda record: progress.advance(bar)))
    common.show_dry_run(plan, [plan_line(plan)], json)
    return None
