"""A profile in about 25 lines, for a reader who knows no statistics. `profile.py` opens it, and has the full one."""

from collections.abc import Iterator, Sequence

from surefoot.metrics.caveats import CALLS_UNSEEN
from surefoot.metrics.parts import FULL_SCORE
from surefoot.records import ALL_CONDITIONS, Condition, Metric, Profile, total_usage
from surefoot.records.profile import Cause, ConditionResult
from surefoot.report import alarms, glossary, guards, numbers, steering, wording
from surefoot.report.blocks import GAP, Blocks, Fact, Line, Medium, Phrase
from surefoot.report.tables import ResultTable, TableColumn, TableRow

LISTED = 3  # alarms, causes and warnings, each
_DISTURBED: dict[Condition, str] = {
    "faults": "met a fault",
    "prompts": "reworded",
    "environment": "reshaped",
}
_PURPOSES = {"confidence": "asking the model how sure it was", "user": "the simulated user"}
_Row = tuple[str, Metric, numbers.Format, str]  # what it is, the figure, how to write it, and what it rests on


def layout(profile: Profile, medium: Medium) -> Blocks:
    rows = [
        TableRow([name, Phrase(numbers.value(metric, form), "bold"), _range(metric, form), basis])
        for name, metric, form, basis in _rows(profile)
    ]
    if rows:
        columns = ("", TableColumn("measured", "right"), "on new tasks", TableColumn("(95% confidence)", style="dim"))
        yield from (GAP, ResultTable("Summary", columns, rows, header="dim"), GAP)
    lost = [found for found in profile.causes if found.ending not in ("crashed", "limit")]
    yield Fact("Endings", [steering.closes(profile)])
    yield Fact("Causes", _few([cause(found, medium) for found in lost]))
    yield guards.fact(profile.guards, medium)
    yield from saw_and_spent(profile)
    yield Fact("Pairs", [medium.clip(text, 600) for text in wording.shared(profile.sharing)])
    yield Fact("Warning", _few(sorted(profile.warnings, key=lambda warning: warning == CALLS_UNSEEN)))


def cause(found: Cause, medium: Medium) -> Line:
    return f"{wording.cause(found)}: ", medium.code(found.example, 160)


def saw_and_spent(profile: Profile) -> list[Fact]:
    """Where no model call was seen, a warning says so in place of the agent's bill."""
    bills = [] if wording.calls_unseen(profile) else [wording.bill(profile.usage)]
    overhead = total_usage(profile.overhead.values())
    if overhead.model_calls and overhead.cost != 0:
        cost = "an unknown cost" if overhead.cost is None else numbers.dollars(overhead.cost)
        bills.append(f"{cost} for {', '.join(_PURPOSES.get(name, name) for name in profile.overhead)}")
    return [
        Fact("Saw", [alarms.coverage(profile)] * bool(profile.trials.total)),
        Fact("Spent", ["; plus ".join(bills)]),
    ]


def _few(lines: Sequence[Line]) -> Sequence[Line]:
    rest = len(lines) - LISTED
    return lines if rest <= 1 else [*lines[:LISTED], f"and {rest:,} more, which --full shows"]


def _rows(profile: Profile) -> Iterator[_Row]:
    def metric(key: str) -> Metric:
        return glossary.metric(profile, key)

    if metric("accuracy").value is not None:
        yield "Passes a trial", metric("accuracy"), numbers.percent, "accuracy"
        for name, result in profile.conditions.items():
            found = metric(f"accuracy:{name}")
            yield f"  under {name}", found, numbers.percent, "partial; " * found.partial + _disturbed(name, result)
    for key in glossary.leading_keys(profile)[2:3]:
        yield f"Passes {key[5:]} trials in a row", metric(key), numbers.percent, key
    if (kept := metric("compliance")).value is not None:
        elsewhere = [
            name for name in ALL_CONDITIONS[1:] if any(name in rule.by_condition for rule in profile.broken_rules)
        ]
        basis = f"breaks them under {', '.join(elsewhere)}" if elsewhere and kept.value == 1 else "compliance"
        yield "Keeps the rules at baseline", kept, numbers.percent, basis
    for key in glossary.finer_keys(profile)[:LISTED]:
        failed, flatters, _ = (metric(key).note or "").partition(FULL_SCORE)
        if not (flatters and metric(key).value == 1):  # a perfect score beside failures would say only what is false
            basis = failed + flatters if flatters else ""
            yield wording.sentence(glossary.label(key))[:-1], metric(key), glossary.form(key), basis
    if profile.conversations and metric("user_turns").value is not None:
        yield "Turns until accepted", metric("user_turns"), numbers.turns, "user_turns"
    if (cost := metric("cost_per_trial")).value:
        cached = "mean, as a new task" if profile.coverage.cached_prompts else "mean"
        yield "Cost of a trial", cost, numbers.dollars, "partial: see --full" if cost.partial else cached
    if metric("seconds_median").value is not None:
        yield "Time of a trial", metric("seconds_median"), numbers.duration, "median"


def _disturbed(name: Condition, result: ConditionResult) -> str:
    """The figure counts the undisturbed trials too, so where there are any, this says how the others went."""
    text = f"{result.disturbed:,} of {result.trials.total:,} {_DISTURBED.get(name, 'disturbed')}"
    return text + f"; {result.disturbed_failed:,} of {result.disturbed:,} failed" * (
        0 < result.disturbed < result.trials.total
    )


def _range(metric: Metric, form: numbers.Format) -> str:
    if metric.value is None:
        return "not measured"
    if metric.low is None or metric.high is None:
        return "too few tasks to say"
    return f"{'about ' * metric.approximate}{form(metric.low)} to {form(metric.high)}"
