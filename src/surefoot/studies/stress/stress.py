"""`stress`: from passing trials to the faults that break them. `Stress.run` is the whole procedure."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from surefoot.conditions.faults import FAULT_KINDS
from surefoot.conditions.schedules import kinds_in
from surefoot.errors import InputError, OptionError, suggest
from surefoot.identity.changes import identity_of, without_outputs
from surefoot.identity.surroundings import code_and_variables
from surefoot.metrics.coverage import coverage_of, why_dependent, why_unchecked
from surefoot.metrics.measure import count, some
from surefoot.records import Record, Run, Summary, TrialKey
from surefoot.records.coverage import Coverage
from surefoot.runner.progress import Observer, Plan
from surefoot.runner.run_suite import new_run
from surefoot.runner.session import RunTrials, Session
from surefoot.runner.variation import Variation
from surefoot.store import Store
from surefoot.studies.labelled import FIRST
from surefoot.studies.stress import findings
from surefoot.studies.stress.earlier import RESULT, has_baseline, is_sound, only_reads, real_writes, unchanged_runs
from surefoot.studies.stress.places import LATER_FAULTS, FaultPlace, find_places, first_faults
from surefoot.studies.stress.probes import ProbeRunner
from surefoot.studies.stress.result import HARMS, StressResult
from surefoot.studies.stress.search import FaultSearch, SearchCell
from surefoot.suite import Suite

_BASELINE_REPEATS = 4  # the most, for a task that keeps failing
_NOT_A_SAMPLE = (
    "`stress` made these trials, partly from a record and with faults put in, so their figures mean nothing."
)
_GOING_ON = "It carries on from an earlier study of the same code. If something unseen has changed, pass --fresh."


class StressOptions(Struct, frozen=True, kw_only=True):
    at: Sequence[str] = ()
    faults: Sequence[str] = ()
    tasks: Sequence[str] = ()
    tries: int = 4
    max_trials: int = 3000
    allow_writes: bool = False
    fresh: bool = False


class Stress:
    def __init__(self, suite: Suite, store: Store, options: StressOptions, command: Callable[..., str]) -> None:
        """Makes the free checks. `command` writes a command line for this suite, with further words."""
        self._suite, self._store, self._options, self._command = suite, store, options, command
        for task in options.tasks:
            if task not in suite.tasks:
                raise InputError(f'--task: the suite has no task "{task}". {suggest(task, list(suite.tasks)[:50])}')
        try:
            named = [FAULT_KINDS.find(kind, suite.load) for fault in options.faults for kind in kinds_in(fault)]
        except OptionError as error:
            raise InputError(f"--fault: {error}") from None
        plugins = suite.settings.conditions.faults.plugins() if suite.settings.conditions.faults else []
        if any(kind.is_plugin for kind in named) and not {*options.faults} <= {*first_faults(plugins), *LATER_FAULTS}:
            raise InputError("--fault: a plugin's kind must also be among the \"kinds\" of the suite's faults. Add it.")
        self._stages = [list(options.faults)] if options.faults else [first_faults(plugins), LATER_FAULTS]
        self._tasks = list(dict.fromkeys(options.tasks or suite.tasks))
        self.spent = 0.0  # by this command. The result's cost includes the trials of earlier ones
        self._is_safe = suite.settings.resets or options.allow_writes
        self._run, self._base, self._goes_on = self._find_runs()
        self._require_safe(self._baseline())

    def _find_runs(self) -> tuple[Run, Run, bool]:
        """The study's run, the run that has its baseline, and whether the study is an earlier one."""
        suite, store = self._suite, self._store
        now, code = new_run(suite, f"{suite.name} (stress)"), code_and_variables(suite)
        runs, can_serve = (
            unchanged_runs(store, now),
            partial(has_baseline, store, now=now, suite=suite, tasks=self._tasks),
        )
        for run in runs if code and not self._options.fresh else ():
            # What is behind an HTTP agent cannot be seen to be the same, so only an unfinished study goes on.
            is_stale = suite.settings.agent.http and not run.settings.get(RESULT, {"stopped": "killed"})["stopped"]
            if run.settings.get("stress_of", [None])[0] == code and not is_stale:
                base = store.find(run.settings["stress_of"][1])
                if base.id == run.id or can_serve(base):
                    return run, base, True
        base = next((run for run in runs if can_serve(run)), now)
        settings = now.settings | {"stress_of": [code, base.id]}
        own = replace(now, source="replay", settings=settings, warnings=(_NOT_A_SAMPLE,))
        return own, own if base is now else base, False

    def _baseline(self) -> list[Summary]:
        stored = self._store.summaries(self._base) if self._store.has_run(self._base) else []
        own = self._base.id == self._run.id  # it then holds replays too, which have later numbers
        return [
            trial
            for trial in stored
            if trial.condition == "baseline" and trial.task in self._tasks and not (own and trial.repeat >= FIRST)
        ]

    def _require_safe(self, trials: Sequence[Summary]) -> None:
        if not self._is_safe and (problem := real_writes(self._one_of_each(trials), "stress")):
            raise problem

    def _one_of_each(self, trials: Sequence[Summary]) -> Iterator[Record]:
        """A trial for each way of calling and offering tools."""
        distinct = {(trial.tools, trial.offered): trial.key for trial in trials}
        return (self._store.record(self._base, key) for key in distinct.values())

    async def run(self, observer: Observer) -> StressResult:
        suite, store, options = self._suite, self._store, self._options
        async with Session(store, suite.settings.budget, observer, suite.settings.concurrency) as session:
            session.one_at_a_time = not self._is_safe
            session.lock(self._run)
            runtime = await session.start(suite)
            session.begin(self._plan(session))
            trials = session.open(runtime, self._run)
            store.save_run(self._run, suite.tasks.values())
            observer.started(self._run, options.max_trials)
            try:
                if self._base.id == self._run.id:
                    await self._run_baseline(session, trials)
                baseline = self._baseline()
                self._require_safe(baseline)
                session.one_at_a_time = not (self._is_safe or only_reads(self._one_of_each(baseline)))
                sound = [trial for trial in baseline if is_sound(trial)]
                origins: dict[TrialKey, Record] = {}
                places = find_places(sound, partial(self._read, origins), suite.settings.seed)
                coverage = coverage_of(self._base, baseline)
                stages = [list(self._cells(places, faults, later)) for later, faults in enumerate(self._stages)]
                if places and not session.scheduler.halted:
                    self._require_cells(places, stages)

                runner = ProbeRunner(session, trials, origins, options.max_trials, self._refuse_writes)
                await runner.check_origins()
                usual = [t for t in baseline if t.outcome != "unscored" and t.task in {key.task for key in origins}]
                search = FaultSearch(runner, sum(map(len, stages)), (sum(not is_sound(t) for t in usual), len(usual)))
                for cells in stages:
                    await search.decide([cell for cell in cells if not _is_implied(cell, search.cells)])
            finally:
                self._run = replace(self._run, identity=without_outputs(self._run.identity, identity_of(suite)))
                store.save_run(self._run)

            stopped, self.spent = session.why_stopped(), session.scheduler.budget.spent
            if runner.out_of_trials and not stopped:
                stopped = f"it used all of its {count(options.max_trials, 'trial')}. Raise --max-trials to go on"
            unjudged = [record for cell in search.cells if cell.verdict != "weakness" for record in cell.unjudged]
            if unjudged and not stopped:
                stopped = f"{count(len(unjudged), 'trial')} got no verdict ({findings.why_unjudged(unjudged[0])})"
            session.left_undone = stopped
            result = replace(
                self._result(search, runner, places, trials),
                unreached=[*findings.unreached(places, baseline, sound, self._tasks, coverage)] * (not options.at),
                stopped=stopped,
                warnings=[*self._warnings(search, runner, coverage), *session.warnings()],
            )
            store.save_run(replace(self._run, settings=self._run.settings | {RESULT: msgspec.to_builtins(result)}))
            return result

    def _plan(self, session: Session) -> Plan:
        stored = self._base.id != self._run.id
        start = (
            f"It starts from the passing trials of run {self._base.id}."
            if stored
            else "Each task is first run with no fault."
        )
        return Plan(
            name=f"Stress on {self._suite.name}",
            tasks=len(self._tasks),
            trials=self._options.max_trials,
            at_most=True,
            providers=session.providers(),
            budget=self._suite.settings.budget,
            notes=[_GOING_ON if self._goes_on else start],
            warnings=session.warnings(),
        )

    async def _run_baseline(self, session: Session, trials: RunTrials) -> None:
        """Each task once, and again while it has not passed."""
        variation = Variation(asks_confidence=False)

        async def job(key: TrialKey) -> Record:
            if problem := self._refuse_writes(record := await trials.ensure(key, variation)):
                session.scheduler.halt(problem)
            return record

        for repeat in range(_BASELINE_REPEATS):
            passed = {trial.task for trial in self._baseline() if is_sound(trial)}
            keys = [TrialKey(task, "baseline", repeat) for task in self._tasks if task not in passed]
            await session.run_jobs(partial(job, key) for key in keys if not trials.is_finished(key, variation))

    def _read(self, origins: dict[TrialKey, Record], key: TrialKey) -> Record:
        origins[key] = self._store.record(self._base, key)
        return origins[key]

    def _refuse_writes(self, record: Record) -> InputError | None:
        return None if self._is_safe else real_writes([record], "stress")

    def _cells(self, places: Sequence[FaultPlace], faults: Sequence[str], later: int) -> Iterator[SearchCell]:
        """Kind by kind, so that a study which is cut short has been to every place."""
        passes = -(-self._options.tries // 2) if later else self._options.tries
        for fault in faults:
            kind = FAULT_KINDS.find(kinds_in(fault)[0], self._suite.load)
            for place in places:
                if place.at in (self._options.at or [place.at]) and (sites := place.sites_for(fault, kind)):
                    yield SearchCell(place.at, fault, sites, passes)

    def _require_cells(self, places: Sequence[FaultPlace], stages: list[list[SearchCell]]) -> None:
        names = [place.at for place in places]
        for at in self._options.at:
            if at not in names:
                raise InputError(
                    f'--at: no passing trial calls "{at}" where a fault can reach it. {suggest(at, names)}'
                )
        if not any(stages):
            raise InputError(f"--fault: {some(self._options.faults)} can disturb no call there. Name another kind.")

    def _result(
        self, search: FaultSearch, runner: ProbeRunner, places: list[FaultPlace], trials: RunTrials
    ) -> StressResult:
        writes = {place.at: place.writes for place in places}
        weaknesses = [
            findings.weakness_of(cell, writes[cell.at], lambda each: runner.origins[each.site.origin], self._command)
            for cell in search.cells
            if cell.verdict == "weakness"
        ]
        order = {at: number for number, at in enumerate(writes)}
        records = [
            *runner.records.values(),
            *(
                self._store.record(self._run, t.key)
                for t in self._baseline()
                if t.key in trials.stored and self._base.id == self._run.id
            ),
        ]
        calls = [call for record in records for call in record.model_calls]
        priced = not trials.runtime.model_client.unpriced and all(record.usage.cost is not None for record in records)
        return StressResult(
            name=self._suite.name,
            run=self._run.id,
            baseline_run=self._base.id,
            weaknesses=sorted(
                weaknesses, key=lambda found: (HARMS.index(found.harm), -found.failed / found.tries, order[found.at])
            ),
            cells=sorted(map(findings.cell_of, search.cells), key=lambda cell: order[cell.at]),
            tasks=len({key.task for key in runner.origins}),
            trials=len(records),
            new_trials=trials.ensured - runner.checks,
            checks=runner.checks,
            unseen_writes=sum(len(cell.unseen) for cell in search.cells),
            paid_calls=sum(call.sends > 0 for call in calls),
            served_calls=sum(call.sends == 0 and call.fault is None and call.reply is not None for call in calls),
            cost=sum(record.spent for record in records) if priced else None,
        )

    def _warnings(self, search: FaultSearch, runner: ProbeRunner, coverage: Coverage) -> Iterator[str]:
        for unseen in coverage.unchecked_rules:
            yield f'The rule "{unseen.rule}" is unchecked: {why_unchecked(unseen, coverage)}.'
        if rules := sorted({each.rule for origin in runner.origins.values() for each in origin.unchecked}):
            yield f"These rules could not be checked even with no fault, so they are left out: {some(rules)}."
        if unseen_writes := [str(each.result.unseen) for cell in search.cells for each in cell.unseen]:
            yield (
                f"In {count(len(unseen_writes), 'trial')} that passed, {some(sorted({*unseen_writes}))} ran twice or "
                'never, and nothing shows whether that did harm. Give the suite a "state" or a world\'s snapshot that '
                "shows it, or a grader that checks the calls."
            )
        if places := sorted({cell.at for cell in search.cells if cell.excused}):
            yield (
                f"After some faults at {some(places)} the agent gave up, and the graders passed that, so those are "
                "undecided. Have a grader check that the work was done."
            )
        if coverage.cached_trials:
            yield f"The repeats were not independent: {why_dependent(coverage)}. Turn the agent's cache off."
        for why in list(runner.departures.values())[:1]:
            if not isinstance(why, str):
                why = f'{why.where} was "{why.recorded}", and is now "{why.replayed}"'
            trials = f"{len(runner.departures)} of {count(len(runner.origins), 'passing trial')}"
            yield f"The record of {trials} could not be served, so those were run live and paid for in full: {why}."


def _is_implied(cell: SearchCell, earlier: Sequence[SearchCell]) -> bool:
    """Whether it is a burst or a pair with a part that the agent does not survive alone."""
    parts = kinds_in(cell.fault) if "+" not in cell.fault else {"lost_reply", kinds_in(cell.fault)[0]}
    return any(each.at == cell.at and each.fault in parts and each.verdict == "weakness" for each in earlier)
