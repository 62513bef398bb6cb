"""`surefoot explain`."""

from typing import TYPE_CHECKING, Annotated

import typer

from surefoot.cli import common, flags
from surefoot.cli.streams import stdout_kept_clean
from surefoot.errors import InputError, Unfinished

if TYPE_CHECKING:
    from surefoot.studies.explain.explain import FailureLabeller
    from surefoot.studies.explain.replay.replayer import Replayer
    from surefoot.studies.explain.result import Explanation

_LABELS_A_LINE = 20


def command(
    run: flags.Run = "latest",
    replay: Annotated[
        bool, typer.Option("--replay", help="Spend trials to find the step at which trials failed or broke a rule.")
    ] = False,
    trial: Annotated[
        str | None,
        typer.Option(
            metavar="TRIAL",
            help="The one to replay, as TASK/CONDITION/REPEAT. Default: up to three that broke a rule or failed.",
        ),
    ] = None,
    whole: Annotated[
        bool, typer.Option("--whole", help="Run that trial again from its recorded replies, calling no model.")
    ] = False,
    allow_writes: Annotated[
        bool, typer.Option("--allow-writes", help="Replay tools that write, though the suite has no state to reset.")
    ] = False,
    max_trials: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="The most trials to spend, on all replays. Default: 150 for each failure."
        ),
    ] = None,
    judge: Annotated[
        str | None, typer.Option(metavar="PROVIDER/NAME", help="A model to label the failures of no known kind.")
    ] = None,
    fault_rate: Annotated[
        float | None, typer.Option(metavar="RATE", help="Estimate the failure rate at this real rate, such as 0.001.")
    ] = None,
    target: Annotated[
        float, typer.Option(metavar="RATE", help="The pass rate for which to say what each step must reach.")
    ] = 0.95,
    suite: flags.RunsSuite = None,
    budget: flags.Budget = None,
    cluster: flags.Cluster = None,
    dry_run: flags.DryRun = False,
    html: flags.Html = None,
    json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Say where an agent breaks, and what to fix first.

    It reads stored trials and spends nothing, unless you pass --replay or --judge.

    Example: surefoot explain --replay --budget 1 --html explain.html
    """
    from surefoot.store import Store
    from surefoot.studies.explain.explain import FailureLabeller, explain, suspected
    from surefoot.studies.explain.replay.replayer import Replayer, ReplayOptions
    from surefoot.studies.stored import read_run
    from surefoot.suite import Overrides

    given = {"--trial": trial, "--allow-writes": allow_writes, "--max-trials": max_trials, "--cluster": cluster}
    if not (replay or whole) and (idle := [flag for flag, value in given.items() if value]):
        raise InputError(f"{idle[0]} is for replays. Add --replay, or --whole to replay one trial for nothing.")
    if whole and trial is None:
        raise InputError("--whole replays one trial. Name it with --trial TASK/CONDITION/REPEAT, as `explain` does.")
    if whole and cluster:
        raise InputError("--whole runs one trial here, to be debugged. Leave out --cluster.")
    overrides = Overrides(budget=budget, cluster=cluster)
    wanted = ReplayOptions(
        trial=trial, whole=whole, allow_writes=allow_writes, max_trials=max_trials, suite=suite, overrides=overrides
    )
    with Store(store, create=False) as opened:
        stored = read_run(opened, opened.find(run))
        found = explain(stored, target, fault_rate)
        with stdout_kept_clean():
            replaying = Replayer(opened, stored, wanted, suspected(found)) if replay or whole else None
            judging = FailureLabeller(stored, judge, suite, budget) if judge else None
        if dry_run:
            _plan(found, judging, replaying, json)
            return
        found = _spend(found, judging, replaying)
        _show(found, json, only_replays=whole)
        if html:
            from surefoot.report import views

            common.write_file(html, views.page(found, stored))
    if any(part and part.stopped for part in (found.judge, found.replays)):
        raise typer.Exit(Unfinished.exit_code)


def _plan(found: "Explanation", judging: "FailureLabeller | None", replaying: "Replayer | None", json: bool) -> None:
    from msgspec.structs import replace

    from surefoot.runner.event_loop import block_on
    from surefoot.runner.progress import Plan

    with stdout_kept_clean():
        plan = block_on(replaying.plan()) if replaying else None
    if judging:
        labels = judging.plan(found)
        both = plan and {"providers": plan.providers + labels.providers, "warnings": plan.warnings + labels.warnings}
        plan = replace(plan, to_label=labels.to_label, **both) if plan and both else labels
    common.show_plan(plan or Plan(name=found.name, tasks=0, trials=0, providers=["no model"], budget=0), json)


def _spend(found: "Explanation", judging: "FailureLabeller | None", replaying: "Replayer | None") -> "Explanation":
    from msgspec.structs import replace

    from surefoot.report.progress import plan_lines
    from surefoot.runner.event_loop import block_on

    def labelled(done: int, total: int) -> None:
        if done % _LABELS_A_LINE == 0:
            common.say(f"{done}/{total} read by the judge")

    if judging:
        common.say("\n".join(plan_lines(judging.plan(found))))
        found = block_on(judging.label(found, labelled))
    if replaying:
        with common.resumable() as progress:
            found = replace(found, replays=block_on(replaying.run(progress, judging.spent if judging else 0)))
    return found


def _show(found: "Explanation", json: bool, only_replays: bool) -> None:
    from surefoot.report import views

    if json:
        common.print_json(found)
    else:
        views.show(found, common.console(), views.ViewOptions(only_replays=only_replays))
