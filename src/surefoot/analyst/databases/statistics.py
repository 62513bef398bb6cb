"""What a table holds: sample values, and the distribution of each column. Both are bounded in rows and time."""

import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from surefoot.analyst.databases.engine import Engine
from surefoot.analyst.databases.types import Column, QueryError, Table
from surefoot.analyst.databases.values import cut

_SAMPLE_ROWS = 10_000
_SAMPLE_SECONDS = 2.0
_SHOWN_CHARACTERS = 100
_PROFILE_ROWS = 200_000
_PROFILE_SECONDS = 15.0
_TOP = 5
_TEXT = re.compile(r"(?!struct|map|union)(?!.*\]$).*(char|text|clob|string|enum)|$", re.IGNORECASE)
_NUMBER = re.compile(
    r"(?!.*\]$)(u?(tiny|small|medium|big|huge)?int(eger)?\d*|real|float\d*|double|numeric|decimal|number)\b",
    re.IGNORECASE,
)
_TIME = re.compile(r"(?!.*\]$)(date|time)", re.IGNORECASE)

_Ask = Callable[[str], list[list[Any]]]


def samples(engine: Engine, table: Table, most: int) -> dict[str, list[str]]:
    names = [column.name for column in table.columns if _TEXT.match(column.type)]
    if not names:
        return {}
    select = f"SELECT {', '.join(map(engine.quote, names))} FROM {table.name}"
    rows = engine.run(engine.limited(select, _SAMPLE_ROWS), _SAMPLE_ROWS, _SAMPLE_SECONDS).rows
    found = {}
    for index, name in enumerate(names):
        if counts := Counter(row[index] for row in rows if isinstance(row[index], str)):
            found[name] = [_short(value) for value, _ in counts.most_common(most)]
    return found


def profile(engine: Engine, table: Table) -> dict[str, Any]:
    deadline = time.monotonic() + _PROFILE_SECONDS

    def ask(sql: str) -> list[list[Any]]:
        left = deadline - time.monotonic()
        if left <= 0:
            raise QueryError("the time for the profile ran out")
        return engine.run(sql, _TOP, min(left, _PROFILE_SECONDS / 3)).rows

    result: dict[str, Any] = {"table": table.name, "rows": None}
    if table.description:
        result["description"] = table.description
    try:
        result["rows"] = ask(f"SELECT COUNT(*) FROM {table.name}")[0][0]
    except QueryError as error:
        result["note"] = f"The rows were not counted: {error}"
    sampled = result["rows"] is None or result["rows"] > _PROFILE_ROWS
    if sampled:
        result["sampled"] = f"The columns' figures are from the first {_PROFILE_ROWS:,} rows only."
    result["keys"] = [column.name for column in table.columns if column.key]
    result["columns"] = []
    for column in table.columns:
        select = f"SELECT {engine.quote(column.name)} AS v FROM {table.name}"
        facts: dict[str, Any] = {"name": column.name, "type": column.type}
        facts |= {key: value for key in ("description", "references") if (value := getattr(column, key))}
        try:
            facts |= _figures(engine, ask, column, f"({engine.limited(select, _PROFILE_ROWS)}) s")
        except QueryError as error:
            facts["note"] = f"Not measured: {_short(str(error))}"
        result["columns"].append(facts)
    return result


def _figures(engine: Engine, ask: _Ask, column: Column, source: str) -> dict[str, Any]:
    rows, present = ask(f"SELECT COUNT(*), COUNT(v) FROM {source}")[0]
    if not rows:
        return {}
    # Significant digits, so that one missing value in a large table is not shown as none.
    figures: dict[str, Any] = {"missing": float(f"{1 - present / rows:.6g}")}
    with suppress(QueryError):  # some types, such as PostgreSQL's json, cannot be compared
        number, ordered = _NUMBER.match(column.type), _TIME.match(column.type)
        wanted = {"distinct": "COUNT(DISTINCT v)"}
        wanted |= {"min": "MIN(v)", "max": "MAX(v)"} if number or ordered else {}
        wanted |= {"mean": "AVG(v * 1.0)"} if number else {}
        values = ask(f"SELECT {', '.join(wanted.values())} FROM {source}")[0]
        figures |= zip(wanted, map(_short, values), strict=True)
        if present and not (number or ordered):
            top = f"SELECT v, COUNT(*) AS n FROM {source} WHERE v IS NOT NULL GROUP BY v ORDER BY n DESC, v"
            figures["top"] = [{"value": _short(value), "rows": n} for value, n in ask(engine.limited(top, _TOP))]
    return figures


def _short(value: Any) -> Any:
    return cut(value, _SHOWN_CHARACTERS) if isinstance(value, str) else value
