"""Graders and rules that are the user's own functions of (task, record).

The function, sync or async, gets copies of the task and the record. `record.output` is the whole output, and
`record.answer` is without reasoning.

| | Passes, or is kept | Fails, or is broken |
|---|---|---|
| Grader | `True`, `(True, why)`, a passing `Grade` | `False`, `(False, why)`, a failing `Grade`, a failed `assert` |
| Rule | `True` | `False`, a text that says what happened, a failed `assert` |

Anything else gives no verdict: `None`, a number, an exception or a timeout. To give a score as well, return
`surefoot.Grade("", passed, score=0.7)`.

A suite's functions run together in a process of their own. So their files are imported twice, and they cannot see a
variable that the agent changes. A function that plainly reads one is refused: use `record.state`. At a timeout the
process is killed, and each call that was in flight is made again, alone.

Functions run in Surefoot's own process if they may share variables with code there. That is so with a `shared` agent,
with the `state` of a command or HTTP agent, and for functions and modules of a program that calls Surefoot. There, even
Ctrl-C cannot stop a match that is stuck in `re`, unless the function reads only constants and helpers of its module.
Use the `regex` package and its `timeout` instead.
"""

import asyncio
import inspect
import math
import pickle
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from threading import Thread
from typing import Annotated, Any, ClassVar, Self, TypeVar, cast
from weakref import WeakKeyDictionary, WeakValueDictionary

import cloudpickle
from msgspec import Meta
from msgspec.structs import replace

from surefoot.errors import OptionError, describe
from surefoot.files.options import convert
from surefoot.graders.base import Grader, Judge, Load, NoVerdict, Rule, Verdict, brief
from surefoot.graders.isolation import CannotIsolate, Isolation
from surefoot.graders.purity import is_pure_matcher
from surefoot.records import Grade, Record, Task, plain
from surefoot.records.coverage import RuleTools
from surefoot.records.values import truth

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])
_Function = Annotated[Any, Meta(extra_json_schema={"type": "string"}, description="file.py:function")]
_Seconds = Annotated[float, Meta(gt=0)]


class PythonGrader(Grader, frozen=True, kw_only=True):
    """A function of (task, record) that returns a bool, (bool, reason) or a Grade, or fails an assert."""

    function: _Function  # the function, as `file.py:name`
    seconds: _Seconds = 300.0  # the time limit of a call

    shorthand: ClassVar[str | None] = "function"
    slow: ClassVar[bool] = True
    needs_expected: ClassVar[bool] = False
    needs_output: ClassVar[bool] = False

    def prepared(self, load: Load) -> Self:
        function = _loaded(self.function, load, "function")
        return replace(self, function=function, name=self.name or _name(function))

    def answer_of(self, task: Task, output: Any) -> Any:
        return output  # the user's code has both, and may be checking the reasoning

    async def verdict(self, task: Task, record: Record, judge: Judge | None) -> Verdict:
        return await _check(self.function, _verdict, task, record, self.seconds)


class PythonRule(Rule, frozen=True, kw_only=True):
    """A function of (task, record) that returns True if the rule is kept, and else False or what happened."""

    python: _Function  # the function, as `file.py:name`
    seconds: _Seconds = 300.0  # the time limit of a call

    slow: ClassVar[bool] = True

    def prepared(self, load: Load) -> Self:
        return replace(self, python=_loaded(self.python, load, "python"))

    def default_name(self) -> str:
        return _name(self.python)

    def tools(self) -> RuleTools | None:
        """A function that reads the tool calls would find nothing wrong where none can be seen."""
        return RuleTools() if _reads_calls(self.python, set()) else None

    async def breach(self, task: Task, record: Record, judge: Judge | None) -> str | None:
        return await _check(self.python, _breach, task, record, self.seconds)


@dataclass(eq=False)
class PluginMethod:
    """A plugin's `grade` or `check` with its options, as a function of (task, record)."""

    cls: Any  # in the graders' process, its reference
    name: str
    options: dict[str, Any]

    def __call__(self, task: Task, record: Record) -> Any:
        cls: Any = _imported[self.cls] if isinstance(self.cls, str) else self.cls
        return getattr(convert(self.options, cls), self.name)(task, record)

    @property
    def __code__(self) -> Any:
        return getattr(getattr(self.cls, self.name), "__code__", None)


def _verdict(result: Any) -> Verdict:
    if isinstance(result, Grade):
        if result.passed is None:
            raise NoVerdict(result.reason or "the function gave no verdict")
        if (passed := truth(result.passed)) is not None:
            score = float(result.score) if result.score is not None and math.isfinite(result.score) else None
            picture = result.picture if isinstance(result.picture, bytes) else None
            return Verdict(passed, plain(str(result.reason)), score, picture)
    elif isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], str):
        if (passed := truth(result[0])) is not None:
            return Verdict(passed, plain(result[1]))
    elif (passed := truth(result)) is not None:
        return Verdict(passed)
    raise NoVerdict(f"the function returned {_shown(result)}. Return True, False, (bool, reason) or a Grade.")


def _breach(result: Any) -> str | None:
    if isinstance(result, str) and result.strip():
        return str(plain(result))
    if isinstance(result, Grade) and result.passed is False:
        return str(plain(result.reason))
    if (kept := truth(result)) is not None:
        return None if kept else "the function returned False"
    raise NoVerdict(
        f"the function returned {_shown(result)}. Return True if the rule is kept, and else False or what happened."
    )


