"""`surefoot demo`."""

from typing import Annotated

import typer

from surefoot.cli import common
from surefoot.cli.run import run_and_show
from surefoot.errors import InputError


def command(
    model: Annotated[
        str, typer.Option(metavar="PROVIDER/NAME", help="The analyst's model.")
    ] = "local/SmolLM2-360M-Instruct",
    limit: common.Limit = None,
    repeats: common.Repeats = None,
    cluster: common.Cluster = None,
    dry_run: common.DryRun = False,
    html: common.Html = None,
    json: common.Json = False,
    store: common.StoreFolder = None,
) -> None:
    """Profile a SQL analyst on a real model, with no key needed.

    The first run downloads the model, 724 MB. The suite and the HTML report are written under the store.
    """
    from surefoot.analyst.demo import write_demo
    from surefoot.models.providers import full_name
    from surefoot.store import Store
    from surefoot.suite import Overrides

    model = full_name(model)
    with Store(store) as opened:
        folder = opened.folder / "demo"
    try:
        suite = write_demo(folder, model)
    except OSError as error:
        raise InputError(f"{folder}: cannot write the demo ({error.strerror}). Pass another --store.") from None
    common.say(f"The demo's suite is {suite}")
    overrides = Overrides(repeats=repeats, limit=limit, cluster=cluster)
    views = common.Views(html or suite.with_name("report.html"), None, json)
    run_and_show(suite, overrides, views, dry_run=dry_run, store=store)
