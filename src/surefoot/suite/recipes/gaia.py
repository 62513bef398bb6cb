"""GAIA's metadata.jsonl, with the attached files beside it.

Name the validation split's `metadata.jsonl`. The agent gets the question and any attached file. Its answer is graded
by the leaderboard's rules, on the line after the last `FINAL ANSWER:` if there is one. Give your agent the benchmark's
system prompt on answer format yourself. `level` is metadata.
"""

from surefoot.errors import InputError
from surefoot.records import Task
from surefoot.suite.recipes.base import Entry


def read(entry: Entry) -> Task:
    question, answer, file = entry.required("Question"), entry.required("Final answer"), entry.optional("file_name")
    if answer.strip() == "?":
        raise InputError(
            f'{entry.where}: the answer is withheld ("?"), as in the test split. Use the validation split.'
        )
    level = entry.optional("Level")
    return Task(
        id=entry.required("task_id").strip(),
        input=f"{question}\n\nAttached file: {file}" if file else question,
        expected=answer,
        metadata={"level": level} if level else {},
        files=(file,) if file else (),
    )
