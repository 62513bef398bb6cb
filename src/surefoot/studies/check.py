"""`run --check`: one trial, to learn what Surefoot can see of an agent before a whole run is paid for."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from surefoot.metrics.coverage import coverage_of, how_to_reach, how_to_show, spared_writes, why_unchecked
from surefoot.metrics.measure import count, some
from surefoot.records import Ending, Outcome, Record, Run, Step, TrialKey, Usage, summarise
from surefoot.records.coverage import Coverage
from surefoot.records.result import Result
from surefoot.runner.progress import Observer, Plan
from surefoot.runner.run_suite import new_run
from surefoot.runner.session import Session
from surefoot.runner.unmarked import ADD_THE_LINE, line_for, references_to
from surefoot.store import Store
from surefoot.suite import Suite


class BlindSpot(Struct, frozen=True):
    """Something that Surefoot could not see or do, and how to mend that."""

    what: str
    remedy: str
    line: str | None = None  # to add to the suite


class SeenTool(Struct, frozen=True):
    name: str
    calls: int
    marked: bool  # so that faults can reach it
    blocked: int = 0  # attempts that a guard stopped, which are not among its calls


class FullRun(Struct, frozen=True):
    """The whole suite, if every trial were like this one."""

    trials: int
    cost: float | None  # with judges and the question of confidence. None if unknown
    seconds: float | None
    budget: float | None


class RunCheck(Result, Struct, frozen=True, kw_only=True):
    """What `run --check` gives: what Surefoot could see of one trial."""

    name: str
    task: str
    ready: bool  # the agent answered, its answer could be graded, and every rule could be checked
    outcome: Outcome
    ending: Ending
    output: Any
    reasons: list[str]  # why it crashed, failed or went unscored
    log: str
    seconds: float | None
    models: list[str]
    usage: Usage
    tools: list[SeenTool]
    steps: list[str]
    rules: dict[str, Literal["kept", "broken", "unchecked"]]
    gaps: list[BlindSpot]
    warnings: list[str]
    full_run: FullRun


async def check_suite(suite: Suite, users_store: Path, observer: Observer) -> RunCheck:
    """The trial goes in a store that is thrown away, so that it is never taken for the latest run."""
    run, settings = new_run(suite, None), suite.settings
    with TemporaryDirectory(prefix="surefoot-check-") as folder, Store(Path(folder)) as store:
        async with Session(store, settings.budget, observer, 1) as session:
            runtime = await session.start(suite, 0)
            await runtime.start_agent(1, users_store)
            session.begin(Plan(name=run.name, tasks=1, trials=1, providers=session.providers(), budget=settings.budget))
            trials = session.open(runtime, run)
            store.save_run(run, suite.tasks.values())
            await session.run_jobs(
                [partial(trials.ensure, TrialKey(next(iter(suite.tasks)), "baseline", 0))], shown=False
            )
            stopped = session.why_stopped()
            store.save_run(replace(run, warnings=tuple(session.warnings())))
        # Read back, since the store takes keys out.
        record, run = next(iter(store.records(run)), None), store.find(run.id)
    if record is None:
        record = Record(task=next(iter(suite.tasks)), ending="harness", error=stopped)
    return _result(suite, run, record, stopped)


def _result(suite: Suite, run: Run, record: Record, stopped: str | None) -> RunCheck:
    coverage, answered = coverage_of(run, [summarise(record, suite.tasks[record.task])]), record.ending == "answered"
    unchecked = {each.rule for each in coverage.unchecked_rules} | {each.rule for each in record.unchecked}
    broken = {violation.rule for violation in record.violations}
    broken -= {unseen.rule for unseen in coverage.unchecked_rules if unseen.required}
    calls = Counter(call.name for call in record.tool_calls)
    blocked = Counter(call.name for call in record.blocked_calls)
    reasons = [
        stopped or record.error,
        *(f"{g.grader}: {g.reason}" for g in record.grades if not g.passed and g.reason),
    ]
    return RunCheck(
        name=run.name,
        task=record.task,
        ready=answered and record.outcome != "unscored" and not unchecked and not stopped,
        outcome=record.outcome,
        ending=record.ending,
        output=record.output,
        reasons=[reason for reason in reasons if reason],
        log="" if answered else record.log,
        seconds=record.seconds,
        models=list(dict.fromkeys(call.model for call in record.model_calls)),
        usage=record.usage,
        tools=[
            SeenTool(name, calls[name], _is_reached(name, record, coverage), blocked[name])
            for name in dict.fromkeys([*calls, *blocked, *coverage.marked, *coverage.offered])
        ],
        steps=list(dict.fromkeys(event.name for event in record.events if isinstance(event, Step))),
        rules={
            rule: "broken" if rule in broken else "kept" if answered and rule not in unchecked else "unchecked"
            for rule in run.rules
        },
        gaps=list(_gaps(suite, run, record, coverage)) if answered else [],  # a crash hides what there was to see
        warnings=[warning for warning in run.warnings if ADD_THE_LINE not in warning],
        full_run=_full_run(suite, record),
    )


def _is_reached(name: str, record: Record, coverage: Coverage) -> bool:
    """By a tap. A mark that every call went past stands at some other function."""
    calls = [
        call for call in record.tool_calls if call.is_named([name]) and call.ran and not (call.recovered and call.error)
    ]
    return any(not call.recovered for call in calls) if calls else any(map(name.endswith, coverage.marked))


def _gaps(suite: Suite, run: Run, record: Record, coverage: Coverage) -> Iterator[BlindSpot]:
    if not coverage.model_calls:
        yield BlindSpot("No model call was seen, so cost, tokens and model faults are unknown.", _to_see_calls(suite))
    elif unmetered := record.usage.unmetered_calls:
        what = f"{count(unmetered, 'model call')} reported no usage, so the cost is unknown."
        yield BlindSpot(what, "Have the provider, or the proxy before it, report token counts.")
    elif record.usage.cost is None:
        model = record.model_calls[0].model if record.model_calls else "provider/model"
        remedy = "State its dollars for a million tokens in the suite:"
        yield BlindSpot(
            "The price is unknown, so no budget can hold.", remedy, f'prices: {{"{model}": {{input: 1, output: 5}}}}'
        )

    seen = dict.fromkeys([*coverage.called, *coverage.blocked, *coverage.offered])
    unmarked = [name for name in seen if not _is_reached(name, record, coverage)]
    unseen = [each.tool for each in coverage.unchecked_rules if each.tool]
    found = references_to([*unmarked, *unseen], suite)
    if found:
        what = f"Faults cannot reach {some(list(found))}" + ", nor can rules see every call" * bool(
            found.keys() & unseen
        )
        yield BlindSpot(f"{what}.", ADD_THE_LINE.capitalize(), line_for(found, suite))
    if others := [name for name in unmarked if name not in found]:
        yield BlindSpot(
            f"Faults cannot reach {some(others)}, seen only in model traffic.", f"{how_to_reach(others, coverage)}."
        )
    if not (seen or coverage.marked or found or coverage.unchecked_rules):
        yield BlindSpot(
            "No tool was seen. If the agent has any, faults cannot reach them.", f"{how_to_show(coverage)}."
        )
    if spared := spared_writes(run, coverage.untried_at_writes):
        yield BlindSpot(*spared)

    for rule in coverage.unchecked_rules:
        why, _, remedy = why_unchecked(rule, coverage).partition(". ")
        remedy = "The line above marks it" if rule.tool in found else remedy
        yield BlindSpot(f'The rule "{rule.rule}" cannot be checked: {why}.', remedy + "." * (remedy[-1] != "?"))
    for other in record.unchecked:
        yield BlindSpot(f'The rule "{other.rule}" could not be checked: {other.reason}', "Mend the rule.")


def _to_see_calls(suite: Suite) -> str:
    agent = suite.settings.agent
    if agent.http:
        return "Have the server take its model's base URL from each request's Surefoot-Gateway header."
    if agent.mode == "shared":
        return 'Use trial.model, or remove "mode: shared", in which an agent\'s own client cannot be seen.'
    return (
        "If it calls a model, let its client take its address from the usual variable, such as OPENAI_BASE_URL: give "
        "it no base_url in code, and load no .env with override=True."
    )


def _full_run(suite: Suite, record: Record) -> FullRun:
    """Confidence is asked only at baseline. An agent whose calls were not seen is not thereby free."""
    settings = suite.settings
    trials, baseline = (
        len(suite.tasks) * sum(settings.repeats_by_condition().values()) + len(suite.case_trials),
        len(suite.tasks) * settings.repeats,
    )
    bills = [(record.usage.cost if record.usage.model_calls else None, trials)]
    bills += [
        (usage.cost, baseline if purpose == "confidence" else trials) for purpose, usage in record.overhead.items()
    ]
    is_typical = record.ending == "answered"
    is_known = is_typical and all(cost is not None for cost, _ in bills)
    rounds = -(-trials // settings.concurrency)
    return FullRun(
        trials,
        sum((cost or 0) * times for cost, times in bills) if is_known else None,
        record.seconds * rounds if is_typical and record.seconds is not None else None,
        settings.budget,
    )
