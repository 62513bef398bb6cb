"""Blame in the terminal. Everything is printed as `Text`, which rich never reads as markup."""

from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from surefoot.report import numbers, wording
from surefoot.report.explain import blame_text as words
from surefoot.report.text import one_line
from surefoot.studies.explain.blame import Blame
from surefoot.studies.explain.logs.advice import OTHER
from surefoot.studies.explain.refs import TrialRef

_SUSPECTS = 4
_LEADS = 2  # shown where none is significant
_RULES = 5
_REASONS = 10
_KINDS = 5
_PARTINGS = 3
_Line = Text | Padding


def show_blame(result: Blame, console: Console) -> None:
    console.print(Text(words.headline(result), "bold"))
    notes = [Text(one_line(note, 600), "dim") for note in result.notes]
    said = _rules(result), _causes(result), _suspects(result), _reasons(result)
    for section in (*said, _kinds(result), _partings(result, console.width), notes):
        if lines := list(section):
            console.print()
            for line in lines:
                console.print(line)


def _under(text: str, style: str = "") -> Padding:
    return Padding(Text(text, style), (0, 0, 0, 3), expand=False)


def _trials(trials: Sequence[TrialRef]) -> str:
    return ", ".join(one_line(str(trial), 100) for trial in trials)


def _more(number: int, noun: str) -> Iterator[Text]:
    if number > 0:
        yield Text(f"{numbers.count(number, f'more {noun}')} in --json and the HTML report.", "dim")


def _rules(result: Blame) -> Iterator[_Line]:
    if result.broken_rules:
        yield Text("Broken rules", "bold")
    for rule in result.broken_rules[:_RULES]:
        yield Text.assemble((one_line(rule.rule, 80), "bold red"), f" ({rule.severity}). {words.breaks(rule)}")
        for line in (*map(words.after, rule.faults), *map(words.goes_with, words.rule_suspects(rule)[:_LEADS])):
            yield _under(line)
        yield _under(f"Read {_trials(rule.examples[:1])}: {one_line(rule.detail, 160)}", "dim")
    yield from _more(len(result.broken_rules) - _RULES, "broken rule")


def _causes(result: Blame) -> Iterator[_Line]:
    if result.causes:
        yield Text("Errors and cut replies", "bold")
    for cause in result.causes:
        yield Text.assemble((wording.cause(cause), "yellow"), (f", as in {_trials(cause.examples[:1])}", "dim"))
        yield _under(one_line(cause.example) or "no error was recorded")


def _reasons(result: Blame) -> Iterator[_Line]:
    if result.reasons:
        yield Text("Graders' reasons", "bold")
    for reason in result.reasons[:_REASONS]:
        yield Text.assemble((words.reason(reason), "yellow"), (f", as in {_trials(reason.examples[:1])}", "dim"))
        yield _under(one_line(reason.example) or "no reason was recorded")
    yield from _more(len(result.reasons) - _REASONS, "reason")


def _suspects(result: Blame) -> Iterator[_Line]:
    significant = [suspect for suspect in result.suspects if suspect.significant]
    if result.suspects:
        yield Text("Suspects" if significant else "Strongest associations", "bold")
    for rank, suspect in enumerate(significant[:_SUSPECTS] or result.suspects[:_LEADS], 1):
        style = "bold red" if suspect.significant else ""
        yield Text.assemble(f"{rank}. ", (words.finding(suspect), style), f" ({words.standing(suspect)})")
        yield _under(f"{words.evidence(suspect)} {words.gain(suspect)}" if significant else words.evidence(suspect))
        if suspect.evidence.message:
            yield _under(f"Most often: {one_line(suspect.evidence.message, 120)}", "dim")
        if suspect.contrast:
            yield _under(
                f"Read {_trials(suspect.examples[:1])} beside {_trials([suspect.contrast])}, in `surefoot serve`", "dim"
            )
    yield from _more(len(significant) - _SUSPECTS, "significant suspect")


def _kinds(result: Blame) -> Iterator[_Line]:
    if result.kinds:
        yield Text.assemble(("Failures by kind", "bold"), (" (a trial can be of several)", "dim"))
    ranked = sorted(result.kinds, key=lambda kind: (kind.kind == OTHER, -kind.failed))
    for kind in ranked[:_KINDS]:
        mark = " (model-labelled)" if kind.model_labelled else ""
        yield Text.assemble((kind.title, "yellow"), f"{mark}: {words.extent(kind)}")
        facts = [words.tools(kind), f"as in {_trials(kind.examples[:1])}"]
        yield _under("; ".join(filter(None, facts)) + (f" ({one_line(kind.detail, 90)})" if kind.detail else ""), "dim")
        yield _under(kind.advice)
    if rest := ranked[_KINDS:]:
        named = (f"{kind.title.lower()}{' (model-labelled)' * kind.model_labelled} {kind.failed:,}" for kind in rest)
        yield Text(f"Also: {'; '.join(named)}.")


def _partings(result: Blame, width: int) -> Iterator[_Line]:
    if result.partings:
        yield Text("Where flaky tasks first part", "bold")
    for parting in result.partings[:_PARTINGS]:
        yield Text(f"{one_line(parting.task, 60)}: {words.place(parting)}")
        for label, side in (("pass", parting.passing), ("fail", parting.failing)):
            start = f"{label} (repeat {side.trial.repeat}) "
            yield _under(start + words.branch(parting, side, max(40, width - len(start) - 3)))
    yield from _more(len(result.partings) - _PARTINGS, "flaky task")
