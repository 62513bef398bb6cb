"""Everything that a suite needs to run trials: its models and its agent, checked, started and closed."""

import copy
import dataclasses
from pathlib import Path
from typing import Any, Self

import msgspec

from surefoot.agents.base import Agent
from surefoot.agents.result import AgentResult
from surefoot.agents.shared import SharedAgent
from surefoot.agents.turns import NextTurn
from surefoot.agents.worker import WorkerAgent
from surefoot.conditions.exposure import Exposure
from surefoot.conditions.seeds import derive, trial_seed
from surefoot.errors import InputError
from surefoot.models.client import ModelClient
from surefoot.models.offline import KeylessProviders, OfflineClient
from surefoot.models.prices import Prices, unknown_price
from surefoot.models.providers import LOCAL, Providers, require_key, split_model
from surefoot.records import Record, Task, TrialKey
from surefoot.runner.attaching import agent_of, routing_of
from surefoot.runner.ending import record_of
from surefoot.runner.rewording import Rewordings, Wording
from surefoot.runner.scheduler import Scheduler
from surefoot.runner.scratch import Scratch
from surefoot.runner.seen import RunWarnings
from surefoot.runner.variation import AS_PLANNED, Variation
from surefoot.suite import Suite
from surefoot.suite.conversations import UserOptions
from surefoot.taps.channel import TrialSpec
from surefoot.taps.gateway import Gateway
from surefoot.taps.live import LiveTrial
from surefoot.taps.mcp.service import McpTap
from surefoot.taps.model import ModelTap
from surefoot.taps.rewriter import RequestOptions, RequestRewriter

_UNSEEN_TRIALS = 5  # an agent may answer some tasks without a model


