"""One trial of a test: its setup, call and teardown, with nothing reported.

pytest has no public way to run a test twice, so every use of its private attributes is kept in this module.
"""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import Any, Literal, NamedTuple

import pytest

from surefoot.errors import ModelError, SurefootError, Unfinished
from surefoot.records.trial import Outcome
from surefoot.records.values import truth

When = Literal["setup", "call", "teardown"]


class UnreadableResult(Exception):
    """The test returned something, such as a score or a coroutine, that says neither pass nor fail."""


class Phase(NamedTuple):
    call: pytest.CallInfo[Any]
    report: pytest.TestReport

    @property
    def error(self) -> BaseException | None:
        """Not the report's outcome, which an xfail marker changes."""
        return self.call.excinfo.value if self.call.excinfo else None


class TestTrial(NamedTuple):
    outcome: Outcome | Literal["skipped"]
    setup: Phase
    cause: Phase  # the phase that settled the outcome


def run_phase(item: pytest.Item, when: When, action: Callable[[], object]) -> Phase:
    call = pytest.CallInfo.from_call(action, when, reraise=(pytest.exit.Exception, KeyboardInterrupt))
    return Phase(call, item.ihook.pytest_runtest_makereport(item=item, call=call))


def run_trial(item: pytest.Item) -> TestTrial:
    _renew(item)
    hooks = item.ihook
    setup = run_phase(item, "setup", lambda: hooks.pytest_runtest_setup(item=item))
    body = setup if setup.error else run_phase(item, "call", lambda: _call(item))
    # With the parent as what comes next, only the function's own fixtures are torn down.
    teardown = run_phase(item, "teardown", lambda: hooks.pytest_runtest_teardown(item=item, nextitem=item.parent))
    # A plugin for soft assertions fails the report, and may raise nothing. So does a strict xfail, for a pass.
    if not body.error and body.report.failed and not str(body.report.longrepr).startswith("[XPASS(strict)]"):
        return TestTrial("failed", setup, body)
    cause = teardown if teardown.error and not body.error else body
    if cause.error is None:
        return TestTrial("passed", setup, cause)
    if isinstance(cause.error, pytest.skip.Exception | pytest.xfail.Exception):
        return TestTrial("skipped", setup, cause)
    unscored = cause.report.when != "call" or _is_outage(cause.error) or isinstance(cause.error, UnreadableResult)
    return TestTrial("unscored" if unscored else "failed", setup, cause)


def _call(item: Any) -> None:
    """pytest ignores what a test returns, so the test is wrapped to make that count."""
    test, begun = item.obj, []

    @wraps(test)
    def checked(*args: Any, **kwargs: Any) -> None:
        _check(test(*args, **kwargs))

    @wraps(test)
    async def awaited(*args: Any, **kwargs: Any) -> None:
        begun.append(True)
        _check(await test(*args, **kwargs))

    if not inspect.isasyncgenfunction(test):  # pytest refuses that itself
        item.obj = awaited if inspect.iscoroutinefunction(test) else checked
        if hasattr(item, "addSubTest"):  # unittest looks an async test up by its name
            setattr(item.instance, item.name, item.obj)
    try:
        item.ihook.pytest_runtest_call(item=item)
    finally:
        item.obj = test
    if inspect.iscoroutinefunction(test) and not begun:
        raise UnreadableResult("the test is async, and nothing awaited it")


def _check(result: object) -> None:
    __tracebackhide__ = True
    passed = True if result is None else truth(result)
    if passed is None:
        if inspect.iscoroutine(result):
            result.close()
        raise UnreadableResult(f"the test returned a {type(result).__name__}, which is no verdict. Use assert")
    if not passed:
        raise AssertionError("the test returned False")


def finish(item: Any, nextitem: pytest.Item | None) -> Phase:
    """Tear down the wider fixtures that the next test does not share."""
    capture = item.config.pluginmanager.get_plugin("capturemanager")

    def tear_down() -> None:
        with capture.item_capture("teardown", item) if capture else nullcontext():
            item.session._setupstate.teardown_exact(nextitem)

    phase = run_phase(item, "teardown", tear_down)
    item._request, item.funcargs = False, None
    return phase


def _renew(item: Any) -> None:
    item._initrequest()
    item._report_sections.clear()
    if item.cls is not None:  # a new instance of the class
        vars(item).pop("_instance", None)
        item._obj = None
    if hasattr(item, "addSubTest"):  # unittest: a failed subtest fails the trial, and is not reported by itself
        item._excinfo = None
        item.addSubTest = lambda case, _, error: item.addFailure(case, error) if isinstance(error, tuple) else None


def _is_outage(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(map(_is_outage, error.exceptions))
    if isinstance(error, ModelError):
        return error.kind != "rejected"
    return isinstance(error, SurefootError) and error.exit_code == Unfinished.exit_code
