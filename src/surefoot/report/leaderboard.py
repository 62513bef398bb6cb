"""A leaderboard, and a run's slices, as tables and sentences that are the same in every view."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from surefoot.records import Metric
from surefoot.records.profile import Slices
from surefoot.report import glossary, numbers, wording
from surefoot.report.text import one_line
from surefoot.studies.leaderboard import Leaderboard, Rank

_DIMENSIONS = (*glossary.DIMENSIONS, "reliability")
_EARLY_TURNS = [f"{glossary.ACCEPTED_BY}{turn}" for turn in (1, 2, 3)]
_NAME_LENGTH = 60
RANKING = (
    "Ranks are by accuracy, from paired tests at the 5% level with Holm's correction. "
    "A range is a tie: the data cannot separate those places."
)
FRONTIER = "A run is on the frontier if no other is at least as cheap and as accurate, and better in one."


class Name(str):
    """A cell of untrusted text."""


class BoardFigure(NamedTuple):
    key: str
    metric: Metric


class Sheet(NamedTuple):
    titles: list[str]
    rows: list[list[str | BoardFigure]]


def name(text: str) -> Name:
    """A long name keeps its end, which is where runs tend to differ."""
    line = one_line(text, 10_000)
    return Name(line if len(line) <= _NAME_LENGTH else f"{line[: _NAME_LENGTH - 26]}…{line[-25:]}")


def place(rank: Rank) -> str:
    if rank.rank is None:
        return "n/a"
    return str(rank.rank) if rank.rank == rank.worst_rank else f"{rank.rank}\N{EN DASH}{rank.worst_rank}"


def tie(tied: int, runs: int) -> str:
    who = f"{tied} of the {runs} runs" if tied < runs else "Both runs" if runs == 2 else f"All {runs} runs"
    return f"{who} are tied"


def is_free(board: Leaderboard) -> bool:
    return glossary.is_free("cost_per_trial", (profile.metrics["cost_per_trial"] for profile in board.runs))


def headline(board: Leaderboard) -> str:
    leaders = [rank for rank in board.ranks if rank.rank == 1]
    if not any(rank.rank for rank in board.ranks):
        return "These runs share no scored task, so they cannot be ranked."
    if len(leaders) == 1 and leaders[0].worst_rank == 1:
        return f"The first of these {len(board.runs)} runs is clearly the most accurate."
    if len(leaders) > 1:
        return f"{tie(len(leaders), len(board.runs))} for the best accuracy."
    return "No run is clearly more accurate than all the others."


def board_sheets(board: Leaderboard) -> list[Sheet]:
    """The ranking, and then the dimensions if any run has one."""
    metrics = [profile.metrics for _, profile in board.rows]
    keys = ["accuracy", *([f"pass^{board.k}"] if board.k else []), *_measured(metrics, ["cost_per_trial"])]
    priced = "cost_per_trial" in keys
    rows: list[list[str | BoardFigure]] = []
    for rank, profile in board.rows:
        total = "n/a" if profile.usage.cost is None else numbers.dollars(profile.usage.cost)
        bill = [total, {True: "yes", False: "no", None: "n/a"}[rank.on_frontier]] if priced else []
        rows.append([place(rank), name(rank.name), *_figures(profile.metrics, keys), *bill])
    ranking = Sheet(["rank", "run", *map(glossary.label, keys), *(["spent", "frontier"] if priced else [])], rows)
    return [ranking, *_dimensions("run", [name(rank.name) for rank in board.ranks], metrics)]


def conversation_sheets(board: Leaderboard) -> dict[str, Sheet]:
    """By title, of the runs that have conversations, with the fewest user turns first."""
    runs = [(name(rank.name), profile.metrics) for rank, profile in board.rows if profile.conversations]
    runs.sort(key=lambda run: run[1]["user_turns"].value or math.inf)
    turns = [key for key in _EARLY_TURNS if all(key in own for _, own in runs)]
    sheets = {}
    for title, listed in {**glossary.CONVERSATIONS, "Acceptance": turns}.items():
        if keys := _measured([own for _, own in runs], listed):
            rows: list[list[str | BoardFigure]] = [[label, *_figures(own, keys)] for label, own in runs]
            sheets[title] = Sheet(["run", *map(glossary.label, keys)], rows)
    return sheets


def extent(board: Leaderboard) -> str:
    tasks = _span([profile.tasks for profile in board.runs], "task")
    return f"{len(board.runs)} runs, {tasks}, {_span([k for p in board.runs for k in p.repeats], 'trial')} a task"


def unmeasured(board: Leaderboard) -> str:
    measured = _measured([profile.metrics for profile in board.runs], _DIMENSIONS)
    absent = [key for key in _DIMENSIONS if key not in measured]
    parts = [] if board.k else ["pass^k needs repeats in every run."]
    if absent:
        parts.append(f"No run has {', '.join(absent)}; a run's own report says how to measure each.")
    return " ".join(parts)


def warnings(board: Leaderboard) -> list[str]:
    """The leaderboard's, and then the runs' own, each once."""
    runs: dict[str, list[str]] = {}
    for rank, profile in board.rows:
        for warning in profile.warnings:
            runs.setdefault(warning, []).append(name(rank.name))
    own = [f"{'Every run' if len(n) == len(board.runs) else ', '.join(n)}: {text}" for text, n in runs.items()]
    return [*board.warnings, *own]


def slice_sheets(by: Slices) -> list[Sheet]:
    metrics = [part.metrics for part in by.slices]
    keys = ["accuracy", *([f"pass^{by.k}"] if by.k else []), *_measured(metrics, ["cost_per_trial"])]
    names = ["(none)" if part.value is None else name(part.value) for part in by.slices]
    rows: list[list[str | BoardFigure]] = []
    for label, part in zip(names, by.slices, strict=True):
        unscored = f" ({part.trials.unscored:,} unscored)" if part.trials.unscored else ""
        rows.append([label, f"{part.tasks:,}", f"{part.trials.total:,}{unscored}", *_figures(part.metrics, keys)])
    return [
        Sheet(["value", "tasks", "trials", *map(glossary.label, keys)], rows),
        *_dimensions("value", names, metrics),
    ]


def legend(sheets: Sequence[Sheet], signs: Mapping[str, str] | None = None) -> str:
    return wording.legend_of(
        [c.metric for sheet in sheets for row in sheet.rows for c in row if isinstance(c, BoardFigure)], signs
    )


def _dimensions(title: str, names: Sequence[str], metrics: Sequence[Mapping[str, Metric]]) -> list[Sheet]:
    keys = _measured(metrics, _DIMENSIONS)
    rows: list[list[str | BoardFigure]] = [[n, *_figures(own, keys)] for n, own in zip(names, metrics, strict=True)]
    return [Sheet([title, *keys], rows)] if keys else []


def _measured(metrics: Sequence[Mapping[str, Metric]], keys: Sequence[str]) -> list[str]:
    """Less the costs that are nothing throughout."""
    known = [key for key in keys if any(own[key].value is not None for own in metrics)]
    return [key for key in known if not glossary.is_free(key, (own[key] for own in metrics))]


def _figures(metrics: Mapping[str, Metric], keys: Sequence[str]) -> list[BoardFigure]:
    return [BoardFigure(key, metrics[key]) for key in keys]


def _span(sizes: Sequence[int], noun: str) -> str:
    return ("" if min(sizes) == max(sizes) else f"{min(sizes):,} to ") + numbers.count(max(sizes), noun)