class TrialRuntime:
    def __init__(
        self,
        suite: Suite,
        scheduler: Scheduler,
        working_folder: Path | None = None,
        *,
        offline: bool = False,
        model_client: ModelClient | None = None,
    ) -> None:
        """One that is `offline` calls no model, so its trials need a script."""
        settings = suite.settings
        self._working_folder = working_folder
        self.suite = suite
        self.changes: dict[str, Any] | None = None
        self.scheduler = scheduler
        providers = (KeylessProviders if offline else Providers)(settings.providers, suite.folder, suite.load)
        self.model_client = model_client or (OfflineClient if offline else ModelClient)(
            providers, Prices(settings.prices, providers), scheduler.budget
        )
        self.model_client.on_halt = scheduler.halt
        self.gateway = Gateway(routing_of(suite, self.model_client))
        self._mcp = McpTap(settings.agent.mcp, lambda: self.model_client.transport.session)
        self._mcp.join(self.gateway)
        self.rewordings = Rewordings(suite)
        watched = settings.request or settings.strategy or settings.tune
        self._rewriting = RequestRewriter(settings.request or RequestOptions()) if watched else None
        self._unseen = 0
        self.seen = RunWarnings()
        self._agent: Agent | None = None
        self._scratch: Scratch | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        try:
            if self._agent is not None:
                await self._agent.close()
        finally:
            await self.gateway.close()
            await self.model_client.close()
            if self._scratch:
                self._scratch.close()

    def varied(self, changes: dict[str, Any] | None) -> Self:
        """This runtime with other values for the settings that are read anew for each trial, such as the params.

        It shares all that is running, so it costs nothing to make and is not closed.
        """
        if changes is None:
            return self
        other = copy.copy(self)
        other.suite = dataclasses.replace(self.suite, settings=msgspec.structs.replace(self.suite.settings, **changes))
        other.changes = changes
        other._rewriting = RequestRewriter(other.suite.settings.request or RequestOptions())
        return other

    async def refusal(self, params: dict[str, Any]) -> str | None:
        """Why the started agent would not take these params. Only a Python agent can be asked."""
        return await self._agent.refusal(params) if isinstance(self._agent, WorkerAgent | SharedAgent) else None

    @property
    def scratch(self) -> Scratch:
        assert self._scratch is not None, "the agent has not been started"
        return self._scratch

    def models(self, *, grading_only: bool = False) -> dict[tuple[str, ...], str]:
        """The models that the suite will call, by the key that names each."""
        settings = self.suite.settings
        prompts = settings.conditions.prompts
        named: dict[tuple[str, ...], str | None] = {("judge",): settings.judge if self.suite.is_judged else None}
        if not grading_only:
            paraphraser = prompts.model if prompts and self.rewordings.unwritten() else None
            named = {("model",): settings.model, **named, ("conditions", "prompts", "model"): paraphraser}
            if isinstance(settings.user, UserOptions) and self.suite.has_conversations:
                named["user", "model"] = settings.user.model
            ladder = settings.strategy.models if settings.strategy else []
            named |= {("strategy", "models", name): name for name in ladder}
        return {key: name for key, name in named.items() if name}

    def check_models(self, *, grading_only: bool = False) -> list[str]:
        """Where calls will go, in words. Raises InputError for an unknown provider or a missing key."""
        places = []
        for key, name in self.models(grading_only=grading_only).items():
            role = {"judge": " to judge", "conditions": " for paraphrases", "user": " to play the user"}.get(key[0], "")
            places.append(self.place_of(key, name) + role)
        return places + ([] if grading_only else self.places())

    def place_of(self, key: tuple[str, ...], name: str) -> str:
        with self.suite.locating(*key):
            provider, model = split_model(name)
            if provider == LOCAL and provider not in self.suite.settings.providers:
                where = "on this machine"
            else:
                endpoint = self.model_client.providers.endpoint(provider)
                require_key(endpoint)
                where = f"at {endpoint.host}"
        if self.model_client.prices.rates(provider, model) is None:
            self.model_client.unpriced.add(f"{provider}/{model}")
        return f"{name} {where}"

    def places(self) -> list[str]:
        """Where the agent's own calls would go."""
        if self.suite.settings.agent.mode == "shared":
            return []
        return [f"{place}, if the agent calls a model" for place in self.gateway.routing.destinations()]

    def start_models(self, *, grading_only: bool = False) -> None:
        for name in self.models(grading_only=grading_only).values():
            self.model_client.start(name)

    async def start_agent(self, at_once: int, store: Path | None = None) -> None:
        self._scratch = Scratch(self.suite, store)
        with self.suite.locating():
            self._agent = agent_of(self.suite, self._scratch, self.gateway, self._working_folder)
            await self._agent.open(at_once)

    def warnings(self) -> list[str]:
        found = [*self.suite.warnings, *map(unknown_price, sorted(self.model_client.unpriced))]
        found += self.gateway.warnings()
        found += self._rewriting.warnings() if self._rewriting else []
        found += self._agent.warnings() if self._agent else []
        return found + self.seen.warnings()

    def wording(self, key: TrialKey) -> Wording:
        task = self.suite.tasks[key.task]
        return self.rewordings.of(task, key.repeat) if key.condition == "prompts" else Wording(task.input)

    def prepare(self, key: TrialKey, wording: Wording, variation: Variation = AS_PLANNED) -> ModelTap:
        settings, task = self.suite.settings, self.suite.tasks[key.task]
        key = key if variation.repeat is None else key._replace(repeat=variation.repeat)
        exposure = Exposure(
            fault_seed=derive(settings.seed, *key),
            faults=settings.conditions.faults if key.condition == "faults" else None,
            environment=settings.conditions.environment if key.condition == "environment" else None,
            has_state=settings.state is not None,
            schedule=variation.schedule,
            load=self.suite.load if (faults := settings.conditions.faults) and faults.plugins() else None,
        )
        workdir = self.scratch.new_folder()
        spec = TrialSpec(
            task.id, wording.input, key.repeat, trial_seed(settings.seed, *key), workdir, settings.model, exposure
        )
        if task.is_conversation or variation.user is not None:
            spec = msgspec.structs.replace(spec, converses=True)
        if self.changes is not None:
            spec = msgspec.structs.replace(spec, params=settings.agent.params)
        return ModelTap(LiveTrial(spec, settings.limits), self.model_client, variation.script, self._rewriting)

    def _check_seen(self, tap: ModelTap) -> None:
        """Trials that `request` never reached would be reported as trials of it."""
        settings = self.suite.settings
        asked = settings.request not in (None, RequestOptions())
        if self._rewriting and not self._rewriting.calls and (asked or tap.model or tap.temperature is not None):
            self._unseen += 1
            if self._unseen >= min(_UNSEEN_TRIALS, len(self.suite.tasks)):
                key = "request" if asked else "strategy"
                self.scheduler.halt(
                    InputError(
                        f'{self.suite.document.where((key,))}: "{key}" changes the agent\'s model calls, but none was '
                        "seen. Make them through trial.model or the gateway (docs/agents.md), or remove the key."
                    )
                )

    async def _run(self, tap: ModelTap, task: Task, talk: NextTurn | None) -> AgentResult:
        assert self._agent is not None
        try:
            await self.scratch.fill(tap.live.spec.workdir, task)
        except OSError as error:
            return AgentResult("harness", f"the task's files could not be copied ({error})")
        if task.is_conversation:  # the state is made from the task, perhaps in the agent's own process
            task = msgspec.structs.replace(task, requirements=(), persona=None)
        return await self._agent.run(tap, task, talk)

    async def attempt(self, key: TrialKey, tap: ModelTap, wording: Wording, talk: NextTurn | None = None) -> Record:
        """Run the agent once. The record is not yet graded, and the scratch folder is left for the graders."""
        live = tap.live
        try:
            result = await self._run(tap, self.suite.tasks[key.task], talk)
        finally:
            live.close()
            self.scheduler.budget.release(live.clock)
        record = await self.record(key, tap, wording, result)
        if record.ending == "answered":
            self._check_seen(tap)
        return record

    async def record(self, key: TrialKey, tap: ModelTap, wording: Wording, result: AgentResult) -> Record:
        """The trial as it stands, at its end or after a turn."""
        result = msgspec.structs.replace(result, marked=tuple(sorted(self._mcp.listed.union(result.marked))))
        record = record_of(key, tap, wording, result, self.seen, tapped=self.suite.settings.agent.python is not None)
        files = await self.scratch.kept(tap.live.spec.workdir)
        return msgspec.structs.replace(record, files=files) if files else record
