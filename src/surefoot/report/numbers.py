"""Numbers as text. Rounding never turns "nearly all" into "all", or "a little" into "none"."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from surefoot.records import Metric

Format = Callable[[float], str]

_T = TypeVar("_T")
_EXTRA_DIGITS = 2


def _between(value: float, whole: int, digits: int) -> str:
    """A value from 0 to `whole`, with the digits that it takes to tell it from either end."""
    if not 1e-12 < value < whole - 1e-12:  # closer than this is floating-point error
        return f"{value:z.{digits}f}"
    for places in range(digits, digits + _EXTRA_DIGITS + 1):
        text = f"{value:.{places}f}"
        if 0 < float(text) < whole:
            return text
    step = 10.0**-places
    return f"<{step:.{places}f}" if value < whole / 2 else f">{whole - step:.{places}f}"


def percent(share: float) -> str:
    return _between(share * 100, 100, 0) + "%"


def at_most(share: float) -> str:
    """An upper bound as a percentage, rounded up to two figures."""
    places = max(0, 1 - math.floor(math.log10(share * 100)))
    return f"{math.ceil(round(share * 100 * 10**places, 9)) / 10**places:.{places}f}%"


def score(value: float) -> str:
    return _between(value, 1, 2)


def points(difference: float) -> str:
    """A difference between two shares, in percentage points with its sign."""
    size = _between(abs(difference) * 100, 100, 0)
    return size if size == "0" else ("+" if difference > 0 else "-") + size


def _two_figures(value: float, least_places: int) -> str:
    places = 1 - math.floor(math.log10(value)) if value > 0 else 0
    return f"{value:,.{max(places, least_places)}f}"


def dollars(amount: float) -> str:
    whole, cents = _two_figures(amount, 2).split(".")
    return f"${whole}.{cents[:2]}{cents[2:].rstrip('0')}" if amount else "$0"


def duration(seconds: float) -> str:
    if 0 < seconds < 0.1:
        return f"{_two_figures(seconds * 1000, 0)} ms"
    return f"{_two_figures(seconds, 0)} s"


def wait(seconds: float) -> str:
    """A rough length of time, in the unit that a person would use."""
    if seconds < 120:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.0f} h"


def turns(number: float) -> str:
    return f"{number:,.2f}".removesuffix("0")


def whole(number: float) -> str:
    return f"{number:,.0f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def value(metric: Metric, form: Format = score) -> str:
    return "n/a" if metric.value is None else "at least " * (metric.at_least and metric.value > 0) + form(metric.value)


def interval(metric: Metric, form: Format = score) -> str:
    """`[low, high]`, after a `~` if it is approximate. Empty if the metric has no interval."""
    if metric.value is None or (metric.low is None and metric.high is None):
        return ""
    if form is dollars and metric.value == 0:  # a free model is free on any task
        return ""
    low, high = ("unbounded" if end is None else form(end) for end in (metric.low, metric.high))
    return f"{'~' if metric.approximate else ''}[{low}, {high}]"


def marks(metric: Metric) -> str:
    """The cautions that belong beside a value."""
    flags = {"partial": metric.partial, "inconclusive": metric.inconclusive}
    return "" if metric.value is None else ", ".join(word for word, raised in flags.items() if raised)


def estimate(metric: Metric, form: Format = score) -> str:
    """A value with its interval and cautions."""
    return " ".join(part for part in (value(metric, form), interval(metric, form), marks(metric)) if part)


def thinned(items: Sequence[_T], most: int) -> list[_T]:
    """At most so many items, evenly spaced, with the first and the last among them."""
    if len(items) <= most:
        return list(items)
    return [items[round(index * (len(items) - 1) / (most - 1))] for index in range(most)]
