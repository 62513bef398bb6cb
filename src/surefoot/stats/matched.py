"""After every new trial, this test asks whether treated trials fail more often than their matched controls.

If the treatment does no harm, a treated trial is no likelier than one of its controls to be among the failures of
their set. The likelihood ratio against an odds ratio above 1, given the number of failures in each set, is then a
supermartingale, however the sets differ from each other and however they were chosen from earlier results. By Ville's
inequality, one over its highest value so far is a p-value at any stopping time.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_ODDS_RATIOS = (8.0, 64.0)  # averaged: one suits a flaky agent, and the other a steady one


class MatchedSet(NamedTuple):
    failed: bool  # the treated trial
    controls_failed: int
    controls: int
    harmless: float = 1.0  # the highest odds ratio that is no harm, which must be known before the set is run


def p_value(sets: Iterable[MatchedSet]) -> float:
    ratios, highest = [1.0] * len(_ODDS_RATIOS), 1.0
    for failed, controls_failed, controls, harmless in sets:
        failures = failed + controls_failed
        passes = controls + 1 - failures
        ratios = [
            ratio * (odds if failed else 1) * (harmless * failures + passes) / (odds * harmless * failures + passes)
            for ratio, odds in zip(ratios, _ODDS_RATIOS, strict=True)
        ]
        highest = max(highest, sum(ratios) / len(ratios))
    return 1 / highest


def threshold(p_values: Sequence[float], tests: int, level: float) -> float:
    """The largest p-value that is a discovery, by Benjamini and Hochberg. Of the `tests`, some may not have begun."""
    ranked = enumerate(sorted(p_values), 1)
    return max((p for rank, p in ranked if p <= level * rank / tests), default=0.0)


def support(failed: int, tries: int, usual: float, spared: float) -> float:
    """The log likelihood ratio that only the share `spared` of trials which usually pass still do."""
    weak = 1 - (1 - usual) * spared
    return failed * math.log(weak / usual) + (tries - failed) * math.log(spared)
