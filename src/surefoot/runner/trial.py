"""The life of one trial, from its key to its graded record. It is the same here and on a cluster's workers."""

import os
from functools import partial
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace

from surefoot.agents.base import Agent
from surefoot.agents.command import CommandAgent
from surefoot.agents.http import HttpAgent
from surefoot.agents.presets import PresetAgent
from surefoot.agents.python import ProgramSource, PythonAgent
from surefoot.agents.result import AgentResult
from surefoot.agents.shared import SharedAgent
from surefoot.agents.stateful import Stateful
from surefoot.agents.turns import NextTurn
from surefoot.agents.worker import WorkerAgent
from surefoot.conditions.exposure import Exposure
from surefoot.conditions.faults import BUILT_IN, FaultOptions
from surefoot.conditions.schedules import schedule_of, was_met
from surefoot.conditions.seeds import derive, trial_seed
from surefoot.errors import InputError
from surefoot.identity.separate import require_no_shared_variable
from surefoot.identity.sources import Sources
from surefoot.models.client import ModelClient
from surefoot.models.exchange import Request
from surefoot.records import ModelCall, Record, ToolCall, TrialKey
from surefoot.records.secrets import head
from surefoot.records.trial import TrialCase
from surefoot.runner import confidence
from surefoot.runner.conversation.dialogue import Dialogue
from surefoot.runner.coupling import TrialSharing
from surefoot.runner.grading import TrialGrader
from surefoot.runner.guards import TrialGuards
from surefoot.runner.ledger import Ledger, lacks_grades
from surefoot.runner.rewording import Wording
from surefoot.runner.runtime import TrialRuntime
from surefoot.runner.scheduler import Scheduler
from surefoot.runner.scratch import Scratch
from surefoot.runner.strategies import StrategyAttempts
from surefoot.runner.unmarked import UnmarkedTools
from surefoot.runner.unparsed import UnparsedCalls
from surefoot.runner.variation import Variation
from surefoot.runner.world import WorldRuntime
from surefoot.suite import Suite
from surefoot.suite.conversations import UserOptions
from surefoot.suite.world import require_models
from surefoot.taps.aliases import ToolAliases
from surefoot.taps.channel import TrialSpec
from surefoot.taps.command_service import CommandTap
from surefoot.taps.gateway import Gateway, Router
from surefoot.taps.live import LiveTrial
from surefoot.taps.mcp.service import McpTap
from surefoot.taps.model import ModelTap
from surefoot.taps.rewriter import RequestOptions, RequestRewriter

_UNSEEN_TRIALS = 5  # an agent may answer some tasks without a model