class _Functions:
    """The functions that one suite has loaded, and the process in which they run unless they must run in this one."""

    def __init__(self, load: Any) -> None:
        self._load = load
        self._references: list[str] = []
        self.isolation = Isolation(self._setup)

    def add(self, function: Callable[..., Any], target: Any) -> None:
        if isinstance(target, str):
            self._references.append(target)
        with suppress(TypeError):  # some callable objects cannot be keys
            _origins[function] = self, target if isinstance(target, str) else None

    def _is_shared(self) -> bool:
        return not hasattr(self._load, "is_shared") or self._load.is_shared()

    def _setup(self) -> bytes:
        return pickle.dumps(partial(_import, *(() if self._is_shared() else (self._load, self._references))))

    def work(self, function: Callable[..., Any], reference: str | None, *arguments: Any) -> bytes:
        """A call as the other process takes it: of the function that it has imported, or else of a copy."""
        try:
            if reference is not None and not self._is_shared():
                target: str | PluginMethod = reference
                if isinstance(function, PluginMethod):
                    target = PluginMethod(reference, function.name, function.options)
                return pickle.dumps(partial(_call, target, *arguments))
            if is_pure_matcher(function):
                return _by_value(function, partial(_call, function, *arguments))
        except Exception as error:  # tasks given from Python can hold anything
            raise CannotIsolate from error
        raise CannotIsolate


_suites: WeakValueDictionary[Load, _Functions] = WeakValueDictionary()
_origins: WeakKeyDictionary[Callable[..., Any], tuple[_Functions, str | None]] = WeakKeyDictionary()
_imported: dict[str, Callable[..., Any]] = {}  # in the graders' process, by reference


def _origin(function: Callable[..., Any]) -> tuple[_Functions, str | None]:
    try:
        return _origins[function]
    except (KeyError, TypeError):
        raise CannotIsolate from None


async def _import(load: Load | None = None, references: Iterable[str] = ()) -> None:
    _imported.update({reference: load(reference) for reference in references if load})


def _by_value(function: Callable[..., Any], work: object) -> bytes:
    module = sys.modules.get(function.__module__)
    if module is None or module.__name__ in cloudpickle.list_registry_pickle_by_value():
        return bytes(cloudpickle.dumps(work))
    cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(work))
    finally:
        cloudpickle.unregister_pickle_by_value(module)


def _loaded(target: Any, load: Load, option: str) -> Callable[..., Any]:
    if not isinstance(target, str) and not callable(target):
        raise OptionError("expected a function. Write it as file.py:function.", option)
    try:
        function = load(target)
    except OptionError as error:
        raise error.under(option) from None
    try:
        inspect.signature(function).bind("task", "record")
    except TypeError:
        raise OptionError(
            f"{_name(function)} must take two arguments. Define it with (task, record).", option
        ) from None
    except ValueError:
        pass  # a compiled function may have no signature to check
    return isolated(function, target, load)


def isolated(function: F, target: Any, load: Load) -> F:
    """The function, noted as one that the graders' process can import by `target`."""
    _suites.setdefault(load, _Functions(load)).add(function, target)
    return function


def _reads_calls(function: Any, seen: set[int]) -> bool:
    """By its own code, or that of a function of its module which it uses."""
    while isinstance(function, partial):
        function = function.func
    function = inspect.unwrap(function)
    if not hasattr(function, "__code__"):
        function = type(function).__call__
    if id(function) in seen:
        return False
    seen.add(id(function))
    names, module = _names(getattr(function, "__code__", None)), getattr(function, "__globals__", {})
    used = [module.get(name) for name in names]
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):  # it is still empty
            used.append(cell.cell_contents)
    helpers = (each for each in used if inspect.isfunction(each) and each.__module__ == module.get("__name__"))
    return not names.isdisjoint(("tool_calls", "own_calls", "ToolCall")) or any(_reads_calls(h, seen) for h in helpers)


def _names(code: Any) -> set[str]:
    if not inspect.iscode(code):
        return set()
    return set(code.co_names).union(*map(_names, code.co_consts))


def _name(function: Any) -> str:
    name = str(getattr(function, "__name__", "python"))
    return name if name.isidentifier() else "python"


def _shown(result: Any) -> str:
    return "None" if result is None else brief(plain(result))


async def _check(function: Any, read: Callable[[Any], T], task: Task, record: Record, seconds: float) -> T:
    """What `read` makes of the function's result, within the time allowed. It gets copies, which it may alter."""
    try:
        with suppress(CannotIsolate):
            suite, reference = _origin(function)
            work = suite.work(function, reference, read, task, record)
            return cast(T, await _in_thread(partial(suite.isolation.run, work, seconds)))
        async with asyncio.timeout(seconds):
            return await _call(function, read, deepcopy(task), deepcopy(record))
    except TimeoutError:
        raise NoVerdict(f"the function took over {seconds:g} s") from None


async def _call(target: Any, read: Callable[[Any], T], task: Task, record: Record) -> T:
    """A failed assert is read as a failing Grade."""
    function = _imported[target] if isinstance(target, str) else target
    try:
        result = await _in_thread(partial(function, task, record))
        result = await result if inspect.isawaitable(result) else result
    except AssertionError as error:
        result = Grade("", False, str(error) or "an assert failed")
    except (asyncio.CancelledError, KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # sys.exit() in a grader must not end the run
        raise NoVerdict(describe(error)) from error
    return read(result)


async def _in_thread(work: Callable[[], Any]) -> Any:
    """Unlike asyncio.to_thread, on a daemon thread: a function that never returns must not keep the process alive."""
    future: Future[tuple[Any, BaseException | None]] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result((work(), None))
            except BaseException as error:
                future.set_result((None, error))

    Thread(target=copy_context().run, args=(run,), daemon=True).start()
    result, error = await asyncio.wrap_future(future)
    if error is not None:
        raise error
    return result
