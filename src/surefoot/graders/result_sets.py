"""Whether two queries gave the same rows, whatever the names and the order of their columns."""

from collections import Counter
from collections.abc import Sequence
from math import isclose
from typing import Any

from surefoot.graders.queries import QueryResult

Rows = list[tuple[Any, ...]]
_ZERO = 1e-12  # what is left when a sum of floats should have cancelled


def same_rows(gold: QueryResult, answer: QueryResult, ranks: Sequence[int], duplicates: bool, relative: float) -> bool:
    """`ranks` has a number for each gold row, which never falls. Rows of one rank may come in any order.

    Columns of the answer that match no gold column are passed over.
    """
    wanted, given = _snapped(gold.rows, answer.rows, relative)
    ranked = list(zip(ranks, wanted, strict=True))
    if not duplicates:
        first: dict[tuple[Any, ...], int] = {}
        for rank, row in ranked:
            first.setdefault(row, rank)
        ranked = [(rank, row) for row, rank in first.items()]
    columns = [tuple(row[index] for row in given) for index in range(answer.width)]

    def fits(chosen: list[int]) -> bool:
        rows = [tuple(row[index] for index in chosen) for row in given]
        if not duplicates:
            if len(chosen) < gold.width:
                return set(rows) == {row[: len(chosen)] for _, row in ranked}
            rows = list(dict.fromkeys(rows))
        if len(rows) != len(ranked):
            return False
        placed = Counter((rank, row) for (rank, _), row in zip(ranked, rows, strict=True))
        return placed == Counter((rank, row[: len(chosen)]) for rank, row in ranked)

    def completes(chosen: list[int]) -> bool:
        unused = {column: index for index, column in enumerate(columns) if index not in chosen}  # alike ones once
        options = ([*chosen, index] for index in unused.values())
        return len(chosen) == gold.width or any(fits(option) and completes(option) for option in options)

    return completes([])


def tie_ranks(rising: Rows, falling: Rows) -> list[int]:
    """From one query, with its ties broken in opposite ways: a tie ends where both have given the same rows."""
    ranks, rank = [], 0
    owed: Counter[tuple[Any, ...]] = Counter()
    for up, down in zip(rising, falling, strict=False):
        ranks.append(rank)
        for row, step in ((up, 1), (down, -1)):
            owed[row] += step
            if not owed[row]:
                del owed[row]
        rank += not owed
    return ranks


def _snapped(gold: Rows, answer: Rows, relative: float) -> tuple[Rows, Rows]:
    """Numbers that are close become one number. Unlike rounding, this has no edge for a pair to straddle."""
    numbers = sorted({value for row in gold + answer for value in row if isinstance(value, int | float)})
    snap: dict[Any, Any] = {}
    anchor, whole = None, False
    for number in numbers:
        is_whole = number % 1 == 0  # two different whole numbers are ids or counts, and never close
        if anchor is None or (whole and is_whole) or not isclose(anchor, number, rel_tol=relative, abs_tol=_ZERO):
            anchor, whole = number, False
        snap[number], whole = anchor, whole or is_whole
    left, right = ([tuple(snap.get(value, value) for value in row) for row in rows] for rows in (gold, answer))
    return left, right
