"""Trials of the stand-in, made as any trial is, with the suite's state, files and graders. None is stored."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from surefoot.agents.base import AgentOptions
from surefoot.graders.command import CommandGrader
from surefoot.records import Record, TrialKey
from surefoot.runner.grading import TrialGrader
from surefoot.runner.performing import perform
from surefoot.runner.rewording import Wording
from surefoot.runner.runtime import TrialRuntime
from surefoot.runner.variation import AS_PLANNED
from surefoot.studies.audit.stand_in import act, act_shared
from surefoot.suite import Suite
from surefoot.suite.settings import Conditions


def with_stand_in(suite: Suite) -> Suite:
    """The suite without its agent and its model, and with only the graders that decide an outcome."""
    settings = suite.settings
    # The state lives where it would in a run: in a worker, or else in this process.
    apart = settings.state is not None and settings.agent.python is not None and settings.agent.mode == "worker"
    agent = AgentOptions(python=act) if apart else AgentOptions(python=act_shared, mode="shared")
    return dataclasses.replace(
        suite,
        settings=replace(
            settings,
            agent=agent,
            model=None,
            request=None,
            strategy=None,
            confidence=False,
            conditions=Conditions(),
            rubric=[],
        ),
        graders=[grader for grader in suite.graders if grader.step is None and grader.decides],
        rules=[],
    )


class Prober:
    def __init__(self, runtime: TrialRuntime, at_once: int, done: Callable[[Record], None]) -> None:
        self._runtime = runtime
        self._at_once = at_once
        self._done = done

    async def _trial(self, task: str, answer: Any) -> Record:
        runtime, key = self._runtime, TrialKey(task, "baseline", 0)
        tap = runtime.prepare(key, Wording({"say": answer}))
        return await perform(runtime, key, tap, runtime.wording(key), AS_PLANNED, lambda record: None)

    async def answer(self, answers: list[tuple[str, Any]]) -> list[Record]:
        """A graded record for each task and answer, in order, but for those that a halt cut off."""
        records: dict[int, Record] = {}

        async def job(index: int) -> Record:
            records[index] = await self._trial(*answers[index])
            return records[index]

        await self._runtime.scheduler.run_jobs(
            (partial(job, n) for n in range(len(answers))), self._at_once, self._done
        )
        return [records[index] for index in sorted(records)]

    async def grade_again(self, records: list[Record], times: int) -> list[Record]:
        suite, again = self._runtime.suite, []

        async def job(record: Record) -> Record:
            if any(isinstance(grader, CommandGrader) for grader in suite.graders):  # it needs a fresh folder
                graded = await self._trial(record.task, record.output)
            else:
                grading = TrialGrader(suite, self._runtime.model_client, replace(record, overhead={}))
                await grading.grade(suite.tasks[record.task])
                graded = grading.record
            again.append(graded)
            return graded

        jobs = (partial(job, record) for record in records for _ in range(times))
        await self._runtime.scheduler.run_jobs(jobs, self._at_once, self._done)
        return again


async def visit_state(runtime: TrialRuntime, task: str, action: str) -> Record:
    key = TrialKey(task, "baseline", 0)
    tap = runtime.prepare(key, Wording({"state": action}))
    record = await runtime.attempt(key, tap, runtime.wording(key))
    await runtime.scratch.discard(tap.live.spec.workdir)
    return record
