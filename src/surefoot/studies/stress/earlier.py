"""What a study can take from the store, and whether it may run trials again at all."""

from collections.abc import Iterable, Sequence

from surefoot.errors import InputError
from surefoot.identity.changes import changes, differences
from surefoot.metrics.measure import some
from surefoot.records import Record, Run, Summary
from surefoot.records.summary import only_steers
from surefoot.runner.resume import GRADING
from surefoot.store import Store
from surefoot.suite import Suite

RESULT = "stress"  # the key of a stress run's settings that holds the result
SAME_AGENT = (
    "agent", "model", "request", "strategy", "state", "world", "seed", "limits", "user", "keep", "guards", *GRADING,
)  # fmt: skip


def unchanged_runs(store: Store, now: Run) -> list[Run]:
    """Newest first, those with the seed and the code of the run that a suite would begin."""
    return [
        run for run in store.runs() if run.settings.get("seed") == now.settings["seed"] and not any(changes(run, now))
    ]


def has_baseline(store: Store, run: Run, now: Run, suite: Suite, tasks: Sequence[str]) -> bool:
    """Whether `run` made a scored trial of each of these tasks, with the same agent and checks."""
    if run.source != "run" or not run.identity or any(differences(run.settings, now.settings, SAME_AGENT)):
        return False
    stored = store.tasks(run)
    scored = {t.task for t in store.summaries(run) if t.condition == "baseline" and t.outcome != "unscored"}
    return all(id in scored and stored[id] == suite.tasks[id].storable() for id in tasks)


def is_sound(trial: Summary | Record) -> bool:
    return trial.outcome == "passed" and not trial.violations


def real_writes(records: Iterable[Record], command: str) -> InputError | None:
    """For a suite that nothing resets. A tool that does not say whether it writes is taken to."""
    calls = (call for record in records for call in record.tool_calls)
    if not (
        writers := sorted(
            {call.name for call in calls if call.ran and call.writes is not False and not only_steers(call)}
        )
    ):
        return None
    return InputError(
        f'{command} would call {some(writers)} many times, which may write, and the suite has no "state" or "world" to '
        "reset. Add one, mark the tools that only read as such, or pass --allow-writes."
    )


def only_reads(records: Iterable[Record]) -> bool:
    """Whether each tool that these trials had was called, and said that it only reads.

    Until that is known, and where nothing resets a write, trials run one at a time: the first to write is the last.
    """
    had, read = set[str](), set[str]()
    for record in records:
        had |= {*(record.marked or ()), *(name for call in record.model_calls for name in call.tools)}
        read |= {name for call in record.tool_calls if call.writes is False for name in (call.name, call.alias) if name}
    return bool(read) and had <= read
