"""Graders and rules that are the user's own functions of (task, record)."""

import asyncio
import inspect
import math
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from copy import deepcopy
from threading import Thread
from typing import Annotated, Any, ClassVar, Self

from msgspec import Meta
from msgspec.structs import replace

from surefoot.errors import OptionError, describe
from surefoot.graders.base import Grader, Judge, Load, NoVerdict, Rule, Verdict, brief
from surefoot.records import Grade, Record, Task, plain
from surefoot.records.coverage import RuleTools

_Function = Annotated[Any, Meta(extra_json_schema={"type": "string"}, description="file.py:function")]
_Seconds = Annotated[float, Meta(gt=0)]


class PythonGrader(Grader, frozen=True, kw_only=True):
    """A function of (task, record) that returns a bool, (bool, reason) or a Grade, or fails an assert."""

    function: _Function
    seconds: _Seconds = 300.0

    shorthand: ClassVar[str | None] = "function"
    slow: ClassVar[bool] = True
    needs_output: ClassVar[bool] = False

    def prepared(self, load: Load) -> Self:
        function = _loaded(self.function, load, "function")
        return replace(self, function=function, name=self.name or _name(function))

    def check_task(self, task: Task) -> str | None:
        return None

    async def verdict(self, task: Task, record: Record, judge: Judge | None) -> Verdict:
        result = await _call(self.function, task, record, self.seconds)
        if isinstance(result, Grade):
            if result.passed is None:
                raise NoVerdict(result.reason or "the function gave no verdict")
            if (passed := _truth(result.passed)) is not None:
                score = float(result.score) if result.score is not None and math.isfinite(result.score) else None
                picture = result.picture if isinstance(result.picture, bytes) else None
                return Verdict(passed, plain(str(result.reason)), score, picture)
        elif isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], str):
            if (passed := _truth(result[0])) is not None:
                return Verdict(passed, plain(result[1]))
        elif (passed := _truth(result)) is not None:
            return Verdict(passed)
        raise NoVerdict(f"the function returned {_shown(result)}. Return True, False, (bool, reason) or a Grade.")


class PythonRule(Rule, frozen=True, kw_only=True):
    """A function of (task, record) that returns True if the rule is kept, and else False or what happened."""

    python: _Function
    seconds: _Seconds = 300.0

    slow: ClassVar[bool] = True

    def prepared(self, load: Load) -> Self:
        return replace(self, python=_loaded(self.python, load, "python"))

    def default_name(self) -> str:
        return _name(self.python)

    def tools(self) -> RuleTools | None:
        """A function that reads the tool calls would find nothing wrong where none can be seen."""
        return RuleTools() if "tool_calls" in _names(getattr(self.python, "__code__", None)) else None

    async def breach(self, task: Task, record: Record, judge: Judge | None) -> str | None:
        result = await _call(self.python, task, record, self.seconds)
        if isinstance(result, str) and result.strip():
            return str(plain(result))
        if isinstance(result, Grade) and result.passed is False:
            return str(plain(result.reason))
        if (kept := _truth(result)) is not None:
            return None if kept else "the function returned False"
        raise NoVerdict(
            f"the function returned {_shown(result)}. Return True if the rule is kept, and else False or what happened."
        )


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
    return function


def _names(code: Any) -> set[str]:
    return (
        {*code.co_names, *(name for inner in code.co_consts for name in _names(inner))}
        if inspect.iscode(code)
        else set()
    )


def _name(function: Any) -> str:
    name = str(getattr(function, "__name__", "python"))
    return name if name.isidentifier() else "python"


def _shown(result: Any) -> str:
    return "None" if result is None else brief(plain(result))


def _truth(value: Any) -> bool | None:
    """A bool, Python's or numpy's. Nothing else is taken for one: 0.2 and "no" are truthy."""
    is_numpy = type(value).__module__ == "numpy" and type(value).__name__ in ("bool", "bool_")
    return bool(value) if isinstance(value, bool) or is_numpy else None


async def _call(function: Callable[..., Any], task: Task, record: Record, seconds: float) -> Any:
    """The function's result, with a failed assert as a failing Grade. It gets copies, which it may alter."""
    limit = asyncio.timeout(seconds)
    try:
        async with limit:
            result, error = await _in_thread(lambda: function(deepcopy(task), deepcopy(record)))
            if error is not None:
                raise error
            return await result if inspect.isawaitable(result) else result
    except AssertionError as error:
        return Grade("", False, str(error) or "an assert failed")
    except (asyncio.CancelledError, KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # sys.exit() in a grader must not end the run
        raise NoVerdict(f"the function took over {seconds:g} s" if limit.expired() else describe(error)) from error


async def _in_thread(work: Callable[[], Any]) -> tuple[Any, BaseException | None]:
    """Unlike asyncio.to_thread, on a daemon thread: a function that never returns must not keep the process alive."""
    future: Future[tuple[Any, BaseException | None]] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result((work(), None))
            except BaseException as error:
                future.set_result((None, error))

    Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return await asyncio.wrap_future(future)
