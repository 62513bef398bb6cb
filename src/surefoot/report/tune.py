"""Lays out the result of a search by `tune`."""

import json
from pathlib import Path
from typing import Any

from surefoot.records import Metric
from surefoot.report import glossary, numbers, wording
from surefoot.report.blocks import GAP, Blocks, Drawing, Fact, Heading, Medium, Paragraph, Phrase, Title
from surefoot.report.tables import ResultTable, TableColumn, TableRow
from surefoot.report.text import command_line, one_line
from surefoot.studies.tune.outcome import Candidate, Config, TuneResult

_COLOURS = {"gain": "green", "no real gain": "yellow", "worse": "red", "unfinished": "yellow"}
_ENDINGS = {"won": "green", "crashed": "red", "constraint": "yellow"}
_ON_FRONTIER, _LEADING = 8, 5  # candidates, on a screen
_BIASED = "Candidates' estimates are from the search tasks, where the winner is flattered by selection."
_UNEVEN = (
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


def _holdout(result: TuneResult) -> ResultTable:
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
    held = TableColumn(f"on {numbers.count(len(result.design.holdout_tasks), 'held-out task')}", names=True)
    return ResultTable("Holdout", (held, "yours", "winner", "difference, paired"), [TableRow(row) for row in rows])


def _parameters(result: TuneResult, limit: int) -> ResultTable:
    """Those that mattered most come first."""
    own, best, importance = result.default.params, result.best.params, result.importance
    columns = [TableColumn("parameter", names=True), *map(TableColumn, ("yours", "winner"))]
    columns += [TableColumn("variation explained")] * bool(importance)
    rows = [
        (
            one_line(name, 60),
            shown(own[name], limit) if name in own else "(default)",
            shown(best[name], limit) if name in best else "(as yours)",
            numbers.percent(importance[name]) if name in importance else "n/a",
        )
        for name in sorted(own | best | importance, key=lambda name: -importance.get(name, -1))
    ]
    return ResultTable("Parameters", columns, [TableRow(row[: len(columns)]) for row in rows])


def candidate_row(result: TuneResult, candidate: Candidate) -> tuple[str, str, str, str]:
    first = "leading: " if result.verdict == "unfinished" else "winner: "
    first = first.replace(":", " (yours):") if candidate.origin == "default" else first
    who = first if candidate.ending == "won" else "yours: " if candidate.origin == "default" else ""
    figures = amount(result, candidate.estimate), cost(candidate.cost_per_trial), f"{candidate.trials:,}"
    return (who + described(candidate.params), *figures)


def extent(result: TuneResult) -> str:
    new = result.new_trials if result.new_trials < result.trials else None
    bill = wording.study_bill(result.trials, new, result.unscored, result.cost)
    return f"{numbers.count(len(result.candidates), 'candidate')} including yours, {bill}. Seed {result.seed}."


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
    return [*found, *wording.shared(result.sharing, result.saved), *result.notes]


def next_steps(result: TuneResult, store: Path | None = None) -> list[tuple[str, str]]:
    steps = []
    if result.output:
        model = result.best.params.get("model")
        forced = ["--model", model] if model and model != result.default.params.get("model") else []
        steps.append(("Run the winning suite", ["run", result.output, *forced]))
    if result.best_run and result.default_run and result.best_run != result.default_run:
        steps.append(("Compare the two on the holdout", ["compare", result.default_run, result.best_run]))
    return [(what, command_line(*words, store=store)) for what, words in steps]


def layout(result: TuneResult, medium: Medium) -> Blocks:
    """The terminal is read from its last lines, so there the searches for tools come first."""
    if not medium.terminal:
        for number, search in enumerate([result, *result.tools]):
            yield from _in_sections(search, medium, number)
        return
    for tool in result.tools:
        yield from (_line(f"Tool search {tool.name}", "bold"), *layout(tool, medium), GAP)
    if result.tools:
        yield _line(f"End to end: {result.name}", "bold")
    yield from (_line(headline(result), f"bold {_COLOURS[result.verdict]}"), GAP)
    if result.verdict != "unfinished":
        yield from (_holdout(result), GAP, _parameters(result, 40), GAP)
    priced = len(result.frontier) > 1
    listed = numbers.thinned(result.frontier, _ON_FRONTIER) if priced else result.candidates[:_LEADING]
    columns = "frontier" if priced else "leading candidates", glossary.label(result.objective), "cost a trial", "trials"
    yield ResultTable("Candidates", columns, [TableRow(candidate_row(result, candidate)) for candidate in listed])
    yield from (_line(f"[ ] is a 95% interval. {_BIASED}", "dim"), GAP)
    yield from map(_line, [extent(result), *remarks(result)])
    yield from (_line(f"Warning: {warning}", "yellow") for warning in result.warnings)
    yield from (_line(f"{what}: {command}") for what, command in next_steps(result, medium.options.store))


def _line(text: str, style: str = "") -> Paragraph:
    return Paragraph(Phrase(one_line(text, 2000), style), wrap="soft")


def _in_sections(result: TuneResult, medium: Medium, number: int) -> Blocks:
    name, verdict = medium.name(result.name), title(result).capitalize()
    if number:
        yield Heading(("Tool search on ", name, f": {title(result)}"), extent(result), id=f"search-{number}")
    else:
        yield from (Title(("Search on ", name), extent(result)), Paragraph(Phrase(verdict, "bold"), lead=True))
    yield from (_line(result.summary), _holdout(result))
    yield Fact("Key", ["[ ] is a 95% interval. The search never saw these tasks."])
    yield from (_line(remark, "dim") for remark in remarks(result))
    for what, command in next_steps(result, medium.options.store):
        link = ("comparison", result.default_run, result.best_run) if command.startswith("surefoot compare") else ()
        yield Paragraph((Phrase(what, link=link), ": ", medium.code(command)))
    yield medium.warnings(result.warnings)
    if medium.page:
        yield Drawing("tune/plots.html", {"number": number, "caution": _BIASED})
    intro = "The share of the variation between candidates that each parameter explains alone." * bool(
        result.importance
    )
    yield Heading("Which parameters mattered?", intro=intro, id=f"parameters-{number}")
    yield _parameters(result, 2000)
    yield Heading("Candidates", intro=_UNEVEN if medium.page else f"{_BIASED} {_UNEVEN}", id=f"candidates-{number}")
    yield from _candidates(result, medium.most(None) or 0)


def _candidates(result: TuneResult, most: int) -> Blocks:
    rows = []
    for index, (candidate, run) in enumerate(zip(result.candidates, result.runs, strict=True)):
        on_frontier = candidate in result.frontier
        if index < most or on_frontier or candidate.origin == "default":
            name, *figures = candidate_row(result, candidate)
            ending = Phrase(candidate.ending, _ENDINGS.get(candidate.ending, ""), "tag")
            tags = (ending, " ", Phrase("frontier", look="tag")) if on_frontier else ending
            rows.append(
                TableRow([(name, " ", Phrase(run, "dim", link=("profile", run))) if run else name, *figures, tags])
            )
    columns = TableColumn("candidate", names=True), glossary.label(result.objective), "cost a trial", "trials", "ending"
    yield ResultTable("Candidates", columns, rows)
    if (total := len(result.candidates)) > most:
        yield _line(f"These are the leading {most}, the frontier and yours. --json gives all {total:,}.", "dim")
