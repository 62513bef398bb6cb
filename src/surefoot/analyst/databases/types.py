"""The types of a database's tables, columns, results and errors."""

from dataclasses import dataclass
from typing import Any


class QueryError(Exception):
    """A query that gave no result. The message is for the model, and says what to change."""


@dataclass(frozen=True)
class Column:
    name: str  # as stored; `Database.quote` makes it SQL
    type: str
    description: str = ""
    key: bool = False
    references: str | None = None  # "table.column", the table as in `Table.name`


@dataclass(frozen=True)
class Table:
    name: str  # as SQL must write it: quoted where needed, qualified where there are several databases or schemas
    columns: tuple[Column, ...]
    description: str = ""


@dataclass(frozen=True)
class Rows:
    columns: list[str]  # distinct
    rows: list[list[Any]]  # JSON values, long ones cut
    more: bool = False  # rows were left out

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]
