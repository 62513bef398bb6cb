"""Finding the tool that a trial built, and the items that it is for."""

import json
from typing import NamedTuple

from surefoot.errors import InputError, OptionError, suggest
from surefoot.labelling.items import FILE, Item, data_of, items_of
from surefoot.metrics.measure import some
from surefoot.records import Run, TrialKey
from surefoot.store import Store

PAGE = "index.html"


class BuiltTool(NamedTuple):
    run: Run
    key: TrialKey
    files: dict[str, str]
    items: list[Item]  # made from the task, since the agent could have changed its copy

    def text(self, path: str) -> str | None:
        """A file as the checks served it."""
        return json.dumps(self.items) if path.rpartition("/")[2] == FILE else self.files.get(path)


def find_tool(store: Store, run: Run, task: str | None, repeat: int) -> BuiltTool:
    tasks = store.tasks(run)
    if task is None and len(tasks) != 1:
        raise InputError(f'run "{run.name}" has {len(tasks):,} tasks ({some(list(tasks))}). Choose one with --task.')
    task = next(iter(tasks)) if task is None else task
    if task not in tasks:
        raise InputError(f'run "{run.name}" has no task "{task}". {suggest(task, list(tasks)[:200])}')
    try:
        items = items_of(data_of(tasks[task]))
    except OptionError:
        raise InputError(
            f'task "{task}" is not one of the ready labelling tasks, so it has no items to label. '
            "`surefoot init --tasks labelling` writes a suite of them."
        ) from None
    record = store.record(run, TrialKey(task, "baseline", repeat))
    if PAGE not in record.files:
        remedy = "Try another --repeat." if run.settings.get("keep") else "Add `keep` to the suite, and run it again."
        raise InputError(f'repeat {repeat} of task "{task}" kept no {PAGE}. {remedy}')
    return BuiltTool(run, record.key, record.files, items)
