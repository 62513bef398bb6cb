"""The runner: it turns any stream of trial requests into graded, stored records."""

import asyncio
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from surefoot.errors import InputError, SurefootError, Unfinished
from surefoot.records import NOTHING_USED, Record, Run, Spend, Summary, TrialKey, Usage
from surefoot.runner.cluster.remote import ClusterRuntime
from surefoot.runner.grading import TrialGrader
from surefoot.runner.journal import Journal
from surefoot.runner.overhead import StoredOverhead
from surefoot.runner.performing import ask_confidence, perform
from surefoot.runner.runtime import TrialRuntime
from surefoot.runner.scratch import lacks_verdict
from surefoot.runner.variation import AS_PLANNED, Variation
from surefoot.store import Store
from surefoot.suite import Suite


def must_run_again(suite: Suite, store: Store, run: Run, trial: Summary) -> bool:
    if trial.ending in ("outage", "harness"):
        return True
    key = TrialKey(trial.task, trial.condition, trial.repeat)
    return trial.outcome == "unscored" and lacks_verdict(suite, store.record(run, key))


def lacks_grades(record: Record) -> bool:
    rubric = record.conversation.rubric if record.conversation else ()
    return record.outcome == "unscored" or bool(record.unchecked) or any(grade.passed is None for grade in rubric)


class Runner:
    def __init__(self, runtime: TrialRuntime, store: Store, run: Run) -> None:
        self.runtime = runtime
        self.store = store
        self.run = run
        self.journal = Journal(store, run)
        store.secrets.add([*runtime.model_client.providers.secrets(), *runtime.suite.settings.agent.passwords()])
        runtime.model_client.on_secret = lambda key: store.secrets.add([key])

    async def trial(self, key: TrialKey, replaces: Spend | None = None, variation: Variation = AS_PLANNED) -> Record:
        """Run, grade and store one trial. `replaces` is the bill of an unscored attempt that it takes the place of."""
        runtime, wording = self.runtime, variation.wording or self.runtime.wording(key)
        settles: Callable[[], str | None] | None = None
        overhead = StoredOverhead(self.store, self.run, key)

        def keep(record: Record) -> None:
            nonlocal replaces
            if variation.metadata:
                record = replace(record, metadata=record.metadata | variation.metadata)
            with self.store.transaction():
                if replaces is not None:
                    self.store.save_spend(self.run, replaces)
                self._save(record, overhead, settles() if settles else None)
            replaces = None

        if isinstance(runtime, ClusterRuntime):
            if variation.user is not None:
                raise InputError("a person cannot talk to an agent on a cluster. Leave out --cluster.")
            variation = replace(variation, changes=runtime.changes)
            record, entry = await runtime.cluster.trial(
                key, wording, variation, partial(self.store.save_spend, self.run)
            )
            settles = lambda: entry  # noqa: E731
            keep(record)
        else:
            tap = runtime.prepare(key, wording, variation)
            settles = partial(self.journal.close, self.journal.open(key, tap.live), tap.live)
            record = await perform(runtime, key, tap, wording, variation, keep, overhead)
        return record

    def _save(self, record: Record, overhead: StoredOverhead, settles: str | None = None) -> None:
        with self.store.transaction():
            self.store.save_trial(self.run, record, self.runtime.suite.tasks[record.task], settles=settles)
            overhead.settle(graded=not lacks_grades(record))

    async def redo(self, trial: Summary) -> Record:
        """Finish a stored trial: from its output if that can be graded, and otherwise by running it again."""
        key = TrialKey(trial.task, trial.condition, trial.repeat)
        if not must_run_again(self.runtime.suite, self.store, self.run, trial):
            return await self._complete(key)
        bill = Spend(
            usage=trial.usage, overhead=dict(trial.overhead), task=key.task, condition=key.condition, repeat=key.repeat
        )
        return await self.trial(key, bill)

    async def grade_again(self, record: Record) -> Record:
        """From the stored output, without running the agent."""
        overhead = StoredOverhead(self.store, self.run, record.key)
        grading = TrialGrader(self.runtime.suite, self.runtime.model_client, record, overhead)
        await grading.grade(self.runtime.suite.tasks[record.task])
        self._save(grading.record, overhead)
        return grading.record

    async def _complete(self, key: TrialKey) -> Record:
        """Give a stored trial the grades or the confidence that it still lacks."""
        record = self.store.record(self.run, key)
        if lacks_grades(record):
            record = await self.grade_again(record)
        overhead = StoredOverhead(self.store, self.run, key)
        grading, model = (
            TrialGrader(self.runtime.suite, self.runtime.model_client, record, overhead),
            self.runtime.suite.settings.model,
        )
        if model and grading.wants_confidence():
            await ask_confidence(self.runtime, grading, model)
            self._save(grading.record, overhead)
        return grading.record

    async def write_paraphrases(self, at_once: int) -> None:
        def spent(usage: Usage) -> None:
            self.store.save_spend(self.run, Spend(usage=NOTHING_USED, overhead={"paraphrases": usage}))

        waiting = iter(self.runtime.rewordings.unwritten().items())

        async def work() -> None:
            while self.runtime.scheduler.halted is None and (item := next(waiting, None)):
                try:
                    await self.runtime.rewordings.write(*item, self.runtime.model_client, spent)
                except InputError as error:
                    self.runtime.scheduler.halt(error)
                except SurefootError as error:
                    self.runtime.scheduler.halt(Unfinished(f"paraphrases could not be written: {error}"))

        await asyncio.gather(*(work() for _ in range(at_once)))
