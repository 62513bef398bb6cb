"""A search's trials, on the runner. Each candidate is an ordinary stored run, and one more if it meets the holdout."""

import sys
from collections import Counter
from collections.abc import Sequence
from functools import partial
from hashlib import sha256

from msgspec.structs import replace

from surefoot.errors import InputError
from surefoot.identity import identity_of
from surefoot.records import NOTHING_USED, Record, Run, Summary, TrialKey, summarise
from surefoot.runner.progress import Observer
from surefoot.runner.run_suite import new_run
from surefoot.runner.runner import Runner
from surefoot.runner.scheduler import Job
from surefoot.runner.variation import Variation
from surefoot.store import Store
from surefoot.studies.stored import key_of as trial_key
from surefoot.studies.tune.configs import options_of, with_config
from surefoot.studies.tune.outcome import Config, OutOfBudget, SearchDesign, Wanted, key_of
from surefoot.studies.tune.runtimes import Rigs

_ATTEMPTS = 2  # in one command, at a trial that cannot be scored
_NEED_CONFIDENCE = frozenset({"reliability", "predictability", "calibration", "discrimination", "brier_complement"})
_NOT_A_SAMPLE = (
    "This is a candidate in a search, which ran it on some of the tasks for as long as it did well, so its figures "
    "are no fair sample. Only the runs on held-out tasks are."
)


def label_of(config: Config) -> str:
    return sha256(key_of(config).encode()).hexdigest()[:6]


def stored_candidates(store: Store, identity: str) -> dict[tuple[str, bool], Run]:
    found = ((run.settings["candidate"], run) for run in store.runs() if run.source == "tune")
    return {(about["config"], about["holdout"]): run for about, run in found if about["identity"] == identity}


def digest_of(config: Config) -> str:
    return sha256(key_of(config).encode()).hexdigest()[:24]


def dollars_of(trial: Summary) -> float:
    usages = [trial.usage, *(usage for _, usage in trial.overhead)]
    return sum(usage.cost or usage.cost_floor or 0.0 for usage in usages)


class _Invalid(InputError):
    """Values that a suite may have one by one, but not together."""


class _Entrant:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.stored = {trial_key(trial): trial for trial in runner.store.summaries(runner.run)}
        self.asked: dict[TrialKey, None] = {}
        self.attempts: Counter[TrialKey] = Counter()

    def lacks(self, key: TrialKey) -> bool:
        trial = self.stored.get(key)
        return trial is None or (
            bool(trial.outcome == "unscored" or trial.unchecked) and self.attempts[key] < _ATTEMPTS
        )

    def trials(self) -> list[Summary]:
        """In the order asked for, which does not depend on scheduling."""
        return [self.stored[key] for key in self.asked if key in self.stored]


