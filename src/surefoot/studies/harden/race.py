"""Which guards to keep: all are run together, and each is dropped unless trials are worse without it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from surefoot.conditions.schedules import kinds_in
from surefoot.guards.kinds import Guard, WriteOnce
from surefoot.metrics.measure import count
from surefoot.records import Record
from surefoot.studies.harden.breaches import Breaches
from surefoot.studies.harden.pairs import BareTrial, PairRunner, Scenario, acted
from surefoot.studies.harden.result import Touched
from surefoot.studies.harden.screening import first_act
from surefoot.studies.stress.earlier import is_sound
from surefoot.studies.stress.harm import repeated_in, runs_by_key

Loss = tuple[float, int, float, int]
_TRIES, _MOST_TASKS = 5, 6  # to see whether a guard breaks a task that always passed
_SPARE = 7000  # the first repeat of a trial that is run for that


@dataclass(eq=False)
class Entrant:
    spec: dict[str, Any]
    guard: Guard
    why: str
    stored: Touched
    trials: list[BareTrial] = field(default_factory=list)  # in which it may matter, for better or worse
    kept: bool = False
    raced: str | None = None

    def took_part(self, record: Record) -> bool:
        """Passing a key leaves no other trace."""
        keyed = isinstance(self.guard, WriteOnce) and self.has_key(record)
        return keyed or acted(record, self.guard.name)

    def would_stop(self, record: Record) -> bool:
        """Whether a call of this bare trial would have been blocked, or merged with another under one key."""
        merges = isinstance(self.guard, WriteOnce) and repeated_in(record) & {*(self.guard.tools() or ())}
        return bool(merges) or first_act([self.guard], record) == "blocks"

    def has_key(self, record: Record) -> bool:
        return any(call.key is not None and call.name in (self.guard.tools() or ()) for call in record.tool_calls)


class GuardRace:
    def __init__(self, runner: PairRunner, kinds: Collection[str], breaches: Breaches) -> None:
        """`kinds` are the faults that the suite itself has."""
        self._trials: list[BareTrial] = []
        self._records: list[Record] = []  # of those, with the guards that are still in
        self._runner, self._kinds, self._breaches = runner, kinds, breaches

    async def drop_harmful(self, entrants: Sequence[Entrant], stored: Sequence[BareTrial]) -> None:
        """Sets `raced` on a guard under which a task that always passed, with no fault, never does."""
        by_task = defaultdict(list)
        for each in stored:
            if each.scenario.condition == "baseline" and each.record.outcome != "unscored":
                by_task[each.scenario.task].append(each)
        steady = [own[:_TRIES] for own in by_task.values() if all(is_sound(each.record) for each in own)]
        for entrant in entrants:
            stopped = [own for own in steady if all(entrant.would_stop(each.record) for each in own)]
            for own in stopped[:_MOST_TASKS]:
                task = own[0].scenario.task
                more = [Scenario(task, "baseline", _SPARE + repeat) for repeat in range(_TRIES - len(own))]
                own = [*own, *await self._runner.bare(more)]
                records = await self._runner.guarded([entrant.spec], own)
                if all(is_sound(old.record) and new.outcome == "failed" for old, new in zip(own, records, strict=True)):
                    entrant.raced = f"with no fault, it takes task {task} from {len(own)} passes of {len(own)} to none"
                    break

    async def run(self, entrants: Sequence[Entrant], stored: Sequence[BareTrial]) -> None:
        """Sets `kept` and `raced`. Of two that do the same, the earlier is kept."""
        trials = list({id(each.record): each for entrant in entrants for each in entrant.trials}.values())
        for entrant in entrants:
            entrant.kept = True
        self._trials, self._records = trials, await self._play(entrants, trials)
        # Whether a tool honours a key shows against the state that the same task leaves with no fault.
        retried = {record.task for record in self._records if max(runs_by_key(record).values(), default=0) > 1}
        calm = {t.scenario.task: t for t in stored if t.scenario.condition == "baseline" and is_sound(t.record)}
        self._breaches.learn_states(await self._play(entrants, [calm[task] for task in calm if task in retried]))
        for entrant in reversed(entrants):
            own = [number for number, record in enumerate(self._records) if entrant.took_part(record)]
            if not own:
                entrant.kept, entrant.raced = False, "with the other guards on, it never had to act"
                continue
            before = [self._records[number] for number in own]
            without = await self._instead([each for each in entrants if each.kept and each is not entrant], own)
            entrant.raced = self._told(before, without)
            deaf = {*map(self._breaches.ignored_key, before)} & {*(entrant.guard.tools() or ())}
            if deaf and isinstance(entrant.guard, WriteOnce):
                entrant.kept, entrant.raced = False, "the tool ignores its idempotency key, so a retry writes again"
                self._adopt(own, without)
            elif self._loss(own, without) <= self._loss(own, before):
                entrant.kept = False
                self._adopt(own, without)
            elif isinstance(entrant.guard, WriteOnce) and not any(map(entrant.has_key, before)):
                await self._try_after_check(entrant, entrants, own, without)

    async def _try_after_check(
        self, entrant: Entrant, entrants: Sequence[Entrant], own: list[int], without: list[Record]
    ) -> None:
        """Letting a repeat through once the agent has checked loses fewer writes, if the agent does check."""
        strict, entrant.spec = entrant.spec, entrant.spec | {"after_check": True}
        records = await self._instead([each for each in entrants if each.kept], own)
        if self._loss(own, records) < self._loss(own, [self._records[number] for number in own]):
            entrant.raced = self._told(records, without)
            self._adopt(own, records)
        else:
            entrant.spec = strict

    def outcomes_of(self, at: str, fault: str) -> list[Record]:
        """Of the trials with this fault, under the guards that were kept."""
        pairs = zip(self._trials, self._records, strict=True)
        return [record for (scenario, _), record in pairs if (scenario.fault or ())[:2] == (at, fault)]

    async def _instead(self, entrants: Sequence[Entrant], numbers: list[int]) -> list[Record]:
        return await self._play(entrants, [self._trials[number] for number in numbers])

    async def _play(self, entrants: Sequence[Entrant], trials: Sequence[BareTrial]) -> list[Record]:
        """These trials were chosen for how they ended, so one in which no guard acted keeps that ending."""
        if not entrants:
            return [each.record for each in trials]
        records = await self._runner.guarded([each.spec for each in entrants], trials)
        return [
            record if record.outcome != "unscored" and any(each.took_part(record) for each in entrants) else bare.record
            for bare, record in zip(trials, records, strict=True)
        ]

    def _adopt(self, numbers: list[int], records: list[Record]) -> None:
        for number, record in zip(numbers, records, strict=True):
            self._records[number] = record

    def _loss(self, numbers: list[int], records: Sequence[Record]) -> Loss:
        """Breaches before failures, and the suite's own faults before those that only `stress` has."""
        sums = {True: [0.0, 0], False: [0.0, 0]}
        for number, record in zip(numbers, records, strict=True):
            fault = self._trials[number].scenario.fault
            own = sums[fault is None or {*kinds_in(fault[1])} <= {*self._kinds}]
            own[0] += self._breaches.weight(record)
            own[1] += record.outcome != "passed"
        return sums[True][0], int(sums[True][1]), sums[False][0], int(sums[False][1])

    def _told(self, kept: Sequence[Record], without: Sequence[Record]) -> str:
        breaches, failures = (
            [sum(bool(counts(record)) for record in side) for side in (without, kept)]
            for counts in (
                self._breaches.weight,
                lambda record: record.outcome != "passed",
            )
        )
        parts = [
            f"{what} go from {old} to {new}"
            for what, (old, new) in (("breaches", breaches), ("failures", failures))
            if old or new
        ]
        return f"in {count(len(kept), 'trial')} where it acted, {' and '.join(parts) or 'all pass without it too'}"
