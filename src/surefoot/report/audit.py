"""An audit in the terminal."""

from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from surefoot.report import numbers
from surefoot.report.text import one_line
from surefoot.report.verifier import show_verifier
from surefoot.studies.audit.auditor import AuditPlan
from surefoot.studies.audit.findings import Audit, AuditFinding

_NAMED = 12


def plan_line(plan: AuditPlan) -> str:
    line = f"{plan.name}: {numbers.count(plan.tasks, 'task')}, and at most {plan.most_answers:,} answers to grade."
    if not plan.most_judge_calls:
        return f"{line} No model is called."
    budget = "no budget" if plan.budget is None else f"a budget of {numbers.dollars(plan.budget)}"
    return f"{line} At most {plan.most_judge_calls:,} calls of {', '.join(plan.providers)}, with {budget}."


def _show_finding(finding: AuditFinding, console: Console) -> None:
    more = len(finding.tasks) - _NAMED
    tasks = ", ".join(one_line(task, 60) for task in finding.tasks[:_NAMED])
    tasks += f" and {more:,} more (--json lists all)" if more > 0 else ""
    console.print(Text.assemble("\n", (finding.kind.replace("_", " "), "bold red")))
    for line in (one_line(finding.detail, 500), f"Tasks: {tasks}", one_line(finding.remedy, 500)):
        console.print(Padding(Text(line), (0, 0, 0, 2), expand=False))


def show_audit(audit: Audit, console: Console) -> None:
    found = numbers.count(len(audit.findings), "finding") if audit.findings else "no findings"
    found += " so far" if audit.stopped else ""
    console.print(Text(f"{one_line(audit.name)}: {found} in {numbers.count(audit.tasks, 'task')}", "bold"))
    for finding in audit.findings:
        _show_finding(finding, console)
    table = Table(Column("check", no_wrap=True), Column("result", overflow="fold"), box=None, pad_edge=False)
    for check in audit.checks:
        detail = ("skipped: " if check.skipped else "") + one_line(check.detail, 300)
        table.add_row(Text(check.name.replace("_", " ")), Text(detail, "dim" if check.skipped else ""))
    console.print()
    console.print(table)
    if (rate := audit.false_positive_rate) is not None:
        told = f"not measured, as {rate.reason}"
        if rate.value is not None:
            told = f"{numbers.estimate(rate, numbers.percent)} {rate.note}"
        console.print(Text(f"\nFalse positives: {told}."))
    if audit.verifier:
        console.print()
        show_verifier(audit.verifier, console)
    if audit.cost != 0:
        console.print(Text(f"The judge's cost: {'unknown' if audit.cost is None else numbers.dollars(audit.cost)}."))
