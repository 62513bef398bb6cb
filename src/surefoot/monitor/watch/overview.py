"""A service over a period, as the monitor's pages and its JSON show it. It reads sums, never every trial."""

import time
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict, replace

from surefoot.errors import InputError, suggest
from surefoot.graders.base import tools_of
from surefoot.metrics.coverage import unseen_tools, why_unchecked
from surefoot.monitor.watch.checks import Checks
from surefoot.monitor.watch.evaluation import Evaluation, evaluation_of
from surefoot.monitor.watch.figures import figures, share
from surefoot.monitor.watch.judge import judge_day, judge_usage
from surefoot.monitor.watch.tallies import NO_TOOL, under
from surefoot.records import Metric, Record, Run, TrialKey, Usage, as_text
from surefoot.records.alert import Alert
from surefoot.records.coverage import Coverage
from surefoot.stats.change import FALSE_ALARM_EVERY
from surefoot.store import Store
from surefoot.store.browser import StoreBrowser
from surefoot.store.watch import DAY, HOUR, MINUTE, Tally, Watch, add

_ALERTS, _TROUBLES = 20, 10


class Period(NamedTuple):
    title: str
    width: int  # of the sums that it reads
    step: int  # seconds from one point to the next
    points: int

    def bounds(self, now: float) -> tuple[int, int]:
        until = (int(now) // self.step + 1) * self.step
        return until - self.points * self.step, until


PERIODS = {
    "hour": Period("hour", MINUTE, 2 * MINUTE, 30),
    "day": Period("day", HOUR, HOUR, 24),
    "week": Period("week", HOUR, 6 * HOUR, 28),
    "month": Period("30 days", DAY, DAY, 30),
    "year": Period("year", DAY, 14 * DAY, 26),
}


class SeriesPoint(Struct, frozen=True):
    start: int  # Unix time
    traces: int
    metrics: dict[str, Metric]


class RuleRate(Struct, frozen=True):
    rule: str
    judged: bool
    times: int
    broken: Metric


class GuardCount(Struct, frozen=True):
    guard: str
    blocked: int  # calls
    traces: int  # in which it blocked any


class Action(Struct, frozen=True):
    tool: str | None  # None for traces that called no tool
    share: float
    share_at_first: float | None
    share_in_evaluation: float | None
    errors: Metric  # of the traces that called it


class Trouble(Struct, frozen=True):
    trace: str
    at: float
    outcome: str
    input: str | None  # its beginning
    why: str


class Delivery(Struct, frozen=True):
    alert: Alert
    delivery: str
    problem: str | None


class JudgeUse(Struct, frozen=True):
    model: str
    sample: float
    budget: float | None  # a day, for all services
    spent_today: float
    exhausted: bool
    problem: str | None
    usage: Usage  # on this service, ever


class ServiceSummary(Struct, frozen=True, kw_only=True):
    service: str
    run: str
    period: str
    since: int
    until: int
    traces: int
    metrics: dict[str, Metric]
    alerts: list[Delivery]  # the latest, in any period
    false_alarm_every: int = FALSE_ALARM_EVERY


class Overview(ServiceSummary, frozen=True, kw_only=True):
    step: int
    series: list[SeriesPoint]
    evaluation: Evaluation | None
    why_no_evaluation: str | None
    rules: list[RuleRate]
    guards: list[GuardCount]  # those that blocked a call, which is no broken rule
    actions: list[Action]
    troubles: list[Trouble]
    judge: JudgeUse | None


def _read(watch: Watch, run: Run, name: str | None) -> tuple[ServiceSummary, list[Tally], Tally, Tally]:
    """With the tally of each point, their sum, and the sum over all time."""
    now = time.time()
    name = period_named(watch, run, name)
    period = PERIODS[name]
    since, until = period.bounds(now)
    points: list[Tally] = [{} for _ in range(period.points)]
    for start, tally in watch.sums(run.id, period.width, since, until).items():
        add(points[(start - since) // period.step], tally)
    total: Tally = {}
    for tally in points:
        add(total, tally)
    ever = watch.total(run.id)
    found = ServiceSummary(
        service=run.name, run=run.id, period=name, since=since, until=until, traces=round(total.get("traces", 0)),
        metrics=_figures(total, ever, run), alerts=[Delivery(*raised) for raised in watch.alerts(run.id, _ALERTS)],
    )  # fmt: skip
    return found, points, total, ever


def _figures(tally: Tally, ever: Tally, run: Run) -> dict[str, Metric]:
    """A rule that could never be broken, as with a misspelt tool, must not pass for one that is kept."""
    found, checked, called = figures(tally, ever), under(tally, "checked"), under(ever, "used")
    about = {rule: tools for rule, tools in (run.rule_tools or {}).items() if checked.get(rule)}
    unseen = [each for each in unseen_tools(about, called, False, bool(called)) if not tally.get(f"broke:{each.rule}")]
    if unseen and (rate := found["broken_rules"]).value is not None:
        why = f'the rule "{unseen[0].rule}" is unchecked: {why_unchecked(unseen[0], Coverage(lists_tools=False))}'
        has_others = len(unseen) < sum(map(bool, checked.values()))
        found["broken_rules"] = replace(rate, note=why, partial=True) if has_others else Metric(None, reason=why)
    return found


def period_named(watch: Watch, run: Run, name: str | None) -> str:
    if name and name not in PERIODS:
        raise InputError(f'unknown period "{name}". {suggest(name, PERIODS)}')
    return name or _default_period(watch, run, time.time())


def _default_period(watch: Watch, run: Run, now: float) -> str:
    """The shortest period that holds all of the traffic, but no more than a month unless that would be empty."""
    first_hour = watch.first_start(run.id, HOUR)
    if first_hour is None:
        return "hour"
    first = (first_hour > now - 2 * HOUR and watch.first_start(run.id, MINUTE)) or first_hour
    fitting = next((name for name, period in PERIODS.items() if period.bounds(now)[0] <= first), "year")
    return "month" if fitting == "year" and watch.sums(run.id, DAY, *PERIODS["month"].bounds(now)) else fitting


def briefs(store: Store, period: str | None) -> list[ServiceSummary]:
    watch = Watch(store)
    with watch.snapshot():
        # A late span can move a service's only trace to another.
        used = [run for run in watch.services() if StoreBrowser(store).tally(run).total or watch.total(run.id)]
        return [_read(watch, run, period)[0] for run in used]


def overview(store: Store, checks: Checks, run: Run, period: str | None) -> Overview:
    watch, options = Watch(store), checks.options
    found = evaluation_of(store, run.name, options.evaluation)
    evaluation = None if isinstance(found, str) else found
    with watch.snapshot():
        brief, points, total, ever = _read(watch, run, period)
        troubles = [
            _trouble(store.record(run, TrialKey(trace, "baseline", 0)), at)
            for trace, at in watch.latest_bad(run.id, brief.since, _TROUBLES)
            if watch.run_of(trace) == run.id
        ]
    step, today, judge = PERIODS[brief.period].step, judge_day(watch), None
    if options.judge and checks.is_judged:
        spent = today.is_exhausted(options.budget)
        usage = judge_usage(watch, run)
        judge = JudgeUse(options.judge, options.sample, options.budget, today.spent, spent, today.problem, usage)
    return Overview(
        **asdict(brief),
        step=step,
        series=[
            SeriesPoint(brief.since + index * step, round(tally.get("traces", 0)), _figures(tally, ever, run))
            for index, tally in enumerate(points)
        ],
        evaluation=evaluation,
        why_no_evaluation=found if isinstance(found, str) else None,
        rules=_rules(total, ever, checks),
        guards=[
            GuardCount(name, round(times), round(total.get(f"stopped:{name}", 0)))
            for name, times in sorted(under(total, "blocked").items(), key=lambda pair: -pair[1])
            if round(times)
        ],
        actions=_actions(total, ever, evaluation.mix if evaluation else {}),
        troubles=troubles,
        judge=judge,
    )


def _rules(total: Tally, ever: Tally, checks: Checks) -> list[RuleRate]:
    judged, checked, broke = {r.name: r.judged for r in checks.rules}, under(total, "checked"), under(total, "broke")
    unseen = unseen_tools(tools_of(checks.rules), called := under(ever, "used"), False, bool(called))
    unchecked = {
        each.rule: Metric(None, reason=why_unchecked(each, Coverage(lists_tools=False)))
        for each in unseen
        if each.required or not broke.get(each.rule)
    }
    return [
        RuleRate(
            name,
            judged.get(name, False),
            round(broke.get(name, 0)),
            unchecked.get(name) or share(broke.get(name, 0), checked.get(name, 0), "it could be checked on no trace"),
        )
        for name in judged | checked
    ]


def _actions(total: Tally, ever: Tally, evaluated: Tally) -> list[Action]:
    if not (n := total.get("mix", 0) + total.get("early", 0)):
        return []
    now, first = add(under(total, "mix"), under(total, "early")), under(ever, "early")
    actions = [
        Action(
            None if name == NO_TOOL else name,
            now.get(name, 0) / n,
            first.get(name, 0) / ever["early"] if first else None,
            evaluated.get(name, 0) if evaluated else None,
            share(total.get(f"error:{name}", 0), total.get(f"used:{name}", 0), "no calls"),
        )
        for name in now | first | evaluated
    ]
    return sorted(actions, key=lambda action: (-action.share, -(action.share_in_evaluation or 0)))


def why_bad(record: Record) -> str:
    failures = [
        f"{made.grader}{' (judged)' if made.judged else ''}: {made.reason or 'failed'}"
        for made in record.grades
        if made.passed is False and made.decides
    ]
    broken = [f"broke {rule.rule}{' (judged)' if rule.judged else ''}: {rule.detail}" for rule in record.violations]
    return "; ".join([*([record.error] if record.error else []), *failures, *broken])[:1000]


def _trouble(record: Record, at: float) -> Trouble:
    given = None if record.input is None else as_text(record.input)[:300]
    return Trouble(record.task, at, record.outcome, given, why_bad(record))
