"""`gate`: running trials until the evidence is in.

When nothing has changed, the same command carries on from the stored evidence. A new gate starts after a change to:

- the suite, its tasks or the gate's terms;
- code in the suite's folder or Git repository, beside the agent, or on `PYTHONPATH`;
- files and variables that those name;
- installed packages.

An HTTP agent's gate carries on only if it was stopped early. No gate carries on from a version that mostly crashed.
"""

import dataclasses
import secrets
from collections.abc import Mapping
from hashlib import sha256
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from surefoot.agents.checkout import checkout_of
from surefoot.errors import InputError
from surefoot.identity.changes import changes, differences, foreign_imports, identity_of
from surefoot.identity.surroundings import fingerprints
from surefoot.metrics.measure import some
from surefoot.metrics.sharing import sharing_of
from surefoot.records import Condition, Run
from surefoot.runner.progress import Observer, Plan
from surefoot.runner.rereading import require_todays_reading
from surefoot.runner.run_suite import new_run
from surefoot.runner.session import Session
from surefoot.store import Store
from surefoot.studies.align.notices import notices
from surefoot.studies.gate import fixed
from surefoot.studies.gate.design import GateDesign
from surefoot.studies.gate.draws import GatedVersion, TrialDraws
from surefoot.studies.gate.result import GateResult
from surefoot.studies.gate.sequential import Sequential
from surefoot.studies.gate.stored import regrade_first, require_fixed_size, require_repeats, require_same_grading
from surefoot.studies.gate.verdict import VersionTrials, alike_conditions, borrowing, conclude
from surefoot.studies.shared_tasks import shared_tasks
from surefoot.suite import Suite

_COST_UNSEEN = (
    "the gate has a threshold on cost, but no trial's cost is known, so it stopped. Call the model through trial.model "
    "or leave the SDK's base URL to the environment, and give the model a price."
)
_NOT_A_SAMPLE = "A gate made this run, drawing tasks at random and stopping on the evidence, so its figures are biased."
_GOING_ON = "It carries on from an earlier gate on the same code. If something unseen has changed, pass --fresh."
_AS_IT_STANDS = (
    "The old version is a function in this process, so it ran with its helpers and variables as they are now. A change "
    "to those is in both versions, and only a gate against an earlier run would catch it."
)
_THE_SAME = "No difference was found between the two versions. Check that --against names the old one."


