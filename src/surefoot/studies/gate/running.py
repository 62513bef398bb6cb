"""`gate`: running trials until the evidence is in."""

import secrets
from collections.abc import Mapping
from contextlib import AsyncExitStack
from functools import partial
from hashlib import sha256
from typing import Any

import msgspec
from msgspec.structs import replace

from surefoot.errors import InputError
from surefoot.records import Run
from surefoot.runner.cluster.remote import make_rig
from surefoot.runner.control import Control
from surefoot.runner.progress import Observer, Plan
from surefoot.runner.rig import Rig
from surefoot.runner.run_suite import new_run
from surefoot.runner.runner import Runner
from surefoot.store import Store
from surefoot.studies.align.notices import notices
from surefoot.studies.gate import fixed
from surefoot.studies.gate.design import Design
from surefoot.studies.gate.drawing import Drawing, Side
from surefoot.studies.gate.fingerprint import fingerprints
from surefoot.studies.gate.result import GateResult, overall, summary
from surefoot.studies.gate.sequential import Sequential
from surefoot.studies.gate.stored import require_fixed_size, require_repeats
from surefoot.studies.pairing import shared_tasks
from surefoot.suite import Suite

_COST_UNSEEN = (
    "the gate has a threshold on cost, but no trial's cost is known, so it stopped. Call the model through trial.model "
    "or leave the SDK's base URL to the environment, and give the model a price."
)
_NOT_A_SAMPLE = "A gate made this run, drawing tasks at random and stopping on the evidence, so its figures are biased."


