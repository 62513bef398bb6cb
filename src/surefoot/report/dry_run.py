"""Lays out what a command is about to do, before it spends anything."""

from surefoot.report import audit, criteria, progress
from surefoot.report.blocks import Blocks, Medium, Paragraph
from surefoot.runner.progress import Plan
from surefoot.studies.align.criteria.result import CriteriaPlan
from surefoot.studies.audit.auditor import AuditPlan


def layout(plan: Plan | AuditPlan | CriteriaPlan, medium: Medium) -> Blocks:
    for number, line in enumerate(_lines(plan)):
        yield Paragraph(line, lead=not number, wrap="soft")


def headline(plan: Plan | AuditPlan | CriteriaPlan) -> str:
    return _lines(plan)[0]


def _lines(plan: Plan | AuditPlan | CriteriaPlan) -> list[str]:
    if isinstance(plan, AuditPlan):
        return [audit.plan_line(plan)]
    return criteria.plan_lines(plan) if isinstance(plan, CriteriaPlan) else progress.plan_lines(plan)
