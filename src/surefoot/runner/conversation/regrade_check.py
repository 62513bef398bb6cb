"""What `regrade` can change of a stored conversation: the graders, rules and rubric at its end, but no turn."""

from collections.abc import Mapping

from surefoot.errors import InputError
from surefoot.records import Run, Task
from surefoot.suite import Suite

_WHY = "The user's messages followed from the checks, so the conversation might have gone otherwise."


def check_same_course(suite: Suite, run: Run, stored: Mapping[str, Task]) -> None:
    """Raises InputError if the suite, with the tasks that it has adopted, would have steered the agent otherwise."""
    for id, old in stored.items():
        new = suite.tasks[id]
        if not (old.is_conversation or new.is_conversation):
            continue
        fields = ["requirements", "max_turns", "persona"]
        for requirement, check in zip(new.requirements, suite.checks.get(id, ()), strict=False):
            if check.against:
                fields.append("metadata")
            elif requirement.expected is None:
                fields.append("expected")
        if changed := next((f for f in fields if getattr(old, f) != getattr(new.storable(), f)), None):
            raise InputError(f'task "{id}" has changed in "{changed}". {_WHY} Undo that, or start a new run.')
    if any(check.judged for check in suite.distinct_checks()) and run.settings.get("judge") != suite.settings.judge:
        raise InputError(f"the judge of the requirements has changed. {_WHY} Undo that, or start a new run.")
    if any(task.requirements for task in stored.values()):
        suite.notes.append("Requirements are not checked again: their verdicts after each turn stand.")
