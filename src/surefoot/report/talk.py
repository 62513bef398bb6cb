"""Words for a conversation with a person, the same in the terminal and in the app."""

from surefoot.records import Grade, Record
from surefoot.report import numbers, wording

_CLOSES = {
    "accepted": "Accepted after",
    "max_turns": "Not accepted in",
    "gave_up": "Given up after",
    "stopped": "Stopped at",
    "interrupted": "Interrupted, keeping",
}


def ending(record: Record | None) -> str:
    if record is None or record.conversation is None:
        return "Ended before the first reply."
    close = record.conversation.close
    said = f"{_CLOSES[close]} {numbers.count(len(record.turns), 'turn')}."
    if record.outcome == "unscored":
        return f"{said} The trial is unscored."
    unmet = [grade.grader for grade in record.grades if grade.passed is False] if close == "accepted" else []
    why = f", since {', '.join(unmet)} did not hold" if unmet and record.outcome == "failed" else ""
    return f"{said} The trial {record.outcome}{why}."


def verdict(check: Grade) -> str:
    return {True: "met", False: "not met", None: "unchecked"}[check.passed]


def bill(record: Record) -> str:
    """An agent whose calls were not seen may still have made some, so it is not called free."""
    spent = wording.bill(record.usage) if record.usage.model_calls else "no model call was seen"
    return f"The agent worked for {numbers.duration(record.seconds or 0)}: {spent}"
