"""`surefoot gate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from surefoot.cli import common, flags
from surefoot.cli.streams import stdout_kept_clean
from surefoot.errors import InputError, Unfinished

if TYPE_CHECKING:
    from surefoot.records import Run
    from surefoot.store import Store
    from surefoot.studies.gate.result import GateResult

_EXIT_CODES = {"pass": 0, "fail": 1, "undecided": 3}


def command(
    suite: flags.Suite = None,
    against: Annotated[
        str | None, typer.Option(metavar="SUITE_OR_RUN", help="The old version: a suite file, or a stored run.")
    ] = None,
    run: Annotated[
        str | None,
        typer.Option(
            "--run", metavar="RUN", help="Judge a stored run, and spend nothing.", autocompletion=flags.run_names
        ),
    ] = None,
    require: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Add to the suite's gate, such as accuracy=0.9.")
    ] = None,
    margin: Annotated[
        float | None, typer.Option(metavar="DROP", help="The drop that a pass rules out. Default: 0.1.")
    ] = None,
    max_trials: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="The most trials, of both versions. Default: 2,000, and more for conditions.",
        ),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Fixes every random choice. Default: a new one.")
    ] = None,
    fresh: flags.Fresh = False,
    repeats: flags.Repeats = None,
    limit: flags.Limit = None,
    model: flags.Model = None,
    param: flags.Params = None,
    concurrency: flags.Concurrency = None,
    budget: flags.Budget = None,
    cluster: flags.Cluster = None,
    dry_run: flags.DryRun = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    markdown: flags.Markdown = None,
    json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Decide whether an agent may ship, in as few trials as it can.

    It exits with 0 on a pass, 1 on a fail, 3 if undecided, and 4 if it could not finish. --model and --param change
    only the new version.

    Example: surefoot gate --against release/surefoot.yaml --junit gate.xml
    """
    from surefoot.runner.event_loop import block_on
    from surefoot.store import Store
    from surefoot.studies.gate.live import Gate
    from surefoot.suite import Overrides, load_suite
    from surefoot.suite.load import DEFAULT_FILE

    terms = common.parse_params(require, "--require")
    terms |= {key: value for key, value in {"margin": margin, "max_trials": max_trials}.items() if value is not None}
    if run is None and suite is not None and not _is_suite(str(suite)):
        if suite.is_dir():
            raise InputError(f"{suite} has no surefoot.yaml. Name the suite's file, or a stored run with --run.")
        run, suite = str(suite), None
    for_trials = (repeats, limit, model, param, max_trials, seed)
    if run is not None and any(flag not in (None, []) for flag in for_trials):
        raise InputError(
            "a stored run is judged as it is. Leave out --repeats, --limit, --model, --param, --max-trials and --seed."
        )
    with Store(store, create=False) as opened:
        if run is not None:
            _show(_judge_stored(opened, opened.find(run), suite, against, terms), junit, markdown, json)
        old_run = _old_run(opened, against) if against and not _is_suite(against) else None
    with stdout_kept_clean():
        new = load_suite(
            suite or DEFAULT_FILE,
            Overrides(repeats, limit, model, common.parse_params(param), concurrency, budget, cluster),
        )
        old = old_run or (load_suite(against, Overrides(limit=limit, cluster=cluster)) if against else None)
    with Store(store, create=not dry_run) as opened:
        gate = Gate(new, old, opened, terms, seed, fresh)
        if dry_run:
            with stdout_kept_clean():
                plan = block_on(gate.plan())
            common.show_plan(plan, json)
            return
        with common.resumable() as progress:
            result = block_on(gate.run(progress))
    _show(result, junit, markdown, json)


def _is_suite(name: str) -> bool:
    path = Path(name)
    return path.suffix.lower() in (".yaml", ".yml") or path.is_file() or (path / "surefoot.yaml").is_file()


def _old_run(store: "Store", name: str) -> "Run":
    """A run is named after its suite's folder, so a folder that has lost its suite must not be taken for one."""
    is_folder = Path(name).is_dir()
    if is_folder and all(run.name != name or _is_folder_of(run, name) for run in store.runs()):
        raise InputError(f"--against {name}: the folder has no surefoot.yaml. Name the suite's file, or a run's id.")
    return store.find(name)


def _is_folder_of(run: "Run", name: str) -> bool:
    return run.suite is not None and Path(run.suite).parent == Path(name).resolve()


def _judge_stored(
    store: "Store", run: "Run", suite: Path | None, against: str | None, given: dict[str, Any]
) -> "GateResult":
    """The terms are the named suite's, or else those that the run's own suite has now, or had then."""
    from surefoot.runner.run_suite import new_run
    from surefoot.studies.gate.stored import judge_run
    from surefoot.suite import load_suite

    if against and _is_suite(against):
        raise InputError(f"a stored run can be gated only against another. First: surefoot run {against} --name old.")
    source = suite or (Path(run.suite) if run.suite and Path(run.suite).is_file() else None)
    with stdout_kept_clean():
        loaded = load_suite(source, to_grade=True) if source else None
    terms = loaded.settings.gate if loaded else run.settings.get("gate", {})
    old = _old_run(store, against) if against else None
    return judge_run(store, run, old, {**terms, **given}, new_run(loaded, None) if loaded else None)


def _show(result: "GateResult", junit: Path | None, markdown: Path | None, json: bool) -> None:
    from surefoot.report import views
    from surefoot.report.gate import gate_junit

    if json:
        common.say(f"{result.verdict.upper()}: {result.summary}")
        common.print_json(result)
    else:
        views.show(result, common.console())
    if junit:
        common.write_file(junit, gate_junit(result))
    if markdown:
        common.write_file(markdown, views.markdown(result))
    unfinished = result.verdict == "undecided" and (result.stopped or result.unscored)
    raise typer.Exit(Unfinished.exit_code if unfinished else _EXIT_CODES[result.verdict])
