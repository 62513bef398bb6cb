"""The `surefoot` marker for pytest: repeat a test, and judge its pass rate as `surefoot gate` would.

pytest loads this module in every project where Surefoot is installed, so it imports nothing but pytest. The rest is
imported only if a selected test is marked.
"""

from __future__ import annotations

import pytest

MARKER = "surefoot"


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{MARKER}(accuracy, max_trials=200): repeat the test until its pass rate is shown to be that high"
    )


@pytest.hookimpl(trylast=True)  # after tests are deselected
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    marked = {item: mark for item in items if (mark := item.get_closest_marker(MARKER))}
    if not marked:
        return
    from surefoot.errors import InputError
    from surefoot.pytest_plugin.marker import read_marker
    from surefoot.pytest_plugin.repeater import Repeater

    try:
        config.pluginmanager.register(Repeater({item: read_marker(item, mark) for item, mark in marked.items()}))
    except InputError as error:
        if not hasattr(config, "workerinput"):
            raise pytest.UsageError(str(error)) from None
        items.clear()  # from an xdist worker, a usage error would be shown as a crash
        config.hook.pytest_collectreport(report=pytest.CollectReport(MARKER, "failed", str(error), []))


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """A failure shows its own figures. These are those of the passes."""
    passed = terminalreporter.stats.get("passed", [])
    lines = [f"{report.nodeid}: {report.surefoot}" for report in passed if hasattr(report, "surefoot")]
    if lines:
        terminalreporter.section(MARKER)
        for line in lines:
            terminalreporter.line(line)
