"""The runtime of a command whose trials run elsewhere. It needs no agent, and no key but a paraphraser's."""

from pathlib import Path

from surefoot.models.client import ModelClient
from surefoot.runner.cluster.dispatch import Cluster
from surefoot.runner.runtime import TrialRuntime
from surefoot.runner.scheduler import Scheduler
from surefoot.suite import Suite


class ClusterRuntime(TrialRuntime):
    def __init__(
        self, suite: Suite, scheduler: Scheduler, address: str, model_client: ModelClient | None = None
    ) -> None:
        super().__init__(suite, scheduler, model_client=model_client)
        self.cluster = Cluster(address, suite, scheduler)

    async def __aexit__(self, *error: object) -> None:
        try:
            await self.cluster.close()
        finally:
            await super().__aexit__(*error)

    def models(self, *, grading_only: bool = False) -> dict[tuple[str, ...], str]:
        return {key: name for key, name in super().models().items() if key[0] == "conditions" and not grading_only}

    def places(self) -> list[str]:
        return [f"{place}, from the cluster's workers" for place in self.cluster.places]

    async def start_agent(self, at_once: int, store: Path | None = None) -> None:
        await self.cluster.open(at_once)

    def warnings(self) -> list[str]:
        return list(dict.fromkeys([*super().warnings(), *self.cluster.warnings]))


def make_runtime(suite: Suite, scheduler: Scheduler, model_client: ModelClient | None = None) -> TrialRuntime:
    address = suite.overrides.cluster
    return (
        TrialRuntime(suite, scheduler, model_client=model_client)
        if address is None
        else ClusterRuntime(suite, scheduler, address, model_client)
    )
