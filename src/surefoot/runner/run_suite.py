"""`run`: all of a suite's trials, or those that a stored run still lacks."""

import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from surefoot.errors import SurefootError
from surefoot.graders.base import tools_of
from surefoot.identity import Identity, changes, code_digest, identity_of, with_outputs_of, without_outputs
from surefoot.records import Run, Summary, TrialKey
from surefoot.runner.cluster.remote import make_runtime
from surefoot.runner.progress import Observer, Plan
from surefoot.runner.resume import check_resumable
from surefoot.runner.runner import Runner, must_run_again
from surefoot.runner.runtime import TrialRuntime
from surefoot.runner.scheduler import Job, Scheduler
from surefoot.runner.scratch import check_regradable
from surefoot.store import Store
from surefoot.suite import Suite

_OUTDATED = "A grader or rule has been edited, so the stored trials are graded again first."


class Finish(NamedTuple):
    run: Run
    halted: SurefootError | None  # why it stopped early


def planned_keys(suite: Suite) -> Iterator[TrialKey]:
    """In rounds over all tasks, baseline first, so that a run cut short is still a fair sample."""
    for condition, repeats in suite.settings.repeats_by_condition().items():
        for repeat in range(repeats):
            yield from (TrialKey(task, condition, repeat) for task in suite.tasks)


class _Work:
    """What is left to do."""

    def __init__(self, suite: Suite, store: Store, run: Run | None) -> None:
        stored = store.summaries(run) if run else []
        self._suite = suite
        self._stored = {(trial.task, trial.condition, trial.repeat) for trial in stored}
        repeats = suite.settings.repeats_by_condition()
        beyond = sum(trial.repeat >= repeats.get(trial.condition, 0) for trial in stored)
        self.planned = len(suite.tasks) * sum(repeats.values()) + beyond
        self._to_redo = [trial for trial in stored if self._is_incomplete(trial)]
        edited = changes(run, new_run(suite, None)) if run else None
        self.outdated = len(stored) if edited and (edited.graders or edited.rules) else 0  # graded by other code
        if run and self.outdated:
            check_regradable(suite, store.records(run))
        again = sum(must_run_again(suite, store, run, trial) for trial in self._to_redo) if run else 0
        self.to_run = self.planned - len(stored) + again
        self.to_grade = len(self._to_redo) - again

    def _is_incomplete(self, trial: Summary) -> bool:
        settings = self._suite.settings
        asks = settings.confidence and settings.model and (trial.condition, trial.ending) == ("baseline", "answered")
        answered = any(purpose == "confidence" and usage.total_tokens for purpose, usage in trial.overhead)
        unjudged = trial.unchecked or (trial.steering and trial.steering.unjudged)
        return bool(trial.outcome == "unscored" or unjudged or (asks and trial.confidence is None and not answered))

    def jobs(self, runner: Runner) -> Iterator[Job]:
        yield from (partial(runner.redo, trial) for trial in self._to_redo)
        for key in planned_keys(self._suite):
            if key not in self._stored:
                yield partial(runner.trial, key)


def _plan(runtime: TrialRuntime, name: str, work: _Work) -> Plan:
    providers = runtime.check_models()
    return Plan(
        name=name,
        tasks=len(runtime.suite.tasks),
        trials=work.to_run,
        repeats={str(condition): count for condition, count in runtime.suite.settings.repeats_by_condition().items()},
        stored=work.planned - work.to_run - work.to_grade,
        to_grade=work.to_grade,
        providers=providers,
        budget=runtime.suite.settings.budget,
        notes=[*runtime.suite.notes, *[_OUTDATED] * bool(work.outdated)],
        warnings=runtime.warnings(),
    )


async def plan_suite(suite: Suite, store: Store, name: str | None, resume: Run | None) -> Plan:
    """Check all that can be checked for free, and say what a run would do."""
    if resume is not None:
        check_resumable(resume, new_run(suite, name), store.tasks(resume), suite.tasks, suite.is_judged)
    async with make_runtime(suite, Scheduler(0)) as runtime:
        runtime.check_models()
        await runtime.start_agent(1, store.folder)
        return _plan(runtime, name or suite.name, _Work(suite, store, resume))


def new_run(suite: Suite, name: str | None, identity: Identity | None = None) -> Run:
    return Run(
        id=Store.new_id(),
        name=name or suite.name,
        created=time.time(),
        suite=str(suite.path.resolve()) if suite.path else None,
        settings=suite.described() | {"code": code_digest(suite)},
        rules=tuple(rule.name for rule in suite.rules),
        rule_tools=tools_of(suite.rules),
        identity=identity or identity_of(suite),
    )


async def run_suite(suite: Suite, store: Store, name: str | None, resume: Run | None, observer: Observer) -> Finish:
    run = new_run(suite, name)
    if resume is not None:
        edited = check_resumable(resume, run, store.tasks(resume), suite.tasks, suite.is_judged)
        outcomes = store.outcomes(resume)
        run = replace(
            resume,
            name=name or resume.name,
            settings=resume.settings | run.settings,
            rule_tools=run.rule_tools,
            identity=with_outputs_of(resume.identity, run.identity),
            warnings=(
                *(warning for warning in resume.warnings if not warning.startswith("Asking for confidence")),
                *(edited if outcomes["passed"] or outcomes["failed"] else ()),
            ),
        )
    scheduler = Scheduler(suite.settings.budget)
    with store.exclusive(run):
        work = _Work(suite, store, resume)
        at_once = max(1, min(suite.settings.concurrency, work.to_run + work.to_grade))
        async with make_runtime(suite, scheduler) as runtime:
            runtime.check_models()
            if work.to_run:
                await runtime.start_agent(at_once, store.folder)
            observer.planned(_plan(runtime, run.name, work))
            if work.to_run or work.to_grade:
                runtime.start_models(grading_only=not work.to_run)
            run = _warned(replace(run, planned=work.planned), runtime)
            runner = Runner(runtime, store, run)
            if resume and work.outdated:  # the new identity is stored only once every trial has been held to it
                again = (partial(runner.grade_again, record) for record in store.records(resume))
                await scheduler.run_jobs(again, suite.settings.concurrency, lambda record: None)
                if scheduler.halted:
                    return Finish(resume, scheduler.halted)
            store.save_run(run, () if resume else suite.tasks.values())
            observer.started(run, work.to_run + work.to_grade)
            try:
                await runner.write_paraphrases(at_once)
                await scheduler.run_jobs(
                    work.jobs(runner), at_once, lambda record: observer.finished(record, scheduler.budget.spent)
                )
            finally:
                runner.journal.flush()
                warned = replace(_warned(run, runtime), identity=without_outputs(run.identity, identity_of(suite)))
                if warned != run:
                    store.save_run(run := warned)
    return Finish(run, scheduler.halted)


def _warned(run: Run, runtime: TrialRuntime) -> Run:
    return replace(run, warnings=tuple(dict.fromkeys([*run.warnings, *runtime.warnings()])))