class SessionTrials:
    def __init__(
        self, runtimes: Rigs, store: Store, design: SearchDesign, identity: str, own: Config, observer: Observer
    ) -> None:
        self._own = own
        self._parts = identity_of(runtimes.suite)
        self._runtimes = runtimes
        self._store = store
        self._design = design
        self._identity = identity
        self._observer = observer
        self._scheduler = runtimes.own.scheduler
        self._at_once = min(runtimes.suite.settings.concurrency, design.trials)
        self._earlier = stored_candidates(store, identity)
        self._entrants: dict[tuple[str, bool], _Entrant] = {}
        options = options_of(runtimes.suite)
        self._variation = Variation(
            asks_confidence=not _NEED_CONFIDENCE.isdisjoint([options.objective, *options.constraints])
        )
        self._invalid: dict[str, list[Summary]] = {}
        self.new_trials = 0
        self.rewriting = NOTHING_USED  # what proposing text has taken of the budget

    async def run(self, wanted: Sequence[Wanted], holdout: bool) -> None:
        jobs: dict[tuple[int, TrialKey], tuple[tuple[int, int], Job]] = {}
        for config, tasks, repeats in wanted:
            try:
                entrant = await self._entrant(config, holdout)
            except _Invalid as error:
                self._invalid[digest_of(config)] = self._as_crashes(tasks, repeats, str(error))
                continue
            for repeat in range(repeats):
                for place, task in enumerate(tasks):
                    for key in (TrialKey(task, condition, repeat) for condition in self._design.conditions):
                        entrant.asked[key] = None
                        if entrant.lacks(key):
                            jobs[id(entrant), key] = (repeat, place), partial(self._trial, entrant, key)
        if not jobs:
            return
        # Task by task, so that an outage or the budget's end falls on all candidates alike.
        in_turn = [job for _, job in sorted(jobs.values(), key=lambda pair: pair[0])]
        scheduler = self._scheduler
        await scheduler.run_jobs(
            in_turn, self._at_once, lambda record: self._observer.finished(record, scheduler.budget.spent)
        )
        if isinstance(scheduler.halted, InputError):
            raise scheduler.halted
        if scheduler.halted:
            raise OutOfBudget(self._store.secrets.remove(str(scheduler.halted).encode()).decode())

    def trials(self, config: Config, holdout: bool) -> list[Summary]:
        entrant = self._entrants.get((digest_of(config), holdout))
        return entrant.trials() if entrant else self._invalid.get(digest_of(config), [])

    def room(self) -> int:
        """Stored trials count against both limits as new ones do, so that a resumed search decides as it did."""
        most = options_of(self._runtimes.suite).max_trials or sys.maxsize
        room = most - sum(len(entrant.asked) for entrant in self._entrants.values())
        trials, dollars = self.counted(), self._runtimes.suite.settings.budget
        if dollars is not None and (spent := sum(map(dollars_of, trials))):
            room = min(room, int((dollars - self.rewriting.cost_floor - spent) / spent * len(trials)))
        return max(room, 0)

    def counted(self) -> list[Summary]:
        return [trial for entrant in self._entrants.values() for trial in entrant.trials()]

    def run_of(self, config: Config, holdout: bool) -> Run | None:
        entrant = self._entrants.get((digest_of(config), holdout))
        return entrant.runner.run if entrant else None

    def warnings(self) -> list[str]:
        found = [warning for entrant in self._entrants.values() for warning in entrant.runner.runtime.warnings()]
        return list(dict.fromkeys(found))

    def flush(self) -> None:
        for entrant in self._entrants.values():
            entrant.runner.journal.flush()

    async def runner(self, config: Config) -> Runner:
        return (await self._entrant(config, False)).runner

    async def _entrant(self, config: Config, holdout: bool) -> _Entrant:
        key = digest_of(config), holdout
        if key not in self._entrants:
            own = self._runtimes.suite
            try:
                suite = with_config(own, config)
            except InputError as error:
                raise _Invalid(str(error)) from None
            run = self._earlier.get(key)
            if run is None:
                role = f", {'yours' if config == self._own else 'winner'} on the holdout" * holdout
                run = new_run(suite, f"{own.name} (tune {label_of(config)}{role})", self._parts)
                about = {"identity": self._identity, "config": key[0], "holdout": holdout}
                warnings = () if holdout else (_NOT_A_SAMPLE,)
                run = replace(run, source="tune", settings=run.settings | {"candidate": about}, warnings=warnings)
            runner = Runner(await self._runtimes.of(suite), self._store, run)
            if key not in self._earlier:
                self._store.save_run(run)
            self._entrants[key] = _Entrant(runner)
        return self._entrants[key]

    def _as_crashes(self, tasks: Sequence[str], repeats: int, why: str) -> list[Summary]:
        """How a candidate that cannot be run at all loses. These are never stored."""
        known = self._runtimes.suite.tasks
        return [
            summarise(Record(task=task, repeat=repeat, ending="crashed", error=why), known[task])
            for task in tasks
            for repeat in range(repeats)
        ]

    async def _trial(self, entrant: _Entrant, key: TrialKey) -> Record:
        runner, earlier = entrant.runner, entrant.stored.get(key)
        task = runner.runtime.suite.tasks[key.task]
        if earlier is None and (key.condition, key.repeat) == ("baseline", 0):
            self._store.save_tasks(runner.run, [task])  # most candidates meet few of the tasks
        entrant.attempts[key] += 1
        record = await (runner.redo(earlier) if earlier else runner.trial(key, variation=self._variation))
        self.new_trials += 1
        entrant.stored[key] = summarise(record, task)
        return record
