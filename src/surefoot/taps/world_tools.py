"""A world's tools as a Python agent gets them, in `trial.tools`."""

from functools import partial
from typing import Any

from surefoot.conditions.tool_faults import ToolError
from surefoot.models.sync_bridge import now_or_awaitable, pause
from surefoot.records import plain
from surefoot.records.guards import GuardedCall, parameters_in
from surefoot.records.world import WorldCall, WorldTool
from surefoot.taps.channel import CallWorld, RunnerChannel, current_steps, running_trial
from surefoot.taps.guarding import in_production
from surefoot.taps.pending import Refused
from surefoot.taps.tool_call import ToolUse, key_in


class TrialTool:
    """Call it with keyword arguments. Like the model, it is awaited in async code, and called plainly in sync code."""

    def __init__(self, tool: WorldTool) -> None:
        self.name = self.__name__ = tool.name
        self.description = self.__doc__ = tool.description
        self.parameters: dict[str, Any] = plain(tool.parameters)  # a JSON Schema, and the agent's own copy
        self.writes = tool.writes
        self.__annotations__ = {}  # frameworks ask for a function's type hints, which is an error without these
        self.idempotency_key = tool.idempotency_key

    def __call__(self, /, **arguments: Any) -> Any:
        return now_or_awaitable(self.run(arguments))

    async def run(self, arguments: dict[str, Any], renamed: bool = False) -> Any:
        """It acts on the world of the trial at hand, even if the agent has kept it from an earlier one."""
        trial = running_trial()
        channel = trial._channel if trial else None
        if channel is None or channel.call_world is None or not (channel.active or channel.over):
            raise RuntimeError(f"the world's tool {self.name} was called outside a trial's turn")
        channel.check()
        given = plain(arguments)
        attempt = partial(self._attempt, channel, channel.call_world, given, renamed)
        if (guards := channel.guards or in_production.get()) is None:
            return await attempt(None, None)
        schema = self.parameters if guards.guards.checks_schemas else None
        key = key_in(given, self.idempotency_key)
        call = GuardedCall(
            self.name, given, self.writes, self.idempotency_key, key, schema, parameters_in(self.parameters)
        )
        return await guards.call(call, attempt, pause, channel.note_blocked)

    async def _attempt(
        self,
        channel: RunnerChannel,
        call_world: CallWorld,
        arguments: Any,
        renamed: bool,
        key: str | None,
        guard: str | None,
    ) -> Any:
        await channel.pending.land_due()
        call = WorldCall(self.name, arguments if key is None else arguments | {self.idempotency_key: key})
        key = key_in(call.arguments, self.idempotency_key)
        use = ToolUse(
            channel, call.name, call.arguments, self.writes, current_steps(), shielded=False, key=key, guard=guard
        )
        use.for_model, use.renamed = True, renamed
        unseen = partial(_unseen, call_world, call)
        use.run_unseen = lambda: now_or_awaitable(unseen())
        try:
            use.start()
            try:
                call = await call_world(call)
            except BaseException as error:
                use.failed(error)
                raise
            if call.error is not None:
                use.failed(call.error)
                raise ToolError(call.error, 400)
            return use.returned(call.result)
        finally:
            await channel.pending.land_due()

    def __repr__(self) -> str:
        return f"TrialTool({self.name!r})"


async def _unseen(call_world: CallWorld, call: WorldCall) -> Any:
    if (call := await call_world(call)).error is not None:
        raise Refused(call.error)
    return call.result