class Gate:
    def __init__(
        self,
        suite: Suite,
        against: Suite | Run | None,
        store: Store,
        flags: Mapping[str, Any],
        seed: int | None,
        fresh: bool,
    ) -> None:
        self._store = store
        self._against = against
        self._suites = [suite, *([against] if isinstance(against, Suite) else [])]
        self._design = Design(
            suite, flags, None if against is None else "suite" if isinstance(against, Suite) else "run"
        )
        self._common: list[str] = []
        self._warnings: list[str] = []
        if isinstance(against, Run) and self._design.comparison:
            require_fixed_size(against)
            require_repeats(store, against, self._design.comparison)
        if against is not None:
            old = (
                (against.tasks, against.described())
                if isinstance(against, Suite)
                else (store.tasks(against), against.settings)
            )
            self._common, self._warnings = shared_tasks(old[0], suite.tasks, old[1], suite.described(), strict=True)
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
            for name, parts in {"code": [code, terms, old], "named": named}.items()
        }

    def _find_earlier(self, seed: int | None) -> list[Run]:
        """The runs of the last gate on this very code. What is behind an HTTP agent cannot be seen to be the same."""
        unseen = any(suite.settings.agent.http for suite in self._suites)
        for run in self._store.runs():
            state = run.settings.get("gate_state")
            if state and state["identity"] == self._identity is not None and seed in (None, run.settings["seed"]):
                return [] if unseen and state["finished"] else [self._store.find(id) for id in state["runs"]]
        return []

    async def plan(self) -> Plan:
        async with AsyncExitStack() as stack:
            return (await self._open(stack, Control(0), 1))[1]

    async def _open(self, stack: AsyncExitStack, control: Control, at_once: int) -> tuple[list[Rig], Plan]:
        design, rigs = self._design, []
        for suite in self._suites:
            suite.settings = replace(suite.settings, seed=self.seed)  # both versions meet the same faults
            rigs.append(await stack.enter_async_context(make_rig(suite, control)))
            rigs[-1].check_models()
        design.require_prices(rigs[0].caller.unpriced)
        for rig in rigs:
            await rig.start_agent(-(-at_once // len(rigs)), self._store.folder)
        going_on = "It carries on from an earlier gate on the same code. If something unseen has changed, pass --fresh."
        plan = Plan(
            name=f"Gate on {design.suite.name}, seed {self.seed}",
            tasks=len(design.suite.tasks),
            trials=design.max_trials,
            at_most=bool(design.bets),
            providers=list(dict.fromkeys(place for rig in rigs for place in rig.check_models())),
            budget=design.suite.settings.budget,
            warnings=[*self._warnings, *(warning for rig in rigs for warning in rig.warnings())]
            + [going_on] * bool(self._earlier),
        )
        return rigs, plan

    async def run(self, observer: Observer) -> GateResult:
        design, store = self._design, self._store
        control, at_once = (
            Control(design.suite.settings.budget),
            min(design.suite.settings.concurrency, design.max_trials),
        )
        async with AsyncExitStack() as stack:
            rigs, plan = await self._open(stack, control, at_once)
            observer.planned(plan)
            runs = self._earlier or [
                self._new_run(suite, role) for suite, role in zip(self._suites, ("gate", "gate, old"), strict=False)
            ]
            stack.enter_context(store.exclusive(runs[0]))
            for rig, run in zip(rigs, runs, strict=True):
                rig.start_models()
                store.save_run(run, rig.suite.tasks.values())
            self._remember(runs, self._identity, finished=False)
            sides = [Side(Runner(rig, store, run)) for rig, run in zip(rigs, runs, strict=True)]
            sequential = Sequential(
                design.bets, list(design.suite.tasks), self.seed, design.max_trials - design.sweep_size,
                old_tasks=set(self._common), first_repeat=design.first_repeat, tests=design.tests,
            )  # fmt: skip
            drawing = Drawing(design, sequential, sides)
            observer.started(runs[0], design.max_trials)
            drive = partial(
                control.drive, at_once=at_once, done=lambda record: observer.finished(record, control.budget.spent)
            )
            try:
                await drive(drawing.draws(at_once, control))
                if not (drawing.is_over or sequential.failed) and design.sweep_size:
                    await sides[0].runner.write_paraphrases(at_once)
                    await drive(drawing.sweep())
            finally:
                for side in sides:
                    side.runner.journal.flush()
                now = self._identify()
                same = now if now and self._identity and now["code"] == self._identity["code"] else None
                self._remember(runs, same, finished=False)
            if isinstance(control.halted, InputError):
                raise control.halted
            self._remember(runs, same, finished=control.halted is None)
            result = self._result(sequential, sides, control)
            if result.verdict == "undecided" and design.cannot_see_cost(sides[0].trials.values()):
                self._remember(runs, None, finished=True)
                raise InputError(_COST_UNSEEN)
            return result

    def _new_run(self, suite: Suite, role: str) -> Run:
        return replace(new_run(suite, f"{suite.name} ({role})"), source="gate", warnings=(_NOT_A_SAMPLE,))

    def _remember(self, runs: list[Run], identity: dict[str, str] | None, finished: bool) -> None:
        state = {"identity": identity, "runs": [run.id for run in runs], "finished": finished}
        self._store.save_run(replace(runs[0], settings=runs[0].settings | {"gate_state": state}))

    def _result(self, sequential: Sequential, sides: list[Side], control: Control) -> GateResult:
        design, run, trials = self._design, sides[0].runner.run, sides[0].stored()
        checks = sequential.checks()
        if isinstance(self._against, Run) and design.comparison:
            old = self._store.summaries(self._against)
            checks.insert(
                0, fixed.claim_check(design.comparison, self._common, design.in_sweep(trials), old, design.tests)
            )
        checks += design.sweep_checks(run, trials)
        counted = [trial for side in sides for trial in side.trials.values() or side.stored()]
        rigs = [side.runner.rig for side in sides]
        priced = not any(rig.caller.unpriced for rig in rigs) and all(t.usage.cost is not None for t in counted)
        against = sides[1].runner.run if sides[1:] else self._against
        return GateResult(
            verdict=overall(checks),
            summary=summary(checks, len(design.suite.tasks), "this suite's"),
            name=design.suite.name,
            checks=checks,
            tasks=len(design.suite.tasks),
            tasks_never_drawn=len(design.suite.tasks.keys() - {trial.task for trial in trials}),
            trials=len(counted),
            new_trials=sum(side.ran for side in sides),
            unscored=sum(trial.outcome == "unscored" or bool(trial.unchecked) for trial in counted),
            cost=control.budget.spent if priced and any(t.usage.model_calls for t in counted) else None,
            seed=self.seed,
            run=run.id,
            against=against.id if isinstance(against, Run) else None,
            continued=bool(self._earlier),
            stopped=self._store.secrets.remove(str(control.halted).encode()).decode() if control.halted else None,
            warnings=notices(self._store, run)
            + list(dict.fromkeys([*self._warnings, *(warning for rig in rigs for warning in rig.warnings())])),
        )
