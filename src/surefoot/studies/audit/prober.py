"""Trials of the stand-in, made as any trial is, with the suite's state, files and graders. None is stored."""

import dataclasses
from functools import partial
from typing import Any

from msgspec.structs import replace

from surefoot.agents.base import AgentOptions
from surefoot.graders.answers import leaves
from surefoot.graders.command import CommandGrader
from surefoot.metrics.measure import count, some
from surefoot.records import Record, TrialKey
from surefoot.runner.ledger import Ledger
from surefoot.runner.runtime import TrialRuntime
from surefoot.runner.session import Session
from surefoot.runner.trial import grade_again
from surefoot.runner.variation import Variation
from surefoot.studies.audit.findings import AuditCheck, AuditFinding
from surefoot.studies.audit.stand_in import act, act_shared
from surefoot.suite import Suite
from surefoot.suite.settings import Conditions


def with_stand_in(suite: Suite) -> Suite:
    """The suite without its agent and its model, and with only the graders that decide an outcome."""
    settings = suite.settings
    # The state lives where it would in a run: in a worker, or else in this process.
    apart = settings.state is not None and settings.agent.python is not None and settings.agent.mode == "worker"
    agent = (
        AgentOptions(python=act, interpreter=settings.agent.interpreter)
        if apart
        else AgentOptions(python=act_shared, mode="shared")
    )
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
            user="script",  # in place of a model: it raises the same requirements, and with none it accepts at once
        ),
        graders=[grader for grader in suite.graders if grader.step is None and grader.decides],
        rules=[],
        tasks={id: task.without_user() if task.world_user else task for id, task in suite.tasks.items()},
    )


class Prober:
    """Has the stand-in give chosen answers, and grades them."""

    def __init__(self, session: Session, runtime: TrialRuntime) -> None:
        self._session, self._runtime = session, runtime

    async def answer(self, answers: list[tuple[str, Any]], *, echo: bool = False) -> list[Record]:
        """A graded record for each task and answer, in order, but for those that a halt cut off.

        In a conversation it gives the answer at every turn. With `echo`, later turns repeat all that the user has said.
        """
        records: dict[int, Record] = {}

        async def job(index: int, task: str, answer: Any) -> Record:
            records[index] = await _probe(self._runtime, task, {"say": answer, "echo": echo})
            return records[index]

        await self._session.run_jobs(partial(job, index, *given) for index, given in enumerate(answers))
        return [records[index] for index in sorted(records)]

    async def grade_again(self, records: list[Record], times: int) -> list[Record]:
        suite, again = self._runtime.suite, []
        needs_folder = any(isinstance(grader, CommandGrader) for grader in suite.graders)

        async def job(record: Record) -> Record:
            if needs_folder or suite.world or suite.tasks[record.task].requirements:  # none is graded from its record
                graded = await _probe(self._runtime, record.task, {"say": record.output})
            else:
                graded = await grade_again(self._runtime, replace(record, overhead={}), Ledger())
            again.append(graded)
            return graded

        await self._session.run_jobs(partial(job, record) for record in records for _ in range(times))
        return again


async def _probe(runtime: TrialRuntime, task: str, order: dict[str, Any]) -> Record:
    """One trial in which the stand-in does as it is told."""
    return await runtime.trial(TrialKey(task, "baseline", 0), Variation(input=order), Ledger())


async def surviving_state(session: Session, suite: Suite) -> tuple[list[AuditFinding], AuditCheck]:
    """One trial marks the state and the next, in the same process, looks for the marks."""
    if suite.settings.state is None and suite.world:
        why = "each trial has its own copy of the world's memory, but what it keeps elsewhere is not examined"
        return [], AuditCheck("state", why, skipped=True)
    if suite.settings.state is None:
        return [], AuditCheck("state", "the suite has none, and the agent's own memory is not examined", skipped=True)
    survivors: dict[str, list[str]] = {}
    examined = 0
    tasks = {id: task.without_user() for id, task in suite.tasks.items()}  # one turn each is enough
    runtime = await session.start(dataclasses.replace(suite, tasks=tasks, graders=[], checks={}), 1, offline=True)
    for task in suite.tasks:
        before = [await _probe(runtime, task, {"state": "look"}) for _ in range(3)]
        await _probe(runtime, task, {"state": "mark"})
        after = await _probe(runtime, task, {"state": "look"})
        examined += after.ending == "answered"
        # Sizes and not values, since a fresh state may well hold a time or a new id.
        first, second, third = (sum(1 for _ in leaves(record.state)) for record in before)
        if places := after.output or (["state, which grows"] if first < second < third else []):
            survivors[task] = places
    check = AuditCheck("state", f"checked that it is reset, on {count(examined, 'task')}", skipped=not examined)
    if not survivors:
        return [], check
    where = some(sorted({place for places in survivors.values() for place in places}))
    detail = f"What one trial does to the state is still there in the next: {where}."
    remedy = "Build the state afresh inside its function, with copy.deepcopy for anything shared."
    return [AuditFinding("surviving_state", list(survivors), detail, remedy)], check
