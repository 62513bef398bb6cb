"""Loading a CSV file as a DuckDB table.

DuckDB guesses the types. It is not left to guess the layout: given one ragged row, it may skip all the rows before it,
or read each line as one value, and say nothing.
"""

import csv
from pathlib import Path

import duckdb

import surefoot
from surefoot.analyst.databases.engine import quoted

_MOST_WARNINGS = 20  # they go into the model's prompt
# A date such as 01/02/2024 stays text, since its order cannot be known.
_READ = """read_csv(?, header = true, delim = ',', quote = '"', escape = '"', skip = 0, comment = '', sample_size = -1,
hive_partitioning = false, dateformat = '%Y-%m-%d', timestampformat = '%Y-%m-%d %H:%M:%S',
auto_type_candidates = ['BIGINT', 'DOUBLE', 'DATE', 'TIMESTAMP', 'VARCHAR'])"""


def load_csv(
    connection: duckdb.DuckDBPyConnection, path: Path, name: str, scratch: Path, encoding: str | None
) -> list[str]:
    """Gives warnings about a guessed encoding, rows that were left out, and rows that may be totals."""
    clean, notes = scratch / "clean.csv", list[str]()
    try:
        with clean.open("w", encoding="utf-8", newline="") as out:
            rows = surefoot.read_csv(path, encoding=encoding, note=notes.append, strict=True)
            csv.writer(out, lineterminator="\n").writerows(cells for _, cells in rows)
        if not clean.stat().st_size:
            raise surefoot.InputError(f"{path} is empty, so it has no tables. Check that it is the right file.")
        connection.execute(f"CREATE TABLE {quoted(name)} AS FROM {_READ}", [str(clean)])
    except OSError as error:
        raise surefoot.InputError(f"{path} cannot be loaded: {error}. Check that {scratch} has room.") from None
    finally:
        clean.unlink(missing_ok=True)
    notes[_MOST_WARNINGS - 1 : -1] = []  # the last is the one about totals
    return [note.replace(str(path), path.name, 1) for note in notes]  # the model is told nothing of the folders
