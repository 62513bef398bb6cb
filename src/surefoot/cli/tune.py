"""`surefoot tune`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli import common
from surefoot.cli.run import show_plan
from surefoot.errors import Unfinished


class Proposer(StrEnum):
    auto = "auto"
    grid = "grid"
    random = "random"
    optuna = "optuna"


def command(
    suite: Annotated[Path | None, typer.Argument(help="The suite file. Default: surefoot.yaml.")] = None,
    max_trials: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Of all candidates together, the holdout included.")
    ] = None,
    budget: Annotated[
        float | None, typer.Option(min=0, metavar="DOLLARS", help="For the whole search, the holdout included.")
    ] = None,
    seed: common.Seed = None,
    proposer: Annotated[Proposer | None, typer.Option(help="How candidates are chosen.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="For the winning suite. Default: SUITE.tuned.yaml."),
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Do not reuse the trials of an earlier search.")] = False,
    repeats: common.Repeats = None,
    limit: common.Limit = None,
    model: common.ModelName = None,
    param: common.Params = None,
    concurrency: common.Concurrency = None,
    cluster: common.Cluster = None,
    dry_run: common.DryRun = False,
    html: common.Html = None,
    json: common.Json = False,
    store: common.StoreFolder = None,
) -> None:
    """Search the suite's `tune` space for the best configuration, and test its gain on held-out tasks.

    The same command carries on from the trials that are stored. Exits 0 whether or not it finds a gain, and 4 if it
    could not finish.

    Example: surefoot tune --max-trials 2000 --html tune.html
    """
    from surefoot.report.progress import ProgressBar
    from surefoot.report.tune import headline, show_tune
    from surefoot.runner.blocking import block_on
    from surefoot.store import Store
    from surefoot.studies.tune.tools_first import tuning_of
    from surefoot.studies.tune.tuning import Flags
    from surefoot.suite import Overrides, load_suite
    from surefoot.suite.loading import DEFAULT_FILE

    overrides = Overrides(repeats, limit, model, common.parse_params(param), concurrency, budget, cluster)
    flags = Flags(max_trials, seed, proposer.value if proposer else None, output, fresh)
    with common.stdout_kept_clean():
        loaded = load_suite(suite or DEFAULT_FILE, overrides)
    with Store(store, create=not dry_run) as opened:
        with common.stdout_kept_clean():
            tuning = tuning_of(loaded, opened, flags)
        if dry_run:
            with common.stdout_kept_clean():
                plan = block_on(tuning.plan())
            show_plan(plan, json)
            return
        try:
            with common.stdout_kept_clean(), ProgressBar() as progress:
                result = block_on(tuning.run(progress))
        except KeyboardInterrupt:
            again = "the same command without --fresh" if fresh else "the same command"
            common.say(f"Interrupted. Finished trials are stored, and {again} carries on from them.")
            raise
    if json:
        common.say(headline(result))
        for warning in result.warnings:
            common.say(f"Warning: {warning}")
        common.print_json(result)
    else:
        show_tune(result, common.console(), store)
    if html:
        from surefoot.report.html.tune import tune_html

        common.write_file(html, tune_html(result))
    if result.verdict == "unfinished":
        common.say("Not finished. The same command carries on, with a larger --budget if that is what stopped it.")
        raise typer.Exit(Unfinished.exit_code)
