"""`surefoot align`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from surefoot.cli import common, flags
from surefoot.errors import InputError

_FIRST_SAMPLE = 50
_TABLES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".yaml", ".yml", ".gz")


def command(
    source: Annotated[
        str,
        typer.Argument(
            metavar="RUN_OR_FILE", help="A run's id or name, or a table of verdicts.", autocompletion=flags.run_names
        ),
    ] = "latest",
    map: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=COLUMN", help="A table's column for human, judge, task and more.")
    ] = None,
    label: Annotated[int | None, typer.Option(min=1, metavar="N", help="Offer N more trials for labelling.")] = None,
    balanced: Annotated[
        bool, typer.Option("--balanced", help="Label as many judged failures as passes, not a random sample.")
    ] = False,
    labels: Annotated[Path | None, typer.Option(metavar="FILE", help="Store a table's labels for the run.")] = None,
    random: Annotated[bool, typer.Option("--random", help="The table's labelled rows were drawn at random.")] = False,
    criterion: Annotated[
        str | None, typer.Option(metavar="NAME", help="The grader, rule or criterion. Default: the outcome.")
    ] = None,
    encoding: flags.Encoding = None,
    user: flags.User = None,
    by_model: flags.ByModel = False,
    show: Annotated[int, typer.Option(min=0, metavar="N", help="Disagreements to print.")] = 5,
    json: flags.Json = False,
    store: flags.Store = None,
) -> None:
    """Check a judge against people, and correct its pass rate.

    Example: surefoot align verdicts.csv --map human=expert --map judge=model
    """
    from surefoot.cli.labelling import label_queue
    from surefoot.report.align import show_alignment
    from surefoot.store import Store
    from surefoot.store.labels import standing
    from surefoot.studies.align.queue import Queue
    from surefoot.studies.align.runs import JudgedRun, default_criterion
    from surefoot.studies.align.tables import align_table, read_labels

    mapping, path = common.pairs(map, "--map"), Path(source)
    if path.is_file() or (not labels and (mapping or path.suffix.lower() in _TABLES)):
        if label or balanced or labels or criterion or user:
            raise InputError("--label, --balanced, --labels, --criterion and --user need a run. Leave them out.")
        if not path.exists():
            raise InputError(f"{path}: there is no such file. For labels of a stored run, pass --labels FILE.")
        found = align_table(path, mapping, random=random, by_model=by_model, encoding=encoding)
    else:
        if random and not labels:
            raise InputError("--random describes a table. Pass --labels FILE, or leave it out: --label is random.")
        with Store(store, create=False) as opened:
            run = opened.find(source)
            subject = JudgedRun(opened, run, default_criterion(run) if criterion is None else criterion)
            name = user or common.login()
            if labels:
                new, notes = read_labels(
                    subject, labels, mapping, name, random=random, by_model=by_model, encoding=encoding
                )
                subject.labels.add(*new)
                common.say("\n".join([*notes, f"New labels stored: {len(new):,}."]))
            unlabelled = not standing(subject.history())
            if label or balanced or (unlabelled and not json and sys.stdin.isatty()):
                queue = Queue(subject, name, label or _FIRST_SAMPLE, balanced=balanced, by_model=by_model)
                label_queue(queue, subject.question)
            elif unlabelled:
                raise InputError(
                    f"run {run.id} has no labels for this. Type some with --label 50, or pass --labels FILE."
                )
            found = subject.alignment()
            if subject.ungraded and not json:  # every figure would be blank
                common.say(found.warnings[0])
                return
    if json:
        common.print_json(found)
    else:
        show_alignment(found, common.console(), show)
