"""Lays out how well a judge agrees with people's labels."""

from surefoot.records import Metric
from surefoot.report import numbers
from surefoot.report.blocks import GAP, BlockGroup, Blocks, Heading, Medium, Paragraph, Phrase, Title
from surefoot.report.tables import ResultTable, TableRow
from surefoot.report.text import one_line
from surefoot.studies.align.alignment import Alignment


def layout(found: Alignment, medium: Medium) -> Blocks:
    subject = f' on "{one_line(found.criterion, 80)}"' if found.criterion else ""
    yield Title(f"The judge against {_labellers(found)}{subject}", one_line(found.source))
    agreed = f"They agree on {found.both_pass + found.both_fail:,} of {_outputs(found)}."
    yield from (Paragraph(f"{agreed} The judge {_errors(found)}.", lead=True), GAP)
    rows = [
        _row("kappa", found.kappa, "agreement beyond chance: 0 is none, 1 is perfect", numbers.score),
        _row("coverage", found.coverage, "of labelled failures, the judge fails these"),
        _row("false failure rate", found.false_failure_rate, "of labelled passes, the judge fails these"),
        _row("alignment", found.alignment, "the two in one figure"),
        _row("judged pass rate", found.judged_rate, "by the judge alone"),
        _row("corrected pass rate", found.corrected_rate, "what people would give, by PPI++"),
    ]
    columns = "measure", "value", "meaning"
    yield ResultTable("Agreement", columns, rows, header="none", padding=(0, 2), pad_edge=True, fold=False)
    if found.labellers:
        yield Heading("Between labellers")
    for pair in found.labellers:
        names = f"{one_line(pair.first, 40)} and {one_line(pair.second, 40)}"
        yield Paragraph(f"{names} agree on {pair.agreed:,} of {pair.shared:,}: kappa {numbers.estimate(pair.kappa)}")
    if found.conflicts and found.source.startswith("run ") and not found.by_model:
        rest = " Settle the rest in `surefoot serve`." * (found.settled < len(found.conflicts))
        yield Paragraph(f"Settled: {found.settled:,} of {numbers.count(len(found.conflicts), 'conflict')}.{rest}")
    yield from _disagreements(found, medium)
    if not medium.terminal:
        yield medium.warnings(found.warnings)
    elif found.warnings:
        yield GAP
        yield from (Paragraph((Phrase("Warning: ", "bold yellow"), one_line(text, 600))) for text in found.warnings)


def headline(found: Alignment) -> str:
    against = f"Against {_labellers(found)} on {_outputs(found)}"
    return f"{against}, the judge {_errors(found)}: kappa {numbers.estimate(found.kappa)}."


def _outputs(found: Alignment) -> str:
    tied = f" ({found.ties:,} undecided, as the labellers are tied)" * bool(found.ties)
    return numbers.count(found.pairs + found.ties, "output") + tied


def _labellers(found: Alignment) -> str:
    return "a model's labels" if found.by_model else "people"


def _errors(found: Alignment) -> str:
    return f"missed {numbers.count(found.missed, 'failure')}, and wrongly failed {found.false_failures:,}"


def _row(name: str, metric: Metric, meaning: str, form: numbers.Format = numbers.percent) -> TableRow:
    if metric.value is None:
        meaning = f"{metric.reason}: {metric.hint}" if metric.hint else str(metric.reason)
    return TableRow([Phrase(name, "bold"), numbers.estimate(metric, form), Phrase(metric.note or meaning, "dim")])


def _disagreements(found: Alignment, medium: Medium) -> Blocks:
    shown, total = found.disagreements[: medium.options.disagreements], len(found.disagreements)
    if shown:
        more = f" ({len(shown)} of {total:,}; --show N lists more)" if total > len(shown) else ""
        yield Heading("", more, question="Disagreements")
        if medium.terminal:
            yield from (GAP, Paragraph((Phrase("Disagreements", "bold"), more)))
    for case in shown:
        verdicts = "labelled fail, judged pass" if case.judge else "labelled pass, judged fail"
        quoted = [(title, text) for title, text in (("Output", case.text), ("Judge", case.reason)) if text]
        details = (Paragraph(Phrase(f"  {title}: {medium.clip(text, 300)}", "dim")) for title, text in quoted)
        yield BlockGroup([Paragraph((medium.name(case.output, 80), f": {verdicts}")), *details])
