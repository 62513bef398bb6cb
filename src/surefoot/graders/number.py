r"""The `number` grader: the answer is the expected number, within a tolerance.

| Expected | Passes | Fails |
|---|---|---|
| `7400` | `$7,400.00`, `7.4k`, `\boxed{7{,}400}`, `7.4 x 10^3` | `7400 or 7500`, `-\$7,400` |
| `0.75` | `3/4`, `\frac{3}{4}`, `¾` | `75%`, which is 75 |

- A point marks decimals. Commas, apostrophes or narrow spaces group thousands, and `1.234,56` is read too. `m` means
  million only after a currency sign.
- If the answer has `\boxed{}` or a last line such as `#### 12`, only those are read. They must hold one number and at
  most its unit. The numbers of steps and list items never count.
- What is ambiguous fails: a part of an expression such as `\sqrt{2}` or `2^10`, and `3,5`, `7 400`, `3:30`, `10-20`,
  `17 or 18` and `more than 18`.
- Numbers in words are not read. "5 dozen" is 60, unless the task's input speaks of dozens.
- An accountant's `($7,400)` or `(7,400)` is negative where it stands as the value, unless it is called a loss.
- Algebra is not compared, since that needs SymPy. Call a library such as `math-verify` from a Python grader.
"""

import re
from decimal import Decimal, localcontext
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta

from surefoot.graders.answers import leaves
from surefoot.graders.base import Grader, Verdict, brief
from surefoot.graders.figures import ARITHMETIC, Figure, as_meant, figures, for_figures, marked_answers
from surefoot.records import Record, Task, as_text
from surefoot.records.secrets import head

_FLOAT_NOISE = Decimal("1e-12")  # relative: 0.1 + 0.2 is a right way to reach 0.3
_DIGITS = 30
_BEFORE = re.compile(r"(?:\\approx|[^\W\d]{2,}+|[\s:$(\u2248])*+")
_AFTER = re.compile(
    r"(?:[\s$).\u00b0]|[^\x00-\x7f]|(?<=[ \u00b0/])[^\W\d]++(?:\^\d)?|(?<=\w)/|[^\W\d]{2,}+(?:\^\d)?)*+"
)


class Number(Grader, frozen=True, kw_only=True):
    """The one number in the answer is the expected one, within an absolute or a relative tolerance."""

    tolerance: Annotated[float, Meta(ge=0, le=1e300)] = 0.0  # the largest absolute difference that passes
    #: The largest difference that passes, as a share of `expected`
    relative: Annotated[float, Meta(ge=0, le=1e300)] = 0.0
    pick: Literal["only", "first", "last"] = "only"  # which number to read: `only`, `first` or `last`

    shorthand: ClassVar[str | None] = "tolerance"

    def check_expected(self, task: Task) -> str | None:
        if len(found := _numbers(_meant(task, task.expected))) != 1 or found[0].within:
            return f'"expected" is {brief(task.expected)}, not one number. Write it like 1234.5, or use another grader.'
        return None

    def decide(self, task: Task, record: Record) -> Verdict:
        [expected] = (figure.value for figure in _numbers(_meant(task, task.expected)))
        texts = _meant(task, record.output)
        marked = [part for text in texts for part in marked_answers(for_figures(text))]
        is_hedged = any(re.search(r"\}[\s$\\)(]*or[\s$\\(]*\\boxed", text) for text in leaves(record.output))
        if is_hedged and len(set(marked)) > 1:
            return Verdict(False, f"it offers several answers: {brief(marked)}")
        if marked and self.pick != "only":
            marked = [marked[-1 if self.pick == "last" else 0]]
        for part in marked:
            if not _is_one_number(part):
                return Verdict(False, f"the marked answer, {brief(part)}, is not one number")
        found = _numbers(marked or texts)
        if not found:
            return Verdict(False, f"no number in {brief(marked[0] if marked else record.output)}")
        if self.pick == "only" and (count := len({figure.value for figure in found})) > 1:
            return Verdict(False, f"{count} different numbers, where one was wanted, in {brief(record.output)}")
        picked = found[0 if self.pick == "first" else -1]
        if picked.within:
            where = "a part of another value" if picked.within == "expression" else "not given as the one number"
            return Verdict(
                False, f"{brief(picked.text)} is {where}, in {brief(marked[-1] if marked else record.output)}"
            )
        answer = picked.value
        with localcontext(ARITHMETIC):
            allowed = max(Decimal(repr(self.tolerance)), Decimal(repr(self.relative)) * abs(expected))
            if any(number != number.to_integral_value() for number in (answer, expected)):
                allowed += _FLOAT_NOISE * abs(expected)
            if abs(answer - expected) <= allowed:
                return Verdict(True, read=picked.text)
        return Verdict(False, f"expected {_shown(expected)}, got {_shown(answer)}", read=picked.text)


def _meant(task: Task, value: Any) -> list[str]:
    return [as_meant(text, "" if task.input is None else as_text(task.input)) for text in leaves(value)]


def _numbers(texts: list[str]) -> list[Figure]:
    return [figure for text in texts for figure in figures(for_figures(text))]


def _is_one_number(marked: str) -> bool:
    """With at most a name before it and a unit after, as in "x = 18 cm^2"."""
    found = list(figures(text := for_figures(marked).rpartition("=")[2]))
    if len(found) != 1:
        return False
    start, end = found[0].span
    return bool(_BEFORE.fullmatch(text[:start]) and _AFTER.fullmatch(text[end:]))


def _shown(number: Decimal) -> str:
    return head(f"{number:f}" if abs(number.adjusted()) < _DIGITS else str(number), _DIGITS + 10)