class LocalRuntime(TrialRuntime):
    """Runs trials in this process and its workers. `trial` is the whole procedure, and its steps follow in order."""

    def __init__(self, suite: Suite, scheduler: Scheduler, working_folder: Path | None = None, **options: Any) -> None:
        super().__init__(suite, scheduler, **options)
        settings = suite.settings
        self._working_folder = working_folder
        self._gateway = Gateway(_router(suite, self.model_client))
        self._mcp = McpTap(settings.agent.mcp, lambda: self.model_client.transport.session)
        self._mcp.join(self._gateway)
        self._command_tap = CommandTap(self._gateway)
        self._world = suite.world and WorldRuntime(self, suite.world, self._gateway, self._mcp)
        rewrites = settings.request or settings.strategy or settings.tune
        self._rewriter = RequestRewriter(settings.request or RequestOptions()) if rewrites else None
        self._guards = TrialGuards(self)
        self._aliases = ToolAliases()
        self._unmarked = UnmarkedTools()
        self._unparsed = UnparsedCalls(self.model_client.parsing, scheduler.halt)
        self._never_rewritten = 0  # trials
        self._seen: set[type] = set()  # the kinds of call that any trial has shown

    async def trial(self, key: TrialKey, variation: Variation, ledger: Ledger) -> Record:
        suite, wording = self.suite, variation.wording or self.wording(key)
        case = suite.case_trials.get(key if variation.repeat is None else key._replace(repeat=variation.repeat))
        if case and variation.schedule is None:
            variation = replace(variation, schedule=schedule_of(case.at, case.fault, case.call - 1))
        ledger.sharing = sharing = None if variation.script else TrialSharing(variation.twin)
        tap = self._prepare(key, wording, variation, sharing)
        ledger.watch(tap.live)
        folder = tap.live.spec.workdir
        work = (
            partial(self._converse, key, variation, ledger) if tap.live.spec.converses else partial(self._attempt, key)
        )
        if self._world:  # which is reset before each attempt, and gives its reward after it
            work = partial(self._world.attempt, key, variation, ledger, work)

        # The agent works: through the turns of a conversation, or several times under a strategy, or else once.
        if not (strategy := suite.settings.strategy):
            record = await work(wording, tap)
        elif tap.live.spec.converses:
            where = suite.document.where(("strategy",))
            raise InputError(f'{where}: a conversation can have no "strategy". Remove it.')
        else:
            record, folder = await StrategyAttempts(self, self._scratch, strategy, tap, partial(work, wording)).run()
        if sharing and variation.twin:
            record = replace(record, coupling=sharing.coupling(record))
        if case:
            met = was_met(case.fault, len(record.faults))
            record = replace(record, case=TrialCase(case.at, case.fault, case.call, case.writes, met))

        # Its work is graded and checked against the rules, and its model is asked how sure it is.
        grader = TrialGrader(suite, ledger.for_our_calls(self.model_client), record, ledger)
        model = variation.asks_confidence and grader.wants_confidence() and (tap.last_request or suite.settings.model)
        if model or suite.grades_slowly:
            ledger.save(record)  # what the agent did is paid for, and must outlive a crash during grading
        try:
            await grader.grade(suite.tasks[key.task], self._scratch.at_work(folder))
            if model:
                await _ask_confidence(self, grader, model)
        except BaseException:
            ledger.save(grader.record)
            raise
        await ledger.save_last(grader.record)
        await self._scratch.discard(folder)
        return grader.record

    def _prepare(self, key: TrialKey, wording: Wording, variation: Variation, sharing: TrialSharing | None) -> ModelTap:
        """Settle what the agent is given and exposed to. The tap records its model calls, and holds the live trial."""
        settings, task = self.suite.settings, self.suite.tasks[key.task]
        key = key if variation.repeat is None else key._replace(repeat=variation.repeat)
        drawn = settings.conditions.faults if key.condition == "faults" else None
        if variation.schedule and not drawn:
            plugins = dict.fromkeys(fault.kind for fault in variation.schedule if fault.kind not in BUILT_IN)
            drawn = FaultOptions(kinds=tuple(plugins) or None)
        exposure = Exposure(
            fault_seed=derive(settings.seed, *key),
            faults=drawn,
            environment=settings.conditions.environment if key.condition == "environment" else None,
            has_state=settings.resets,
            schedule=variation.schedule,
            load=self.suite.load if drawn and drawn.plugins() else None,
        )
        spec = TrialSpec(
            task.id,
            wording.input if variation.input is None else variation.input,
            key.repeat,
            trial_seed(settings.seed, *key),
            self._scratch.new_folder(),
            settings.model,
            exposure,
            converses=task.is_conversation or variation.converses,
            params=None if self.changes is None else settings.agent.params,
        )
        model_client = self.model_client.sharing(sharing.agent) if sharing else self.model_client
        return ModelTap(LiveTrial(spec, settings.limits), model_client, variation.script, self._rewriter)

    async def _converse(
        self, key: TrialKey, variation: Variation, ledger: Ledger, wording: Wording, tap: ModelTap
    ) -> Record:
        dialogue = Dialogue(self, self._scratch, tap, variation, ledger)
        return await dialogue.run(partial(self._attempt, key, wording), partial(self._record, key, wording, tap))

    async def _attempt(self, key: TrialKey, wording: Wording, tap: ModelTap, talk: NextTurn | None = None) -> Record:
        """Run the agent once. The record is not yet graded, and the scratch folder is left for the graders."""
        live, task = tap.live, self.suite.tasks[key.task]
        tap.forced = self.suite.overrides.model is not None
        self._guards.stand_in(live)
        live.tapped = partial(self._tapped, live.spec)
        task = task.without_user()  # the state is made from it, perhaps in the agent's own process
        try:
            try:
                await self._scratch.fill(live.spec.workdir, task)
            except OSError as error:
                result = AgentResult("harness", f"the task's files could not be copied ({error})")
            else:
                result = await self._agent.run(tap, task, talk)  # for a Python agent, see agents/python.py
        finally:
            live.close()
            self.scheduler.budget.release(live.clock)
        record = await self._record(key, wording, tap, result)
        self._unmarked.note(record)
        self._guards.note(record)
        if record.ending == "answered":
            self._check_rewritten(tap)
        return record

    def _tapped(self, spec: TrialSpec) -> set[str]:
        marked = self._agent.marked if isinstance(self._agent, PythonAgent) else ()
        of_world = (tool.name for tool in (spec.world.tools if spec.world else ()))
        return self._mcp.listed.union(marked, self._command_tap.marked, of_world)

    async def _record(self, key: TrialKey, wording: Wording, tap: ModelTap, result: AgentResult) -> Record:
        """What the agent gave and what the taps saw, at the trial's end or after a turn."""
        if self._world:
            result = await self._world.observed(tap.live, result)
        live, events = tap.live, tap.events()
        ending, error = live.stopped.result() if live.stopped.done() else (result.ending, result.error)
        if ending != "harness" and (outage := tap.outage):
            # Whatever the agent made of it, even a pass: keeping only the lucky ones would flatter it.
            ending, error = "outage", str(outage)
            self.model_client.halt_for(outage)
        calls = [e for e in events if isinstance(e, ModelCall) or (isinstance(e, ToolCall) and not e.is_duplicate)]
        if ending == "crashed" and calls and calls[-1].fault:
            error = f"{error} [after an injected {calls[-1].fault} fault]"
        stated = confidence.stated(result.confidence)
        if stated is None and result.confidence is not None:
            self.noticed["stated"] = (
                f"The agent stated a confidence of {head(repr(result.confidence), 40)}, which was ignored. "
                "State one from 0 to 1."
            )
        marked = tuple(sorted(self._mcp.listed.union(result.marked, self._command_tap.marked)))
        events = self._aliases.applied(events, marked)
        self._seen.update(map(type, calls))
        # Seeing no tool call shows that there was none only if one would have been seen.
        watched = self.suite.settings.agent.python is not None or marked or self._seen or ending in ("crashed", "limit")
        record = Record(
            task=key.task,
            condition=key.condition,
            repeat=key.repeat,
            ending=ending,
            error=error,
            input=wording.input,
            output=result.output,
            confidence=stated,
            confidence_source=None if stated is None else "stated",
            state=result.state,
            seed=live.spec.seed,
            started=live.started,
            seconds=live.seconds,
            usage=live.usage,
            tool_call_count=sum(isinstance(call, ToolCall) and not call.blocked for call in calls) if watched else None,
            marked=marked,
            rewording=wording.kind,
            paraphrase=wording.number,
            events=events,
            log=result.log,
        )
        record = self._unparsed.checked(record, self.suite.tasks[key.task].expected)
        if record.ending == "harness" != ending:
            live.stop("harness", record.error or "")  # a conversation goes no further
        files = await self._scratch.kept(live.spec.workdir)
        return replace(record, files=files) if files else record

    def _check_rewritten(self, tap: ModelTap) -> None:
        """Halt if `request` or `strategy` reaches no model call, as these trials would be reported as trials of it."""
        asked = self.suite.settings.request not in (None, RequestOptions())
        if self._rewriter and not self._rewriter.calls and (asked or tap.model or tap.temperature is not None):
            self._never_rewritten += 1
            if self._never_rewritten >= min(_UNSEEN_TRIALS, len(self.suite.tasks)):
                key = "request" if asked else "strategy"
                self.scheduler.halt(
                    InputError(
                        f'{self.suite.document.where((key,))}: "{key}" changes the agent\'s model calls, but none was '
                        "seen. Make them through trial.model or the gateway (docs/agents.md), or remove the key."
                    )
                )

    # Before the first trial and after the last

    async def start_agent(self, at_once: int, store: Path | None = None) -> None:
        self._scratch = Scratch(self.suite, store)
        with self.suite.locating():
            require_no_shared_variable(self.suite)
            require_models(self.suite)
            self._agent = self._make_agent()
            await self._agent.open(at_once)
            self._guards.require_known(self._agent.marked if isinstance(self._agent, PythonAgent) else ())

    def _make_agent(self) -> Agent:
        suite, scratch, gateway = self.suite, self._scratch, self._gateway
        options, state = suite.settings.agent, suite.settings.state
        if options.python is not None:
            source = ProgramSource(
                options.python, options.params, state, options.tools.listed() if options.tools else ()
            )
            if options.mode == "shared":
                return SharedAgent(source, suite.load)
            return WorkerAgent(source, suite.folder.resolve(), gateway, self._working_folder, suite.interpreter)
        agent: Agent
        if options.http is None:
            kind = CommandAgent if options.preset is None else partial(PresetAgent, suite.settings.model)
            agent = kind(
                options,
                scratch.site,
                gateway,
                spare=scratch.root,
                withheld=scratch.withheld(),
                brought=scratch.brought,
                search_path=Sources(suite).search_path,
            )
        else:
            agent = HttpAgent(options, gateway)
        return agent if state is None else Stateful(agent, state, suite.load)

    async def refusal(self, params: dict[str, Any]) -> str | None:
        return await self._agent.refusal(params) if isinstance(self._agent, PythonAgent) else None

    def varied(self, changes: dict[str, Any] | None) -> Self:
        if (other := super().varied(changes)) is not self:
            other._rewriter = RequestRewriter(other.suite.settings.request or RequestOptions())
            other._guards = TrialGuards(other) if "guards" in (changes or ()) else self._guards
        return other

    def places(self) -> list[str]:
        destinations = [] if self.suite.settings.agent.mode == "shared" else self._gateway.routing.destinations()
        return [f"{place} (the agent's own calls, if it makes any)" for place in destinations]

    def warnings(self) -> list[str]:
        parts = self._gateway, self._rewriter, self._unparsed, getattr(self, "_agent", None)
        found = [warning for part in parts if part for warning in part.warnings()]
        return [*super().warnings(), *found, *self._unmarked.warnings(self.suite), *self.noticed.values()]

    async def close(self) -> None:
        try:
            if hasattr(self, "_agent"):
                await self._agent.close()
        finally:
            await self._gateway.close()
            await super().close()
            if hasattr(self, "_scratch"):
                self._scratch.close()


