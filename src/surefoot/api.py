"""Running suites and reading results from Python. Everything here also works inside a notebook."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from surefoot.errors import InputError
from surefoot.metrics import build_profile
from surefoot.records import Profile, Record, Run
from surefoot.runner.progress import Observer
from surefoot.store import Store
from surefoot.studies.align.notices import judge_checks, with_notices

SuiteSource = Path | str | Mapping[str, Any]
StorePath = Path | str | None


def run(
    suite: SuiteSource | None = None,
    *,
    name: str | None = None,
    repeats: int | None = None,
    limit: int | None = None,
    model: str | None = None,
    params: Mapping[str, Any] | None = None,
    resume: str | bool = False,
    cluster: str | None = None,
    store: StorePath = None,
    progress: bool = True,
) -> Profile:
    """Run a suite and give its profile.

    `suite` is a file, or a mapping with the same keys, in which the agent, state, graders and rules may be
    functions. If the run stops early, the profile's first warning says why.
    """
    from surefoot.runner.event_loop import block_on
    from surefoot.runner.run_suite import run_suite
    from surefoot.runner.suites import open_suite
    from surefoot.suite import Overrides

    overrides = Overrides(repeats=repeats, limit=limit, model=model, params=dict(params or {}), cluster=cluster)
    loaded, earlier = open_suite(suite, overrides, name or "latest" if resume is True else resume or None, store)
    with Store(store) as opened, _observer(progress) as observer:
        finish = block_on(run_suite(loaded, opened, name, earlier, observer))
        return finished_profile(opened, *finish)


def regrade(
    run: str = "latest", suite: SuiteSource | None = None, *, store: StorePath = None, progress: bool = True
) -> Profile:
    """Grade a run's stored trials again, with the graders and rules that its suite, or another, has now."""
    from surefoot.runner import regrade as regrading
    from surefoot.runner.event_loop import block_on
    from surefoot.runner.suites import suite_of

    with Store(store, create=False) as opened, _observer(progress) as observer:
        found = opened.find(run)
        return finished_profile(opened, *block_on(regrading.regrade(suite_of(found, suite), opened, found, observer)))


def load_profile(run: str = "latest", *, store: StorePath = None) -> Profile:
    """The profile of a stored run, named by its id or its name."""
    with Store(store, create=False) as opened:
        return stored_profile(opened, opened.find(run))


def load_records(run: str = "latest", *, store: StorePath = None) -> Iterator[Record]:
    """A stored run's trials, with their transcripts."""
    with Store(store, create=False) as opened:
        yield from opened.records(opened.find(run))


def html_report(run: str = "latest", *, store: StorePath = None) -> str:
    """A stored run's report, as one page that needs no network."""
    with Store(store, create=False) as opened:
        return stored_html(opened, opened.find(run))


def stored_profile(store: Store, run: Run) -> Profile:
    trials = store.summaries(run)
    return with_notices(build_profile(run, trials, store.spends(run)), judge_checks(store, run, trials))


def stored_html(store: Store, run: Run) -> str:
    from surefoot.report.html.explain import run_html
    from surefoot.studies.stored import read_run

    return run_html(read_run(store, run))


def finished_profile(store: Store, run: Run, halted: Exception | None) -> Profile:
    if isinstance(halted, InputError):
        raise halted
    profile = stored_profile(store, run)
    if halted is None:
        return profile
    reason = store.secrets.remove(str(halted).encode()).decode()
    return replace(profile, warnings=[f"Stopped early: {reason}.", *profile.warnings])


def _observer(progress: bool) -> Observer:
    from surefoot.report.progress import ProgressBar

    return ProgressBar() if progress else Observer()
