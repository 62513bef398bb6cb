"""Every table of a CSV file or a workbook, for a caller that will work out types and totals."""

import os
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from surefoot.files.delimited import delimited_cells
from surefoot.files.grid import Line, TableShape, filled, table_lines
from surefoot.files.rows import table_format
from surefoot.files.text import Note, choose_encoding, print_note
from surefoot.files.workbook import workbook_grids


class Sheet(NamedTuple):
    """One table of a file: its `name` (None for a CSV file), its `header`, and `rows`, each a number and its cells."""

    name: str | None  # None for a CSV file
    header: list[str]
    rows: Iterator[Line]  # each as its line or row number, and its cells


def read_sheets(path: str | os.PathLike[str], *, encoding: str | None = None, note: Note | None = None) -> list[Sheet]:
    """The table of a CSV file, or of each visible sheet of an xlsx workbook that has one.

    Cells are text, and a workbook's numbers are `StoredNumber`. Titles, blank rows and remarks are left out, and
    `note` is told. Totals are kept, and a short row is refused.
    """
    path, note = Path(path), note or print_note
    encoding = choose_encoding(path, encoding, note)
    sources: dict[str | None, Iterator[Line]] = {}
    if table_format(path, encoding) == "xlsx":
        for title, grid in workbook_grids(path, note, for_sums=True).items():
            if any(map(filled, grid)):
                sources[title] = enumerate(grid, 1)
            else:
                note(f'{path}: the sheet "{title}" is empty, and was left out.')
    else:
        sources[None] = delimited_cells(path, encoding, always_padded=True)
    sheets = []
    for name, lines in sources.items():
        place = f"{path}, line " if name is None else f'{path}, sheet "{name}", row '
        rows = table_lines(lines, place, note, strict=True, shape=TableShape(keeps_totals=True))
        opening = list(islice(rows, 2))
        if len(opening) > (len(sources) > 1):
            sheets.append(Sheet(name, opening[0][1], chain(opening[1:], rows)))
        elif name is not None:
            note(f'{path}: the sheet "{name}" has no rows under a header, and was left out.')
    return sheets
