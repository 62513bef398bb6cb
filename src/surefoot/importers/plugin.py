"""A plugin's importer, in the form of a built-in one."""

import inspect
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from surefoot.errors import OptionError, describe, suggest
from surefoot.files.options import convert
from surefoot.importers.base import ImportedTrial, ImportOptions, LogFile
from surefoot.plugins import Plugin, returned
from surefoot.records import Record, Task, plain

_KEYS = ("agent", "expected", *Record.__struct_fields__)


class PluginImporter:
    def __init__(self, plugin: Plugin) -> None:
        self._plugin = plugin
        endings = plugin.cls.endings
        if not isinstance(endings, tuple | list) or not all(isinstance(end, str) for end in endings):
            raise OptionError(f'in {plugin.title}, endings is a tuple of texts, such as (".log",).')
        self.ENDINGS = tuple(end.lower() for end in endings)
        self.source = b""  # once it has been edited, a file that was imported before is read again
        with suppress(OSError, TypeError):
            self.source = Path(inspect.getfile(plugin.cls)).read_bytes()

    def detect(self, source: LogFile) -> bool:
        with self._guarded(source, "while looking at this file"):
            return source.name.endswith(self.ENDINGS) and bool(self._plugin.cls().detect(source.path))

    def read(self, source: LogFile, options: ImportOptions) -> Iterator[ImportedTrial]:
        with self._guarded(source, "while reading this file"):
            for number, row in enumerate(self._plugin.cls().read(source.path), 1):
                try:
                    yield _trial(plain(returned(row, dict)), options)
                except OptionError as error:
                    raise ValueError(", ".join([f"trial {number}", *map(str, error.path)]) + f": {error}") from None

    @contextmanager
    def _guarded(self, source: LogFile, when: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            raise source.error(
                f"{self._plugin.title} failed {when} ({describe(error)}). Fix its plugin, or name another --format."
            ) from None


def _trial(row: dict[str, Any], options: ImportOptions) -> ImportedTrial:
    for key in row.keys() - _KEYS:
        raise OptionError(f'unknown key "{key}". {suggest(key, _KEYS)}')
    record = convert(row, Record)
    if not 0 <= (record.confidence or 0) <= 1 or not 0 <= (record.seconds or 0) < math.inf:
        raise OptionError('"confidence" is from 0 to 1, and "seconds" is 0 or more.')
    if record.tool_calls and record.tool_call_count is None:
        record = replace(record, tool_call_count=len(record.tool_calls))
    if record.error is not None and options.errors != "auto":
        record = replace(record, outcome=options.errors)
    agent = None if row.get("agent") is None else str(row["agent"])
    return ImportedTrial(agent, Task(record.task, record.input, row.get("expected")), record)
