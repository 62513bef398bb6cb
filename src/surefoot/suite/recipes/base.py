"""The input of a recipe, which turns a row of a public benchmark's file into a task."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from surefoot.errors import InputError
from surefoot.files.rows import Row
from surefoot.records import Task, as_text, plain
from surefoot.suite.columns import find


class Entry:
    """One row of a benchmark's file."""

    def __init__(self, row: Row, position: int, file: Path, home: Path) -> None:
        self.where = row.where
        self.position = position
        self.folder = file.parent
        self.home = home  # the suite's folder
        self._values = row.values

    def optional(self, name: str) -> str:
        values = (self._values[column] for column in find(name, self._values))
        text = next((as_text(plain(value)) for value in values if value is not None), "")
        return text if text.strip() else ""

    def required(self, name: str) -> str:
        if text := self.optional(name):
            return text
        raise InputError(f'{self.where}: no value for "{name}", which this recipe needs. Add one, or check the recipe.')


Recipe = Callable[[Iterable[Entry]], Iterator[tuple[str, Task]]]  # each task comes with its place


def row_by_row(read: Callable[[Entry], Task]) -> Recipe:
    return lambda entries: ((entry.where, read(entry)) for entry in entries)
