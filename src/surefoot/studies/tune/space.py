"""The configurations that a `tune` section allows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from random import Random
from typing import Any

import numpy as np

from surefoot.stats import Floats
from surefoot.studies.tune.outcome import Config, key_of
from surefoot.suite.tune import Parameter, listed

MOST_LISTED = 5000
_GRID_POINTS = 7  # along a range that is continuous or too long to list


def whole(p: Parameter) -> bool:
    return isinstance(p.min, int) and isinstance(p.max, int) and not isinstance(p.step, float)


def applies(p: Parameter, config: Config) -> bool:
    return all(name in config and config[name] in listed(wanted) for name, wanted in p.when.items())


def value_at(p: Parameter, share: float) -> Any:
    """The value that lies this share of the way along a parameter."""
    if p.choices is not None:
        return p.choices[min(int(share * len(p.choices)), len(p.choices) - 1)]
    assert p.min is not None and p.max is not None
    if (size := _size(p)) and not p.log:
        value = p.min + min(int(share * size), size - 1) * (p.step or 1)
        return value if whole(p) else float(f"{value:.12g}")
    value = p.min * (p.max / p.min) ** share if p.log else p.min + share * (p.max - p.min)
    digits = 3 - math.floor(math.log10(value if p.log else p.max - p.min))
    return round(value) if whole(p) else float(min(max(round(value, digits), p.min), p.max))


def _size(p: Parameter) -> int | None:
    if p.choices is not None:
        return len(p.choices)
    assert p.min is not None and p.max is not None
    return int((p.max - p.min) / (p.step or 1) + 1e-9) + 1 if p.step or whole(p) else None


def _levels(p: Parameter) -> list[Any]:
    if (size := _size(p)) and size <= MOST_LISTED and not p.log:
        return [value_at(p, (at + 0.5) / size) for at in range(size)]
    return list(dict.fromkeys(value_at(p, at / (_GRID_POINTS - 1)) for at in range(_GRID_POINTS)))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


class Space:
    """Text is kept apart, as only a rewriter can propose it."""

    def __init__(self, parameters: Mapping[str, Parameter]) -> None:
        self.all = dict(parameters)
        self.parameters = {name: p for name, p in parameters.items() if not p.text}
        self.texts = [name for name, p in parameters.items() if p.text]
        self.discrete = all(0 < (_size(p) or 0) <= MOST_LISTED and not p.log for p in self.parameters.values())

    def grid(self) -> list[Config] | None:
        """None if there are too many to list."""
        levels = [(name, p, _levels(p)) for name, p in self.parameters.items()]

        def extend(config: Config, at: int) -> Iterator[Config]:
            if at == len(levels):
                yield config
                return
            name, p, values = levels[at]
            for longer in [{**config, name: value} for value in values] if applies(p, config) else [config]:
                yield from extend(longer, at + 1)

        found = list(islice(extend({}, 0), MOST_LISTED + 1)) if levels else []
        return None if len(found) > MOST_LISTED else list({key_of(config): config for config in found}.values())

    def draw(self, rng: Random) -> Config:
        config: Config = {}
        for name, p in self.parameters.items():
            if applies(p, config):
                config[name] = value_at(p, rng.random())
        return config

    def apart(self, configs: Sequence[Config]) -> Floats:
        """Squared distances: up to 1 along each range, and about 1 between choices."""
        columns: list[Floats] = [np.zeros((len(configs), 1))]
        for name in dict.fromkeys(name for config in configs for name in config):
            places = np.array([self.place(name, config.get(name)) for config in configs])
            labels = [key_of({name: config.get(name)}) for config in configs]
            _, kinds = np.unique(np.where(np.isnan(places), labels, ""), return_inverse=True)
            columns += [np.nan_to_num(places, nan=0.5)[:, None], np.eye(kinds.max() + 1)[kinds] / math.sqrt(2)]
        points = np.hstack(columns)
        squares = (points**2).sum(axis=1)
        distances: Floats = np.maximum(squares[:, None] + squares - 2 * points @ points.T, 0)
        return distances

    def place(self, name: str, value: Any) -> float:
        """From 0 to 1 along an ordered parameter, or else NaN."""
        p = self.parameters.get(name)
        if p is None or not is_number(value):
            return math.nan
        if p.choices is not None:
            numbers = sorted(filter(is_number, p.choices))
            return float(np.interp(value, numbers, np.linspace(0, 1, len(numbers)))) if len(numbers) > 2 else math.nan
        assert p.min is not None and p.max is not None
        if p.log:
            return math.log(value / p.min) / math.log(p.max / p.min) if value > 0 else math.nan
        return float((value - p.min) / (p.max - p.min))
