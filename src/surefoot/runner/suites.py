"""Finding the suite that goes with a command, or with a stored run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from surefoot.errors import InputError
from surefoot.records import Run
from surefoot.runner.resume import stored_overrides
from surefoot.suite import Overrides, Suite, load_suite
from surefoot.suite.load import DEFAULT_FILE

SuiteSource = Path | str | Mapping[str, Any]  # a file, its folder, or its keys


def suite_of(
    run: Run, source: SuiteSource | None, overrides: Overrides | None = None, *, to_grade: bool = True
) -> Suite:
    """The suite named, or else the one that the run was made from, with the flags that the run had."""
    if source is None:
        own = Path(run.suite or DEFAULT_FILE)
        if run.source != "import" and not (run.suite and own.exists()):
            why = f"its suite {own} is gone" if run.suite else "its suite was not a file"
            raise InputError(f"run {run.id} needs a suite, and {why}. Name one.")
        source = own.relative_to(Path.cwd()) if own.is_relative_to(Path.cwd()) else own
    return load_suite(source, stored_overrides(run, overrides or Overrides()), to_grade=to_grade)


def open_suite(source: SuiteSource | None, overrides: Overrides) -> Suite:
    return load_suite(DEFAULT_FILE if source is None else source, overrides)
