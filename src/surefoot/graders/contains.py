"""The `contains` grader: the answer mentions what it should.

| Expected | Passes | Fails |
|---|---|---|
| `"4"` | `It is 4.`, `$4.00` | `42`, `4.5`, `-4`, `$4 million`, `3/4` |
| `refundable` | `It is _refundable_.` | `non-refundable` |

Without `choices` it ignores negation, so "not Paris" contains "Paris". With `choices`, one that is negated in English
in its own clause is not chosen, as in "not yet delivered" or "Delivered: no". Nor is "will be delivered", if the
task's input asks how things stand, as "Where is my order?" does. Dozens and brackets are read as `number` reads them.
"""

from typing import Any, ClassVar

from surefoot.graders.answers import leaves, written
from surefoot.graders.base import NO_EXPECTED, Grader, Texts, Verdict, brief, listed
from surefoot.graders.phrases import Mentions
from surefoot.records import Record, Task, as_text
from surefoot.records.reasoning import answer_in


class Contains(Grader, frozen=True, kw_only=True):
    """The answer holds the expected phrase, or every one of a list, as whole words and numbers."""

    text: Texts | None = None  # the phrase or phrases to look for, in place of `expected`
    ignore_case: bool = True  # whether upper and lower case count as the same
    choices: Texts | None = None  # the possible answers: naming one that is not expected fails
    any: bool | None = None  # with `true`, one item of a list is enough

    shorthand: ClassVar[str | None] = "text"

    def check_task(self, task: Task) -> str | None:
        if self.text is None and task.expected is None:
            return NO_EXPECTED
        phrases = self._phrases(task)
        if any(phrase is None or isinstance(phrase, dict | list) for phrase in phrases):
            return '"contains" looks for text or numbers. Make "expected" one or a list of them, or use "json".'
        if not phrases or not all(as_text(phrase).strip() for phrase in phrases):
            return 'every answer contains an empty text. Give "expected" a phrase to look for, or use "exact".'
        return None

    def answer_of(self, task: Task, output: Any) -> Any:
        return answer_in(output, self._phrases(task))

    def note_on(self, task: Task) -> str | None:
        if self.any is not None or self.text is not None or len(self._phrases(task)) < 2:
            return None
        return f'"{self.name}" wants every item of the list. If any one will do, add `any: true`'

    def decide(self, task: Task, record: Record) -> Verdict:
        question, phrases = "" if task.input is None else as_text(task.input), self._phrases(task)
        mentions = Mentions(" | ".join(leaves(record.output)), self.ignore_case, question)
        # Without choices, "not Paris" may be the very words that are looked for.
        absent = [phrase for phrase in phrases if not (any(mentions(phrase)) if self.choices else mentions(phrase))]
        if self.any and len(absent) < len(phrases):
            absent = []
        wanted = Mentions(" | ".join(map(as_text, phrases)), self.ignore_case)
        rivals = [choice for choice in listed(self.choices or []) if any(mentions(choice)) and not any(wanted(choice))]
        if rivals and not absent:
            return Verdict(False, f"the answer also names {', '.join(map(brief, rivals[:5]))}", 0.0)
        lacks = "denies" if absent and mentions(absent[0]) else "has none of" if self.any and absent[1:] else "lacks"
        reason = f"the answer {lacks} {', '.join(map(brief, absent[:5]))}" if absent else ""
        return Verdict(not absent, reason, 1 - len(absent) / len(phrases))

    def _phrases(self, task: Task) -> list[Any]:
        items = written(task.expected)
        # "[1]" is more likely a citation to look for than a list.
        if self.text is None and isinstance(items, list) and (len(items) != 1 or isinstance(items[0], str)):
            return items
        return listed(task.expected if self.text is None else self.text)
