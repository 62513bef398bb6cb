"""Trials of the bare agent, and the same trials again with guards.

A guarded trial meets the bare one's seed and faults, and is served its replies for as long as the model sees the same.
So a pair differs only from where a guard first acts, and only that part is paid for. In the race the bare trial may be
one of `stress`, so its transcript is replayed. In the held-out test the two are coupled, which changes no measure.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from surefoot.conditions.schedules import schedule_of
from surefoot.conditions.seeds import derive
from surefoot.errors import InputError
from surefoot.records import Condition, Record, TrialKey
from surefoot.records.world import Reward
from surefoot.runner.conversation.recorded import UserScript
from surefoot.runner.coupling import InTurn, Twin
from surefoot.runner.rewording import Wording
from surefoot.runner.session import RunTrials, Session
from surefoot.runner.variation import Variation
from surefoot.studies.labelled import LabelledTrials, cannot_go_on, name_of
from surefoot.taps.playback import Script

LABEL = "harden"
Specs = Sequence[dict[str, Any]]


class Scenario(NamedTuple):
    """What fixes a trial's seed and faults."""

    task: str
    condition: Condition
    repeat: int
    fault: tuple[str, str, int] | None = None  # at, fault and call, in place of those that would be drawn


class BareTrial(NamedTuple):
    scenario: Scenario
    record: Record


class Stopped(Exception):
    """The budget, an outage or the user's input has halted the session."""


class PairRunner:
    def __init__(
        self, session: Session, trials: RunTrials, objection: Callable[[Record], InputError | None], independent: bool
    ) -> None:
        """`objection` gives the reason to stop after a trial, if there is one."""
        self.records: dict[object, Record] = {}  # all that this command has used
        self.ran = 0
        self._independent = independent
        self._session, self._trials, self._objection = session, trials, objection
        self._labelled = LabelledTrials(trials, LABEL)
        self._guarded: dict[bytes, RunTrials] = {}

    async def bare(self, scenarios: Sequence[Scenario]) -> list[BareTrial]:
        records = await self._all([partial(self._trial, each, None, None) for each in scenarios])
        return [*map(BareTrial, scenarios, records)]

    async def guarded(self, specs: Specs, bare: Sequence[BareTrial]) -> list[Record]:
        async def run(scenario: Scenario, record: Record) -> tuple[Record, bool]:
            found = await self._trial(scenario, specs, None if self._independent else record)
            return await self._trial(scenario, specs, None) if cannot_go_on(found[0]) else found

        return await self._all([partial(run, *each) for each in bare])

    async def pairs(self, specs: Specs, scenarios: Sequence[Scenario]) -> list[tuple[BareTrial, Record]]:
        """Each twin runs straight after its bare trial, or a service's bad hour could fall on one side alone."""
        firsts: dict[Scenario, Record] = {}

        async def bare(scenario: Scenario) -> tuple[Record, bool]:
            firsts[scenario], is_new = await self._trial(scenario, None, None)
            return firsts[scenario], is_new

        async def twin(scenario: Scenario) -> tuple[Record, bool]:
            if self._independent:
                return await self._trial(scenario, specs, None)
            return await self._trial(scenario, specs, firsts[scenario], self._trials.twin(firsts[scenario].key))

        records = await self._all([partial(side, each) for each in scenarios for side in (bare, twin)], in_turn=2)
        return list(zip(map(BareTrial, scenarios, records[::2]), records[1::2], strict=True))

    async def _all(self, works: Sequence[Callable[[], Any]], in_turn: int = 1) -> list[Record]:
        """Raises Stopped unless all were run. Each `in_turn` of them run one after another."""
        session, records = self._session, dict[int, Record]()

        async def job(number: int) -> Record | None:
            record, is_new = await works[number]()
            records[number] = self.records[record.key] = record
            self.ran += is_new
            if objection := self._objection(record):
                session.scheduler.halt(objection)
            session.observer.finished(record, session.scheduler.budget.spent)
            return record if is_new else None

        jobs = [partial(job, number) for number in range(len(works))]
        await session.run_jobs(InTurn(jobs[at : at + in_turn] for at in range(0, len(jobs), in_turn)), shown=False)
        if session.scheduler.halted:
            raise Stopped
        return [records[number] for number in range(len(works))]

    async def _trial(
        self, scenario: Scenario, specs: Specs | None, bare: Record | None, twin: Twin | None = None
    ) -> tuple[Record, bool]:
        label = msgspec.to_builtins({**scenario._asdict(), "guards": specs, "of": bare and bare.started})
        variation = Variation(repeat=scenario.repeat, schedule=schedule_of(*scenario.fault) if scenario.fault else None)
        if bare is None or twin:  # its wording goes by its own repeat, which is not that of its key
            wording = self._trials.runtime.wording(TrialKey(*scenario[:3]))
            variation = replace(variation, wording=None if wording.input is None else wording, twin=twin)
        elif not self._trials.runtime.suite.settings.strategy:
            seed = derive(*name_of(scenario.task, label))
            variation = replace(
                variation,
                wording=Wording(bare.input, bare.rewording, bare.paraphrase),
                script=Script(tuple(bare.model_calls), 0, (), seed, reuses=True) if bare.model_calls else None,
                user_script=UserScript(bare) if bare.conversation else None,
                world_replies=(bare.reward or Reward(None)).replies_until(None),
            )
        else:
            variation = replace(variation, wording=Wording(bare.input, bare.rewording, bare.paraphrase))
        return await self._labelled.ensure(scenario.task, scenario.condition, label, variation, self._with(specs))

    def _with(self, specs: Specs | None) -> RunTrials:
        if not specs:
            return self._trials
        if (name := msgspec.json.encode(specs)) not in self._guarded:
            runtime = self._trials.runtime
            varied = runtime.varied({"guards": [*(runtime.suite.settings.guards or ()), *specs]})
            self._guarded[name] = self._session.open(varied, self._trials.run)
        return self._guarded[name]


def acted(record: Record, name: str) -> bool:
    return any(getattr(event, "guard", None) == name for event in record.events)
