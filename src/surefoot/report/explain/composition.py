"""Lays out how the reliability of an agent's steps adds up, and whether longer trials fail more."""

from collections.abc import Iterator

from surefoot.records import Metric
from surefoot.report import numbers
from surefoot.report.blocks import GAP, BlockGroup, Blocks, Drawing, Fact, Heading, Medium, Paragraph, Phrase
from surefoot.report.tables import Cell, MetricCell, ResultTable, TableColumn, TableRow
from surefoot.report.text import one_line
from surefoot.studies.explain.composition import Chain, Composition, StepResult
from surefoot.studies.explain.lengths import LengthBin, Lengths

_LISTED = 12
_BAR = 20


def layout(result: Composition, medium: Medium) -> Blocks:
    lengths = result.lengths
    binned = lengths is not None and len(lengths.bins) > 1
    if medium.terminal and not (result.steps or binned):
        yield GAP
        yield from (Paragraph(Phrase(one_line(note, 600), "dim")) for note in result.notes)
        return
    extent = f"{numbers.count(result.trials, f'{result.condition} trial')} of {numbers.count(result.tasks, 'task')}"
    question = "How the steps add up" if result.steps else "Do longer trials fail more?"
    yield Heading("Composition", extent, question, id="composition")
    if result.steps:
        yield (
            Drawing("explain/flow.html", {"composition": result, "checked_by": checked_by})
            if medium.page
            else _flow(result)
        )
    if chain := result.chain:
        yield from (
            Fact("Whole", _whole(chain)),
            Fact("Recovery", _recovery(chain)),
            Fact("Target", _target(result, chain)),
        )
    if lengths:
        about = Fact("Length", [_about_length(lengths)], "Pass rate against length")
        shown = [_lengths(lengths, medium)] if binned else []
        yield BlockGroup([*shown, about] if medium.terminal else [about, *shown])
    yield Fact("Notes", result.notes)


def _whole(chain: Chain) -> list[str]:
    if chain.steps == 1:
        return []
    lines = [
        f"No step erred in {_share(chain.no_step_erred)} of trials. If steps erred independently, that would be "
        f"{_share(chain.predicted)}. If not, it could be from {_share(chain.at_least)} to {_share(chain.at_most)}."
    ]
    if (chain.dependence.low or 0) > 0:
        lines.append("Errors come together, as when some tasks are hard or one error causes the next.")
    elif (chain.dependence.high or 0) < 0:
        lines.append("Errors fall in different trials more than chance would have it, so they add up.")
    return lines


def _recovery(chain: Chain) -> list[str]:
    parts = []
    if chain.recovered.value is not None:
        parts.append(f"When a step erred, a trial still passed {_share(chain.recovered)} of the time.")
    if chain.failed_with_no_error.value is not None:
        parts.append(f"When no step erred, a trial failed {_share(chain.failed_with_no_error)} of the time.")
    return [" ".join(parts)]


def _target(result: Composition, chain: Chain) -> list[str]:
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


def _about_length(lengths: Lengths) -> str:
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


def _span(found: LengthBin, unit: str) -> str:
    start = "" if found.shortest == found.longest else f"{found.shortest:,} to "
    return start + numbers.count(found.longest, unit)


def _share(metric: Metric) -> str:
    return numbers.estimate(metric, numbers.percent)


def _needed(share: float) -> str:
    """With two figures of what it leaves for errors."""
    places = len(numbers.at_most(1 - share).rstrip("%").partition(".")[2])
    return f"{share * 100:.{places}f}%"


def _flow(result: Composition) -> ResultTable:
    steps = result.steps if len(result.steps) <= _LISTED else [step for step in result.steps if step.in_chain]
    worst = {step.step for step in sorted(steps, key=lambda step: -step.errors)[:_LISTED]}
    rows = list(_rows([step for step in steps if step.step in worst]))
    if hidden := len(result.steps) - len(worst):
        rows.append(TableRow([Phrase(f"  and {hidden} more", "dim")]))
    if result.chain:
        rows.append(TableRow([Phrase("= passed", "bold"), Phrase(_share(result.chain.passed), "bold")]))
    columns = ("step", "right", "checked by", "erred", "then passed")
    return ResultTable("Steps", columns, rows, header="dim", padding=(0, 2))


def checked_by(step: StepResult) -> str:
    return "exceptions only" if step.judged_by == "raising" else step.judged_by


def _rows(steps: list[StepResult]) -> Iterator[TableRow]:
    top = min((step.depth for step in steps if step.in_chain), default=0)
    for step in steps:
        indent = "│ " * (step.depth - top)
        sign = "┌" if step.depth < top else "∥" if step.alongside else "↓"
        style = "bold red" if step.reaches_target is False else "bold" if step.in_chain else ""
        name = Phrase(f"{indent}{sign} ", "dim"), Phrase(one_line(step.step, 24), style, "name")
        errors, recovered = f"{step.errors:,} of {step.trials:,}", _share(step.recovered) if step.errors else ""
        yield TableRow([name, _share(step.reliability), checked_by(step), errors, recovered])


def _lengths(lengths: Lengths, medium: Medium) -> ResultTable:
    rows = []
    for found in lengths.bins:
        filled = round(_BAR * (found.passed.value or 0))
        passed: list[Cell] = [MetricCell(found.passed, numbers.percent, bar=True), ""]
        if medium.terminal:
            passed = [_share(found.passed), ("█" * filled, Phrase("·" * (_BAR - filled), "dim"))]
        rows.append(TableRow([_span(found, lengths.unit), f"{found.trials:,}", *passed]))
    columns = ("length", TableColumn("trials", "right"), "passed", "")
    return ResultTable("Pass rate against length", columns, rows, header="dim", padding=(0, 2))
