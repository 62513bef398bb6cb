"""An attempt in a world: reset it, let the agent work, and take its reward."""

from collections.abc import Awaitable, Callable
from functools import partial
from weakref import WeakSet

from msgspec.structs import replace

from surefoot.agents.result import AgentResult
from surefoot.errors import InputError
from surefoot.models.query import Query
from surefoot.models.wire import Reply
from surefoot.records import Record, ToolCall, TrialKey
from surefoot.runner.ledger import Ledger
from surefoot.runner.rewording import Wording
from surefoot.runner.runtime import TrialRuntime
from surefoot.runner.variation import Variation
from surefoot.suite.conversations import UserOptions
from surefoot.taps.gateway import Gateway
from surefoot.taps.live import LiveTrial
from surefoot.taps.mcp.options import WORLD, WORLD_VARIABLE
from surefoot.taps.mcp.service import McpTap, guarded
from surefoot.taps.model import ModelTap
from surefoot.worlds.host import WorldHost
from surefoot.worlds.mcp import WorldServer
from surefoot.worlds.trial import WorldError, WorldTrial

_UNUSED_TRIALS = 5  # an agent may answer some tasks without looking at its tools
_UNUSED = (
    "the agent never asked for the world's tools, so it is not playing in it. In Python, take them from `trial.tools`. "
    f"Otherwise connect an MCP client to ${WORLD_VARIABLE}, or name the variable that the agent reads its server's "
    f'address from: "mcp: {{SHOP_MCP_URL: {WORLD}}}"'
)
_ABSENT = (
    "the agent showed no sign of having the world's tools in this trial, so its reward is for doing nothing. "
    "Check its connection. If it keeps its tools between trials, have it list them in each"
)


class WorldRuntime:
    """A suite's world, for all of a runtime's trials."""

    def __init__(self, runtime: TrialRuntime, host: WorldHost, gateway: Gateway, mcp: McpTap) -> None:
        self._took_tools = False  # whether a Python agent has, in any trial
        self._took_tools_in: WeakSet[LiveTrial] = WeakSet()
        self._runtime, self._host = runtime, host
        self._server = WorldServer(mcp, host.facts.brief)
        self._unused = 0
        gateway.services[WORLD] = partial(guarded, self._server.serve)
        gateway.extra_variables[WORLD_VARIABLE] = WORLD

    async def attempt(
        self,
        key: TrialKey,
        variation: Variation,
        ledger: Ledger,
        work: Callable[[Wording, ModelTap], Awaitable[Record]],
        wording: Wording,
        tap: ModelTap,
    ) -> Record:
        """`work` runs the agent. The record is not yet graded."""
        live, task = tap.live, self._runtime.suite.tasks[key.task]
        world = WorldTrial(self._host, live, partial(self._ask, ledger), variation.world_replies)
        record = Record(
            **key._asdict(), input=wording.input, seed=live.spec.seed, started=live.started, usage=live.usage
        )
        try:
            await world.reset(task)
            if task.world_user and task.input is None:
                if (said := await world.user([])) is None:
                    raise WorldError("the world's user ended the conversation before it began")
                wording = variation.wording or self._runtime.wording(key, said)
                live.spec = replace(live.spec, input=wording.input)
            record = await work(wording, tap)
            if record.ending == "answered":
                self._require_used(tap)
                reward = await world.reward(record.answer)
                self._require_apart(world)
                if reward.value and not (world.called or self._had_tools(live, record)):
                    raise WorldError(_ABSENT)
                record = replace(record, reward=reward)
        except WorldError as error:
            record = replace(record, ending=error.ending, error=str(error))
        finally:
            printed = await world.close()
        log = f"{record.log}\n(The world printed:)\n{printed}".lstrip() if printed else record.log
        return replace(
            record, reward=record.reward or world.unrewarded(), log=log, overhead=record.overhead | ledger.overhead
        )

    async def observed(self, live: LiveTrial, result: AgentResult) -> AgentResult:
        """The agent's result with the world's tools and its state, at the trial's end or after a turn."""
        assert live.world is not None and live.spec.world is not None
        self._took_tools |= result.took_tools
        self._took_tools_in.update([live] * result.took_tools)
        result = replace(result, marked=(*result.marked, *(tool.name for tool in live.spec.world.tools)))
        try:
            return result if self._runtime.suite.settings.state else replace(result, state=await live.world.snapshot())
        except WorldError as error:
            if result.ending == "answered":  # the agent's own failure stands
                live.stop(error.ending, str(error))
            return result

    def _require_used(self, tap: ModelTap) -> None:
        """Or an agent that is wired to other tools would be scored as doing nothing, which some tasks reward."""
        suite, live = self._runtime.suite, tap.live
        if not (live.spec.world and live.spec.world.tools):
            return
        if suite.settings.agent.preset and self._server.used and live not in self._server.used_in:
            raise WorldError("the coding agent did not connect to the world, though it did in other trials")
        if self._took_tools or self._server.used:
            return
        self._unused += 1
        if self._unused >= min(_UNUSED_TRIALS, len(suite.tasks)):
            self._runtime.scheduler.halt(InputError(f"{suite.document.where(('agent',))}: {_UNUSED}."))
        raise WorldError(_UNUSED)

    def _had_tools(self, live: LiveTrial, record: Record) -> bool:
        """Of a trial in which no call reached the world. An agent that has lost its tools may go on answering."""
        names = tuple(tool.name for tool in live.spec.world.tools) if live.spec.world else ()
        if not names or live in self._took_tools_in or live in self._server.used_in:
            return True
        # It may have kept them from an earlier trial. Clients put their server's name before a tool's.
        calls = [event for event in record.events if isinstance(event, ToolCall) and event.name.endswith(names)]
        if calls:
            return all(call.fault or call.blocked for call in calls)  # or else why did none arrive?
        return any(name.endswith(names) for call in record.model_calls for name in call.tools)

    def _require_apart(self, world: WorldTrial) -> None:
        """Or one trial could pass by what another did."""
        if file := world.leak():
            problem = (
                f"the world's trials share {file} and write to it, so one sees what another did. "
                'Give each its own copy in reset(), or restore it there and set "concurrency: 1"'
            )
            self._runtime.scheduler.halt(InputError(f"{self._runtime.suite.document.where(('world',))}: {problem}."))
            raise WorldError(problem)

    async def _ask(self, ledger: Ledger, role: str, query: Query) -> Reply:
        suite = self._runtime.suite
        user = suite.settings.user
        model = suite.settings.judge if role == "judge" else user.model if isinstance(user, UserOptions) else None
        if model is None:
            key = "judge: MODEL" if role == "judge" else "user: {model: MODEL}"
            error = InputError(
                f'{suite.document.where(("world",))}: the world asks a model as its {role}. Add "{key}".'
            )
            self._runtime.scheduler.halt(error)
            raise error
        return await ledger.for_our_calls(self._runtime.model_client).ask(
            model, replace(query, model=None), partial(ledger.add_overhead, role)
        )
