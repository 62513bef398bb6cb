"""`explain`: the analysis of stored trials, which is free, and a judge to label the failures that it cannot sort."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import asdict, replace

from surefoot.models.budget import Budget
from surefoot.models.client import ModelClient
from surefoot.models.prices import Prices, unknown_price
from surefoot.models.providers import Providers, full_name
from surefoot.records import TrialKey
from surefoot.runner.progress import Plan
from surefoot.runner.suites import SuiteSource
from surefoot.studies.explain.blame import MAX_LABELLED, blame, label_rest
from surefoot.studies.explain.composition import composition
from surefoot.studies.explain.logs.advice import OTHER
from surefoot.studies.explain.rare import rare_faults
from surefoot.studies.explain.result import Explanation
from surefoot.studies.stored import StoredRun
from surefoot.suite import Overrides, load_suite


def explain_run(run: StoredRun, target: float = 0.95, fault_rate: float | None = None) -> Explanation:
    rare = None if fault_rate is None else rare_faults(run, fault_rate)
    parts = composition(run, target)
    return Explanation(run=run.run.id, name=run.run.name, composition=parts, rare=rare, **asdict(blame(run)))


def suspected(found: Explanation) -> list[TrialKey]:
    """The failures that bear out a significant suspect, and the examples of broken rules."""
    trials = [trial for suspect in found.suspects if suspect.significant for trial in suspect.examples]
    return [trial.key for trial in (*trials, *(trial for rule in found.broken_rules for trial in rule.examples))]


class FailureLabeller:
    """Has a judge label failures, with the providers and budget of the suite named, or else of the run's own."""

    def __init__(self, run: StoredRun, model: str, suite: SuiteSource | None, budget: float | None) -> None:
        own = Path(run.run.suite) if run.run.suite and Path(run.run.suite).is_file() else None
        loaded = load_suite(suite or own or {}, Overrides(budget=budget), to_grade=True)
        providers = Providers(loaded.settings.providers, loaded.folder)
        self._run, self._model = run, full_name(model)
        self._model_client = ModelClient(
            providers, Prices(loaded.settings.prices, providers), Budget(loaded.settings.budget)
        )

    @property
    def spent(self) -> float:
        return self._model_client.budget.spent

    def plan(self, found: Explanation) -> Plan:
        """Raises InputError for an unknown provider or a missing key."""
        model_client = self._model_client
        unsorted = sum(kind.failed for kind in found.kinds if kind.kind == OTHER)
        return Plan(
            name=f"Labels for {found.name}",
            tasks=len(self._run.tasks),
            trials=0,
            to_label=min(unsorted, MAX_LABELLED),
            providers=[f"{model_client.place(self._model)} to judge"],
            budget=model_client.budget.dollars,
            warnings=[*map(unknown_price, model_client.unpriced)],
        )

    async def label(self, found: Explanation, progress: Callable[[int, int], None]) -> Explanation:
        try:
            return replace(
                found, **asdict(await label_rest(self._run, found, self._model, self._model_client, progress))
            )
        finally:
            await self._model_client.close()
