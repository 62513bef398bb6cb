"""`harden`: find what breaks the agent, propose guards, race them, and test the winners on held-out tasks.

1. It sets half of the tasks aside, and runs `stress` on the others.

2. It proposes guards from each weakness, each broken rule, what all passing trials do around a write, and the amounts
and ids that failing trials make up.

3. It tries each guard on the stored trials, free, and drops those that would have touched no failure. It also drops one
under which a task that always passed never does.

4. It runs the trials that the remaining guards touch, with all of them on. It drops each guard that those trials do as
well without.

5. On the held-out tasks, with new seeds, it runs each trial bare and guarded, under each of the suite's conditions and
each fault that the guards mended. The two share replies, so the guarded trial pays only from where a guard changes what
the model sees.
"""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from surefoot.conditions.faults import KINDS, FaultOptions
from surefoot.conditions.schedules import MODEL
from surefoot.errors import InputError
from surefoot.guards.kinds import WriteOnce
from surefoot.identity.changes import identity_of, without_outputs
from surefoot.identity.surroundings import code_and_variables
from surefoot.metrics.measure import count
from surefoot.metrics.sharing import sharing_of
from surefoot.records import Record, Run, summarise
from surefoot.records.result import Result
from surefoot.records.summary import tap_name
from surefoot.runner.progress import Observer, Plan
from surefoot.runner.run_suite import new_run
from surefoot.runner.session import Session
from surefoot.store import Store
from surefoot.studies.harden import holdout, words
from surefoot.studies.harden.breaches import Breaches
from surefoot.studies.harden.candidates import Candidates
from surefoot.studies.harden.pairs import BareTrial, PairRunner, Scenario, Specs, Stopped
from surefoot.studies.harden.race import Entrant, GuardRace
from surefoot.studies.harden.result import HardenResult, ToMend, TriedGuard
from surefoot.studies.harden.suite_file import WRITER, write_hardened
from surefoot.studies.stored import StoredRun
from surefoot.studies.stress.earlier import has_baseline, is_sound, only_reads, real_writes, unchanged_runs
from surefoot.studies.stress.probes import LABEL as STRESS_LABEL
from surefoot.studies.stress.result import StressResult, Weakness
from surefoot.studies.stress.stress import Stress, StressOptions
from surefoot.studies.tune.design import split
from surefoot.suite import Suite

_SEARCH_TRIALS = 30  # at baseline, where no run is stored
_MOST_STORED = 2000
_TARGETED, _A_WEAKNESS = 24, 4  # held-out pairs under the faults that were found: at least so many, and so many of each
_RACED = 20  # about the most trials that a weakness adds, in the race and after it
_FRESH = 10_000  # the first repeat of a held-out trial, so that its seed is one that no run has had
_NOT_A_SAMPLE = (
    "`harden` made these trials, with and without guards and partly from a record, so they are no fair sample."
)


class HardenOptions(Struct, frozen=True, kw_only=True):
    holdout: float = 0.5
    stress: bool = True
    allow_writes: bool = False
    fresh: bool = False
    independent: bool = False
    output: Path | None = None


