"""Running untrusted SQL on a SQLite file: reading only, within limits."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from surefoot.records.secrets import head

_QUOTED = re.compile(r"""'[^']*'?|"[^"]*"?|`[^`]*`?|\[[^\]]*\]?|(--[^\n]*|/\*.*?(?:\*/|\Z))""", re.DOTALL)
_READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE}
_NOT_THE_QUERYS = ("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_IOERR_READ", "SQLITE_CORRUPT")
_VALUE_BYTES = 1_000_000
_RESULT_BYTES = 64_000_000
_COLUMNS = 500


class QueryFailed(Exception):
    """The query failed, or met a limit."""


class DatabaseUnavailable(QueryFailed):
    """The database was locked or out of reach, which says nothing of the query."""


class QueryResult(NamedTuple):
    width: int
    rows: list[tuple[Any, ...]]


def run_query(database: Path, query: str, seconds: float, rows: int) -> QueryResult:
    deadline = monotonic() + seconds
    try:
        with closing(
            sqlite3.connect(f"{database.resolve().as_uri()}?mode=ro", uri=True, timeout=seconds)
        ) as connection:
            connection.text_factory = lambda text: text.decode(errors="replace")  # Spider has text that is not UTF-8
            connection.execute("SELECT count(*) FROM sqlite_master").fetchall()  # loads the schema before the limits
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _VALUE_BYTES)
            connection.setlimit(sqlite3.SQLITE_LIMIT_COLUMN, _COLUMNS)
            connection.set_authorizer(_authorize)
            connection.set_progress_handler(lambda: monotonic() > deadline, 1000)
            cursor = connection.execute(query)
            if cursor.description is None:
                raise QueryFailed("it is not a query")
            result, size = QueryResult(len(cursor.description), []), 0
            for row in cursor:
                result.rows.append(row)
                size += sum(len(value) + 8 if isinstance(value, str | bytes) else 8 for value in row)
                if len(result.rows) > rows or size > _RESULT_BYTES:
                    raise QueryFailed(f"it gives over {rows:,} rows or {_RESULT_BYTES // 10**6} MB")
            return result
    except (sqlite3.Error, ValueError, MemoryError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(_NOT_THE_QUERYS):
            raise DatabaseUnavailable(str(error)) from None
        raise QueryFailed(f"it took over {seconds:g} s" if monotonic() > deadline else head(str(error), 200)) from None


def _authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    if action == sqlite3.SQLITE_FUNCTION:
        allowed = second not in ("load_extension", "fts3_tokenizer")
    else:  # SQLite asks about its schema table when it sets up json_each, and writes nothing
        allowed = action in _READS or (action, first) == (sqlite3.SQLITE_UPDATE, "sqlite_master")
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _masked(sql: str) -> str:
    """Of the same length, with comments blanked and quoted text hidden."""
    return _QUOTED.sub(lambda match: (" " if match[1] else "?") * len(match[0]), sql)


def statements(sql: str) -> list[str]:
    return [sql[part.start() : part.end()].strip() for part in re.finditer("[^;]+", _masked(sql)) if part[0].strip()]


def end_of_ordering(query: str) -> int | None:
    """Where the outermost ORDER BY clause ends, if there is one."""
    masked, depth, ordered = _masked(query), 0, False
    for token in re.finditer(r"[()]|\border\s+by\b|\blimit\b", masked, re.IGNORECASE):
        word = token[0].lower()
        depth += (word == "(") - (word == ")")
        if depth == 0 and word == "limit" and ordered:
            return token.start()
        ordered = ordered or (depth == 0 and word.startswith("order"))
    return len(masked.rstrip()) if ordered else None
