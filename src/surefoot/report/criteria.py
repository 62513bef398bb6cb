"""Criteria, their candidate checks and the agreement of those kept, for the terminal."""

import textwrap
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from surefoot.report import numbers
from surefoot.report.text import one_line, safe_text
from surefoot.studies.align.criteria.result import AssessedCriterion, Assessment, CriteriaPlan, HeldOut


def plan_lines(plan: CriteriaPlan) -> list[str]:
    budget = "no budget" if plan.budget is None else f"a budget of {numbers.dollars(plan.budget)}"
    calls = f"{numbers.count(plan.proposal_calls, 'call')} to propose and {plan.judge_calls:,} to judge"
    return [
        f"Run {plan.run}: at most {calls}, within {budget}.",
        *(f"Calls go to {place}." for place in plan.providers),
        *plan.warnings,
    ]


def show_assessment(console: Console, result: Assessment) -> None:
    for each in result.criteria:
        console.print(Text.assemble("\n", (each.name, "bold"), f" (version {each.version}): ", safe_text(each.text)))
        if each.labels and each.candidates:
            console.print(_candidates(each))
        if each.kept is None:
            console.print(Text(f"  Nothing kept: {each.reason}.", "yellow"))
        else:
            console.print(Text(textwrap.indent(_whole(each.candidates[each.kept].check), "    "), "cyan"))
        if each.held_out:
            console.print(Text(f"  {_held_out(each.held_out)}"))
    if result.together:
        console.print(Text.assemble("\n", ("All kept checks together\n", "bold"), f"  {_held_out(result.together)}"))
    notes = list(result.warnings)
    if not result.criteria and not result.stopped:
        notes.append("There are no criteria. Add one with --set NAME=TEXT.")
    if result.kept:
        notes.append("The tables count labels used for choosing, which flatter the winner. Quote the held-out figures.")
    if any(each.kept is not None and not each.own_labels for each in result.criteria):
        notes.append("By labels on whole outputs, coverage counts every bad output, whichever criterion it breaks.")
    if result.by_model:
        notes.append("Some or all of these outputs are model-labelled, so this is not agreement with people.")
    notes.append(f"Spent: {'unknown' if result.cost is None else numbers.dollars(result.cost)}.")
    console.print(Text("\n" + "\n".join(map(safe_text, notes)), "dim"))


def _candidates(criterion: AssessedCriterion) -> Table:
    table = Table("", "candidate", "bad caught", "good failed", "", box=None, header_style="dim", padding=(0, 0, 0, 2))
    for index, candidate in enumerate(criterion.candidates):
        fit, kept = candidate.choosing, index == criterion.kept
        cells = (
            "kept" if kept else "",
            one_line(_whole(candidate.check).rpartition("def check(trial):")[2], 42),
            f"{fit.caught} of {fit.bad}",
            f"{fit.false_failures} of {fit.good}",
            fit.refused or "",
        )
        table.add_row(*map(Text, cells), style="green" if kept else None)
    return table


def _whole(check: dict[str, Any]) -> str:
    return safe_text(check["code"]["source"].rstrip() if "code" in check else f"Rubric: {check['judge']['rubric']}")


def _held_out(held: HeldOut) -> str:
    if held.agreement is None:
        return f"Held out: {held.reason}."
    found = held.agreement
    rows = (
        ("alignment", found.alignment, numbers.score),
        ("coverage", found.coverage, numbers.percent),
        ("false failures", found.false_failure_rate, numbers.percent),
    )
    lines = [f"Held out, {numbers.count(held.labels, 'label')}" + (f", {held.unscored} unscored" * bool(held.unscored))]
    lines += [f"    {name:<15} {metric.reason or numbers.estimate(metric, form)}" for name, metric, form in rows]
    return "\n".join(lines)
