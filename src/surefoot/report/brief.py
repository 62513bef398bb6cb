"""A profile in about 25 lines, for a reader who knows no statistics. `terminal.py` has the whole of it."""

from collections.abc import Iterator

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from surefoot.metrics.caveats import CALLS_UNSEEN
from surefoot.records import Condition, Metric, Profile
from surefoot.report import alarms, glossary, numbers, steering, terminal, wording
from surefoot.report.text import one_line

_LISTED = 3  # alarms, causes and warnings, each
_WHEN: dict[Condition, str] = {
    "faults": "when calls fail",
    "prompts": "when reworded",
    "environment": "when results are reshaped",
}
Row = tuple[str, Metric, numbers.Format, str]  # what it is, the figure, how to write it, and what it rests on


def show_brief(profile: Profile, console: Console) -> None:
    for line in terminal.lead(profile, _LISTED, console.width):
        console.print(line, soft_wrap=True)
    if rows := list(_rows(profile)):
        console.print("", _table(rows), "", sep="\n")
    lost = [cause for cause in profile.causes if cause.ending not in ("crashed", "limit")]
    facts = {
        "Steering": [steering.closes(profile)] if profile.conversations else [],
        "Causes": _few([f"{wording.cause(cause)}: {one_line(cause.example, 160)}" for cause in lost]),
        "Saw": [alarms.coverage(profile)] * bool(profile.trials.total),
        "Spent": [terminal.spent(profile)],
        "Warning": _few(sorted(profile.warnings, key=lambda warning: warning == CALLS_UNSEEN)),
    }
    for line in terminal.in_margin(facts, console):
        console.print(line)


def show_next(step: str, console: Console) -> None:
    """On one line, so that the command can be copied."""
    console.print(Text.assemble(("Next".ljust(terminal.MARGIN), "bold"), one_line(step, 1000)), soft_wrap=True)


def _few(lines: list[str]) -> list[str]:
    rest = len(lines) - _LISTED
    return lines if rest <= 1 else [*lines[:_LISTED], f"and {rest:,} more, which --full shows"]


def _rows(profile: Profile) -> Iterator[Row]:
    def metric(key: str) -> Metric:
        return glossary.metric(profile, key)

    if metric("accuracy").value is not None:
        yield "Passes a trial", metric("accuracy"), numbers.percent, "accuracy"
        for name, result in profile.conditions.items():
            found = metric(f"accuracy:{name}")
            basis = f"{result.disturbed:,} of {result.trials.total:,} disturbed"
            yield f"  {_WHEN.get(name, name)}", found, numbers.percent, "partial; " * found.partial + basis
    for key in glossary.leading_keys(profile)[2:3]:
        yield f"Passes {key[5:]} trials in a row", metric(key), numbers.percent, key
    if (kept := metric("compliance")).value is not None:
        elsewhere = [name for name in _WHEN if any(name in rule.by_condition for rule in profile.broken_rules)]
        basis = f"but not under {', '.join(elsewhere)}" if elsewhere and kept.value == 1 else "compliance"
        yield "Keeps the rules at baseline", kept, numbers.percent, basis
    for key in glossary.finer_keys(profile)[:_LISTED]:
        yield wording.sentence(glossary.label(key))[:-1], metric(key), glossary.form(key), ""
    if profile.conversations and metric("user_turns").value is not None:
        yield "Turns until accepted", metric("user_turns"), numbers.turns, "user_turns"
    if (cost := metric("cost_per_trial")).value:
        cached = "mean, as a new task" if profile.coverage.cached_prompts else "mean"
        yield "Cost of a trial", cost, numbers.dollars, "partial: see --full" if cost.partial else cached
    if metric("seconds_median").value is not None:
        yield "Time of a trial", metric("seconds_median"), numbers.duration, "median"


def _table(rows: list[Row]) -> Table:
    titles = (
        Column(""),
        Column("found", justify="right"),
        Column("on new tasks"),
        Column("(95% confidence)", style="dim"),
    )
    table = Table(*titles, box=None, pad_edge=False, header_style="dim")
    for column in table.columns:
        column.overflow = "fold"
    for name, metric, form, basis in rows:
        table.add_row(Text(name), Text(numbers.value(metric, form), "bold"), Text(_range(metric, form)), Text(basis))
    return table


def _range(metric: Metric, form: numbers.Format) -> str:
    if metric.value is None:
        return "not measured"
    if metric.low is None or metric.high is None:
        return "too few tasks to say"
    return f"{'about ' * metric.approximate}{form(metric.low)} to {form(metric.high)}"
