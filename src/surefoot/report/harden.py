"""Lays out what `harden` came to: the verdict, the held-out test, the guards, and what is left to mend."""

from surefoot.report import numbers, wording
from surefoot.report.blocks import GAP, BlockGroup, Blocks, Fact, Heading, Medium, Paragraph, Phrase
from surefoot.report.tables import Cell, ResultTable, TableColumn, TableRow
from surefoot.report.text import command_line, one_line
from surefoot.studies.harden.result import HardenResult, HeldOutMeasure
from surefoot.studies.harden.suite_file import as_yaml, evidence
from surefoot.studies.harden.words import label

_STYLES = {"gain": "bold green", "worse": "bold red"}
_SHOWN = {"better": "green", "worse": "bold red"}
_KEY = (
    "Each pair is one trial with and without the guards. Intervals are 95%, for these tasks. A breach is a broken "
    "rule, or a write that took effect twice. Breaches are counted over all the pairs, those with faults too. "
    'A row is marked "better" only if it is beyond chance after allowing for the number of rows.'
)


def headline(result: HardenResult) -> str:
    return f"{result.verdict.upper()}: {one_line(result.summary, 600)}"


def layout(result: HardenResult, medium: Medium) -> Blocks:
    verdict = Phrase(f"{result.verdict.upper()}: ", _STYLES.get(result.verdict, "bold yellow"))
    yield Paragraph((verdict, medium.clip(result.summary, 600)), lead=True)
    if result.stopped:
        yield Paragraph(Phrase(medium.clip(result.stopped, 600), "yellow"))
    if result.measures:
        columns: list[str | TableColumn] = [
            TableColumn("held out", names=True),
            TableColumn("pairs", "right"),
            "bare",
            "guarded",
            "difference",
            "",
        ]
        yield from (GAP, ResultTable("Held-out tasks", columns, [TableRow(_cells(each)) for each in result.measures]))
        yield from (GAP, Fact("Key", [_KEY]))
    if kept := [guard for guard in result.guards if guard.kept]:
        yield Heading("Guards" if result.verdict == "gain" else "Guards, not proved")
    for guard in kept:
        told = [Paragraph(medium.clip(sentence, 400), indent=2) for sentence in evidence(guard)]
        yield BlockGroup([Paragraph(medium.code(as_yaml(guard.guard), 600, "bold")), *told])
    yield GAP
    left = [medium.clip(f"{each.what}. {each.remedy}", 600) for each in result.to_mend]
    yield Fact("To mend", medium.few(left, 6), "What only a change to the agent or a tool can mend")
    yield Fact("To ship", [medium.clip(text, 400) for text in result.in_production], "In production")
    dropped = [
        medium.clip(f"{g.name}: {g.raced or 'it touches no more failures than passes'}.")
        for g in result.guards
        if not g.kept
    ]
    yield Fact("Dropped", medium.few(dropped, 4), "Guards that were dropped")
    yield Fact("Pairs", [medium.clip(text, 600) for text in wording.shared(result.sharing)], "Coupled trials")
    yield medium.warnings(result.warnings)
    if result.trials_run:
        cost = f". With any that were stored earlier, all cost {numbers.dollars(result.cost)}" if result.cost else ""
        yield Fact(
            "Spent",
            [f"{numbers.count(result.trials, 'trial')}{', besides those of stress' * bool(result.stress_run)}{cost}."],
        )
    if result.output:
        file = medium.without_folders(result.output)
        yield from (GAP, Paragraph(("Wrote ", medium.code(file), ".")))
        if medium.terminal:
            yield Paragraph(f"To profile it: {command_line('run', file, store=medium.options.store)}", wrap="soft")


def _cells(measure: HeldOutMeasure) -> list[Cell]:
    amounts: dict[str, numbers.Format] = {"cost_per_trial": numbers.dollars, "seconds": numbers.duration}
    amounts |= dict.fromkeys(("tool_calls", "model_calls"), numbers.turns)
    form = amounts.get(measure.key, numbers.percent)

    def signed(amount: float) -> str:
        return f"{'-' if amount < 0 else '+'}{form(abs(amount))}"

    difference = numbers.estimate(measure.difference, signed if measure.key in amounts else numbers.points)
    return [
        label(measure),
        f"{measure.pairs:,}",
        numbers.value(measure.bare, form),
        numbers.value(measure.guarded, form),
        difference,
        Phrase(measure.shown or "", _SHOWN.get(measure.shown or "", "")),
    ]
