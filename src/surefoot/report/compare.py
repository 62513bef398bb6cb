"""A comparison of two runs, as rows and sentences that are the same in every view."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from surefoot.metrics.catalogue import ACCURACIES
from surefoot.records import Metric
from surefoot.records.profile import BrokenRule
from surefoot.report import glossary, numbers, wording
from surefoot.studies.compare.differences import EVENED, NARROWED
from surefoot.studies.compare.result import ComparedRun, Comparison, TaskChange

_ABSENT = Metric(None, reason="not part of this comparison")
_CORRECTED = " Other metrics are marked better or worse only after allowing for how many were compared."
_SPENDING = ("cost_per_trial", "cost_per_pass", "seconds_median", "seconds_p95")


class ComparisonRow(NamedTuple):
    key: str
    old: Metric
    new: Metric
    difference: Metric
    verdict: str  # empty unless the comparison gave one on this metric

    @property
    def measured(self) -> bool:
        return any(metric.value is not None for metric in (self.old, self.new, self.difference))

    @property
    def unit(self) -> str:
        """Of the difference, where its figures do not carry one."""
        return "points" if glossary.form(self.key) is numbers.percent else ""

    def signed(self, difference: float) -> str:
        if self.unit:
            return numbers.points(difference)
        form = glossary.form(self.key)
        size = form(abs(difference))
        return size if size == form(0) else ("+" if difference > 0 else "-") + size

    @property
    def change(self) -> str:
        """The difference, without its interval."""
        value = numbers.value(self.difference, self.signed)
        unit = self.unit.removesuffix("s") if value in ("+1", "-1") else self.unit
        if self.verdict and glossary.form(self.key) is numbers.dollars and self.old.value and self.difference.value:
            unit = f"({numbers.percent(share)})" if (share := abs(self.difference.value) / self.old.value) < 1 else ""
        return value if self.difference.value is None else f"{value} {unit}".strip()

    @property
    def interval(self) -> str:
        if self.difference.value is None:
            return ""
        return numbers.interval(self.difference, self.signed) or "(no interval)"


class TaskGroup(NamedTuple):
    name: str
    meaning: str
    tasks: list[TaskChange]


def rows(comparison: Comparison, keys: Iterable[str]) -> list[ComparisonRow]:
    verdicts: dict[str, str] = {**comparison.also_differ, comparison.metric: comparison.verdict}
    columns = (comparison.old.metrics, comparison.new.metrics, comparison.metrics)
    return [
        ComparisonRow(key, old, new, difference, verdicts.get(key, ""))
        for key in dict.fromkeys(keys)
        for old, new, difference in [[column.get(key, _ABSENT) for column in columns]]
        if key == comparison.metric or not glossary.is_free(key, (old, new))
    ]


def pass_ks(comparison: Comparison) -> list[int]:
    keys = (key for key, found in comparison.metrics.items() if key.startswith("pass^") and found.value is not None)
    return sorted(k for key in keys if (k := int(key[5:])) > 1)


def leading_rows(comparison: Comparison) -> list[ComparisonRow]:
    """The verdict's metric, the usual few, and any other that differs. Of pass^k, the last that most tasks reach."""
    k = max(pass_ks(comparison), key=lambda k: (comparison.metrics[f"pass^{k}"].n or 0, k), default=None)
    under = [key for key in ACCURACIES if any(row.measured for row in rows(comparison, [key]))]
    keys = [comparison.metric, "accuracy", *([f"pass^{k}"] if k else []), *under, "reliability"]
    differing = [key for key in comparison.also_differ if not key.startswith(("pass^", "pass@"))]
    for dimension, parts in glossary.DIMENSIONS.items():
        keys += [dimension, *(key for key in parts if key in differing)]
    spending = [key for key in (*glossary.COSTS, *glossary.LATENCIES) if key in (*_SPENDING, *differing)]
    conversing = [key for key in (*glossary.CONVERSATION_KEYS, f"{glossary.ACCEPTED_BY}1") if key in comparison.metrics]
    return rows(comparison, [*keys, *conversing, *spending, *differing])


def uncompared(shown: Iterable[ComparisonRow]) -> list[tuple[str, str]]:
    """(metric names, why they have no difference), once for each reason."""
    groups: dict[str, list[str]] = {}
    for row in shown:
        if row.difference.value is None:
            why = (row.difference.reason or "no reason was recorded") if row.measured else "measured in neither run"
            groups.setdefault(why, []).append(glossary.label(row.key))
    return [(", ".join(names), why) for why, names in groups.items()]


def caveats(shown: Iterable[ComparisonRow]) -> list[str]:
    """Which rows rest on only some of the trials."""
    rows = list(shown)
    named = {
        note: [glossary.label(row.key) for row in rows if note in (row.difference.note or "")]
        for note in (EVENED, NARROWED)
    }
    return [f"{', '.join(names)}: {note}" for note, names in named.items() if names]


def task_groups(comparison: Comparison) -> list[TaskGroup]:
    """Those that have a task."""
    groups = [
        TaskGroup("Changed", "by more than chance", comparison.changed_tasks),
        TaskGroup(
            "Flipped",
            "between always and never passing, in too few trials to rule out chance",
            comparison.flipped_tasks,
        ),
        TaskGroup("Flaky", "none by enough to show by itself", comparison.flaky_tasks),
    ]
    return [group for group in groups if group.tasks]


def tally(group: TaskGroup) -> str:
    sizes = {"down": sum(t.difference < 0 for t in group.tasks), "up": sum(t.difference > 0 for t in group.tasks)}
    directions = ", ".join(f"{size:,} {direction}" for direction, size in sizes.items() if size)
    return f"{numbers.count(len(group.tasks), 'task')}{f' ({directions})' if directions else ''}, {group.meaning}"


def passes(change: TaskChange) -> str:
    return f"{change.old_passed:,}/{change.old_scored:,} → {change.new_passed:,}/{change.new_scored:,}"


def breaches(rule: BrokenRule) -> str:
    trials, tasks = numbers.count(rule.trials, "trial"), numbers.count(len(rule.tasks), "task")
    return f"in {trials} of {tasks}: {wording.where_broken(rule)}"


def extent(side: ComparedRun) -> str:
    troubles = {"crashed": side.crashed, "unscored": side.unscored}
    return numbers.count(side.trials, "baseline trial") + "".join(
        f", {n:,} {word}" for word, n in troubles.items() if n
    )


def legend(comparison: Comparison, shown: Sequence[ComparisonRow], signs: Mapping[str, str] | None = None) -> str:
    marks = wording.legend_of([metric for row in shown for metric in (row.old, row.new, row.difference)], signs)
    paired = f"Differences are new minus old, paired on {numbers.count(comparison.tasks, 'task')}."
    unmarked = any(
        not row.verdict and ((row.difference.low or 0) > 0 or (row.difference.high or 0) < 0) for row in shown
    )
    return f"{paired} {marks}{_CORRECTED * unmarked}"
