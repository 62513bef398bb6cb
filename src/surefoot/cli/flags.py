"""The arguments and flags that commands share, so that each has one name and one meaning."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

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


def option(usage: str, help: str, *, runs: bool = False, **settings: Any) -> Any:
    """`usage` is as in "--output -o FILE". With no flag in it, the flag is the parameter's name.

    With `runs`, the shell completes the names of stored runs.
    """
    names = [word for word in usage.split() if word.startswith("-")]
    metavar = next((word for word in usage.split() if word not in names), None)
    return typer.Option(*names, metavar=metavar, help=help, autocompletion=run_names if runs else None, **settings)


def argument(metavar: str, help: str, *, runs: bool = False) -> Any:
    return typer.Argument(metavar=metavar, help=help, autocompletion=run_names if runs else None)


Suite = Annotated[Path | None, argument("SUITE", "The suite file. Default: surefoot.yaml.")]
Run = Annotated[str, argument("RUN", "A run's id or name. `latest` is the last `run` or `import`.", runs=True)]
RunsSuite = Annotated[Path | None, option("--suite SUITE", "The suite file. Default: the run's own.")]

Repeats = Annotated[int | None, option("N", "Baseline trials of each task.", min=1)]
Limit = Annotated[int | None, option("N", "Use only the first N tasks.", min=1)]
Model = Annotated[str | None, option("PROVIDER/NAME", "The agent's model.")]
Params = Annotated[list[str] | None, option("--param KEY=VALUE", "Set a parameter of the agent.")]
Concurrency = Annotated[int | None, option("N", "Trials at once.", min=1, max=10_000)]
Budget = Annotated[float | None, option("DOLLARS", "The most that this command may spend.", min=0, max=10**9)]
Seed = Annotated[int | None, option("N", "Fixes every random choice. Default: the suite's.", min=0)]
Cluster = Annotated[str | None, option("ADDRESS", "Run trials on the workers of this Dask scheduler.")]
Independent = Annotated[bool, option("--independent", "Share no model reply between the versions.")]
Fresh = Annotated[bool, option("--fresh", "Do not carry on from the trials of an earlier attempt.")]
AllowWrites = Annotated[bool, option("--allow-writes", "Repeat writes, though nothing resets them.")]
DryRun = Annotated[bool, option("--dry-run", "Check everything and print the plan, but spend nothing.")]

User = Annotated[str | None, option("NAME", "Whose labels and notes. Default: your login name.")]
ByModel = Annotated[bool, option("--by-model", "The labels are a model's, not a person's.")]
Databases = Annotated[
    list[str] | None, option("--db URL_OR_FILE", "A database's URL, or a SQLite, DuckDB, CSV or Parquet file.")
]
Documents = Annotated[list[str] | None, option("PATH", "A file or folder that describes the data.")]
Encoding = Annotated[str | None, option("NAME", "Of the text files, such as cp1250. Default: detected.")]

Html = Annotated[Path | None, option("FILE", "Write the HTML report.")]
Markdown = Annotated[Path | None, option("FILE", "Write a Markdown summary.")]
Full = Annotated[bool, option("--full", "Show every metric, not only the summary.")]
Json = Annotated[bool, option("--json", "Print the result as one JSON document, and all else on stderr.")]
Store = Annotated[Path | None, option("PATH", "The store's folder. Default: $SUREFOOT_STORE, or else .surefoot.")]
