"""Preferences and tries, as tables and sentences that are the same in every view."""

from collections.abc import Sequence

from surefoot.records.profile import Use
from surefoot.report import numbers
from surefoot.report.leaderboard import BoardFigure, Sheet, name, tie
from surefoot.studies.leaderboard import Leaderboard
from surefoot.studies.preferences.ranking import Preferences, Standing

Tried = Sequence[tuple[str | None, Use]]  # each with its run's name, where there are several runs

USE = "A row is one person's sitting with one trial's tool. Its 95% intervals are over the items that they labelled."


def headline(found: Preferences) -> str:
    ranked = [own for own in found.ranks if own.group]
    if any(own.group != 1 for own in ranked):
        return "The votes do not connect all of these runs."
    leaders = [own for own in ranked if own.rank == 1]
    if len(leaders) > 1:
        return f"{tie(len(leaders), len(ranked))} for the most preferred."
    if leaders[0].worst_rank == 1:
        return f"The first of these {len(ranked)} runs is clearly preferred."
    return "No run is clearly preferred to all the others."


def legend(found: Preferences) -> str:
    scope = "these tasks alone" if found.these_tasks_only else "new tasks like these"
    return (
        "Preferred is the chance of winning a blind vote against another of these runs, by Bradley-Terry, with a tie "
        f"as half a win and a 95% interval for {scope}. A range of ranks is a tie: the votes cannot separate those "
        "places."
    )


def extent(found: Preferences) -> str:
    voters, tasks = numbers.count(len(found.voters), "voter"), numbers.count(found.tasks, "task")
    return f"{numbers.count(found.votes, 'vote')} by {voters} on {tasks}"


def ranking_sheet(found: Preferences) -> Sheet:
    grouped = any((own.group or 1) > 1 for own in found.ranks)
    rows: list[list[str | BoardFigure]] = [
        [
            _place(own),
            name(own.name),
            *([str(own.group or "n/a")] if grouped else []),
            BoardFigure("accuracy", own.preferred),  # the key chooses a percentage
            *(f"{votes:,}" for votes in (own.won, own.tied, own.lost)),
        ]
        for own in found.ranks
    ]
    return Sheet(["rank", "run", *(["group"] if grouped else []), "preferred", "won", "tied", "lost"], rows)


def _place(own: Standing) -> str:
    return str(own.rank or "n/a") if own.rank == own.worst_rank else f"{own.rank}\N{EN DASH}{own.worst_rank}"


def alone(uses: Sequence[Use]) -> Tried:
    return [(None, use) for use in uses]


def of_board(board: Leaderboard) -> Tried:
    return [(rank.name, use) for rank, profile in board.rows for use in profile.tries]


def tries_sheet(tried: Tried) -> Sheet:
    rows: list[list[str | BoardFigure]] = [
        [
            name(f"{'' if run is None else f'{run}: '}{use.task}, repeat {use.repeat}"),
            name(use.person),
            f"{use.items:,}",
            BoardFigure("seconds_median", use.seconds),
            BoardFigure("accuracy", use.accuracy),
        ]
        for run, use in tried
    ]
    return Sheet(["tool", "person", "items", "median an item", "accuracy"], rows)


def presets(tried: Tried) -> str:
    if not (total := sum(use.preset for _, use in tried)):
        return ""
    return f"Not counted: {numbers.count(total, 'label')} that a tool gave by itself and nobody changed."