class Harden:
    def __init__(self, suite: Suite, store: Store, options: HardenOptions, command: Callable[..., str]) -> None:
        """Makes the free checks. `command` writes a command line of `stress`."""
        self._suite, self._store, self._options, self._command = suite, store, options, command
        self._search, self._held = _split(list(suite.tasks), options.holdout, suite.settings.seed)
        self._output = WRITER.output_for(suite, options.output)
        now, code = new_run(suite, f"{suite.name} (harden)"), code_and_variables(suite)
        runs = unchanged_runs(store, now)
        self._base = next((run for run in runs if has_baseline(store, run, now, suite, self._search)), None)
        goes_on = not (options.fresh or suite.settings.agent.http)
        earlier = (run for run in runs if code and goes_on and run.settings.get("harden_of") == code)
        settings = now.settings | {"harden_of": code}
        self._run = next(earlier, None) or replace(now, source="replay", settings=settings, warnings=(_NOT_A_SAMPLE,))
        self._found: StressResult | None = None
        self._spent = 0.0  # on stress, by this command
        self._result = HardenResult(
            name=suite.name,
            verdict="unfinished",
            summary="",
            search_tasks=sorted(self._search),
            held_out_tasks=self._held,
        )

    async def run(self, observer: Observer) -> HardenResult:
        suite, store, settings = self._suite, self._store, self._suite.settings
        stored = list(self._stored(self._base)) if self._base else []
        if problem := self._objection(*(each.record for each in stored)):
            raise problem
        if self._options.stress:
            stored += await self._stress(observer)
        if self._found and self._found.weaknesses and not settings.conditions.faults:  # to show what the guards cost
            suite.settings = replace(settings, conditions=replace(settings.conditions, faults=FaultOptions()))

        async with Session(store, settings.budget, observer, settings.concurrency) as session:
            is_safe = settings.resets or self._options.allow_writes or only_reads(each.record for each in stored)
            session.one_at_a_time = not is_safe
            session.scheduler.budget.spent = self._spent
            session.lock(self._run)
            runtime = await session.start(suite)
            if self._found is None:
                session.begin(self._plan(session.providers(), session.warnings()))
            runtime.start_models()
            trials = session.open(runtime, self._run)
            store.save_run(self._run, suite.tasks.values())
            observer.started(self._run, self._most_trials())
            runner = PairRunner(session, trials, self._objection, self._options.independent)
            try:
                await trials.write_paraphrases()
                await self._study(runner, stored)
            except Stopped:
                stopped = session.why_stopped()
                self._result = replace(
                    self._result, stopped=stopped, summary="It stopped before the guards were tested."
                )
            finally:
                store.save_run(replace(self._run, identity=without_outputs(self._run.identity, identity_of(suite))))
            result = self._billed(runner, not runtime.model_client.unpriced, session.warnings())
        if result.verdict == "gain" and self._output:
            result = replace(result, output=str(write_hardened(suite, result, self._output)))
        elif self._output and self._output.exists():
            stale = f"{self._output.name} is from an earlier study, and this one does not confirm it."
            result = replace(result, warnings=[*result.warnings, *[stale] * (result.verdict != "unfinished")])
        return result

    async def _study(self, runner: PairRunner, stored: list[BareTrial]) -> None:
        suite, settings, found = self._suite, self._suite.settings, self._found

        # Guards are proposed from the search tasks alone, and tried on their stored trials.
        if self._base is None:
            repeats = range(min(settings.repeats, -(-_SEARCH_TRIALS // len(self._search))))
            stored += await runner.bare(
                [Scenario(task, "baseline", n + _FRESH // 2) for n in repeats for task in self._search]
            )
        weaknesses = found.weaknesses if found else []
        breaches = Breaches(each.repeated for each in weaknesses if each.repeated)
        breaches.learn(each.record for each in stored)
        entrants = Candidates(stored, suite.rules, breaches).propose(found, [g.name for g in suite.read_guards()])

        # Those that could help are raced.
        faults = settings.conditions.faults
        race = GuardRace(runner, (faults and faults.kinds) or KINDS, breaches)
        await race.drop_harmful([entrant for entrant in entrants if entrant.raced is None], stored)
        await race.run([entrant for entrant in entrants if entrant.raced is None], stored)
        kept = [entrant for entrant in entrants if entrant.kept]
        mended = [each for each in weaknesses if _is_mended(race.outcomes_of(each.at, each.fault), breaches, each)]
        self._result = replace(
            self._result,
            guards=[
                _described(entrant, list(runner.records.values()))
                for entrant in sorted(entrants, key=lambda e: not e.kept)
            ],
            to_mend=[ToMend(each.summary, each.remedy) for each in weaknesses if each not in mended],
        )
        lost = [each.guard["write_once"] for each in self._result.guards if each.promise == words.AT_MOST_ONCE]
        self._result.to_mend.extend(
            ToMend(f"After a timeout, {tool} may now be lost", words.NEEDS_A_KEY) for tool in lost
        )
        if not kept:
            self._result = replace(self._result, verdict="no real gain", summary=_why_none(stored))
            return

        # The winners meet the bare agent on the held-out tasks.
        rounds = settings.repeats_by_condition().items()
        drawn = [
            Scenario(task, name, _FRESH + n) for name, times in rounds for n in range(times) for task in self._held
        ]
        specs, terms = [entrant.spec for entrant in kept], (settings.repeats, bool(suite.rules), breaches)
        pairs = await runner.pairs(specs, drawn)
        breaches.learn(bare.record for bare, _ in pairs)
        breaches.learn_states(record for _, record in pairs)
        pairs += await runner.pairs(specs, [*_targeted(mended, [bare for bare, _ in pairs])])
        measures = holdout.measures_of(pairs, *terms)
        verdict = holdout.verdict_of(measures, pairs)

        # An average hides a task that the guards break.
        every = await _with_suspects(runner, specs, pairs) if verdict == "gain" else pairs
        if broken := holdout.broken_tasks(every):
            verdict = "worse"
        summary = words.summary(verdict, measures, len(self._held))
        summary += words.losses(broken, holdout.blocked_passes(pairs))
        if verdict == "gain":
            summary += words.unwritten(holdout.unwritten_passes(pairs))
            summary += words.left_out([each for each in weaknesses if each not in mended])

        unscored = sum("unscored" in (old.record.outcome, new.outcome) for old, new in every)
        unsettled = [task for task, own in holdout.never_passing(every).items() if _lacks_a_verdict(own)]
        if verdict == "gain" and (cached := holdout.from_a_cache(pairs)):
            verdict, summary = "unfinished", words.from_a_cache(cached)
        elif verdict == "gain" and unscored and (unsettled or not holdout.holds_at_worst(pairs, *terms)):
            verdict, summary = "unfinished", words.unscored(unscored, unsettled)
        elif verdict == "no real gain" and unscored:
            verdict, summary = "unfinished", words.unscored(unscored, ())
        sharing = sharing_of(summarise(record, suite.tasks[record.task]) for _, record in pairs)
        to_ship = words.in_production(
            [entrant.guard for entrant in kept], [record for _, record in pairs], bool(settings.agent.mcp)
        )
        self._result = replace(
            self._result, verdict=verdict, summary=summary, measures=measures, unscored=unscored, sharing=sharing,
            in_production=[*to_ship] if verdict == "gain" else [],
        )  # fmt: skip

    async def _stress(self, observer: Observer) -> list[BareTrial]:
        """On the search tasks, with half of the budget."""
        suite, options, budget = self._suite, self._options, self._suite.settings.budget
        halved = dataclasses.replace(suite, settings=replace(suite.settings, budget=budget and budget / 2))
        wanted = StressOptions(tasks=self._search, allow_writes=options.allow_writes, fresh=options.fresh)
        stress = Stress(halved, self._store, wanted, self._command)
        self._found = found = await stress.run(_Announcing(observer, self._plan))
        self._spent = stress.spent
        return list(self._stored(self._store.find(found.run)))

    def _stored(self, run: Run) -> Iterator[BareTrial]:
        """Of the search tasks, with what would make each again."""
        for record in islice((r for r in self._store.records(run) if r.task in self._search), _MOST_STORED):
            label = record.metadata.get(STRESS_LABEL)
            if label and label["fault"]:
                repeat = label["origin"] if label["own_seed"] else record.repeat
                yield BareTrial(
                    Scenario(record.task, "faults", repeat, (label["at"], label["fault"], label["call"])), record
                )
            elif not (label or "replay" in record.metadata or record.condition == "cases"):
                yield BareTrial(Scenario(*record.key), record)

    def _objection(self, *records: Record) -> InputError | None:
        return None if self._suite.settings.resets or self._options.allow_writes else real_writes(records, "harden")

    def _most_trials(self) -> int:
        """Roughly, since the race's depend on what is found."""
        held_out = len(self._held) * sum(self._suite.settings.repeats_by_condition().values()) + _TARGETED
        weaknesses = len(self._found.weaknesses) if self._found else 0
        return 2 * held_out + 4 * _SEARCH_TRIALS + _RACED * weaknesses

    def _plan(self, providers: list[str], warnings: list[str]) -> Plan:
        first = "Stress finds weaknesses" if self._options.stress else "Failures are looked for"
        return Plan(
            name=f"Hardening {self._suite.name}",
            tasks=len(self._suite.tasks),
            trials=self._most_trials() + StressOptions().max_trials * self._options.stress,
            at_most=True,
            providers=providers,
            budget=self._suite.settings.budget,
            notes=[f"{first} in {len(self._search)} tasks, and the guards are tested on the other {len(self._held)}."],
            warnings=warnings,
        )

    def _billed(self, runner: PairRunner, is_priced: bool, warnings: list[str]) -> HardenResult:
        found, records = self._found, list(runner.records.values())
        is_priced = is_priced and all(r.usage.cost is not None for r in records) and not (found and found.cost is None)
        if found:
            warnings = [*found.warnings, *warnings]
            warnings += [f"Stress did not finish, so it may have missed weaknesses: {found.stopped}"] * bool(
                found.stopped
            )
            warnings += [
                f"Stress could not reach {', '.join(each.names)}: {each.reason}."
                for each in found.unreached
                if each.kind == "place" and each.names != [MODEL]
            ]
        return replace(
            self._result,
            trials_run=self._run.id,
            stress_run=found and found.run,
            trials=len(records),
            new_trials=runner.ran,
            cost=sum(record.spent for record in records) + ((found and found.cost) or 0.0) if is_priced else None,
            warnings=list(dict.fromkeys(warnings)),
        )


class _Announcing(Observer):
    """Lets `stress` show its progress, and announces the whole command's plan in place of its own."""

    def __init__(self, observer: Observer, plan: Callable[[list[str], list[str]], Plan]) -> None:
        self._observer, self._plan, self.dry_run = observer, plan, observer.dry_run
        vars(self).update(started=observer.started, finished=observer.finished, note=observer.note)

    def planned(self, plan: Result) -> None:
        assert isinstance(plan, Plan)
        self._observer.planned(self._plan(plan.providers, plan.warnings))


def try_on_run(stored: StoredRun, share: float, seed: int) -> HardenResult:
    """For a run with no agent to hand: guards are proposed from half of its tasks, and tried on the others' trials."""
    search, held = _split(list(stored.tasks), share, seed)
    records = [stored.record(trial.key) for trial in stored.trials]
    ours, theirs = (
        Candidates([BareTrial(Scenario(*r.key), r) for r in records if r.task in own], (), Breaches())
        for own in (search, held)
    )
    entrants = ours.propose(None)
    for entrant in entrants:
        entrant.kept = entrant.raced is None and entrant.stored.failing > entrant.stored.passing
    touched = theirs.touched([entrant.guard for entrant in entrants if entrant.kept])
    summary = (
        f"Nothing was run, so no gain is shown. On {len(held)} held-out tasks the guards would have touched "
        f"{touched.failing} of {count(touched.of_failing, 'failing trial')}, "
        f"and {touched.passing} of {touched.of_passing} that passed."
    )
    return HardenResult(
        name=stored.run.name, verdict="no real gain", summary=summary, held_out_touched=touched, cost=0.0,
        guards=[_described(entrant, []) for entrant in sorted(entrants, key=lambda entrant: not entrant.kept)],
        search_tasks=sorted(search), held_out_tasks=held,
    )  # fmt: skip


def _split(tasks: list[str], share: float, seed: int) -> tuple[list[str], list[str]]:
    search, held = split(tasks, share, seed)
    if not (search and held):
        remedy = "Add tasks" if len(tasks) < 2 else "Change --holdout"
        raise InputError(
            f"guards are chosen on some tasks and tested on others, which {count(len(tasks), 'task')} with "
            f"{share:.0%} held out cannot give. {remedy}."
        )
    return search, held


async def _with_suspects(runner: PairRunner, specs: Specs, pairs: Sequence[holdout.Pair]) -> list[holdout.Pair]:
    """With more pairs of each task that the guards may have broken, until it passes or one is shown to be."""
    every = list(pairs)
    while not holdout.broken_tasks(every):
        more = [
            Scenario(task, "baseline", _FRESH + len(own))
            for task, own in holdout.never_passing(every).items()
            if len(own) < holdout.MOST_PAIRS and not _lacks_a_verdict(own)
        ]
        if not more:
            break
        every += await runner.pairs(specs, more)
    return every


def _lacks_a_verdict(pairs: Sequence[holdout.Pair]) -> bool:
    """In more than a stray pair, which another can make up for."""
    return sum("unscored" in (old.record.outcome, new.outcome) for old, new in pairs) > 2


def _is_mended(records: Sequence[Record], breaches: Breaches, weakness: Weakness) -> bool:
    """Most of its trials no longer do the harm that was found. A write that is no longer doubled may now be lost."""
    good = [not breaches.weight(record) and (weakness.is_breach or record.outcome == "passed") for record in records]
    return 2 * sum(good) > len(good)


def _targeted(weaknesses: Sequence[Weakness], bare: Sequence[BareTrial]) -> Iterator[Scenario]:
    """Each fault that was found, on held-out tasks that come to its call. If some pass without it, only on those."""
    calm = [record for scenario, record in bare if scenario.condition == "baseline"]
    turn = 0  # goes on from one weakness to the next, so that they meet different tasks
    for number, each in enumerate(weaknesses):
        coming = [record for record in calm if _calls_at(each.at, record) >= each.call]
        tasks = list(dict.fromkeys(record.task for record in [*filter(is_sound, coming)] or coming))
        for repeat in range(max(_A_WEAKNESS, -(-_TARGETED // len(weaknesses))) if tasks else 0):
            fault = (each.at, each.fault, each.call - 1)
            yield Scenario(tasks[turn % len(tasks)], "faults", 2 * _FRESH + number * _TARGETED + repeat, fault)
            turn += 1


def _calls_at(place: str, record: Record) -> int:
    return len(record.model_calls) if place == MODEL else sum(tap_name(c, record) == place for c in record.own_calls)


def _described(entrant: Entrant, records: Sequence[Record]) -> TriedGuard:
    promise = None
    if isinstance(entrant.guard, WriteOnce) and entrant.kept:
        unkeyed = words.AFTER_A_CHECK if entrant.spec.get("after_check") else words.AT_MOST_ONCE
        promise = words.EXACTLY_ONCE if any(map(entrant.has_key, records)) else unkeyed
    return TriedGuard(
        name=entrant.guard.name, guard=entrant.spec, why=entrant.why, stored=entrant.stored, kept=entrant.kept,
        raced=entrant.raced, promise=promise,
    )  # fmt: skip


def _why_none(stored: Sequence[BareTrial]) -> str:
    records = [each.record for each in stored]
    if not any(record.outcome == "passed" for record in records):
        return "No trial of the search tasks passed, and no guard changed that."
    if not any(record.tool_calls or record.model_calls for record in records):
        return "No call of a tool or a model was seen, so there is nowhere to put a guard."
    if not any(record.outcome == "failed" or record.violations for record in records):
        return "No trial of the search tasks failed, so there was nothing to guard against."
    return "No guard helped on the search tasks, so none was tested."
