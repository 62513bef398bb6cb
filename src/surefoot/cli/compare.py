"""`surefoot compare`."""

from typing import Annotated

import typer

from surefoot.cli import common, flags
from surefoot.errors import InputError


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
    from surefoot.report import views
    from surefoot.store import Store
    from surefoot.studies.compare.compare import compare
    from surefoot.studies.stored import read_run

    with Store(store, create=False) as opened:
        first, second = opened.find(old), opened.find(new)
        if first.id == second.id:
            raise InputError(
                f'"{old}" and "{new}" are the same run ({first.id}). Name two; `surefoot runs` lists their ids.'
            )
        before, after = read_run(opened, first), read_run(opened, second)
        comparison = compare(before, after, metric)
        if html:
            common.write_file(html, views.page(comparison, before, after))
    if markdown:
        common.write_file(markdown, views.markdown(comparison))
    if json:
        common.print_json(comparison)
    else:
        views.show(comparison, common.console())