class Gate:
    """One gate on live agents. The constructor makes the free checks, and `run` is the whole procedure."""

    def __init__(
        self,
        suite: Suite,
        against: Suite | Run | None,
        store: Store,
        flags: Mapping[str, Any],
        seed: int | None,
        fresh: bool,
        independent: bool = False,
    ) -> None:
        self._independent = independent
        self._store = store
        self._against = against
        self._suites = [suite, *([against] if isinstance(against, Suite) else [])]
        alike = _expose_alike(against, suite) if isinstance(against, Suite) else []
        self._begun = [_new_run(each, role) for each, role in zip(self._suites, ("gate", "gate, old"), strict=False)]
        new, old = self._begun[0], self._begun[1] if isinstance(against, Suite) else against
        alike = alike_conditions(against, new) if isinstance(against, Run) else alike
        kind = None if against is None else "suite" if isinstance(against, Suite) else "run"
        self._design = GateDesign(suite, flags, kind, alike)
        self._common: list[str] = []
        self._warnings: list[str] = []
        if isinstance(against, Run) and self._design.comparison:
            require_fixed_size(against)
            require_repeats(store, against, self._design.comparison)
        if old:
            tasks = against.tasks if isinstance(against, Suite) else store.tasks(old)
            self._common, self._warnings = shared_tasks(tasks, suite.tasks, old, new, strict=True)
            remedy = regrade_first(old, new) if kind == "run" else "Give the old suite the new one's graders."
            require_same_grading(old, new, remedy)
            require_todays_reading(store, old)
        if isinstance(against, Suite) and old and against.folder.resolve() == suite.folder.resolve():
            behaviour = tuple(key for key in new.settings if key not in ("name", "gate", "fault_cases"))
            same = not (changes(old, new).agent or any(differences(old.settings, new.settings, behaviour)))
            self._warnings += [_THE_SAME] * same
            if callable(against.settings.agent.python):
                _require_still_old(
                    store, against, old, same and against.settings.agent.python is suite.settings.agent.python
                )
                self._warnings.append(_AS_IT_STANDS)
        if len({checkout_of(each.folder) for each in self._suites}) > 1:
            for each in self._suites:
                for name, origin in foreign_imports(each).items():
                    raise InputError(
                        f'{each.document.path} would import "{name}" from {origin}, and not from its own checkout, so '
                        "both versions could run the same code. Uninstall that copy, or install it with pip's -e."
                    )
        self._identity = self._identify()
        self._earlier = [] if fresh else self._find_earlier(seed)
        self.seed: int = (
            self._earlier[0].settings["seed"] if self._earlier else secrets.randbelow(10**6) if seed is None else seed
        )

    def _identify(self) -> dict[str, str] | None:
        prints = [fingerprints(suite) for suite in self._suites]
        terms = replace(self._design.terms, max_trials=None)
        old = self._against.id if isinstance(self._against, Run) else None
        if None in prints:
            return None
        code, named = ([found[part] for found in prints if found] for part in (0, 1))
        return {
            name: sha256(msgspec.json.encode(parts)).hexdigest()[:24]
            for name, parts in {
                "code": [code, terms, old, *["independent"] * self._independent],
                "named": named,
            }.items()
        }

    def _find_earlier(self, seed: int | None) -> list[Run]:
        """The runs of the last gate on this very code. What is behind an HTTP agent cannot be seen to be the same."""
        unseen = any(suite.settings.agent.http for suite in self._suites)
        for run in self._store.runs():
            state = run.settings.get("gate_state")
            if state and state["identity"] == self._identity is not None and seed in (None, run.settings["seed"]):
                return [] if unseen and state["finished"] else [self._store.find(id) for id in state["runs"]]
        return []

    async def run(self, observer: Observer) -> GateResult:
        design, store, settings = self._design, self._store, self._design.suite.settings
        async with Session(store, settings.budget, observer, min(settings.concurrency, design.max_trials)) as session:
            for suite in self._suites:
                suite.settings = replace(suite.settings, seed=self.seed)  # both versions meet the same faults
                await session.start(suite, -(-session.at_once // len(self._suites)))
            design.require_prices(session.runtimes[0].model_client.unpriced)
            runs = self._earlier or [replace(run, settings=run.settings | {"seed": self.seed}) for run in self._begun]
            session.lock(runs[0])
            session.begin(self._plan(session))
            sides = []
            for runtime, run in zip(session.runtimes, runs, strict=True):
                sides.append(GatedVersion(session.open(runtime, run)))
                store.save_run(run, runtime.suite.tasks.values())
            self._remember(runs, self._identity, finished=False)

            sequential = Sequential(
                design.bets, list(design.suite.tasks), self.seed, design.max_trials - design.sweep_size,
                old_tasks=set(self._common), first_repeat=design.first_repeat, tests=design.tests,
            )  # fmt: skip
            draws = TrialDraws(design, sequential, sides, self._independent)
            observer.started(runs[0], design.max_trials)
            try:
                if any(claim.condition == "prompts" for claim in design.bets):
                    await sides[0].trials.write_paraphrases()
                await session.run_jobs(draws.at_random(session))
                if not (draws.is_over or sequential.failed) and design.sweep_size:
                    if design.sweep_size > len(design.suite.case_trials):
                        await sides[0].trials.write_paraphrases()
                    await session.run_jobs(draws.sweep())
            finally:  # a later gate may carry on from these trials only if the code was not edited meanwhile
                now = self._identify()
                same = now if now and self._identity and now["code"] == self._identity["code"] else None
                self._remember(runs, same, finished=False)

            stopped = session.why_stopped()
            names: tuple[Literal["new", "old"], ...] = ("new", "old")
            evidence = [VersionTrials(name, s.trials.run, s.stored()) for name, s in zip(names, sides, strict=False)]
            is_sound = all(side.is_sound for side in evidence) and not (evidence[1:] and borrowing(*evidence))
            self._remember(runs, same if is_sound else None, finished=not stopped)
            result = self._result(sequential, sides, evidence, session)
            if result.verdict == "undecided" and design.cannot_see_cost(sides[0].counted.values()):
                self._remember(runs, None, finished=True)
                raise InputError(_COST_UNSEEN)
            return result

    def _plan(self, session: Session) -> Plan:
        design = self._design
        return Plan(
            name=f"Gate on {design.suite.name}, seed {self.seed}",
            tasks=len(design.suite.tasks),
            trials=design.max_trials,
            at_most=bool(design.bets),
            providers=session.providers(),
            budget=design.suite.settings.budget,
            warnings=[*self._warnings, *session.warnings(), *[_GOING_ON] * bool(self._earlier)],
        )

    def _remember(self, runs: list[Run], identity: dict[str, str] | None, finished: bool) -> None:
        state = {"identity": identity, "runs": [run.id for run in runs], "finished": finished}
        self._store.save_run(replace(runs[0], settings=runs[0].settings | {"gate_state": state}))

    def _result(
        self, sequential: Sequential, sides: list[GatedVersion], evidence: list[VersionTrials], session: Session
    ) -> GateResult:
        design, suite, new, old = self._design, self._design.suite, evidence[0], next(iter(evidence[1:]), None)
        checks = sequential.checks()
        if isinstance(self._against, Run) and design.comparison:
            run, sample = self._against, design.in_sweep(new.trials)
            old = VersionTrials("old", run, self._store.summaries(run), self._store.spends(run))
            claims = [design.comparison, *design.secondary]
            compared = [fixed.claim_check(c, self._common, sample, old.trials, design.tests_for(c)) for c in claims]
            checks = compared + checks
        checks += design.sweep_checks(new.run, new.trials, new.measures.coverage)
        counted = [trial for side in sides for trial in side.counted.values() or side.stored()]
        unpriced = any(runtime.model_client.unpriced for runtime in session.runtimes)
        priced = not unpriced and all(trial.usage.cost is not None for trial in counted)
        return conclude(
            sorted(checks, key=lambda check: check.kind == "condition"),
            new,
            old,
            store=self._store,
            tasks=len(suite.tasks),
            compared=len(self._common) if old else None,
            margin=design.terms.margin,
            whose="this suite's first" if suite.overrides.limit == len(suite.tasks) else "this suite's",
            warnings=[*notices(self._store, new.run), *self._warnings, *session.warnings()],
            name=suite.name,
            tasks_never_drawn=len(suite.tasks.keys() - {trial.task for trial in new.trials}),
            trials=len(counted),
            new_trials=sum(side.trials.ensured for side in sides),
            unscored=sum(trial.outcome == "unscored" or bool(trial.unchecked) for trial in counted),
            cost=session.scheduler.budget.spent if priced and any(t.usage.model_calls for t in counted) else None,
            sharing=sharing_of(sides[0].counted.values(), old.trials if old else ()),
            seed=self.seed,
            continued=bool(self._earlier),
            stopped=session.why_stopped(),
        )


def _require_still_old(store: Store, suite: Suite, now: Run, is_the_new: bool) -> None:
    """A notebook's old function calls a helper that was redefined for the new one, so both would run the change."""
    name = f"{getattr(suite.settings.agent.python, '__qualname__', '')}.py"
    code = now.identity["agent"].get(name)
    runs = (run for run in store.runs() if run.source == "run" and run.identity.get("agent", {}).get(name) == code)
    if code and (last := next(runs, None)) and (edited := changes(last, now).agent):
        names = some([*dict.fromkeys(each.partition(".py")[0] for each in edited)])
        raise InputError(
            f"the old version is no longer as it was in run {last.id}: {names}, or what they use, changed. Pass that "
            "run as against, or run the old version again if the change is meant to be in both."
        )
    if is_the_new:
        raise InputError("both versions are the same function, as it is now. Pass a run of the old one as against.")


def _new_run(suite: Suite, role: str) -> Run:
    return replace(new_run(suite, f"{suite.name} ({role})"), source="gate", warnings=(_NOT_A_SAMPLE,))


def _expose_alike(old: Suite, new: Suite) -> list[Condition]:
    """Give the old version the new one's conditions and paraphrases, and say which those are."""
    alike = list(new.settings.repeats_by_condition())[1:]
    conditions, own = new.settings.conditions, old.settings.conditions
    # A fault may repeat a write, which the new suite's state makes harmless only for the new version.
    if new.settings.resets and not old.settings.resets and conditions.faults != own.faults:
        alike = [name for name in alike if name != "faults"]
    if conditions.faults and conditions.faults.plugins():  # each version runs its own copy of a local plugin
        exposed = dataclasses.replace(old, settings=replace(old.settings, conditions=conditions))
        if identity_of(exposed).get("faults") != identity_of(new).get("faults"):
            alike = [name for name in alike if name != "faults"]
    old.settings = replace(old.settings, conditions=replace(own, **{name: getattr(conditions, name) for name in alike}))
    for id in old.tasks.keys() & new.tasks.keys():
        old.tasks[id] = replace(old.tasks[id], paraphrases=new.tasks[id].paraphrases)
    return alike
