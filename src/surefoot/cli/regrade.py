"""`surefoot regrade`."""

from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli import common
from surefoot.cli.run import show_plan, work_and_show


def command(
    run: common.RunName = "latest",
    suite: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Whose graders to use. Default: the run's own.")
    ] = None,
    budget: common.Budget = None,
    dry_run: common.DryRun = False,
    html: common.Html = None,
    markdown: common.Markdown = None,
    json: common.Json = False,
    store: common.StoreFolder = None,
) -> None:
    """Grade stored trials again, without running the agent.

    The suite's graders, rules and expected values apply as they are now.

    Example: surefoot regrade latest
    """
    from surefoot.runner.blocking import block_on
    from surefoot.runner.opening import suite_of
    from surefoot.runner.regrade import plan_regrade, regrade
    from surefoot.store import Store
    from surefoot.suite import Overrides

    with Store(store, create=False) as opened:
        found = opened.find(run)
        with common.stdout_kept_clean():
            loaded = suite_of(found, suite, Overrides(budget=budget))
        if dry_run:
            show_plan(block_on(plan_regrade(loaded, opened, found)), json)
            return
        again = common.command_line("regrade", found.id, *(["--suite", str(suite)] if suite else []), store=store)
        views = common.Views(html, markdown, json)
        work_and_show(lambda observer: regrade(loaded, opened, found, observer), opened, lambda _: again, views)
