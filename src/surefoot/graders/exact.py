"""The `exact` grader: the answer is the expected value."""

from surefoot.graders.answers import same, written
from surefoot.graders.base import Grader, Verdict, brief
from surefoot.records import Record, Task


class Exact(Grader, frozen=True, kw_only=True):
    """The answer equals the expected value, apart from surrounding space."""

    ignore_case: bool = False

    def decide(self, task: Task, record: Record) -> Verdict:
        if any(same(form, record.output, self.ignore_case) for form in (task.expected, written(task.expected))):
            return Verdict(True)
        return Verdict(False, f"expected {brief(task.expected)}, got {brief(record.output)}")
