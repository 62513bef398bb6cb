"""`surefoot criteria`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surefoot.cli import common, flags
from surefoot.cli.streams import stdout_kept_clean
from surefoot.errors import InputError, SurefootError, Unfinished

if TYPE_CHECKING:
    from surefoot.studies.align.criteria.queue import CriteriaQueue
    from surefoot.studies.align.criteria.result import Assessment
    from surefoot.studies.align.criteria.search import CriteriaSearch
    from surefoot.studies.align.criteria.stored import CriteriaStore


def command(
    run: flags.Run = "latest",
    set_: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=TEXT", help="Add a criterion, or reword one.")
    ] = None,
    drop: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Drop a criterion.")] = None,
    criterion: Annotated[
        str | None, typer.Option(metavar="NAME", help="Label by this criterion. Default: the outcome.")
    ] = None,
    label: Annotated[int, typer.Option(min=15, metavar="N", help="Offer N trials for labelling, at least 15.")] = 60,
    judge: Annotated[
        str | None, typer.Option(metavar="PROVIDER/NAME", help="The model that proposes. Default: the suite's judge.")
    ] = None,
    suite: flags.RunsSuite = None,
    write: Annotated[bool, typer.Option("--write", help="Write the kept checks into the suite, unasked.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write them into a new copy of the suite.")
    ] = None,
    user: flags.User = None,
    by_model: flags.ByModel = False,
    budget: flags.Budget = None,
    dry_run: flags.DryRun = False,
    json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Turn your judgement of a run's outputs into graders.

    A model proposes criteria and candidate checks. You edit the criteria and label trials, and the checks that agree
    best with you are kept. Without a terminal it uses the labels that are stored.

    Example: surefoot criteria latest --output checked.yaml
    """
    from contextlib import nullcontext

    from msgspec.structs import replace

    from surefoot.report import views
    from surefoot.report.criteria import plan_lines
    from surefoot.runner.suites import suite_of
    from surefoot.store import Store
    from surefoot.studies.align.criteria.search import CriteriaSearch
    from surefoot.studies.align.criteria.suite_file import check_target
    from surefoot.suite import Overrides

    asking = sys.stdin.isatty() and sys.stdout.isatty() and not json
    with Store(store, create=False) as opened:
        found = opened.find(run)
        with stdout_kept_clean():
            loaded = suite_of(found, suite, Overrides(budget=budget))
        path = loaded.document.path
        target = output or path
        check_target(path, target)
        work = CriteriaSearch(loaded, opened, found, judge, label)
        with nullcontext() if dry_run else opened.exclusive(found):
            plan = work.begin(common.pairs(set_, "--set"), drop or [], labelling=asking, dry=dry_run)
            if dry_run:
                common.show_dry_run(plan, plan_lines(plan), json)
                return
            common.say("\n".join(plan_lines(plan)))
            result = _loop(work, criterion, asking, user or common.login(), by_model)
        if not json:
            views.show(result, common.console())
        try:
            if result.stopped:
                raise Unfinished(f"{result.stopped}. What was done is stored, so the same command carries on.")
            if write or output or (asking and result.kept and _agrees(f"Write the kept checks into {path}?")):
                _write(work, result, target)
                result = replace(result, output=str(target))
                regrade = common.command_line("regrade", found.id, "--suite", str(target), store=store)
                common.say(f"Wrote {target}. To apply it to this run: {regrade}")
            elif result.kept:
                common.say("The suite is unchanged. To put the kept checks in it, pass --write or --output FILE.")
            elif not asking:
                common.say("To label trials, run this at a terminal, or read labels with `surefoot align`.")
        finally:
            if json:
                common.print_json(result)


def _loop(work: "CriteriaSearch", criterion: str | None, asking: bool, user: str, by_model: bool) -> "Assessment":
    import asyncio

    from msgspec.structs import replace

    from surefoot.studies.align.criteria.assess import assess
    from surefoot.studies.align.criteria.queue import CriteriaQueue

    bench, stopped = work.bench, None
    work.progress = _progress
    with asyncio.Runner() as runner:
        try:
            runner.run(work.propose())
            if asking:
                _edit(bench)
            if criterion:
                bench.named(criterion)  # a wrong name is refused before the candidates are paid for
            if asking and bench.criteria():
                runner.run(work.try_out(labelling=True))
                _grade(bench, CriteriaQueue(bench, bench.named(criterion) if criterion else None, user, by_model))
            runner.run(work.try_out())
        except SurefootError as error:
            if isinstance(error, InputError):
                raise
            stopped = str(error).rstrip(".")
        except KeyboardInterrupt:
            common.say("\nInterrupted. Every label and verdict so far is stored, so the same command carries on.")
            raise
        finally:
            runner.run(work.close())
    result = assess(bench)
    return replace(result, cost=work.used.cost, stopped=stopped, warnings=[*result.warnings, *set(work.notes)])


def _progress(doing: str, done: int, total: int) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{doing}: {done} of {total}" * (done < total) or "\r\x1b[K", end="", file=sys.stderr, flush=True)
    elif done == total:
        common.say(f"{doing}: tried on {total}")


def _answer(prompt: str) -> str:
    try:
        return input(prompt).strip()
    except EOFError:
        return ""


def _agrees(question: str) -> bool:
    return _answer(f"{question} [y/N] ").lower() in ("y", "yes")


def _edit(bench: "CriteriaStore") -> None:
    while True:
        common.say("\n" + "\n".join(f"  {each.name}: {each.text}" for each in bench.criteria()))
        common.say('\nType "NAME: sentence" to add or reword, "drop NAME" to drop, or Enter to go on.')
        if not (line := _answer("criteria> ")):
            return
        name, colon, text = line.partition(":")
        try:
            if colon:
                bench.set(name.strip(), text)
            elif line.startswith("drop "):
                bench.drop(line.removeprefix("drop ").strip())
            else:
                common.say("That changed nothing.")
        except InputError as error:
            common.say(f"Not changed: {error}")


def _write(work: "CriteriaSearch", result: "Assessment", target: Path) -> None:
    from surefoot.studies.align.criteria.selection import PREFIX
    from surefoot.studies.align.criteria.suite_file import write_checks

    suite = work.suite
    dropped = [name for name in work.bench.dropped() if any(each.name == PREFIX + name for each in suite.graders)]
    if not result.kept and not dropped:
        raise Unfinished("no check was kept, so nothing was written. Each criterion gives the reason.")
    with stdout_kept_clean():
        write_checks(suite.document.path, target, result.kept, dropped, result.judge)


def _grade(bench: "CriteriaStore", sitting: "CriteriaQueue") -> None:
    from surefoot.cli.labelling import ask_each

    ask_each(sitting, bench.trial, sitting.question)
    common.say(f"\nLabels saved: {len(sitting.done)}.")
