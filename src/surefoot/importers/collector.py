"""Gathers imported trials from any number of files into one run for each agent."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from surefoot.files.archives import bare_name
from surefoot.importers.base import ImportedTrial, ImportOptions, LogFacts, LogFile
from surefoot.records import Record, Run, Task, plain
from surefoot.store import Store

_T = TypeVar("_T")
_HEADLINE_ROUNDING = 0.0051  # files round their headline, some to two places


@dataclass
class _Agent:
    run: Run
    inputs: dict[str, int] = field(default_factory=dict)  # a hash of each task's input
    repeats: dict[tuple[str, str], int | set[int]] = field(default_factory=dict)
    identities: set[int] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)
    models: set[str] = field(default_factory=set)
    differing: set[str] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)


class Collector:
    def __init__(self, store: Store, options: ImportOptions, default_name: str) -> None:
        self.trials = 0
        self._store = store
        self._options = options
        self._default = default_name
        self._agents: dict[str | None, _Agent] = {}
        self._tally: dict[str | None, dict[str, list[int]]] = {}  # of the file being read: passed and scored, by task
        self._abouts: list[LogFacts] = []

    def add(self, item: ImportedTrial | LogFacts) -> None:
        if isinstance(item, LogFacts):
            self._abouts.append(item)
            return
        agent, record = self._agent(item.agent), item.record
        if record.condition == "baseline" and record.outcome != "unscored":
            tally = self._tally.setdefault(item.agent, {}).setdefault(record.task, [0, 0])
            tally[0] += record.outcome == "passed"
            tally[1] += 1
        if item.identity is not None:
            if (identity := hash(item.identity)) in agent.identities:
                agent.counts["copies"] += 1
                return
            agent.identities.add(identity)
        repeat = _free_repeat(agent, record)
        try:
            self._save(agent, item.task, record if repeat == record.repeat else replace(record, repeat=repeat))
        except UnicodeEncodeError:  # half of a surrogate pair, where another tool cut a text
            self._save(agent, mended(item.task), mended(replace(record, repeat=repeat)))
        self.trials += 1

    def _save(self, agent: _Agent, task: Task, record: Record) -> None:
        wording = 0 if task.input is None else hash(msgspec.json.encode(task.input))
        if task.id not in agent.inputs:
            self._store.save_tasks(agent.run, [task])
            agent.inputs[task.id] = wording
        elif wording and agent.inputs[task.id] not in (0, wording) and record.condition == "baseline":
            agent.differing.add(task.id)
        self._store.save_trial(agent.run, record, task)
        agent.counts["partial"] += any(grade.score not in (None, 0, 1) for grade in record.grades)
        if record.error is not None and record.outcome != "passed":
            agent.counts[f"{record.outcome} errors"] += 1

    def end_file(self, source: LogFile, filtered: bool) -> None:
        abouts, self._abouts, tallies, self._tally = self._abouts, [], self._tally, {}
        for about in abouts:
            if (agent := self._agents.get(about.agent)) is None:
                continue
            agent.warnings += about.warnings
            agent.models |= {about.model} if about.model else set()
            for spend in about.spends:
                self._store.save_spend(agent.run, spend)
            if about.run is not None:
                planned = None if filtered or agent.counts["exports"] else about.run.planned
                settings = {key: value for key, value in about.run.settings.items() if key != "regrading"}
                agent.run = replace(
                    about.run, id=agent.run.id, name=agent.run.name, planned=planned, suite=None, settings=settings
                )
                agent.counts["exports"] += 1
            if about.accuracy is not None and not filtered and (tally := tallies.get(about.agent)):
                ours = sum(passed / scored for passed, scored in tally.values()) / len(tally)
                if abs(ours - about.accuracy) > _HEADLINE_ROUNDING:
                    agent.warnings.append(
                        f"{bare_name(source.path).name} gives its own accuracy as {about.accuracy:.1%}, and Surefoot "
                        f"{ours:.1%}. Here an agent's errors are failures, a provider's are unscored, a score passes "
                        f"at {self._options.threshold:g}, and each task counts once."
                    )

    def finish(self) -> list[Run]:
        runs = []
        for agent in self._agents.values():
            run = agent.run
            if not agent.counts["exports"]:
                model = {"model": next(iter(agent.models))} if len(agent.models) == 1 else {}
                warnings = [*agent.warnings, *self._remarks(agent)]
                run = replace(run, settings=model, warnings=tuple(plain(list(dict.fromkeys(warnings))[:20])))
            self._store.save_run(run)
            runs.append(run)
        return runs

    def _remarks(self, agent: _Agent) -> list[str]:
        counts, remarks = agent.counts, []
        if counts["partial"]:
            remarks.append(
                f"{counts['partial']:,} of the trials had a partial score, and passed only at "
                f"{self._options.threshold:g} or more. --threshold changes that."
            )
        if self._options.errors == "auto" and (counts["failed errors"] or counts["unscored errors"]):
            remarks.append(
                f"Of the trials with an error, {counts['failed errors']:,} count as failed and "
                f"{counts['unscored errors']:,}, which were not the agent's doing, as unscored. --errors changes that."
            )
        if counts["copies"]:
            remarks.append(f"{counts['copies']:,} of the trials were in the files twice, and count once.")
        if agent.differing:
            remarks.append(
                f'{len(agent.differing):,} of the task ids, such as "{min(agent.differing)}", came with more than one '
                "input. If those are different tasks, the figures mix them: import them apart, or map more columns "
                "to task."
            )
        return remarks

    def _agent(self, name: str | None) -> _Agent:
        if name not in self._agents:
            run = Run(id=Store.new_id(), name=plain(name or self._default), created=time.time(), source="import")
            self._store.save_run(run)
            self._agents[name] = _Agent(run)
        return self._agents[name]


def mended(value: _T) -> _T:
    return msgspec.convert(plain(msgspec.to_builtins(value)), type(value))


def _free_repeat(agent: _Agent, record: Record) -> int:
    """The record's own number if no trial has it yet. Numbers that run from 0 without a gap are kept as a count."""
    key = record.task, record.condition
    used, repeat = agent.repeats.get(key, 0), max(0, record.repeat)
    if isinstance(used, int):
        if repeat <= used:
            agent.repeats[key] = used + 1
            return used
        used = agent.repeats[key] = set(range(used))
    if repeat in used:
        repeat = len(used)
        while repeat in used:
            repeat += 1
    used.add(repeat)
    return repeat
