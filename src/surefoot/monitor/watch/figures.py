"""Figures from summed tallies, each with its 95% interval and the number of traces behind it.

Each figure has a 95% interval, which takes traces to be independent. These are shares, with Clopper-Pearson intervals:

- `pass_rate` is of the traces with an outcome. It is unknown where evaluations score over 1 and no `threshold` is set.
- `broken_rules` is of the traces checked. Judged rules count here only if there are no others. Each rule also has its
  own rate. The figure is partial if a rule names a tool that seems misspelt, and unknown if they all do.
- `tool_errors` is of the traces that called a tool: those in which a call raised or returned an error.
- `no_answer` is of all traces: those that ended in an error.

`seconds_median` and `seconds_p95` are right to within 2.2%, and their intervals come from order statistics. The rest
have approximate intervals:

- `calibration` is as in a profile.
- `cost_per_trace` is the mean over the traces whose cost is known.
- `drift` is the total variation distance between the mix of tools called and that of the service's first 200 traces.
  Noise alone lifts it above 0, so read the low end of its interval.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from surefoot.monitor.watch.tallies import BINS_A_DOUBLING, REFERENCE_TRACES, under
from surefoot.records import Metric
from surefoot.store.watch import Tally

_Z = 1.96
_MEAN_ABSOLUTE = math.sqrt(2 / math.pi)  # of a standard normal
_UNSEEN = 3  # traces' worth of doubt, for what a small sample has not shown


def figures(tally: Tally, ever: Tally) -> dict[str, Metric]:
    """`ever` is the service's sum over all time."""

    def of(part: str, whole: str, reason: str) -> Metric:
        return share(tally.get(part, 0), tally.get(whole, 0), reason)

    passed = of("passed", "scored", "no trace has an outcome")
    if judged := tally.get("judged"):
        passed = replace(passed, note=f"{judged:,.0f} of these {passed.n:,} outcomes were judged by a model")
    if tally.get("off_scale"):
        passed = Metric(
            None, reason='evaluations score over 1. Give the pass mark as "threshold" in the monitor\'s file'
        )
    found = {
        "pass_rate": passed,
        "no_answer": of("no_answer", "traces", ""),
        "broken_rules": of("broke", "checked", "no trace was checked against a rule"),
        "tool_errors": of("tool_errors", "used_tools", "no trace shows a tool call"),
        "calibration": calibration(tally),
        "cost_per_trace": cost(tally),
        "seconds_median": seconds(tally, 0.5),
        "seconds_p95": seconds(tally, 0.95),
        "drift": drift(tally, ever),
    }
    return found if tally.get("traces") else dict.fromkeys(found, Metric(None, reason="no traffic in this period"))


def share(count: float, of: float, reason: str) -> Metric:
    from scipy.special import betaincinv

    if not of:
        return Metric(None, reason=reason)
    low = float(betaincinv(count, of - count + 1, 0.025)) if count else 0.0
    high = float(betaincinv(count + 1, of - count, 0.975)) if count < of else 1.0
    return Metric(count / of, low, high, round(of))


def calibration(tally: Tally) -> Metric:
    """As in a profile: 1 - the sum over ten bins of |confidence - outcome| / traces."""
    counts = under(tally, "confident")
    if not (n := sum(counts.values())):
        return Metric(None, reason="no trace has both an outcome and a confidence")
    gaps = [tally.get(f"confidence:{name}", 0) - tally.get(f"right:{name}", 0) for name in counts]
    spreads = [math.sqrt(tally.get(f"squared:{name}", 0)) / n for name in counts]
    error = sum(map(abs, gaps)) / n
    least, most = _distance_bounds(error, spreads, math.hypot(*spreads), n)
    return Metric(1 - error, 1 - most, 1 - least, round(n), approximate=True)


def drift(tally: Tally, ever: Tally) -> Metric:
    """The share of actions that would have to change for the mix to be that of the service's first traces."""
    n, m = tally.get("mix", 0), ever.get("early", 0)
    if not (n and m):
        early = f"the first {REFERENCE_TRACES} traces are the reference, and none here is later"
        return Metric(None, reason=early if "early" in tally else "no trace shows which tools were called")
    now, then = under(tally, "mix"), under(ever, "early")
    pairs = [(now.get(name, 0) / n, then.get(name, 0) / m) for name in now.keys() | then.keys()]
    distance = sum(abs(p - q) for p, q in pairs) / 2
    # A trace's shares lie between 0 and 1, so p(1 - p) is the most that their variance can be.
    spreads = [math.sqrt(abs(p * (1 - p) / n + q * (1 - q) / m)) / 2 for p, q in pairs]
    least, most = _distance_bounds(distance, spreads, math.sqrt(1 / n + 1 / m) / 2, min(n, m))
    return Metric(min(distance, 1.0), least, most, round(n), approximate=True)


def _distance_bounds(distance: float, spreads: Iterable[float], spread: float, n: float) -> tuple[float, float]:
    """Noise adds to every term of a sum of absolute gaps, so the low end also takes off what it adds on average."""
    reach = _Z * spread + _UNSEEN / n
    return max(0.0, distance - _MEAN_ABSOLUTE * sum(spreads) - reach), min(1.0, distance + reach)


def cost(tally: Tally) -> Metric:
    from scipy.special import stdtrit

    if not (n := tally.get("priced", 0)):
        return Metric(None, reason="no trace has tokens and a price for all of its model calls")
    mean, missing = tally.get("cost", 0) / n, tally["traces"] - n
    note = f"unknown for {missing:,.0f} of {tally['traces']:,.0f} traces, which may differ" if missing else None
    found = Metric(mean, n=round(n), note=note, partial=bool(missing))
    if n < 2:
        return found
    variance = max(0.0, tally.get("cost_squared", 0) - n * mean**2) / (n - 1)
    reach = float(stdtrit(n - 1, 0.975)) * math.sqrt(variance / n) + _UNSEEN * mean / n
    return replace(found, low=max(0.0, mean - reach), high=mean + reach, approximate=True)


def seconds(tally: Tally, quantile: float) -> Metric:
    """The value is the middle of its bin, and the interval's ends are rounded outwards."""
    from scipy.special import bdtr

    bins = sorted((int(name), count) for name, count in under(tally, "seconds").items())
    if not bins:
        return Metric(None, reason="no trace's time is known")
    passed = np.cumsum([count for _, count in bins])
    n = round(passed[-1])

    def at(rank: int, within: float) -> float:
        return float(2 ** ((bins[int(np.searchsorted(passed, rank))][0] + within) / BINS_A_DOUBLING))

    low, high = (bisect_left(range(n + 1), tail, key=lambda k: bdtr(k, n, quantile)) for tail in (0.025, 0.975))
    return Metric(
        at(math.ceil(quantile * n), 0.5), at(low, 0) if low else 0.0, at(high + 1, 1) if high < n else None, n
    )
