"""Gathers imported trials from any number of files into one run for each agent."""

import time
from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from surefoot.files.archives import bare_name
from surefoot.importers.base import ImportedTrial, ImportOptions, LogFacts, LogFile
from surefoot.importers.names import lookalikes, told_apart
from surefoot.importers.remarks import Remarks
from surefoot.importers.settings import Pairs, Setup
from surefoot.records import Record, Run, Task, plain
from surefoot.store import Store

_T = TypeVar("_T")
_HEADLINE_ROUNDING = 0.0051  # files round their headline, some to two places


@dataclass(eq=False)
class _Agent:
    run: Run
    shared: Pairs
    local: dict[str, Pairs] = field(default_factory=dict)  # by benchmark
    inputs: dict[str, int] = field(default_factory=dict)  # a hash of each task's input
    repeats: dict[tuple[str, str], int | set[int]] = field(default_factory=dict)
    identities: set[int] = field(default_factory=set)
    warnings: Remarks = field(default_factory=Remarks)
    models: set[str] = field(default_factory=set)
    differing: set[str] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def settings(self) -> dict[str, str]:
        return dict(pair for pairs in (*self.local.values(), self.shared) for pair in pairs)


class Collector:
    def __init__(self, store: Store, options: ImportOptions, default_name: str, notes: Remarks) -> None:
        self.trials = 0
        self._store = store
        self._options = options
        self._default = default_name
        self._notes = notes
        self._agents: dict[str | None, list[_Agent]] = {}
        self._known: dict[tuple[str | None, Setup], _Agent] = {}
        self._tally: dict[_Agent, dict[str, list[int]]] = {}  # of the file being read: passed and scored, by task
        self._in_file: dict[_Agent, set[str]] = defaultdict(set)  # with their tasks
        self._abouts: list[LogFacts] = []

    def add(self, item: ImportedTrial | LogFacts) -> None:
        if isinstance(item, LogFacts):
            self._abouts.append(item)
            return
        agent, record = self._agent(item.agent, item.setup), item.record
        self._in_file[agent].add(record.task)
        if record.condition == "baseline" and record.outcome != "unscored":
            tally = self._tally.setdefault(agent, {}).setdefault(record.task, [0, 0])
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
        agent.counts["over 1"] += any((grade.score or 0) > 1 for grade in record.grades)
        if record.error is not None and record.outcome != "passed":
            agent.counts[f"{record.outcome} errors"] += 1

    def end_file(self, source: LogFile, filtered: bool) -> None:
        abouts, self._abouts, tallies, self._tally = self._abouts, [], self._tally, {}
        in_file, self._in_file = self._in_file, defaultdict(set)
        for agent, tasks in in_file.items():
            agent.counts["tasks by file"] += len(tasks)
        for about, agent in ((each, one) for each in abouts for one in self._subjects(each, in_file)):
            for warning in about.warnings:
                agent.warnings.add(warning, source.path)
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
            if about.accuracy is not None and not filtered and (tally := tallies.get(agent)):
                ours = sum(passed / scored for passed, scored in tally.values()) / len(tally)
                if abs(ours - about.accuracy) > _HEADLINE_ROUNDING:
                    agent.warnings.add(
                        f"{bare_name(source.path).name} gives its own accuracy as {about.accuracy:.1%}, and Surefoot "
                        f"{ours:.1%}. Here an agent's errors are failures, a provider's are unscored, a score passes "
                        f"at {self._options.threshold:g}, and each task counts once.",
                        source.path,
                    )

    def _subjects(self, about: LogFacts, in_file: Container[_Agent]) -> list[_Agent]:
        if about.setup is not None:
            return [agent] if (agent := self._known.get((about.agent, about.setup))) else []
        return [agent for agent in self._agents.get(about.agent, ()) if agent in in_file]

    def finish(self) -> list[Run]:
        self._name_runs()
        agents = [agent for alike in self._agents.values() for agent in alike]
        tasks = lookalikes(dict.fromkeys(task for agent in agents for task in agent.inputs))
        names = lookalikes(agent.run.name for agent in agents)
        for agent in agents:
            if not agent.counts["exports"]:
                model = {"model": next(iter(agent.models))} if len(agent.models) == 1 else {}
                warnings = [
                    *_alike("task ids", [pair for pair in tasks if not agent.inputs.keys().isdisjoint(pair)]),
                    *_alike("agents' names", [pair for pair in names if agent.run.name in pair]),
                    *agent.warnings.texts()[:20],
                    *self._remarks(agent),
                ]
                agent.run = replace(agent.run, settings=model, warnings=tuple(plain(warnings)))
            self._store.save_run(agent.run)
        return [agent.run for agent in agents]

    def _name_runs(self) -> None:
        for name, alike in self._agents.items():
            if len(alike) > 1:
                names = told_apart(name, self._default, [agent.settings for agent in alike])
                for agent, own in zip(alike, names, strict=True):
                    agent.run = replace(agent.run, name=plain(own))
                self._notes.add("Trials with another model or other settings are not repeats, so each makes a run.")
            for agent in alike if name is None else ():
                if agent.counts["tasks by file"] > len(agent.inputs) and "model" not in agent.settings:
                    self._notes.add(
                        "The files name no agent or model, so they were taken for repeats of one. If they are not, "
                        "import them one by one."
                    )

    def _remarks(self, agent: _Agent) -> list[str]:
        counts, remarks = agent.counts, []
        if counts["over 1"] and self._options.threshold == 1:
            remarks.append(
                f"{counts['over 1']:,} of the trials score over 1, and any score of 1 passed, so accuracy may be far "
                "too high. Import again with the score that passes as --threshold."
            )
        elif counts["partial"]:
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

    def _agent(self, name: str | None, setup: Setup) -> _Agent:
        """Of those whose settings do not conflict with these, the one that is most like them on other benchmarks."""
        if (agent := self._known.get((name, setup))) is not None:
            return agent
        alike = self._agents.setdefault(name, [])
        if fitting := [each for each in alike if each.shared == setup.shared and setup.benchmark not in each.local]:
            agent = max(fitting, key=lambda each: len(set(setup.local) & each.settings.items()))
        else:
            run = Run(id=Store.new_id(), name=plain(name or self._default), created=time.time(), source="import")
            self._store.save_run(run)
            alike.append(agent := _Agent(run, setup.shared))
        agent.local[setup.benchmark] = setup.local
        self._known[name, setup] = agent
        return agent


def _alike(what: str, pairs: list[tuple[str, str]]) -> list[str]:
    examples = "; ".join(f'"{one[:60]}" and "{other[:60]}"' for one, other in pairs[:3])
    warning = f"{len(pairs):,} of the {what} differ from another only in case, Unicode form, spaces or a full stop:"
    return [f"{warning} {examples}. They count separately. If they are the same, spell them alike."] if pairs else []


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
