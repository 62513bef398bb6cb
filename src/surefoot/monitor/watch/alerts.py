"""From tallies to alerts: a change detector for each of a service's signals."""

import secrets
import time

import msgspec

from surefoot.monitor.watch.tallies import under
from surefoot.records import Run
from surefoot.records.alert import Alert
from surefoot.stats.change import FALSE_ALARM_EVERY, Detector, observe
from surefoot.store.watch import Tally, Watch

RULE = "rule:"
_EVENTS = {"failed": "failed", "no_answer": "ended in an error", "tool_errors": "had a tool error"}


class Signal(msgspec.Struct):
    """The input of one change detector. Its counts only ever rise, since each trace is fed once."""

    detector: tuple[float, ...] = tuple(Detector())
    seen: int = 0
    bad: int = 0
    alerts: int = 0


def signals(watch: Watch, run: str) -> dict[str, Signal]:
    return watch.state(f"signals/{run}", dict[str, Signal], {})


def events(tally: Tally, ended: bool) -> dict[str, bool]:
    """Whether each signal's bad event happened, for those that this trace can speak to."""
    found = {"failed": "passed" not in tally} if "scored" in tally else {}
    if ended:
        found["no_answer"] = "no_answer" in tally
        if "used_tools" in tally:
            found["tool_errors"] = "tool_errors" in tally
        found |= {RULE + name: f"broke:{name}" in tally for name in under(tally, "checked")}
    return found


class Detectors:
    """One service's change detectors, loaded for the length of a transaction."""

    def __init__(self, watch: Watch, run: Run, to_send: bool) -> None:
        self._watch, self._run, self._to_send = watch, run, to_send
        self._signals = signals(watch, run.id)

    def feed(self, name: str, bad: bool, trace: str, judged: bool) -> None:
        signal = self._signals.setdefault(name, Signal())
        state = Detector(*map(float, observe(Detector(*signal.detector), bad)))
        signal.detector, signal.seen, signal.bad = tuple(state), signal.seen + 1, signal.bad + bad
        if state.alarmed:
            signal.alerts += 1
            self._watch.add_alert(self._alert(name, state, trace, judged), self._to_send)

    def save(self) -> None:
        self._watch.save_state(f"signals/{self._run.id}", self._signals)

    def _alert(self, name: str, state: Detector, trace: str, judged: bool) -> Alert:
        event = _EVENTS.get(name) or f'broke the rule "{name.removeprefix(RULE)}"'
        rate, steady = state.steady_failures / state.steady, round(state.steady)
        bad, recent = round(state.recent_failures), round(state.recent)
        return Alert(
            id=secrets.token_hex(8),
            service=self._run.name,
            run=self._run.id,
            signal=name,
            at=time.time(),
            trace=trace,
            steady_rate=rate,
            steady_traces=steady,
            recent_bad=bad,
            recent_traces=recent,
            false_alarm_every=FALSE_ALARM_EVERY,
            text=f"{self._run.name}: {bad:,} of the last {recent:,} traces {event}"
            f"{', as judged by a model' if judged else ''}, against {rate:.1%} of {steady:,} before.",
        )
