"""The tool tap for Python functions: `@surefoot.tool`."""

import functools
import inspect
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast, overload
from weakref import WeakSet

from surefoot.errors import OptionError, suggest
from surefoot.models.sync_bridge import pause, run_to_end
from surefoot.models.tools import Tool, describe_tool, from_schema, signature_of
from surefoot.models.wire.base import parsed
from surefoot.records import as_text, plain
from surefoot.records.guards import GuardDecision, GuardedCall
from surefoot.records.world import WorldTool
from surefoot.taps.channel import announce_tool, current_channel, current_steps, running_trial
from surefoot.taps.guarding import AgentGuards, Blocked, in_process, in_production
from surefoot.taps.tool_call import ToolUse, key_in
from surefoot.taps.world_tools import TrialTool

F = TypeVar("F", bound=Callable[..., Any])

# The tool that is running. What it gets from another tool is its own affair: recorded, but never disturbed.
_in_tool: "ContextVar[TappedTool | None]" = ContextVar("surefoot_in_tool", default=None)
MARK = "__surefoot_tool__"
_CONTEXTS = ("RunContext", "RunContextWrapper", "ToolContext", "ToolRuntime", "Trial")
_FRAMEWORKS = ("google.adk.", "mcp.", "fastmcp.", "llama_index.", "workflows.", "strands.")
_marked: "WeakSet[TappedTool]" = WeakSet()


