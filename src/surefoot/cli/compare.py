"""`surefoot compare`."""

from typing import Annotated

import typer

import surefoot
from surefoot.cli import common, flags


def command(
    old: Annotated[
        str,
        typer.Argument(
            metavar="OLD", help="The id or name of the run to compare against.", autocompletion=flags.run_names
        ),
    ],
    new: Annotated[
        str, typer.Argument(metavar="NEW", help="The id or name of the run to judge.", autocompletion=flags.run_names)
    ] = "latest",
    metric: Annotated[str, typer.Option(metavar="KEY", help="The metric that the verdict is on.")] = "accuracy",
    html: flags.Html = None,
    markdown: flags.Markdown = None,
    json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Say whether one run is better than another, or it is noise.

    It exits with 0 whatever the verdict. To fail a build, use `surefoot gate`.

    Example: surefoot compare main candidate --html compare.html
    """
    comparison = surefoot.compare(old, new, metric=metric, html=html, markdown=markdown, store=store)
    common.wrote(html, markdown)
    common.show(comparison, json)
