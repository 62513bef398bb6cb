"""Grades a conversation by how it ended, before the suite's graders run."""

from msgspec.structs import replace

from surefoot.records import Grade, Record, Task

_UNACCEPTED = {"gave_up": "the user gave up", "max_turns": "the turns ran out before the user accepted the work"}


def closing_grades(task: Task, record: Record) -> list[Grade]:
    """The last turn's checks, and a failure where they all hold but the user did not accept."""
    if record.conversation is None or not record.turns:
        return []
    checks, conversation = list(record.turns[-1].checks), record.conversation
    # With no requirements to hold it to, a model's satisfaction is too loose to decide a trial.
    has_say = conversation.user == "person" or bool(task.requirements)
    if has_say and conversation.close in _UNACCEPTED and all(check.passed for check in checks):
        checks.append(Grade("user", False, _UNACCEPTED[conversation.close]))
    return checks


def with_rubric(record: Record, rubric: list[Grade]) -> Record:
    assert record.conversation is not None
    return replace(record, conversation=replace(record.conversation, rubric=tuple(rubric)))
