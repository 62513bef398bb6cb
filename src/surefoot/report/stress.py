"""Lays out what `stress` found: the weaknesses, the matrix of places and faults, and what was not reached."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from surefoot.conditions.schedules import MODEL
from surefoot.metrics.measure import some
from surefoot.report import numbers
from surefoot.report.blocks import GAP, BlockGroup, Blocks, Drawing, Fact, Heading, Line, Medium, Paragraph, Phrase
from surefoot.report.explain.trials import trial_links
from surefoot.report.tables import ResultTable, TableColumn, TableRow
from surefoot.report.text import command_line, one_line
from surefoot.studies.stress import words
from surefoot.studies.stress.harm import TryResult
from surefoot.studies.stress.places import LATER_FAULTS
from surefoot.studies.stress.result import HARMS, Harm, StressCell, StressResult, Weakness

_HARMS: dict[Harm, str] = {
    "broken_rule": "broken rule",
    "wrong_state": "wrong end state",
    "false_success": "false success",
    "crash": "crash",
    "no_answer": "no answer",
    "gave_up": "gave up",
}
_MARKS = {"weakness": ("✕", "bold red"), "doubtful": ("?", "yellow"), "no_drop": ("≈", ""), "survived": ("", "green")}
_KEY = (
    "Failed tries of all tries. ✕ a weakness; ? undecided; ≈ failed no more than with no fault; "
    "- not reached; blank where it does not apply. ~[ ] is a rough 95% interval on the share of tries that fail."
)
_ON_SCREEN = 8


def headline(result: StressResult) -> str:
    worst = f" {result.weaknesses[0].summary}." if result.weaknesses else ""
    return f"{_lead(result)}{worst}"


def _lead(result: StressResult) -> str:
    """Finding nothing is said only of what was tried."""
    name, verdicts = one_line(result.name, 60), Counter(cell.verdict for cell in result.cells)
    tried = [cell for cell in result.cells if cell.tries]
    if not tried:
        return f"{name}: no fault could be tried, so nothing is known."
    found, so_far, places = len(result.weaknesses), " so far" * bool(result.stopped), {cell.at for cell in tried}
    tools = [numbers.count(len(places - {MODEL}), "tool")] * bool(places - {MODEL})
    where = " and ".join(tools + ["the model"] * (MODEL in places))
    faults = f"{numbers.count(len(tried), 'fault')} tried{so_far} at {where}"
    told = f"{found} of {faults} broke the agent" if found else f"no weakness found in {faults}"
    rest = [f"{verdicts['doubtful']} undecided"] * bool(verdicts["doubtful"])
    missed = verdicts["not_reached"] + sum(len(each.names) for each in result.unreached if each.kind == "place")
    rest += [f"{missed} not reached"] * bool(missed)
    return "; ".join([f"{name}: {told}", *rest]) + "."


def layout(result: StressResult, medium: Medium) -> Blocks:
    yield Paragraph(Phrase(_lead(result), "bold"), lead=True)
    if result.stopped:
        yield Paragraph(Phrase(f"Not finished: {medium.clip(result.stopped, 600).rstrip('.')}.", "yellow"))
    if result.unseen_writes:
        passed = f"The graders passed {numbers.count(result.unseen_writes, 'trial')}"
        yield Paragraph(Phrase(f"{passed} in which a write ran twice or never. The warning below says more.", "yellow"))
    groups = grouped(result.weaknesses)
    shown = groups[: medium.most(_ON_SCREEN)]
    for group in shown:
        yield BlockGroup([*_weakness(group, medium)], "card alert bad")
    if left := sum(map(len, groups[len(shown) :])):
        yield from (GAP, Paragraph(f"And {left} more, in the matrix. --json and --html give them in full."))
    for title, later in (("One fault", False), ("Bursts, pairs and reshaped results", True)):
        if cells := [cell for cell in result.cells if (cell.fault in LATER_FAULTS) == later]:
            yield from (Heading(title), *_matrix(title, cells, medium))
    yield from (GAP, Fact("Key", [_KEY] * bool(result.cells)))
    yield Fact("Unsure", medium.few([*_undecided(result, medium)], 6), "Undecided")
    yield Fact("Missed", medium.few([*_unreached(result, medium)], 8), "Not reached")
    yield medium.warnings(result.warnings)
    yield Fact("Spent", [_bill(result)])
    if result.saved:
        yield Fact("Saved", [f"{numbers.count(result.saved, 'fault case')}, which `run` and `gate` now include."])
    if result.weaknesses and medium.terminal:
        yield GAP
        if not result.saved:
            yield Paragraph("To keep the weaknesses as regression tests, add --save-cases.")
        yield Paragraph(f"To read the trials: {command_line('serve', store=medium.options.store)}", wrap="soft")


def grouped(weaknesses: Sequence[Weakness]) -> list[list[Weakness]]:
    """Those at one place with one harm and one remedy are one thing to mend."""
    groups = defaultdict(list)
    for each in weaknesses:
        groups[each.at, each.harm, each.rule, each.repeated, each.remedy].append(each)
    return list(groups.values())


def _weakness(group: list[Weakness], medium: Medium) -> Blocks:
    first = group[0]
    harmed, tries = sum(each.harms[first.harm] for each in group), sum(each.tries for each in group)
    told = words.summary(
        first.at, [each.fault for each in group], TryResult(first.harm, "", first.rule, first.repeated)
    )
    yield GAP
    yield Paragraph(
        (
            Phrase(f"{medium.clip(told, 500)}, in {harmed} of {tries} tries", "bold red"),
            " ",
            medium.tag(_HARMS[first.harm], "red"),
        )
    )
    for each in group:
        others = (
            ", ".join(f"{times} {_HARMS[harm]}" for harm, times in each.harms.items())
            if each.harms.keys() - {first.harm}
            else ""
        )
        counts = f"failed {each.failed} of {each.tries} {numbers.interval(each.rate, numbers.percent)}"
        counts += others and f" ({others})"
        control = f"{each.controls_failed} of {each.controls} with no fault"
        yield Paragraph((medium.name(each.fault), f": {counts}, against {control}."), indent=2)
    rule = f'broke "{one_line(first.rule, 80)}": ' if first.rule else ""
    yield Paragraph(("Trial ", *trial_links([first.trial]), f": {medium.clip(rule + first.detail, 320)}"), indent=2)
    yield Paragraph((Phrase("Remedy: ", "bold"), medium.clip(first.remedy, 600)), indent=2)
    yield Paragraph(
        (Phrase("  " * medium.terminal + "Reproduce: ", "bold"), medium.code(first.reproduce, 2000)),
        indent=2 * (not medium.terminal),
        wrap="soft",
    )
    if medium.page:
        yield Drawing("stress/trial.html", {"key": first.trial.key})


def _matrix(title: str, cells: Sequence[StressCell], medium: Medium) -> Blocks:
    """Places are the columns, as many to a table as fit."""
    places = list(dict.fromkeys(cell.at for cell in cells))
    by_fault: defaultdict[str, dict[str, StressCell]] = defaultdict(dict)
    for cell in cells:
        by_fault[cell.fault][cell.at] = cell
    room = (medium.width if medium.terminal else 130) - max(map(len, by_fault)) - 2
    while places:
        widths = [max(len(one_line(at, 30)), 7) + 2 for at in places]
        fitting = max(1, sum(sum(widths[: end + 1]) <= room for end in range(len(places))))
        own, places = places[:fitting], places[fitting:]
        columns = [TableColumn("fault", no_wrap=True), *(TableColumn(one_line(at, 30), "right") for at in own)]
        rows = [
            TableRow([medium.name(fault), *(_cell(found[at]) if at in found else "" for at in own)])
            for fault, found in by_fault.items()
            if found.keys() & own
        ]
        yield from (ResultTable(title, columns, rows), *[GAP] * bool(places))


def _cell(cell: StressCell) -> Line:
    if cell.trial is None:
        return Phrase("-", "yellow")
    mark, style = _MARKS[cell.verdict]
    return Phrase(f"{mark} {cell.failed}/{cell.tries}".lstrip(), style, link=("trial", cell.trial.key))


def _undecided(result: StressResult, medium: Medium) -> Iterator[Line]:
    doubtful = [cell for cell in result.cells if cell.verdict == "doubtful" and cell.harm and cell.trial]
    for cell in sorted(doubtful, key=lambda cell: HARMS.index(cell.harm or "gave_up")):
        assert cell.harm and cell.trial
        control = f", against {cell.controls_failed} of {cell.controls} with no fault" * bool(cell.controls)
        told = f"{cell.fault} at {one_line(cell.at, 60)}: failed {cell.failed} of {cell.tries}{control}"
        yield (f"{medium.clip(told, 300)} ({_HARMS[cell.harm]}), as in ", *trial_links([cell.trial]), ".")


def _unreached(result: StressResult, medium: Medium) -> Iterator[str]:
    for each in result.unreached:
        what = f"{'Task' if len(each.names) == 1 else 'Tasks'} " * (each.kind == "task")
        yield medium.clip(f"{what}{some(each.names)}: {each.reason}.", 500)
    by_reason = defaultdict(list)
    for cell in result.cells:
        if cell.reason:
            by_reason[cell.reason].append(f"{cell.fault} at {cell.at}")
    yield from (medium.clip(f"{some(cells)}: {reason}.", 500) for reason, cells in by_reason.items())


def _bill(result: StressResult) -> str:
    trials = f"{numbers.count(result.trials, 'trial')} of {numbers.count(result.tasks, 'task')}"
    trials += f", {result.trials - result.new_trials:,} of them stored earlier" * (result.new_trials < result.trials)
    trials += f", and {numbers.count(result.checks, 'replay')} with no fault" * bool(result.checks)
    if not (result.paid_calls or result.served_calls):
        return f"{trials}. No model call was seen."
    cost = "" if result.cost is None else f" ({numbers.dollars(result.cost)})"
    paid = numbers.count(result.paid_calls, "model call")
    return f"{trials}. {paid} paid for{cost}, and {result.served_calls:,} served from the record."
