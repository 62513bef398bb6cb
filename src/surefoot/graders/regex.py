"""The `regex` grader: the answer matches a pattern."""

from typing import ClassVar, Self

from surefoot.graders.base import Grader, Judge, Load, Text, Verdict, brief
from surefoot.graders.patterns import first_match, pattern_problem, require_pattern
from surefoot.records import Record, Task, as_text


class Regex(Grader, frozen=True, kw_only=True):
    """The answer matches a regular expression: `pattern`, or else the expected value."""

    pattern: Text | None = None
    whole: bool = False
    ignore_case: bool = False

    shorthand: ClassVar[str | None] = "pattern"

    def prepared(self, load: Load) -> Self:
        if self.pattern is not None:
            require_pattern(self.pattern, "pattern")
        return self

    def check_task(self, task: Task) -> str | None:
        if self.pattern is not None:
            return None
        if not isinstance(task.expected, str) or not task.expected:
            return '"regex" has no pattern. Put one in "expected", as text, or give the grader a "pattern".'
        return pattern_problem(task.expected)

    async def verdict(self, task: Task, record: Record, judge: Judge | None) -> Verdict:
        pattern = self.pattern or task.expected
        texts = [] if record.output is None else [as_text(record.output).strip()]
        if await first_match(pattern, texts, self.ignore_case, self.whole) is not None:
            return Verdict(True)
        return Verdict(False, f"{brief(record.output)} does not match {brief(pattern)}")
