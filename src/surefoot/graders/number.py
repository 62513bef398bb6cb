"""The `number` grader: the answer is the expected number, within a tolerance."""

from decimal import Decimal, localcontext
from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta

from surefoot.graders.answers import ARITHMETIC, figures, leaves
from surefoot.graders.base import Grader, Verdict, brief
from surefoot.records import Record, Task
from surefoot.records.secrets import head

_FLOAT_NOISE = Decimal("1e-12")  # relative: 0.1 + 0.2 is a right way to reach 0.3


class Number(Grader, frozen=True, kw_only=True):
    """The one number in the answer is the expected one, within an absolute or a relative tolerance."""

    tolerance: Annotated[float, Meta(ge=0, le=1e300)] = 0.0
    relative: Annotated[float, Meta(ge=0, le=1e300)] = 0.0
    pick: Literal["only", "first", "last"] = "only"

    shorthand: ClassVar[str | None] = "tolerance"

    def check_expected(self, task: Task) -> str | None:
        if len(_numbers(task.expected)) != 1:
            return f'"expected" is {brief(task.expected)}, not one number. Write it like 1234.5, or use another grader.'
        return None

    def decide(self, task: Task, record: Record) -> Verdict:
        [expected] = _numbers(task.expected)
        found = _numbers(record.output)
        if not found:
            return Verdict(False, f"no number in {brief(record.output)}")
        if self.pick == "only" and (count := len(set(found))) > 1:
            return Verdict(False, f"{count} different numbers, where one was wanted, in {brief(record.output)}")
        answer = found[-1 if self.pick == "last" else 0]
        with localcontext(ARITHMETIC):
            allowed = max(Decimal(repr(self.tolerance)), Decimal(repr(self.relative)) * abs(expected))
            if any(number != number.to_integral_value() for number in (answer, expected)):
                allowed += _FLOAT_NOISE * abs(expected)
            if abs(answer - expected) <= allowed:
                return Verdict(True)
        return Verdict(False, f"expected {expected}, got {head(str(answer), 80)}")


def _numbers(value: Any) -> list[Decimal]:
    return [figure.value for text in leaves(value) for figure in figures(text)]