async def grade_again(runtime: TrialRuntime, record: Record, ledger: Ledger) -> Record:
    """Grade a stored trial from its output, without running the agent."""
    grader = TrialGrader(runtime.suite, runtime.model_client, record, ledger)
    await grader.grade(runtime.suite.tasks[record.task])
    ledger.save(grader.record)
    return grader.record


async def complete(runtime: TrialRuntime, record: Record, variation: Variation, ledger: Ledger) -> Record:
    """Give a stored trial the verdicts or the confidence that it still lacks."""
    if lacks_grades(record):
        record = await grade_again(runtime, record, ledger)
    grader, model = TrialGrader(runtime.suite, runtime.model_client, record, ledger), runtime.suite.settings.model
    if model and variation.asks_confidence and grader.wants_confidence():
        await _ask_confidence(runtime, grader, model)
        ledger.save(grader.record)
    return grader.record


async def _ask_confidence(runtime: TrialRuntime, grader: TrialGrader, model: str | Request) -> None:
    if problem := await grader.ask_confidence(model):
        runtime.noticed.setdefault("asked", f"Asking for confidence failed ({problem}).")


def _router(suite: Suite, model_client: ModelClient) -> Router:
    """Where the gateway sends the calls of the agent's own clients."""
    settings, prompts = suite.settings, suite.settings.conditions.prompts
    user = settings.user.model if isinstance(settings.user, UserOptions) else None
    ours = [name for name in (settings.judge, prompts and prompts.model, user) if name]
    named = [str(settings.agent.python).rpartition(":")[0], *settings.agent.words()]
    homes = [file.resolve().parent for name in named if os.path.isfile(file := suite.folder / name)]  # noqa: PTH113
    forced = suite.overrides.model is not None
    code = (file.path for file in Sources(suite).of_the_agent())
    return Router(model_client, settings.model, forced=forced, ours=ours, homes=[*homes, Path.cwd()], code=code)
