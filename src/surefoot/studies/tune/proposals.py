"""Where new candidates come from. The race decides which of them get trials."""

from collections.abc import Sequence
from random import Random
from typing import Any

from surefoot.studies.tune.outcome import Config
from surefoot.studies.tune.space import Space, applies, value_at

_AT_FIRST, _A_ROUND = 48, 8


def first_proposals(space: Space, proposer: str, rng: Random) -> list[Config]:
    if proposer == "grid" or not space.parameters:
        return space.grid() or []
    return [space.draw(rng) for _ in range(_AT_FIRST)]


def more_proposals(space: Space, proposer: str, known: Sequence[tuple[Config, float]], rng: Random) -> list[Config]:
    """`known` has each tried configuration with its estimate, higher being better."""
    if proposer == "grid" or not space.parameters:
        return []
    asked = _ask_optuna(space, known, rng) if proposer == "optuna" else []
    return [*asked, *(space.draw(rng) for _ in range(_A_ROUND - len(asked)))]


def _ask_optuna(space: Space, known: Sequence[tuple[Config, float]], rng: Random) -> list[Config]:
    """The study is made afresh, because a study cannot be told that an estimate has changed."""
    import optuna
    from optuna.distributions import CategoricalDistribution, FloatDistribution

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    kinds: dict[str, Any] = {
        name: CategoricalDistribution(range(len(p.choices))) if p.choices else FloatDistribution(0, 1)
        for name, p in space.parameters.items()
    }
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=rng.getrandbits(31)))
    for config, estimate in known:
        told: dict[str, Any] = {}
        for name, p in space.parameters.items():
            if p.choices and name in config and config[name] in p.choices:
                told[name] = p.choices.index(config[name])
            elif not p.choices and 0 <= (place := space.place(name, config.get(name))) <= 1:
                told[name] = place
        distributions = {name: kinds[name] for name in told}
        study.add_trial(optuna.trial.create_trial(params=told, distributions=distributions, value=estimate))
    proposals: list[Config] = []
    for _ in range(_A_ROUND - 2):
        asked = study.ask(kinds).params
        proposal: Config = {}
        proposals.append(proposal)
        for name, p in space.parameters.items():
            if applies(p, proposal):
                proposal[name] = p.choices[asked[name]] if p.choices else value_at(p, asked[name])
    return proposals
