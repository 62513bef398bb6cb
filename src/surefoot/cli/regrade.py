"""`surefoot regrade`."""

from functools import partial

import surefoot
from surefoot.cli import flags
from surefoot.cli.run import show_run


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
    work, named = partial(surefoot.regrade, run, suite, budget=budget), ["--suite", str(suite)] if suite else []
    show_run(work, lambda id: ["regrade", id, *named], dry_run, full, html, markdown, json, store)
