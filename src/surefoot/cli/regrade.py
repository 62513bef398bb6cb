"""`surefoot regrade`."""

from surefoot.cli import common, flags
from surefoot.cli.run import work_and_show
from surefoot.cli.streams import stdout_kept_clean


def command(
    run: flags.Run = "latest",
    suite: flags.RunsSuite = None,
    budget: flags.Budget = None,
    dry_run: flags.DryRun = False,
    full: flags.Full = False,
    html: flags.Html = None,
    markdown: flags.Markdown = None,
    json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Grade stored trials again, without running the agent.

    The suite's graders, rules and expected values apply as they are now.

    Example: surefoot regrade latest
    """
    from surefoot.runner.event_loop import block_on
    from surefoot.runner.regrade import plan_regrade, regrade
    from surefoot.runner.suites import suite_of
    from surefoot.store import Store
    from surefoot.suite import Overrides

    with Store(store, create=False) as opened:
        found = opened.find(run)
        with stdout_kept_clean():
            loaded = suite_of(found, suite, Overrides(budget=budget))
        if dry_run:
            common.show_plan(block_on(plan_regrade(loaded, opened, found)), json)
            return
        again = common.command_line("regrade", found.id, *(["--suite", str(suite)] if suite else []), store=store)
        views = common.Views(html, markdown, json, full)
        work_and_show(lambda observer: regrade(loaded, opened, found, observer), opened, lambda _: again, views)
