"""The runtimes of a search. Candidates that call the same model share one, with its workers."""

from random import Random

from surefoot.errors import InputError, OptionError
from surefoot.models.providers import split_model
from surefoot.runner.runtime import TrialRuntime
from surefoot.runner.session import Session
from surefoot.studies.tune.configs import changes_of, is_param, options_of, with_config
from surefoot.studies.tune.outcome import Config
from surefoot.studies.tune.space import Space, value_at
from surefoot.suite import Suite
from surefoot.suite.tune import listed

_SHARES = (0.5, 0.0, 1.0, 0.25, 0.75)
_COMBINATIONS = 30  # tried before a parameter is held to be one that the agent never takes


class SearchRuntimes:
    def __init__(self, suite: Suite, session: Session) -> None:
        self.suite = suite
        self.session = session
        self.places: list[str] = []  # of models that only some candidates call
        self._started: dict[str | None, TrialRuntime] = {}

    @property
    def own(self) -> TrialRuntime:
        return self.session.runtimes[0]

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
            suite = with_config(self.suite, {"model": model}) if self._started else self.suite
            shared = self.own.model_client if self._started else None
            self._started[model] = await self.session.start(suite, model_client=shared)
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
