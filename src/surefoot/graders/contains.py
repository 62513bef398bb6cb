"""The `contains` grader: the answer mentions what it should."""

import re
from typing import Any, ClassVar

from surefoot.graders.answers import as_number, figures, has_phrase, leaves, tidy, written
from surefoot.graders.base import NO_EXPECTED, Grader, Texts, Verdict, brief, listed
from surefoot.records import Record, Task, as_text


class Contains(Grader, frozen=True, kw_only=True):
    """The answer holds the expected phrase, or every one of a list, as whole words and numbers."""

    text: Texts | None = None
    ignore_case: bool = True
    choices: Texts | None = None  # the possible answers: naming one that is not expected fails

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

    def decide(self, task: Task, record: Record) -> Verdict:
        answer = " | ".join(leaves(record.output))
        phrases = self._phrases(task)
        absent = [phrase for phrase in phrases if not self._holds(answer, phrase)]
        wanted = " | ".join(map(as_text, phrases))
        rivals = [c for c in listed(self.choices or []) if self._holds(answer, c) and not self._holds(wanted, c)]
        if rivals and not absent:
            return Verdict(False, f"the answer also names {', '.join(map(brief, rivals[:5]))}", 0.0)
        reason = f"the answer lacks {', '.join(map(brief, absent[:5]))}" if absent else ""
        return Verdict(not absent, reason, 1 - len(absent) / len(phrases))

    def _phrases(self, task: Task) -> list[Any]:
        items = written(task.expected)
        # "[1]" is more likely a citation to look for than a list.
        if self.text is None and isinstance(items, list) and (len(items) != 1 or isinstance(items[0], str)):
            return items
        return listed(task.expected if self.text is None else self.text)

    def _holds(self, answer: str, phrase: Any) -> bool:
        if (number := as_number(phrase)) is not None:
            return any(found.value == number and not re.match(r"0\d", found.text) for found in figures(answer))
        text, wanted = (" ".join(tidy(part, self.ignore_case).split()) for part in (answer, as_text(phrase)))
        whole_number = re.fullmatch(r"-?[1-9][0-9]{0,17}", wanted)  # from a cell, 1200 is text
        return has_phrase(text, wanted) or bool(whole_number and self._holds(answer, int(wanted)))
