"""Detects a rise in a failure rate: Page's CUSUM, against a steady rate that is learned from the same outcomes.

    evidence = max(0, evidence + log(chance of the outcome at the worse rate / its chance at the steady rate))

The worse rate lies a fixed step away on the arcsine scale, where a step is equally hard to see from any rate: 5% of
failures against 16%, 1% against 8%, 50% against 68%. Outcomes join the steady rate only once the evidence has
fallen back to nothing, so that a real change cannot teach the detector to ignore it. That rate is taken a standard
error high, which is what keeps false alarms rare while little has been seen.

Every field may be an array, so that a simulation runs this very code on many streams at once.
"""

from typing import Any, NamedTuple

import numpy as np

FALSE_ALARM_EVERY = 10_000  # steady outcomes, at the least; benchmarks/alerts.py measures it
THRESHOLD = 6.6
WARM_UP = 30
MEMORY = 2000  # outcomes; older ones fade, so that an improvement becomes the new steady rate
_STEP = 0.18
_WORST = float(np.arcsin(np.sqrt(0.999)))


class Detector(NamedTuple):
    steady: Any = 0.0  # outcomes behind the steady rate
    steady_failures: Any = 0.0
    recent: Any = 0.0  # outcomes since the evidence was last nothing
    recent_failures: Any = 0.0
    evidence: Any = 0.0

    @property
    def alarmed(self) -> Any:
        return self.evidence >= THRESHOLD


def observe(state: Detector, failed: Any) -> Detector:
    """The state after one more outcome. After an alarm, the outcomes that raised it become the steady ones."""
    calm = state.evidence < THRESHOLD
    steady = np.where(calm, state.steady, state.recent)
    failures = np.where(calm, state.steady_failures, state.recent_failures)
    recent, recent_failures = state.recent * calm + 1, state.recent_failures * calm + failed

    angle = np.arcsin(np.sqrt((failures + 0.5) / (steady + 1))) + 0.5 / np.sqrt(steady + 1)
    usual, worse = np.sin(np.minimum(angle, _WORST)) ** 2, np.sin(np.minimum(angle + _STEP, _WORST)) ** 2
    ratio = np.where(failed, worse / usual, (1 - worse) / (1 - usual))
    evidence = np.maximum(0, state.evidence * calm + np.log(ratio)) * (steady >= WARM_UP)

    open_ = evidence > 0
    steady, failures = steady + recent * ~open_, failures + recent_failures * ~open_
    fade = MEMORY / np.maximum(steady, MEMORY)
    return Detector(steady * fade, failures * fade, recent * open_, recent_failures * open_, evidence)
