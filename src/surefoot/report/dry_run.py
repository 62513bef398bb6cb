"""Lays out what a command is about to do, before it spends anything."""

from surefoot.records.result import Result
from surefoot.report.blocks import Blocks, Medium, Paragraph
from surefoot.report.progress import plan_lines


def layout(plan: Result, medium: Medium) -> Blocks:
    for number, line in enumerate(plan_lines(plan)):
        yield Paragraph(line, lead=not number, wrap="soft")


def headline(plan: Result) -> str:
    return plan_lines(plan)[0]
