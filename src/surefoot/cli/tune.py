"""`surefoot tune`."""

from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli import common, flags
from surefoot.cli.streams import stdout_kept_clean
from surefoot.errors import Unfinished


def command(
    suite: flags.Suite = None,
    max_trials: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most trials to spend, the holdout included.")
    ] = None,
    budget: flags.Budget = None,
    seed: flags.Seed = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the winning suite here. Default: SUITE.tuned.yaml."),
    ] = None,
    fresh: flags.Fresh = False,
    repeats: flags.Repeats = None,
    limit: flags.Limit = None,
    model: flags.Model = None,
    param: flags.Params = None,
    concurrency: flags.Concurrency = None,
    cluster: flags.Cluster = None,
    dry_run: flags.DryRun = False,
    html: flags.Html = None,
    json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Find the best configuration, and test it on held-out tasks.

    It searches the suite's `tune` space, and carries on from the trials that are stored. It exits with 0 whether or
    not it finds a gain, and 4 if it could not finish.

    Example: surefoot tune --max-trials 2000 --html tune.html
    """
    from surefoot.report import views
    from surefoot.report.tune import headline
    from surefoot.runner.event_loop import block_on
    from surefoot.store import Store
    from surefoot.studies.tune.tools_first import tuning_of
    from surefoot.studies.tune.tuner import TuneFlags
    from surefoot.suite import Overrides, load_suite
    from surefoot.suite.load import DEFAULT_FILE

    overrides = Overrides(repeats, limit, model, common.parse_params(param), concurrency, budget, cluster)
    wanted = TuneFlags(max_trials, seed, output=output, fresh=fresh)
    with stdout_kept_clean():
        loaded = load_suite(suite or DEFAULT_FILE, overrides)
    with Store(store, create=not dry_run) as opened:
        with stdout_kept_clean():
            tuning = tuning_of(loaded, opened, wanted)
        if dry_run:
            with stdout_kept_clean():
                plan = block_on(tuning.plan())
            common.show_plan(plan, json)
            return
        with common.resumable("the same command without --fresh" if fresh else "the same command") as progress:
            result = block_on(tuning.run(progress))
    if json:
        common.say(headline(result))
        for warning in result.warnings:
            common.say(f"Warning: {warning}")
        common.print_json(result)
    else:
        views.show(result, common.console(), views.ViewOptions(store=store))
    if html:
        common.write_file(html, views.page(result))
    if result.verdict == "unfinished":
        common.say("Not finished. The same command carries on, with a larger --budget if that is what stopped it.")
        raise typer.Exit(Unfinished.exit_code)
