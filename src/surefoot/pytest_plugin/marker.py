"""The marker's arguments, checked before any test runs."""

from functools import cache
from typing import NamedTuple

import pytest

from surefoot.errors import InputError, suggest
from surefoot.stats.betting import Bet
from surefoot.studies.gate.sequential import ALPHA

_DEFAULT_MAX_TRIALS = 200
_MOST_TRIALS = 100_000


class MarkerOptions(NamedTuple):
    accuracy: float
    max_trials: int


def read_marker(item: pytest.Item, mark: pytest.Mark) -> MarkerOptions:
    try:
        if not isinstance(item, pytest.Function):
            raise InputError("only test functions and methods can be repeated. Move the marker to those.")
        if "subtests" in item.fixturenames:
            raise InputError("the subtests fixture reports each failure by itself. Use plain assertions.")
        return _demand(mark)
    except InputError as error:
        path, line, _ = item.location
        raise InputError(f"{path}:{(line or 0) + 1}: the surefoot marker on {item.name}: {error}") from None


def _demand(mark: pytest.Mark) -> MarkerOptions:
    for name in mark.kwargs:
        if name not in MarkerOptions._fields:
            raise InputError(f'unknown argument "{name}". {suggest(name, MarkerOptions._fields)}')
    if mark.args or "accuracy" not in mark.kwargs:
        raise InputError("name the threshold, as in @pytest.mark.surefoot(accuracy=0.9, max_trials=200).")
    accuracy, max_trials = mark.kwargs["accuracy"], mark.kwargs.get("max_trials", _DEFAULT_MAX_TRIALS)
    if not isinstance(accuracy, float) or not 0 < accuracy < 1:
        why = " No number of trials can show a rate of 1." if accuracy == 1 else ""
        raise InputError(f"accuracy must be above 0 and below 1, such as 0.9, not {accuracy!r}.{why}")
    if type(max_trials) is not int or not 1 <= max_trials <= _MOST_TRIALS:
        raise InputError(f"max_trials must be a whole number from 1 to {_MOST_TRIALS:,}, not {max_trials!r}.")
    fewest = _fewest_trials(accuracy)
    if fewest is None:
        raise InputError(f"accuracy={accuracy} cannot be shown in {_MOST_TRIALS:,} trials, the limit. Lower it.")
    if fewest > max_trials:
        raise InputError(
            f"accuracy={accuracy} takes {fewest:,} trials to show even if all pass, and max_trials is {max_trials:,}. "
            "Raise max_trials, or lower accuracy."
        )
    return MarkerOptions(float(accuracy), max_trials)


@cache
def _fewest_trials(accuracy: float) -> int | None:
    bet = Bet(accuracy, 0.0, ALPHA)
    for trials in range(1, _MOST_TRIALS + 1):
        bet.add(1.0)
        if bet.won:
            return trials
    return None
