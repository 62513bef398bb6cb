"""A search's result in words, and in the terminal."""

import json
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from surefoot.records import Metric
from surefoot.report import glossary, numbers, wording
from surefoot.report.html.plots import thinned
from surefoot.report.text import one_line
from surefoot.studies.tune.outcome import Candidate, Config
from surefoot.studies.tune.result import TuneResult

_COLOURS = {"gain": "green", "no real gain": "yellow", "worse": "red", "unfinished": "yellow"}
_ROWS = 8
BIASED = "Candidates' estimates are from the search tasks, where the winner is flattered by selection."
UNEVEN = (
    "Estimates allow for each task's difficulty and borrow from similar candidates, so they can differ from a run's "
    "own figure. One that was dropped early ran few trials, so its estimate is rough and may lie above the winner's."
)


def shown(value: Any, limit: int = 60) -> str:
    return one_line(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), limit)


def described(config: Config, limit: int = 40) -> str:
    return ", ".join(f"{one_line(name, 40)}={shown(value, limit)}" for name, value in config.items()) or "as it is"


def title(result: TuneResult) -> str:
    """A gain that was not shown may still be there."""
    return "no gain shown" if result.verdict == "no real gain" else result.verdict


def headline(result: TuneResult) -> str:
    return f"{title(result).upper()}: {result.summary}"


def amount(result: TuneResult, value: float | None) -> str:
    return "n/a" if value is None else glossary.form(result.objective)(value)


def cost(value: float | None) -> str:
    return "n/a" if value is None else numbers.dollars(value)


def difference(key: str, metric: Metric) -> str:
    form = glossary.form(key)
    if metric.value is None:
        return "n/a"
    if form is numbers.percent:
        return f"{numbers.estimate(metric, numbers.points)} points"
    return numbers.estimate(metric, lambda value: "-" * (value < 0) + "+" * (value > 0) + form(abs(value)))


def holdout_rows(result: TuneResult) -> list[tuple[str, str, str, str]]:
    """A measure, yours, the winner's, and the paired difference."""
    own, best, key = result.default, result.best, result.objective
    mine, winners = (numbers.estimate(side.holdout, glossary.form(key)) for side in (own, best))
    rows = [(glossary.label(key), mine, winners, difference(key, result.difference))]
    if key != "accuracy" and own.accuracy and best.accuracy:
        mine, winners = (numbers.estimate(metric, numbers.percent) for metric in (own.accuracy, best.accuracy))
        rows.append(("accuracy", mine, winners, difference("accuracy", result.accuracy_difference or Metric(None))))
    costs = own.cost_per_trial.value, best.cost_per_trial.value
    if None not in costs and any(costs) and key != "cost_per_trial":
        change = difference("cost_per_trial", result.cost_difference)
        rows.append(("cost per trial", cost(costs[0]), cost(costs[1]), change))
    return rows


def parameter_titles(result: TuneResult) -> tuple[str, ...]:
    return ("parameter", "yours", "winner", *(["variation explained"] if result.importance else []))


def parameter_rows(result: TuneResult, limit: int = 40) -> list[tuple[str, ...]]:
    """A parameter, your value, the winner's, and how much it mattered. Those that mattered most come first."""
    own, best, importance = result.default.params, result.best.params, result.importance
    return [
        (
            one_line(name, 60),
            shown(own[name], limit) if name in own else "(default)",
            shown(best[name], limit) if name in best else "(as yours)",
            numbers.percent(importance[name]) if name in importance else "n/a",
        )[: len(parameter_titles(result))]
        for name in sorted(own | best | importance, key=lambda name: -importance.get(name, -1))
    ]


def candidate_row(result: TuneResult, candidate: Candidate) -> tuple[str, str, str, str]:
    first = "leading: " if result.verdict == "unfinished" else "winner: "
    who = first if candidate.ending == "won" else "yours: " if candidate.origin == "default" else ""
    figures = amount(result, candidate.estimate), cost(candidate.cost_per_trial), f"{candidate.trials:,}"
    return (who + described(candidate.params), *figures)


def extent(result: TuneResult) -> str:
    new = result.new_trials if result.new_trials < result.trials else None
    bill = wording.study_bill(result.trials, new, result.unscored, result.cost)
    return f"{numbers.count(len(result.candidates), 'candidate')} with yours, {bill}. Seed {result.seed}."


def remarks(result: TuneResult) -> list[str]:
    found = [f"Stopped early: {result.stopped.rstrip('.')}."] if result.stopped else []
    for ending, did in (("crashed", "crashed"), ("constraint", "broke a constraint"), ("unscored", "went unscored")):
        if lost := [candidate for candidate in result.candidates if candidate.ending == ending]:
            why = f": {one_line(lost[0].reason, 200).rstrip('.')}" if lost[0].reason else ""
            found.append(f"{numbers.count(len(lost), 'candidate')} {did}, such as {described(lost[0].params)}{why}.")
    gain = (result.difference.value or 0) * (-1 if result.lower_is_better else 1)
    if (
        result.verdict == "no real gain"
        and gain > 0
        and (result.difference.low or 0) <= 0 <= (result.difference.high or 0)
    ):
        held = numbers.count(len(result.design.holdout_tasks), "held-out task")
        found.append(f"The winner did better, but {held} cannot confirm it. Add tasks, or raise `holdout` under tune.")
    return [*found, *result.notes]


def next_steps(result: TuneResult, store: Path | None = None) -> list[tuple[str, str]]:
    steps = []
    if result.output:
        model = result.best.params.get("model")
        forced = ["--model", model] if model and model != result.default.params.get("model") else []
        steps.append(("Run the winning suite", ["run", result.output, *forced]))
    if result.best_run and result.default_run and result.best_run != result.default_run:
        steps.append(("Compare the two on the holdout", ["compare", result.default_run, result.best_run]))
    elsewhere = ["--store", str(store)] if store else []
    return [(what, shlex.join(["surefoot", *words, *elsewhere])) for what, words in steps]


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(*(Column(Text(title), overflow="fold") for title in titles), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    return table


def show_tune(result: TuneResult, console: Console, store: Path | None = None) -> None:
    def line(text: str = "", style: str = "") -> None:
        console.print(Text(one_line(text, 2000), style=style), soft_wrap=True)

    for tool in result.tools:
        line(f"Tool search {tool.name}", "bold")
        show_tune(tool, console, store)
        line()
    if result.tools:
        line(f"End to end: {result.name}", "bold")
    line(headline(result), f"bold {_COLOURS[result.verdict]}")
    line()
    if result.verdict != "unfinished":
        held = numbers.count(len(result.design.holdout_tasks), "held-out task")
        console.print(_table((f"on {held}", "yours", "winner", "difference, paired"), holdout_rows(result)))
        line()
        console.print(_table(parameter_titles(result), parameter_rows(result)))
        line()
    priced = len(result.frontier) > 1
    listed = thinned(result.frontier, _ROWS) if priced else result.candidates[:5]
    titles = "frontier" if priced else "leading candidates", glossary.label(result.objective), "cost a trial", "trials"
    console.print(_table(titles, (candidate_row(result, candidate) for candidate in listed)))
    line(f"[ ] is a 95% interval. {BIASED}", "dim")
    line()
    for text in [extent(result), *remarks(result)]:
        line(text)
    for warning in result.warnings:
        line(f"Warning: {warning}", "yellow")
    for what, command in next_steps(result, store):
        line(f"{what}: {command}")
