"""What a trial of the user's own configuration costs, where the store already knows."""

from statistics import fmean

from surefoot.identity.changes import changes
from surefoot.runner.run_suite import new_run
from surefoot.store import Store
from surefoot.studies.tune.trials import dollars_of
from surefoot.suite import Suite

_SAME = ("agent", "model", "request", "strategy", "judge", "graders")
_FEWEST = 5


def known_cost(suite: Suite, store: Store) -> float | None:
    """From the newest run of this suite with the same agent. None if there is none, or if its trials were free."""
    now = new_run(suite, None)
    for run in store.runs():
        same = suite.path and run.suite == str(suite.path.resolve())
        same = same and all(run.settings.get(k) == now.settings[k] for k in _SAME) and not changes(run, now).agent
        if same and run.source in ("run", "gate", "tune"):
            costs = [dollars_of(trial) for trial in store.summaries(run) if trial.ending == "answered"]
            if len(costs) >= _FEWEST:
                return fmean(costs) or None
    return None