@dataclass(frozen=True, eq=False)
class TappedTool:
    function: Callable[..., Any]
    name: str
    writes: bool
    signature: inspect.Signature
    hidden: frozenset[str] = frozenset()  # parameters that a framework fills in, and no model sees
    packed: str | None = None  # the one parameter that holds all the arguments, as a mapping or as JSON
    part_of: Any = None  # the framework's tool, whose async function may call its sync one
    idempotency_key: str | None = None  # the parameter that holds one

    def __post_init__(self) -> None:
        self.check_key(self.idempotency_key)
        _marked.add(self)
        announce_tool(self.name)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A notebook's tools reach a worker as pickles."""
        vars(self).update(state)
        _marked.add(self)

    def check_key(self, key: str | None) -> None:
        parameters = self.signature.parameters
        takes_any = self.packed or any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        if key is not None and not (isinstance(key, str) and (takes_any or key in parameters)):
            remedy = suggest(str(key), list(parameters)) if parameters else "Add one."
            raise OptionError(f'the tool "{self.name}" has no parameter "{key}" to be its idempotency key. {remedy}')

    def forget(self) -> None:
        _marked.discard(self)

    def begin(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], loop: "_LoopCall | None", guard: str | None = None
    ) -> ToolUse | None:
        channel = current_channel()
        outer = _in_tool.get()
        if channel is None or (outer and outer is not self and outer.part_of is self.part_of is not None):
            return None
        channel.check()
        shielded = outer is not None and loop is None
        arguments = self.arguments(args, kwargs)
        use = ToolUse(
            channel, self.name, arguments, self.writes, current_steps(), shielded, key=self.key(arguments), guard=guard
        )
        if use.defers:
            use.run_unseen = functools.partial(self._unseen, args, kwargs)
        if loop is not None:
            use.for_model, use.renamed = True, loop.renamed
        return use

    def key(self, arguments: Any) -> str | None:
        """The parameter's default is no key: it may stand for "make one up"."""
        if (key := key_in(arguments, self.idempotency_key)) is None:
            return None
        parameter = self.signature.parameters.get(str(self.idempotency_key))
        has_default = parameter is not None and parameter.default is not parameter.empty
        return None if parameter and has_default and key == str(plain(parameter.default)) else key

    def _unseen(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        _in_tool.set(self)  # in the pending write's own copy of the context
        return self.function(*args, **kwargs)

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """As the transcript has them: plain, and by name."""
        try:
            given, parameters = kwargs, self.signature.parameters
            if args or list(kwargs) != list(parameters):  # binding is slow, and a model mostly names them all
                bound = self.signature.bind(*args, **kwargs)
                bound.apply_defaults()
                given = bound.arguments
            arguments: dict[str, Any] = {}
            for name, value in given.items():
                if given is not kwargs and parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
                    arguments |= value
                elif name not in ("self", "cls") and name not in self.hidden and not _is_framework_context(value):
                    arguments[name] = value
        except TypeError:  # the call itself will raise it
            arguments = {"args": args, **kwargs}
        if self.packed in arguments:
            packed = arguments[self.packed]
            if isinstance(unpacked := parsed(packed) if isinstance(packed, str) else packed, dict):
                return plain(unpacked)
        return plain(arguments)

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any], loop: "_LoopCall | None" = None) -> Any:
        if (guards := self._guards(args, kwargs)) is None:
            return self._attempt(args, kwargs, loop)

        async def attempt(key: str | None, guard: str | None) -> Any:
            return self._attempt(*self._with_key(args, kwargs, key), loop, guard)

        return run_to_end(guards.call(self._for_guards(guards, args, kwargs), attempt, _sleep, _on_block()))

    async def call_async(self, args: tuple[Any, ...], kwargs: dict[str, Any], loop: "_LoopCall | None" = None) -> Any:
        if (guards := self._guards(args, kwargs)) is None:
            return await self._attempt_async(args, kwargs, loop)

        async def attempt(key: str | None, guard: str | None) -> Any:
            return await self._attempt_async(*self._with_key(args, kwargs, key), loop, guard)

        return await guards.call(self._for_guards(guards, args, kwargs), attempt, pause, _on_block())

    def _guards(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> AgentGuards | None:
        """A tool that another calls is guarded too, unless it is only the other half of the same framework's tool."""
        channel, outer = current_channel(), _in_tool.get()
        if outer and outer is not self and outer.part_of is self.part_of is not None:
            return None
        if channel is not None:
            channel.check()
        if guards := (channel and channel.guards) or in_production.get():
            return guards
        # In a trial with no channel, the state is being set up or closed.
        in_use = channel.guards_in_use if channel else in_process if in_process and not running_trial() else {}
        for file in list(in_use.values()):
            if decision := file.outside(self.name):
                if channel is not None:
                    channel.note_blocked(GuardedCall(self.name, self.arguments(args, kwargs), self.writes), decision)
                raise Blocked(str(decision.reason), str(decision.guard))
        return None

    def _for_guards(self, guards: AgentGuards, args: tuple[Any, ...], kwargs: dict[str, Any]) -> GuardedCall:
        arguments, schema = self.arguments(args, kwargs), None
        if guards.guards.checks_schemas and not self.packed:
            # Python itself refuses a call that lacks an argument, and a default of None need not fit its hint.
            schema = describe_tool(self.function).spec.parameters
            given = {name: own for name, own in schema["properties"].items() if arguments.get(name) is not None}
            schema = schema | {"properties": given, "required": []}
        parameters = self.signature.parameters
        takes_any = self.packed or any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        names = None if takes_any else list(parameters)
        return GuardedCall(self.name, arguments, self.writes, self.idempotency_key, self.key(arguments), schema, names)

    def _with_key(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], key: str | None
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        name = self.idempotency_key
        if key is None or name is None:
            return args, kwargs
        if name not in self.signature.parameters and not self.packed:
            return args, kwargs | {name: key}
        bound = self.signature.bind_partial(*args, **kwargs)
        if not self.packed:
            bound.arguments[name] = key
        elif isinstance(packed := bound.arguments[self.packed], str):
            bound.arguments[self.packed] = as_text(parsed(packed or "{}") | {name: key})
        else:
            bound.arguments[self.packed] = {**packed, name: key}
        return bound.args, bound.kwargs

    def _attempt(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], loop: "_LoopCall | None", guard: str | None = None
    ) -> Any:
        use = self.begin(args, kwargs, loop, guard)
        if use is None:
            with self._running():
                return self.function(*args, **kwargs)
        try:
            use.start()
            try:
                with self._running():
                    result = use.settled(self.function(*args, **kwargs))
            except BaseException as error:
                use.failed(error)
                raise
            return use.returned(result)
        finally:
            if use.pending.waiting() and _in_tool.get() is None:
                use.pending.land_now()

    @contextmanager
    def _running(self) -> Iterator[None]:
        token = _in_tool.set(self)
        try:
            yield
        finally:
            _in_tool.reset(token)

    async def _attempt_async(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], loop: "_LoopCall | None", guard: str | None = None
    ) -> Any:
        await _land_due()  # what a sync call had to leave
        use = self.begin(args, kwargs, loop, guard)
        if use is None:
            with self._running():
                return await self.function(*args, **kwargs)
        try:
            use.start()
            try:
                with self._running():
                    result = use.settled(await self.function(*args, **kwargs))
            except BaseException as error:
                use.failed(error)
                raise
            return use.returned(result)
        finally:
            await _land_due()


async def _sleep(seconds: float) -> None:
    time.sleep(seconds)  # a sync tool cannot wait in any other way


