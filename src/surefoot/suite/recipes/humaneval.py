"""Makes tasks from HumanEval.jsonl."""

from surefoot.records import Task
from surefoot.suite.recipes.base import Entry


def read(entry: Entry) -> Task:
    return Task(
        id=entry.required("task_id").strip(),
        input=entry.required("prompt"),
        expected=entry.optional("canonical_solution") or None,
        metadata={"entry_point": entry.required("entry_point").strip(), "test": entry.required("test")},
    )
