"""Tables of metrics with a row for each run or slice, and the layout of a run's slices."""

from collections.abc import Mapping, Sequence

from surefoot.records import Metric
from surefoot.records.profile import Slices
from surefoot.report import glossary, wording
from surefoot.report.blocks import (
    GAP,
    Blocks,
    Fact,
    Heading,
    Line,
    MetricCell,
    Phrase,
    ResultTable,
    TableColumn,
    TableRow,
)
from surefoot.report.text import one_line

DIMENSIONS = (*glossary.DIMENSIONS, "reliability")
_NAME_LENGTH = 60


def name(text: str, style: str = "") -> Phrase:
    """A long name keeps its end, which is where runs tend to differ."""
    line = one_line(text, 10_000)
    return Phrase(line if len(line) <= _NAME_LENGTH else f"{line[: _NAME_LENGTH - 26]}…{line[-25:]}", style, "name")


def place(best: int | None, worst: int | None) -> str:
    """A rank, or the range of ranks that it is tied over."""
    return "n/a" if best is None else str(best) if best == worst else f"{best}\N{EN DASH}{worst}"


def tie(tied: int, runs: int) -> str:
    who = f"{tied} of the {runs} runs" if tied < runs else "Both runs" if runs == 2 else f"All {runs} runs"
    return f"{who} are tied"


def sheet(title: str, columns: Sequence[str], rows: Sequence[Sequence[Line | MetricCell]]) -> ResultTable:
    heads = [TableColumn(column, names=column in ("run", "against", "value", "tool")) for column in columns]
    dimmed = [TableRow([Phrase("n/a", "dim") if cell == "n/a" else cell for cell in row]) for row in rows]
    return ResultTable(title, heads, dimmed, padding=(0, 2))


def cells(metrics: Mapping[str, Metric], keys: Sequence[str]) -> list[MetricCell]:
    return [MetricCell(metrics[key], glossary.form(key), bar=glossary.is_share(key)) for key in keys]


def measured(metrics: Sequence[Mapping[str, Metric]], keys: Sequence[str]) -> list[str]:
    """The keys that any row has a value for, but for costs that are nothing throughout."""
    known = [key for key in keys if any(own[key].value is not None for own in metrics)]
    return [key for key in known if not glossary.is_free(key, (own[key] for own in metrics))]


def main_keys(metrics: Sequence[Mapping[str, Metric]], k: int | None) -> list[str]:
    return ["accuracy", *([f"pass^{k}"] if k else []), *measured(metrics, ["cost_per_trial"])]


def metric_sheet(
    title: str, column: str, rows: Sequence[tuple[Line, Mapping[str, Metric]]], keys: Sequence[str]
) -> list[ResultTable]:
    """A table of those of the keys that were measured, or no table if none was."""
    keys = measured([own for _, own in rows], keys)
    body = [[label, *cells(own, keys)] for label, own in rows]
    return [sheet(title, [column, *map(glossary.label, keys)], body)] if keys else []


def legend(tables: Sequence[ResultTable]) -> str:
    every = (cell for table in tables for row in table.rows for cell in row.cells)
    return wording.legend_of(cell.metric for cell in every if isinstance(cell, MetricCell))


def spaced(tables: Sequence[ResultTable]) -> Blocks:
    for table in tables:
        yield from (GAP, table)


def slices_layout(by: Slices, run: str | None = None, id: str = "by") -> Blocks:
    keys = main_keys([part.metrics for part in by.slices], by.k)
    named = [("(none)" if part.value is None else name(part.value), part.metrics) for part in by.slices]
    rows: list[list[Line | MetricCell]] = []
    for (label, metrics), part in zip(named, by.slices, strict=True):
        unscored = f" ({part.trials.unscored:,} unscored)" if part.trials.unscored else ""
        rows.append([label, f"{part.tasks:,}", f"{part.trials.total:,}{unscored}", *cells(metrics, keys)])
    tables = [sheet("Slices", ["value", "tasks", "trials", *map(glossary.label, keys)], rows)]
    tables += metric_sheet("Dimensions of slices", "value", named, DIMENSIONS)
    title = (name(run), " by ", name(by.column)) if run else ("By ", name(by.column))
    yield Heading(title, intro="Tasks and baseline trials with each value.", id=id)
    yield from (*spaced(tables), GAP, Fact("Warning", by.warnings), Fact("Key", [legend(tables)]))
