"""Composition in words, and as a flow in the terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from surefoot.records import Metric
from surefoot.report import numbers
from surefoot.report.terminal import in_margin
from surefoot.report.text import one_line

if TYPE_CHECKING:
    from surefoot.studies.explain.composition import Chain, Composition, StepResult
    from surefoot.studies.explain.lengths import LengthBin, Lengths

_LISTED = 12
_BAR = 20


def show_composition(result: "Composition", console: Console) -> None:
    if not result.steps and not (result.lengths and len(result.lengths.bins) > 1):
        for note in result.notes:
            console.print(Text(one_line(note, 600), "dim"))
        return
    console.print(Text.assemble(("Composition", "bold"), (f"  {extent(result)}", "dim")))
    if result.steps:
        console.print(_flow(result))
    facts = {}
    if chain := result.chain:
        facts = {"Whole": whole(chain), "Recovery": recovery(chain), "Target": target(result, chain)}
    for line in in_margin(facts, console):
        console.print(line)
    if result.lengths and len(result.lengths.bins) > 1:
        console.print(_lengths(result.lengths))
    length = [about_length(result.lengths)] if result.lengths else []
    for line in in_margin({"Length": length, "Notes": result.notes}, console):
        console.print(line)


def extent(result: "Composition") -> str:
    return f"{numbers.count(result.trials, f'{result.condition} trial')} of {numbers.count(result.tasks, 'task')}"


def whole(chain: "Chain") -> list[str]:
    if chain.steps == 1:
        return []
    lines = [
        f"No step erred in {_share(chain.no_step_erred)} of trials. Independence predicts {_share(chain.predicted)}; "
        f"without it, anything from {_share(chain.at_least)} to {_share(chain.at_most)}."
    ]
    if (chain.dependence.low or 0) > 0:
        lines.append("Errors come together, as when some tasks are hard or one error causes the next.")
    elif (chain.dependence.high or 0) < 0:
        lines.append("Errors fall in different trials more than chance would have it, so they add up.")
    return lines


def recovery(chain: "Chain") -> list[str]:
    parts = []
    if chain.recovered.value is not None:
        parts.append(f"When a step erred, a trial still passed {_share(chain.recovered)} of the time.")
    if chain.failed_with_no_error.value is not None:
        parts.append(f"When no step erred, a trial failed {_share(chain.failed_with_no_error)} of the time.")
    return [" ".join(parts)]


def target(result: "Composition", chain: "Chain") -> list[str]:
    goal = f"{chain.target * 100:g}%"
    lines = []
    if chain.steps > 1:
        needs, regardless = _needed(chain.each_step_needs), _needed(chain.each_step_needs_regardless)
        safe = "" if needs == regardless else f" ({regardless} without independence)"
        lines.append(f"For {goal} with no recovery, each of the {chain.steps} steps must reach {needs}{safe}.")
        if short := [one_line(step.step, 30) for step in result.steps if step.reaches_target is False]:
            lines[0] += f" Short of that: {', '.join(short[:_LISTED])}{', …' if short[_LISTED:] else ''}."
        fixes = [(step, step.if_perfect) for step in result.steps if step.errors and step.if_perfect]
        if fixes:
            step, best = max(fixes, key=lambda fix: fix[1].value or 0)
            lines[0] += f" Were {one_line(step.step, 30)} never to err, the prediction would be {_share(best)}."
    if (chain.failed_with_no_error.low or 0) > 1 - chain.target:
        lines.append(f"Steps that are right, as they are judged now, are not enough for {goal}: look between them.")
    return lines


def about_length(lengths: "Lengths") -> str:
    if len(lengths.bins) == 1:
        only = lengths.bins[0]
        which = "Every" if only.shortest == only.longest else "Nearly every"
        return f"{which} trial took {numbers.count(only.longest, lengths.unit)}, so length explains nothing here."
    within = lengths.longer_minus_shorter
    same_task = (
        f"It cannot be told apart here, since {within.reason}."
        if within.value is None
        else f"Within a task, longer trials differ from shorter ones by {numbers.estimate(within, numbers.points)} "
        f"points ({numbers.count(within.n or 0, 'task')}); a trial may also be long because it is going wrong."
    )
    return f"Harder tasks take longer, so difficulty confounds this. {same_task}"


def span(found: "LengthBin", unit: str) -> str:
    start = "" if found.shortest == found.longest else f"{found.shortest:,} to "
    return start + numbers.count(found.longest, unit)


def _share(metric: Metric) -> str:
    return numbers.estimate(metric, numbers.percent)


def _needed(share: float) -> str:
    """With two figures of what it leaves for errors."""
    places = len(numbers.at_most(1 - share).rstrip("%").partition(".")[2])
    return f"{share * 100:.{places}f}%"


def _flow(result: "Composition") -> Table:
    table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, header_style="dim")
    for title in ("step", "right", "judged by", "erred", "then passed"):
        table.add_column(title, overflow="fold")
    steps = result.steps if len(result.steps) <= _LISTED else [step for step in result.steps if step.in_chain]
    worst = {step.step for step in sorted(steps, key=lambda step: -step.errors)[:_LISTED]}
    for row in _rows([step for step in steps if step.step in worst]):
        table.add_row(*row)
    if hidden := len(result.steps) - len(worst):
        table.add_row(Text(f"  and {hidden} more", "dim"))
    if result.chain:
        table.add_row(Text("= passed", "bold"), Text(_share(result.chain.passed), "bold"))
    return table


def _rows(steps: list["StepResult"]) -> Iterator[list[Text]]:
    top = min((step.depth for step in steps if step.in_chain), default=0)
    for step in steps:
        indent = "│ " * (step.depth - top)
        sign = "┌" if step.depth < top else "∥" if step.alongside else "↓"
        style = "bold red" if step.reaches_target is False else "bold" if step.in_chain else ""
        yield [
            Text.assemble((f"{indent}{sign} ", "dim"), (one_line(step.step, 24), style)),
            Text(_share(step.reliability)),
            Text(step.judged_by),
            Text(f"{step.errors:,} of {step.trials:,}"),
            Text(_share(step.recovered) if step.errors else ""),
        ]


def _lengths(lengths: "Lengths") -> Table:
    table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, header_style="dim")
    for title in ("length", "trials", "passed", ""):
        table.add_column(title, overflow="fold", justify="right" if title == "trials" else "left")
    for found in lengths.bins:
        filled = round(_BAR * (found.passed.value or 0))
        bar = Text.assemble("█" * filled, ("·" * (_BAR - filled), "dim"))
        table.add_row(Text(span(found, lengths.unit)), Text(f"{found.trials:,}"), Text(_share(found.passed)), bar)
    return table
