"""`surefoot run`."""

import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from surefoot.cli import common, flags
from surefoot.cli.common import Views, command_line, say
from surefoot.cli.report import advice, write_profile
from surefoot.cli.streams import stdout_kept_clean
from surefoot.errors import Unfinished

if TYPE_CHECKING:
    from surefoot.records import Run
    from surefoot.runner.progress import Observer
    from surefoot.runner.run_suite import Finish
    from surefoot.store import Store
    from surefoot.suite import Overrides


def command(
    suite: flags.Suite = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="A name for the run. Default: the suite's.")
    ] = None,
    repeats: flags.Repeats = None,
    limit: flags.Limit = None,
    model: flags.Model = None,
    param: flags.Params = None,
    concurrency: flags.Concurrency = None,
    budget: flags.Budget = None,
    seed: flags.Seed = None,
    resume: Annotated[
        str | None,
        typer.Option(metavar="[RUN]", help="Finish a stored run. Default: latest.", autocompletion=flags.run_names),
    ] = None,
    cluster: flags.Cluster = None,
    dry_run: flags.DryRun = False,
    full: flags.Full = False,
    html: flags.Html = None,
    markdown: flags.Markdown = None,
    json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Run an agent many times, and print its reliability profile.

    Example: surefoot run --repeats 10 --model openai/gpt-5-mini --html report.html
    """
    from surefoot.suite import Overrides

    overrides = Overrides(repeats, limit, model, common.parse_params(param), concurrency, budget, cluster, seed)
    resume = name or "latest" if resume == "" else resume
    run_and_show(
        suite, overrides, Views(html, markdown, json, full), name=name, resume=resume, dry_run=dry_run, store=store
    )


def run_and_show(
    suite: Path | None,
    overrides: "Overrides",
    views: Views,
    *,
    name: str | None = None,
    resume: str | None = None,
    dry_run: bool = False,
    store: Path | None = None,
) -> None:
    from surefoot.runner.event_loop import block_on
    from surefoot.runner.run_suite import plan_suite, run_suite
    from surefoot.runner.suites import open_suite
    from surefoot.store import Store

    with stdout_kept_clean():
        loaded, earlier = open_suite(suite, overrides, resume, store)
    on_cluster = ["--cluster", overrides.cluster] if overrides.cluster else []
    with Store(store, create=not dry_run) as opened:
        if dry_run:
            with stdout_kept_clean():
                plan = block_on(plan_suite(loaded, opened, name, earlier))
            common.show_plan(plan, views.json)
        else:
            work_and_show(
                lambda observer: run_suite(loaded, opened, name, earlier, observer),
                opened,
                lambda run: command_line("run", "--resume", run.id, *on_cluster, store=store),
                views,
            )


def work_and_show(
    work: "Callable[[Observer], Coroutine[Any, Any, Finish]]",
    store: "Store",
    resuming: "Callable[[Run], str]",
    views: Views,
) -> None:
    """Do work that ends in a run, show its profile, and exit with 4 if some of it is left to do."""
    from surefoot.api import finished_profile
    from surefoot.report.progress import ProgressBar
    from surefoot.report.views import ViewOptions, show
    from surefoot.runner.event_loop import block_on
    from surefoot.studies.stored import read_run

    progress = ProgressBar()
    try:
        with stdout_kept_clean(), progress:
            run, halted = block_on(work(progress))
    except KeyboardInterrupt:
        say(
            f"Interrupted. Finished trials are stored; to go on: {resuming(progress.run)}"
            if progress.run
            else "Interrupted."
        )
        raise
    except Unfinished as error:
        raise Unfinished(f"{error}." + (f" To go on: {resuming(progress.run)}" if progress.run else "")) from None
    profile = finished_profile(store, run, halted)
    if views.json:
        common.print_json(profile)
        for warning in profile.warnings:
            say(f"Warning: {warning}")
    if views.html or views.markdown:
        write_profile(read_run(store, run), None, views)
    step = f"Not finished. To go on: {resuming(run)}" if halted else advice(store, run, profile, resuming(run))
    unfinished = halted or profile.trials.unscored or store.has_unchecked_rules(run)
    if not views.json:
        show(profile, common.console(), ViewOptions(full=views.full, next_step=step))
    if unfinished:
        if views.json or not sys.stdout.isatty():  # so that a log of errors alone says why the exit code is 4
            say(step)
        raise typer.Exit(Unfinished.exit_code)
