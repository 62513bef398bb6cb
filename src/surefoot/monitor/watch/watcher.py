"""Grades and counts trials as they reach the store. A trial's grades, its counts, the detectors and the position
are saved in one transaction, so after any crash nothing is counted twice or left out."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from surefoot.graders.base import tools_of
from surefoot.monitor.ingest.trials import conversation_of
from surefoot.monitor.watch.alerts import Detectors
from surefoot.monitor.watch.assess import AssessedTrace, as_received, assess
from surefoot.monitor.watch.checks import Checks
from surefoot.monitor.watch.judge import TraceJudge
from surefoot.monitor.watch.tallies import REFERENCE_TRACES, tally_of
from surefoot.monitor.watch.webhook import deliver
from surefoot.records import Run, Task
from surefoot.store import Store
from surefoot.store.store import FILE
from surefoot.store.traces import Change, Traces
from surefoot.store.watch import Watch, Watched

_BATCH, _JUDGED_AT_ONCE = 200, 8
_POLL, _AFTER_TROUBLE = 0.2, 10.0
_CURSOR = "cursor"


async def watch_store(checks: Checks, folder: Path, complain: Callable[[Exception], None]) -> None:
    """Until cancelled. It blocks its loop on the store and on users' checks, so give it a loop of its own."""
    while not (folder / FILE).exists():
        await asyncio.sleep(_POLL)

    async def repeat(step: Callable[[], Awaitable[float | None]]) -> None:
        while True:
            try:
                pause = await step()
            except Exception as error:
                complain(error)
                pause = _AFTER_TROUBLE
            await asyncio.sleep(pause or 0)

    with Store(folder) as store:
        watcher = Watcher(checks, store)
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(repeat(watcher.follow))
                group.create_task(repeat(watcher.revisit))
                if checks.webhook:
                    group.create_task(repeat(partial(deliver, store, checks.webhook)))
        finally:
            await watcher.judging.model_client.close()


class Watcher:
    """The steps of the monitoring loop. Each gives the seconds to wait before the next."""

    def __init__(self, checks: Checks, store: Store) -> None:
        self._checks, self._store = checks, store
        self._traces, self._watch = Traces(store), Watch(store)
        if checks.options.retention:
            self._traces.overwrite_deleted()
        self.judging = TraceJudge(checks, store)

    async def follow(self) -> float:
        """New and changed trials. No model is called here, so a slow judge never holds up the rules."""
        settled = time.time() - self._checks.options.settle
        changes = self._traces.changes(self._watch.state(_CURSOR, int, 0), _BATCH)
        if not (changes := list(takewhile(lambda change: change.received <= settled, changes))):
            return _POLL
        runs = {run.id: run for run in self._watch.services()}
        found = [await self._assess(change, runs[change.run], live=False) for change in changes]
        with self._store.transaction():
            self._save([item for item in found if item])
            self._watch.save_state(_CURSOR, changes[-1].number)
        return 0

    async def revisit(self) -> float:
        """Trials that were left waiting for the judge, or for an outermost span that has not come."""
        if not (changes := self._watch.due(time.time(), _JUDGED_AT_ONCE if self._checks.is_judged else _BATCH)):
            return _POLL
        self.judging.refresh()
        runs = {run.id: run for run in self._watch.services()}
        found = await asyncio.gather(*(self._assess(change, runs[change.run], live=True) for change in changes))
        done = [item for item in found if item]
        with self._store.transaction():
            self._save(done)
        return _AFTER_TROUBLE if done and all(item.due is not None for item in done) else 0

    async def _assess(self, change: Change, run: Run, live: bool) -> AssessedTrace | None:
        if (stored := self._watch.trial(change)) is None:
            return None
        record, before = stored
        if live and before:
            record = as_received(record, before.reported)
        return await assess(self._checks, self.judging, change, run, record, live)

    def _save(self, found: Sequence[AssessedTrace]) -> None:
        checks, watch = self._checks, self._watch
        runs = {item.run.id: item.run for item in found}
        early = {id: watch.total(id).get("early", 0) for id in runs}
        detectors = {id: Detectors(watch, run, checks) for id, run in runs.items()}
        counted: list[tuple[Watched, int]] = []
        current = watch.current(item.change for item in found)
        for change, run, record, reported, ended, due in found:
            if change.number not in current:  # it will come round again
                continue
            if checks.graders or checks.rules:
                self._traces.save_graded(change, run, record, Task(record.task, record.input))
            if before := current[change.number]:
                counted.append((before, -1))
                if before.run == run.id:
                    early[run.id] -= before.tally.get("early", 0)
            tally = tally_of(record, checks.rules, early[run.id] < REFERENCE_TRACES, checks.options.threshold)
            early[run.id] += tally.get("early", 0)
            fed, fed_bad = detectors[run.id].feed(record, tally, ended, before)
            # A sender's clock may run ahead, and what lies in the future is in no period.
            at = min(record.started or (before.at if before else change.received), change.received)
            watched = Watched(run.id, at, tally, fed, reported, fed_bad)
            bad = record.outcome == "failed" or bool(record.violations) or record.ending != "answered"
            watch.save(change, watched, bad, due, conversation_of(record), record.started or at)
            counted.append((watched, 1))
        watch.count(counted)
        names = tuple(rule.name for rule in checks.rules)
        for id, run in runs.items():
            detectors[id].save()
            tools = (run.rule_tools or {}) | tools_of(checks.rules)
            if not set(names) <= set(run.rules) or tools != (run.rule_tools or {}):
                self._store.save_run(replace(run, rules=tuple(dict.fromkeys((*run.rules, *names))), rule_tools=tools))
