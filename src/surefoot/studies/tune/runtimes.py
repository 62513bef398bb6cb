"""The runtimes of a search. Candidates that call the same model share one, with its workers."""

from contextlib import AsyncExitStack
from pathlib import Path
from random import Random

from surefoot.errors import InputError, OptionError
from surefoot.models.providers import split_model
from surefoot.runner.cluster.remote import make_runtime
from surefoot.runner.runtime import TrialRuntime
from surefoot.runner.scheduler import Scheduler
from surefoot.studies.tune.configs import changes_of, is_param, options_of, with_config
from surefoot.studies.tune.outcome import Config
from surefoot.studies.tune.space import Space, value_at
from surefoot.suite import Suite
from surefoot.suite.tune import listed

_SHARES = (0.5, 0.0, 1.0, 0.25, 0.75)
_COMBINATIONS = 30  # tried before a parameter is held to be one that the agent never takes


class Rigs:
    def __init__(self, suite: Suite, scheduler: Scheduler, stack: AsyncExitStack, at_once: int, store: Path) -> None:
        self.suite = suite
        self._scheduler = scheduler
        self._stack = stack
        self._at_once = at_once
        self._store = store
        self._started: dict[str | None, TrialRuntime] = {}
        self.places: list[str] = []

    @property
    def own(self) -> TrialRuntime:
        return self._started[self.suite.overrides.model]

    def all(self) -> list[TrialRuntime]:
        return list(self._started.values())

    async def open(self, entries: list[Config]) -> None:
        """Raises InputError for anything in the space that could never run."""
        await self._start(self.suite)
        parameters = options_of(self.suite).parameters
        for name, parameter in parameters.items():
            if not is_param(name) and not parameter.text:
                for value in parameter.choices or [value_at(parameter, 0), value_at(parameter, 1)]:
                    try:
                        candidate = with_config(self.suite, {name: value})
                    except InputError as error:
                        if name.startswith("strategy."):
                            continue  # it may be whole only with another's value
                        with self.suite.locating("tune", "space", name):
                            raise OptionError(str(error)) from None
                    await self._start(candidate)
        for entry in entries:
            try:
                candidate = with_config(self.suite, entry)
            except InputError as error:
                with self.suite.locating("tune", "strategies" if "strategy" in entry else "tools"):
                    raise OptionError(str(error)) from None
            self.places += self.own.varied(changes_of(candidate)).check_models()
        await self._check_params(Space(parameters))

    def is_paid(self, model: str) -> bool:
        return any(self.own.model_client.prices.rates(*split_model(model)) or ())

    async def of(self, candidate: Suite) -> TrialRuntime:
        return (await self._start(candidate)).varied(changes_of(candidate))

    async def _start(self, candidate: Suite) -> TrialRuntime:
        model = candidate.overrides.model
        if model not in self._started:
            first = next(iter(self._started.values()), None)
            suite = with_config(self.suite, {"model": model}) if first else self.suite
            runtime = await self._stack.enter_async_context(
                make_runtime(suite, self._scheduler, first.model_client if first else None)
            )
            if first:
                runtime.rewordings = first.rewordings
            self.places += runtime.check_models()
            await runtime.start_agent(self._at_once, self._store)
            self.places += runtime.places()
            self._started[model] = runtime
        return self._started[model]

    async def _check_params(self, space: Space) -> None:
        rng = Random(0)
        for name, parameter in space.parameters.items():
            if not is_param(name):
                continue
            needed = {other: listed(wanted)[0] for other, wanted in parameter.when.items()}
            alone = parameter.choices or [value_at(parameter, share) for share in _SHARES]
            combined = (space.draw(rng) for _ in range(_COMBINATIONS))
            refusals = []
            for config in [*(needed | {name: value} for value in alone), *(c for c in combined if name in c)]:
                only_params = {key: value for key, value in config.items() if is_param(key)}
                refusals.append(await self.own.refusal(with_config(self.suite, only_params).settings.agent.params))
                if refusals[-1] is None:
                    break
            else:
                with self.suite.locating("tune", "space", name):
                    raise OptionError(str(refusals[0]))
