"""Output and parsing that commands share."""

import getpass
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

from surefoot.cli.streams import stdout_kept_clean
from surefoot.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console

    from surefoot.report.progress import ProgressBar
    from surefoot.runner.progress import Plan


class Views(NamedTuple):
    """How a result was asked for."""

    html: Path | None
    markdown: Path | None
    json: bool
    full: bool = False


def say(message: str) -> None:
    """A line for the person, on stderr."""
    from surefoot.report.text import safe_text

    print(safe_text(message), file=sys.stderr)


def console() -> "Console":
    from surefoot.report.console import Console

    return Console(highlight=False, width=None if sys.stdout.isatty() or "COLUMNS" in os.environ else 100)


def print_json(value: Any) -> None:
    import msgspec

    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
    sys.stdout.buffer.flush()


@contextmanager
def resumable(again: str = "the same command") -> "Iterator[ProgressBar]":
    """Trials, with their progress shown, that carry on from the store after an interrupt."""
    from surefoot.report.progress import ProgressBar

    try:
        with stdout_kept_clean(), ProgressBar() as progress:
            yield progress
    except KeyboardInterrupt:
        say(f"Interrupted. Finished trials are stored, and {again} carries on from them.")
        raise


def show_plan(plan: "Plan", json: bool) -> None:
    from surefoot.report.progress import plan_lines

    show_dry_run(plan, plan_lines(plan), json)


def show_dry_run(plan: object, lines: list[str], json: bool) -> None:
    from surefoot.report.text import safe_text

    text = "\n".join([*lines, "Nothing was run."])
    if json:
        say(text)
        print_json(plan)
    else:
        print(safe_text(text))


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
