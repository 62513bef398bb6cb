"""A judge against people, on one screen."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from surefoot.records import Metric
from surefoot.report import numbers
from surefoot.report.text import one_line
from surefoot.studies.align.alignment import Alignment


def show_alignment(found: Alignment, console: Console, listed: int) -> None:
    who = "a model's labels" if found.by_model else "people"
    subject = f' on "{one_line(found.criterion, 80)}"' if found.criterion else ""
    console.print(Text.assemble((f"The judge against {who}{subject}", "bold"), (f"  {one_line(found.source)}", "dim")))
    console.print(
        Text(
            f"They agree on {found.both_pass + found.both_fail:,} of {numbers.count(found.pairs, 'output')}. The judge "
            f"missed {numbers.count(found.missed, 'failure')}, and wrongly failed {found.false_failures:,}.\n"
        )
    )
    table = Table(box=None, show_header=False, padding=(0, 2, 0, 0))

    def row(name: str, metric: Metric, meaning: str, form: numbers.Format = numbers.percent) -> None:
        if metric.value is None:
            meaning = f"{metric.reason}: {metric.hint}" if metric.hint else str(metric.reason)
        table.add_row(Text(name, "bold"), Text(numbers.estimate(metric, form)), Text(metric.note or meaning, "dim"))

    row("kappa", found.kappa, "agreement beyond chance: 0 is none, 1 is perfect", numbers.score)
    row("coverage", found.coverage, "of labelled failures, the judge fails these")
    row("false failure rate", found.false_failure_rate, "of labelled passes, the judge fails these")
    row("alignment", found.alignment, "the two in one figure")
    row("judged pass rate", found.judged_rate, "by the judge alone")
    row("corrected pass rate", found.corrected_rate, "what people would give, by PPI++")
    console.print(table)
    if found.labellers:
        console.print(Text("\nBetween labellers", "bold"))
    for pair in found.labellers:
        names = f"{one_line(pair.first, 40)} and {one_line(pair.second, 40)}"
        console.print(
            Text(f"{names} agree on {pair.agreed:,} of {pair.shared:,}: kappa {numbers.estimate(pair.kappa)}")
        )
    if found.disagreements and listed:
        shown, total = found.disagreements[:listed], len(found.disagreements)
        more = f" ({len(shown)} of {total:,}; --show N lists more)" if total > listed else ""
        console.print(Text.assemble(("\nDisagreements", "bold"), more))
        for case in shown:
            verdicts = "labelled fail, judged pass" if case.judge else "labelled pass, judged fail"
            console.print(Text(f"{one_line(case.output, 80)}: {verdicts}"))
            for title, text in (("Output", case.text), ("Judge", case.reason)):
                if text:
                    console.print(Text(f"  {title}: {one_line(text, 300)}", "dim"))
    if found.warnings:
        console.print()
    for warning in found.warnings:
        console.print(Text.assemble(("Warning: ", "bold yellow"), one_line(warning, 600)))
