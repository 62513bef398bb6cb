"""`surefoot stress`."""

from typing import Annotated

import typer

import surefoot
from surefoot.cli import common, flags
from surefoot.cli.flags import option
from surefoot.errors import Unfinished


def command(
    suite: flags.Suite = None,
    at: Annotated[list[str] | None, option("TOOL", "Disturb only this tool, or model.")] = None,
    fault: Annotated[list[str] | None, option("KIND", "Try only this fault, such as lost_reply.")] = None,
    task: Annotated[list[str] | None, option("ID", "Use only this task.")] = None,
    tries: Annotated[int | None, option("N", "Tries that a fault must survive. Default: 4.", min=1, max=40)] = None,
    max_trials: Annotated[int | None, option("N", "The most trials to spend. Default: 3,000.", min=1)] = None,
    allow_writes: flags.AllowWrites = False,
    save_cases: Annotated[bool, option("--save-cases", "Add the weaknesses to the suite, as fault cases.")] = False,
    strict: Annotated[bool, option("--strict", "Exit with 1 for a weakness, and 3 if undecided.")] = False,
    fresh: flags.Fresh = False,
    budget: flags.Budget = None,
    seed: flags.Seed = None,
    limit: flags.Limit = None,
    model: flags.Model = None,
    param: flags.Params = None,
    concurrency: flags.Concurrency = None,
    cluster: flags.Cluster = None,
    dry_run: flags.DryRun = False,
    html: flags.Html = None,
    markdown: flags.Markdown = None,
    json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Find the exact faults that break the agent.

    It runs passing trials again with one fault at one call, and pays only for the recovery. It exits with 4 if it
    could not finish, or could disturb nothing.

    Example: surefoot stress --save-cases
    """
    from surefoot.report.stress import headline

    with common.working(f"Finished trials are stored, and the same command{' without --fresh' * fresh} carries on."):
        result = surefoot.stress(
            suite, at=at or (), faults=fault or (), tasks=task or (), tries=tries, max_trials=max_trials,
            allow_writes=allow_writes, save_cases=save_cases, fresh=fresh, budget=budget, seed=seed, limit=limit,
            model=model, params=common.parse_params(param), concurrency=concurrency, cluster=cluster, dry_run=dry_run,
            store=store,
        )  # fmt: skip
    if dry_run:
        common.end_dry_run(result, json)
    if json:
        common.say("\n".join([headline(result), *(f"Warning: {warning}" for warning in result.warnings)]))
    common.show(result, json, store=store)
    common.save(result, store, html=html, markdown=markdown)
    if strict and result.weaknesses:
        raise typer.Exit(1)
    if result.stopped or not any(cell.tries for cell in result.cells):
        raise typer.Exit(Unfinished.exit_code)
    if strict and any(cell.verdict == "doubtful" for cell in result.cells):
        raise typer.Exit(3)
