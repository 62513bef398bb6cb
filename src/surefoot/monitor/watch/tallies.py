"""Reduces a trial to counts that can be summed, so that a figure over many traces is quick to compute."""

import math
from collections import Counter
from collections.abc import Sequence

from surefoot.graders.base import Rule
from surefoot.records import Record
from surefoot.store.watch import Tally
from surefoot.studies.tool_results import error_of

BINS_A_DOUBLING = 16  # of latency, so each is 4.4% wide
CONFIDENCE_BINS = 10
REFERENCE_TRACES = 200  # a service's first, whose mix of actions the later ones are set against
NO_TOOL = ""
_SHORTEST = 1e-6
_LONGEST_NAME = 100


def tally_of(record: Record, rules: Sequence[Rule], early: bool, threshold: float = 1.0) -> Tally:
    tally: dict[str, float] = {"traces": 1, "no_answer": record.ending != "answered"}
    if record.outcome != "unscored":
        passed = record.outcome == "passed"
        judged = any(made.judged and made.decides and not made.step for made in record.grades)
        tally |= {"scored": 1, "passed": passed, "judged": judged}
        # On a scale such as 1 to 5, every score reaches the default pass mark.
        tally["off_scale"] = threshold == 1 and any((made.score or 0) > 1 and not made.basis for made in record.grades)
        if record.confidence is not None:
            number = min(int(record.confidence * CONFIDENCE_BINS + 1e-9), CONFIDENCE_BINS - 1)
            tally |= {
                f"confident:{number}": 1,
                f"confidence:{number}": record.confidence,
                f"right:{number}": passed,
                f"squared:{number}": (record.confidence - passed) ** 2,
            }
    tally |= _rules(record, rules) | _tools(record, early) | _blocked(record)
    # Where a price is unknown only traces without calls would have a cost, and the mean would be 0.
    if record.usage.cost is not None and (record.usage.model_calls or record.usage.cost):
        tally |= {"priced": 1, "cost": record.usage.cost, "cost_squared": record.usage.cost**2}
    elif record.usage.model_calls and record.ending == "answered":  # a call that failed seldom has a cost
        tally["unpriced"] = 1
    if record.seconds is not None:
        tally[f"seconds:{math.floor(math.log2(max(record.seconds, _SHORTEST)) * BINS_A_DOUBLING)}"] = 1
    return {name: float(amount) for name, amount in tally.items() if amount}


def _rules(record: Record, rules: Sequence[Rule]) -> Tally:
    checked = {rule.name for rule in rules} - {rule.rule for rule in record.unchecked}
    broken = {violation.rule for violation in record.violations}
    # Judged rules see only a sample, so one rate over both kinds would move with the size of the sample.
    alike = {rule.name for rule in rules if not rule.judged} or checked
    tally: Tally = {"checked": bool(checked & alike), "broke": bool(broken & alike)}
    return tally | {f"checked:{name}": 1 for name in checked} | {f"broke:{name}": 1 for name in broken}


def _tools(record: Record, early: bool) -> Tally:
    calls = record.tool_calls
    if not calls and record.tool_call_count is None:
        return {}
    kind = "early" if early else "mix"
    mix = mix_of([call.name for call in calls])
    failed = {call.name[:_LONGEST_NAME] for call in calls if error_of(call) is not None}
    return {
        "used_tools": bool(calls),
        "tool_errors": bool(failed),
        kind: 1,
        **{f"{kind}:{name}": share for name, share in mix.items()},
        **{f"used:{name}": 1 for name in mix if name != NO_TOOL},
        **{f"error:{name}": 1 for name in failed},
    }


def _blocked(record: Record) -> Tally:
    counts = Counter(str(call.guard)[:_LONGEST_NAME] for call in record.blocked_calls)
    return {f"blocked:{name}": times for name, times in counts.items()} | {f"stopped:{name}": 1 for name in counts}


def mix_of(tools: Sequence[str]) -> Tally:
    """A trial's actions as shares of 1, so that one trace in a loop cannot pass for a drift."""
    counts = Counter(name[:_LONGEST_NAME] for name in tools or [NO_TOOL])
    return {name: count / counts.total() for name, count in counts.items()}


def under(tally: Tally, kind: str) -> Tally:
    """The counts named `kind:NAME`, by NAME."""
    prefix = f"{kind}:"
    return {name.removeprefix(prefix): amount for name, amount in tally.items() if name.startswith(prefix)}
