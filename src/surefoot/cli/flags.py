"""The arguments and flags that commands share, so that each has one name and one meaning."""

import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from surefoot.errors import SurefootError


def run_names(ctx: typer.Context, incomplete: str) -> list[str]:
    """For the shell to complete. Zsh evaluates what it is given, and a name may come from an imported file."""
    from surefoot.store import Store

    try:
        with Store(ctx.params.get("store"), create=False) as store:
            runs = store.runs()
    except SurefootError:
        return []
    names = ["latest", *(run.name for run in runs), *(run.id for run in runs if incomplete)]
    return [name for name in dict.fromkeys(names) if name.startswith(incomplete) and re.fullmatch(r"[\w./@+-]+", name)]


Suite = Annotated[Path | None, Argument(metavar="SUITE", help="The suite file. Default: surefoot.yaml.")]
Run = Annotated[str, Argument(metavar="RUN", help="A run's id or name.", autocompletion=run_names)]
RunsSuite = Annotated[Path | None, Option("--suite", metavar="SUITE", help="The suite file. Default: the run's own.")]

Repeats = Annotated[int | None, Option(min=1, metavar="N", help="Baseline trials of each task.")]
Limit = Annotated[int | None, Option(min=1, metavar="N", help="Use only the first N tasks.")]
Model = Annotated[str | None, Option(metavar="PROVIDER/NAME", help="The agent's model.")]
Params = Annotated[list[str] | None, Option("--param", metavar="KEY=VALUE", help="Set a parameter of the agent.")]
Concurrency = Annotated[int | None, Option(min=1, max=10_000, metavar="N", help="Trials at once.")]
Budget = Annotated[
    float | None, Option(min=0, max=10**9, metavar="DOLLARS", help="The most that this command may spend.")
]
Seed = Annotated[int | None, Option(min=0, metavar="N", help="Fixes every random choice. Default: the suite's.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Run trials on the workers of this Dask scheduler.")]
Fresh = Annotated[bool, Option("--fresh", help="Do not carry on from the trials of an earlier attempt.")]
DryRun = Annotated[bool, Option("--dry-run", help="Check everything and print the plan, but spend nothing.")]

User = Annotated[str | None, Option(metavar="NAME", help="Whose labels and notes. Default: your login name.")]
ByModel = Annotated[bool, Option("--by-model", help="The labels are a model's, not a person's.")]
Databases = Annotated[
    list[str] | None,
    Option("--db", metavar="URL_OR_FILE", help="A database's URL, or a SQLite, DuckDB, CSV or Parquet file."),
]
Documents = Annotated[list[str] | None, Option(metavar="PATH", help="A file or folder that describes the data.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Of the text files, such as cp1250. Default: detected.")]

Html = Annotated[Path | None, Option(metavar="FILE", help="Write the HTML report.")]
Markdown = Annotated[Path | None, Option(metavar="FILE", help="Write a Markdown summary.")]
Full = Annotated[bool, Option("--full", help="Show every metric, not only the summary.")]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON document, and all else on stderr.")]
Store = Annotated[
    Path | None, Option(metavar="PATH", help="The store's folder. Default: $SUREFOOT_STORE, or else .surefoot.")
]
