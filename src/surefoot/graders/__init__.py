"""Deciding whether a trial passed and which rules it broke, from its record alone."""

from surefoot.graders.base import Grader, Judge, Load, Rule
from surefoot.graders.outcome import grade
from surefoot.graders.specs import grader_schema, parse_grader, parse_rule, rule_schema
from surefoot.graders.transcript import transcript_text

__all__ = [
    "Grader", "Judge", "Load", "Rule", "grade", "grader_schema", "parse_grader", "parse_rule", "rule_schema",
    "transcript_text",
]  # fmt: skip
