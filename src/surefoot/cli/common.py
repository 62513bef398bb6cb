"""Flags and output that commands share."""

import getpass
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TextIO

import typer

from surefoot.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document on stdout, and all else on stderr.")]
StoreFolder = Annotated[
    Path | None,
    typer.Option("--store", metavar="PATH", help="The store's folder. Default: $SUREFOOT_STORE or .surefoot."),
]
RunName = Annotated[str, typer.Argument(metavar="[RUN]", help="A run's id or name.")]
Repeats = Annotated[int | None, typer.Option(min=1, metavar="N", help="Baseline trials of each task.")]
Limit = Annotated[int | None, typer.Option(min=1, metavar="N", help="Use only the first N tasks.")]
ModelName = Annotated[str | None, typer.Option("--model", metavar="PROVIDER/NAME", help="The agent's model.")]
Params = Annotated[list[str] | None, typer.Option("--param", metavar="KEY=VALUE", help="Set a parameter of the agent.")]
Concurrency = Annotated[int | None, typer.Option(min=1, max=10_000, metavar="N", help="Trials at once.")]
Budget = Annotated[float | None, typer.Option(min=0, metavar="DOLLARS", help="The most that this command may spend.")]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run trials on the workers of this Dask scheduler.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check everything and print the plan, but spend nothing.")]
Seed = Annotated[int | None, typer.Option(min=0, metavar="N", help="Fixes every random choice. Default: the suite's.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the HTML report.")]
Markdown = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a Markdown summary.")]
User = Annotated[str | None, typer.Option(metavar="NAME", help="Whose labels and notes. Default: your login name.")]


class Views(NamedTuple):
    """How a result was asked for."""

    html: Path | None
    markdown: Path | None
    json: bool


def say(message: str) -> None:
    """A line for the person, on stderr."""
    from surefoot.report.text import safe_text

    print(safe_text(message), file=sys.stderr)


def console() -> "Console":
    from rich.console import Console

    return Console(highlight=False, width=None if sys.stdout.isatty() or "COLUMNS" in os.environ else 100)


def print_json(value: Any) -> None:
    import msgspec

    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
    sys.stdout.buffer.flush()


@contextmanager
def stdout_kept_clean() -> Iterator[None]:
    """While users' code runs in this process, what it prints goes to stderr."""
    sys.stdout.flush()
    real = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(real, 1)
        os.close(real)


@contextmanager
def writing(path: Path) -> Iterator[TextIO]:
    """A file that is replaced only once it has been written whole."""
    direct = path.exists() and not path.is_file()  # such as /dev/stdout
    draft = path if direct else path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("w", encoding="utf-8", newline="") as file:
            yield file
        if not direct:
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot write the file ({error.strerror}). Name another.") from None
    finally:
        if not direct and draft.exists():
            draft.unlink()


def write_file(path: Path, text: str) -> None:
    with writing(path) as file:
        file.write(text)
    say(f"Wrote {path}")


def pairs(items: list[str] | None, flag: str) -> list[tuple[str, str]]:
    for item in items or ():
        if "=" not in item.lstrip("="):
            raise InputError(f'{flag} {item}: expected a name, then "=", then a value.')
    return [(key.strip(), value) for key, _, value in (item.partition("=") for item in items or ())]


def parse_params(items: list[str] | None, flag: str = "--param") -> dict[str, Any]:
    """Each value is JSON if it can be, and text otherwise."""
    import msgspec

    params: dict[str, Any] = {}
    for key, text in pairs(items, flag):
        try:
            params[key] = msgspec.json.decode(text.lower() if text in ("True", "False") else text)
        except ValueError:
            params[key] = text
    return params


def login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unnamed"


def command_line(*words: str, store: Path | None) -> str:
    return shlex.join(["surefoot", *words, *(["--store", str(store)] if store else [])])
