"""A stored run's report, with where its agent breaks."""

from surefoot.records.profile import Slices
from surefoot.report.html.profile import profile_html
from surefoot.studies.explain.explain import Explanation, explain_run
from surefoot.studies.stored import StoredRun

_MOST_EXPLAINED = 20_000  # trials: it takes reading every transcript, so a larger run waits to be asked


def explanation_html(explanation: Explanation | None, run: StoredRun, by: Slices | None = None) -> str:
    return profile_html(run.profile, run.run, run.tasks, run.trials, run.record, by, explanation)


def run_html(run: StoredRun, by: Slices | None = None) -> str:
    wrong = any(trial.outcome == "failed" or trial.violations for trial in run.trials)
    wanted = wrong and len(run.trials) <= _MOST_EXPLAINED
    return explanation_html(explain_run(run) if wanted else None, run, by)
