"""The `regex` grader: the answer matches a pattern.

The syntax is that of the `regex` package. A match that takes over 2 seconds gives no verdict. Here and in rules, a
pattern is refused if its repeats multiply to more than 200,000 items. The grader also refuses a pattern that needs no
text to match, such as `refund|` or `\\d*`, since every answer would pass. It does not refuse `.*`, and does not check
patterns with a lookaround.
"""

import re
from contextlib import suppress
from typing import Any, ClassVar, Self

from surefoot.errors import OptionError
from surefoot.graders.base import Grader, Judge, Load, NoVerdict, Text, Verdict, brief
from surefoot.graders.patterns import first_match, pattern_problem, search_in
from surefoot.graders.reading import plain_characters, without_markdown
from surefoot.records import Record, Task, as_text
from surefoot.records.reasoning import answer_in

# Such a pattern gets the answer as it was written.
_ABOUT_FORMATTING = re.compile(r"\\[*uxp]|`|\[[^\]]*\*|[^\x00-\x7f\w]")
_LOOKAROUND = re.compile(r"\(\?<?[=!]")  # it tests text without matching any


class Regex(Grader, frozen=True, kw_only=True):
    """The answer matches a regular expression: `pattern`, or else the expected value."""

    pattern: Text | None = None  # the regular expression
    whole: bool = False  # whether the whole answer must match
    ignore_case: bool = False  # whether upper and lower case count as the same

    shorthand: ClassVar[str | None] = "pattern"

    def prepared(self, load: Load) -> Self:
        if self.pattern is not None and (problem := self._problem(self.pattern)):
            raise OptionError(problem, "pattern")
        return self

    def check_task(self, task: Task) -> str | None:
        if self.pattern is not None:
            return None
        if not isinstance(task.expected, str) or not task.expected:
            return '"regex" has no pattern. Put one in "expected", as text, or give the grader a "pattern".'
        return self._problem(task.expected)

    def _problem(self, pattern: str) -> str | None:
        if (problem := pattern_problem(pattern)) or _LOOKAROUND.search(pattern):
            return problem
        with suppress(NoVerdict):  # a slow pattern is reported when it grades
            if all(search_in(pattern, [text], self.ignore_case, self.whole) == "" for text in ("", "\0")):
                return (
                    f"{brief(pattern)} needs no text to match, so every answer would pass. "
                    "Remove a stray |, or make a part required, as with + in place of *."
                )
        return None

    def answer_of(self, task: Task, output: Any) -> Any:
        return answer_in(output, (self.pattern or task.expected).replace("\\", ""))

    async def verdict(self, task: Task, record: Record, judge: Judge | None) -> Verdict:
        pattern = self.pattern or task.expected
        texts = [] if record.output is None else [as_text(record.output).strip()]
        if isinstance(record.output, str) and not _ABOUT_FORMATTING.search(pattern):
            texts = list(dict.fromkeys([*texts, plain_characters(without_markdown(record.output))]))
        matches = [await first_match(pattern, [text], self.ignore_case, self.whole) is not None for text in texts]
        # What a pattern forbids must be absent however the answer is written.
        if matches and (all(matches) if "(?!" in pattern else any(matches)):
            return Verdict(True)
        return Verdict(False, f"{brief(record.output)} does not match {brief(pattern)}")