def _on_block() -> Callable[[GuardedCall, GuardDecision], None] | None:
    return channel.note_blocked if (channel := current_channel()) else None


async def _land_due() -> None:
    """Never in the middle of another tool, which may hold a lock that the write needs."""
    if _in_tool.get() is None and (channel := current_channel()):
        await channel.pending.land_due()


@dataclass(frozen=True)
class _LoopCall:
    """A call that our tool loop makes for a model."""

    renamed: bool


def _is_framework_context(value: Any) -> bool:
    """Agent frameworks pass tools an object that holds the whole run, clients and keys included."""
    if type(value) in (str, int, float, bool, list):
        return False
    if type(value) is dict:
        return "configurable" in value and "recursion_limit" in value  # LangChain's RunnableConfig
    return any(
        kind.__name__ in _CONTEXTS or (kind.__name__.endswith("Context") and kind.__module__.startswith(_FRAMEWORKS))
        for kind in type(value).__mro__
    )


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, writes: bool = True, name: str | None = None, idempotency_key: str | None = None) -> Callable[[F], F]: ...
def tool(
    function: F | None = None, /, *, writes: bool = True, name: str | None = None, idempotency_key: str | None = None
) -> F | Callable[[F], F]:
    """Record a function's calls in a trial, and expose them to its condition. Outside one it is unchanged.

    Say `writes=False` if calling it twice does no harm. `idempotency_key` names a parameter, if the function sees to
    it that calls with the same value take effect once.
    """

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        tapped = TappedTool(function, name or function.__name__, writes, signature, idempotency_key=idempotency_key)

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return tapped.call(args, kwargs)

        async def async_wrapper(*args: Any, **kwargs: Any) -> Any:
            return await tapped.call_async(args, kwargs)

        chosen = functools.wraps(function)(async_wrapper if inspect.iscoroutinefunction(function) else wrapper)
        chosen.__name__ = tapped.name
        setattr(chosen, MARK, (tapped, chosen))
        return cast(F, chosen)

    return decorate if function is None else decorate(function)


def marked_tools(*, among_suites: bool = False) -> set[str]:
    """The names of the tools that are marked in this process.

    Where several suites have been loaded, only the last one's modules are in `sys.modules`, and only theirs count.
    """

    def is_current(function: Any) -> bool:
        module = sys.modules.get(getattr(function, "__module__", ""))
        return module is not None and vars(module) is getattr(inspect.unwrap(function), "__globals__", vars(module))

    return {tapped.name for tapped in list(_marked) if not among_suites or is_current(tapped.function)}


def _is_marked_inside(function: Any) -> bool:
    """One that the suite marks before it is made has the mark in its code."""
    return inspect.isfunction(function) and any(hasattr(each, MARK) for each in function.__code__.co_consts)


def as_model_tool(function: Callable[..., Any] | WorldTool) -> Tool:
    """A function, decorated or not, as the tool loop offers it to a model in the current trial."""
    if isinstance(function, WorldTool):  # a world describes it to its own model, and runs the calls itself
        function = TrialTool(function)
    if isinstance(function, TrialTool):
        described = from_schema(function.name, function.description, function.parameters, function)
    else:
        described = describe_tool(function)
    channel = current_channel()
    if channel is None and not in_process:
        return described
    parameters = described.parameters
    if channel is not None and channel.reshaper is not None:
        shown = channel.reshaper.parameters(list(parameters))
        parameters = {shown[name]: parameter for name, parameter in parameters.items()}
    loop = _LoopCall(renamed=list(parameters) != list(described.parameters))
    if isinstance(function, TrialTool):
        return replace(described, parameters=parameters, call=lambda **kwargs: function.run(kwargs, loop.renamed))

    tapped, wrapper = getattr(getattr(function, "func", function), MARK, (None, None))
    if tapped is None and not _is_marked_inside(function):
        tapped = TappedTool(function, described.name, True, signature_of(function))
    elif tapped is None or wrapper is not getattr(function, "__func__", function):
        # The user's own wrapper, such as a retry, stands around the tap, and must not be skipped.
        return Tool(described.name, described.description, described.parameters, described.definitions, function)
    owner = (function.__self__,) if wrapper is not None and inspect.ismethod(function) else ()
    call = tapped.call_async if inspect.iscoroutinefunction(tapped.function) else tapped.call
    return Tool(
        described.name,
        described.description,
        parameters,
        described.definitions,
        lambda **kwargs: call(owner, kwargs, loop),
    )
