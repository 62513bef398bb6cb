"""The formats that can be imported. A new one is a module with `detect` and `read`, and a line in this table."""

from importlib import import_module
from typing import cast

from surefoot.errors import InputError
from surefoot.importers.base import Importer, LogFile


def _module(name: str) -> Importer:
    return cast(Importer, import_module(f"surefoot.importers.{name}"))


TABLE = "table"

# Tried in this order, except that a table comes last, since nearly anything passes for one.
FORMATS = {
    "surefoot": _module("own"),
    "hal": _module("hal"),
    "harbor": _module("harbor"),
    "atif": _module("atif"),
    "terminal-bench": _module("terminal_bench"),
    "otel": _module("otel"),
    "inspect": _module("inspect_ai"),
    "tau-bench": _module("tau_bench"),
    "tau2-bench": _module("tau2_bench"),
    "promptfoo": _module("promptfoo"),
    TABLE: _module("table"),
}


def endings() -> tuple[str, ...]:
    """Of the files that are looked at in a folder."""
    return tuple(end for importer in FORMATS.values() for end in getattr(importer, "ENDINGS", (".json", ".jsonl")))


def detect(source: LogFile) -> str | None:
    """A file that cannot be read as text is refused with the cause, unless a binary format claims it."""
    unreadable = None
    for name, importer in FORMATS.items():
        try:
            if name != TABLE and importer.detect(source):
                return name
        except InputError as error:
            unreadable = error
    if unreadable:
        raise unreadable
    return TABLE if FORMATS[TABLE].detect(source) else None
