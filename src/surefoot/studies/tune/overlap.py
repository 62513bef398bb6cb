"""Which of a tool's cases would give away a task that the end-to-end search holds out."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from surefoot.graders.answers import leaves
from surefoot.records import Task

_FEWEST_WORDS = 3  # in one field of an input; fewer is a setting or a name, not a question


def overlapping(cases: Iterable[Task], tasks: Mapping[str, Task], held_out: Collection[str]) -> set[str]:
    """The ids of the cases that have a held-out task's id, input or paraphrase, whatever the case and spacing.

    An input with several fields is also known by each that no other task has, so by its question but not its schema.
    """
    fields = {id: _fields(task) for id, task in tasks.items()}
    uses = Counter(text for texts in fields.values() for text in texts)
    telling = {text for id in held_out for text in fields[id] if uses[text] == 1}
    secret, ids = telling.union(*(_wholes(tasks[id]) for id in held_out)), set(held_out)
    return {case.id for case in cases if case.id in ids or not secret.isdisjoint(_wholes(case) | _fields(case))}


def _tidy(text: str) -> str:
    return " ".join(text.casefold().split())


def _wholes(task: Task) -> set[str]:
    return {"\n".join(sorted(map(_tidy, leaves(given)))) for given in (task.input, *task.paraphrases)}


def _fields(task: Task) -> set[str]:
    return {_tidy(text) for text in leaves(task.input) if len(text.split()) >= _FEWEST_WORDS}
