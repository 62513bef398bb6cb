"""Stored verdicts that an earlier release gave, by an earlier way of reading answers. Only `regrade` changes them."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from surefoot.errors import InputError
from surefoot.graders import grade, parse_grader, parse_rule
from surefoot.graders.reading import READING
from surefoot.metrics.measure import count
from surefoot.records import Record, Run
from surefoot.store import Store

# Those that need only the stored output, and cost nothing.
_READERS = ("exact", "contains", "regex", "number", "set", "json", "gaia", "grounded", "recall", "ndcg", "mrr", "beir")
# These cannot be tried again for nothing, so a verdict on an output that they would now be given less of is doubted.
_COSTLY_READERS = ("judge", "sql", "defog", "spider", "humaneval")


def reading_of(run: Run) -> int | None:
    """None for an import that has its file's own verdicts."""
    return None if run.settings.get("graders") is None else int(run.settings.get("reading", 1))


def require_todays_reading(store: Store, run: Run, *, if_flattered: bool = False) -> None:
    """Refuse a run that is about to be mixed with or held against new trials, if any of its verdicts would differ.

    One that is judged by itself is refused only `if_flattered`: where a pass would now fail, or a rule be broken.
    """
    if reading_of(run) not in (None, READING) and (outdated := _outdated_verdicts(store, run, if_flattered)):
        raise InputError(
            f"run {run.id} was graded by an earlier release, which read {count(outdated, 'answer')} differently. "
            f"First run `surefoot regrade {run.id}`."
        )


def _outdated_verdicts(store: Store, run: Run, if_flattered: bool) -> int:
    def loads_nothing(reference: Any) -> Any:
        raise AssertionError("these graders have no code of the user's")

    names = [(spec if isinstance(spec, str) else next(iter(spec)), spec) for spec in run.settings["graders"]]
    graders, tasks = [parse_grader(spec, loads_nothing) for name, spec in names if name in _READERS], store.tasks(run)
    has_others = not if_flattered and reading_of(run) == 1 and any(name in _COSTLY_READERS for name, _ in names)
    specs = (spec for spec in run.settings.get("rules") or () if isinstance(spec, dict) and "never_output" in spec)
    rules = [parse_rule(spec, loads_nothing) for spec in specs]

    def is_outdated(record: Record) -> bool:
        if has_others and record.answer != record.output:  # it held reasoning, which they were given
            return True
        if not (graders or rules):
            return False
        again = asyncio.run(grade(tasks[record.task], record, graders, rules, None))
        if {each.rule for each in again.violations} - {each.rule for each in record.violations}:
            return True
        stored = {(each.grader, each.step, each.passed) for each in record.grades}
        graded_by = {each.grader for each in record.grades}
        changed = (g for g in again.grades if g.grader in graded_by and (g.grader, g.step, g.passed) not in stored)
        return any(not (if_flattered and g.passed) for g in changed)

    with ThreadPoolExecutor(1) as pool:  # the caller may have an event loop of its own running
        return sum(pool.submit(is_outdated, record).result() for record in store.records(run))
