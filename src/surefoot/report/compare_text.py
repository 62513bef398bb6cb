"""A comparison of two runs, on one screen of a terminal and as Markdown for a pull request."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from surefoot.records import Metric
from surefoot.report import compare, glossary, leaderboard, markdown, numbers
from surefoot.report.markdown import literal, prose, section
from surefoot.report.terminal import SIGNS, in_margin, signs
from surefoot.report.text import one_line
from surefoot.studies.compare.result import Comparison

_ON_SCREEN = 4  # of rules, tasks and settings, each
_COLOURS = {"better": "bold green", "worse": "bold red", "undecided": "bold"}


def show_comparison(comparison: Comparison, console: Console) -> None:
    rows = compare.leading_rows(comparison)
    measured = [row for row in rows if row.measured]
    console.print(Text(one_line(comparison.summary, 600), _COLOURS[comparison.verdict]))
    for title, side in (("Old", comparison.old), ("New", comparison.new)):
        run = f"  run {one_line(side.run, 40)}: {compare.extent(side)}"
        console.print(Text.assemble(f"{title}  ", (leaderboard.name(side.name), "bold"), (run, "dim")))
    for rule in comparison.newly_broken_rules[:_ON_SCREEN]:
        title = f"Newly broke rule {one_line(rule.rule, 60)} ({rule.severity})"
        console.print(Text.assemble((title, "bold red"), f" {compare.breaches(rule)}."))
    if rest := comparison.newly_broken_rules[_ON_SCREEN:]:
        console.print(Text(f"Newly broke {numbers.count(len(rest), 'more rule')}; --html lists them.", "bold red"))
    console.print()
    console.print(_table(measured, console.width))
    console.print()
    mended = [one_line(rule.rule, 60) for rule in comparison.no_longer_broken_rules]
    facts = {
        **{group.name: [_tasks(group)] for group in compare.task_groups(comparison)},
        "Rules": [f"no longer broken: {', '.join(_few(mended))}"] if mended else [],
        "Setup": _few(comparison.configuration),
        "Next": [comparison.to_settle.advice] if comparison.to_settle else [],
        "n/a": [f"{names}: {why}" for names, why in compare.uncompared(rows)],
        "Notes": compare.caveats(measured),
        "Warning": comparison.warnings,
        "Key": [compare.legend(comparison, measured, SIGNS)],
    }
    for line in in_margin(facts, console):
        console.print(line)


def _few(lines: Sequence[str]) -> list[str]:
    return [*lines[:_ON_SCREEN], *([f"and {len(rest):,} more"] if (rest := lines[_ON_SCREEN:]) else [])]


def _tasks(group: compare.TaskGroup) -> str:
    if group.name == "Flaky":
        return compare.tally(group)
    named = _few([f"{one_line(change.task, 60)} ({compare.passes(change)})" for change in group.tasks])
    return f"{compare.tally(group)}: {', '.join(named)}"


def _table(rows: Sequence[compare.ComparisonRow], width: int) -> Table:
    """Where the table is too wide, intervals go under their values."""
    titles = ("", "old", "new", "difference", "")
    for gap in " \n":
        cells = [
            [
                Text(glossary.label(row.key)),
                *(_cell(side, glossary.form(row.key), gap) for side in (row.old, row.new)),
                _cell(row.difference, row.signed, gap, row.change),
                Text(row.verdict, _COLOURS.get(row.verdict, "")),
            ]
            for row in rows
        ]
        columns = zip(map(Text, titles), *cells, strict=True)
        if sum(2 + max(line.cell_len for cell in column for line in cell.split()) for column in columns) - 2 <= width:
            break
    table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, header_style="bold")
    for title in titles:
        table.add_column(title, overflow="fold")
    for line in cells:
        table.add_row(*line)
    return table


def _cell(metric: Metric, form: numbers.Format, gap: str, change: str = "") -> Text:
    style = "dim" if metric.value is None else "bold" if change else ""
    text = Text.assemble((change or numbers.value(metric, form), style))
    if interval := numbers.interval(metric, form):
        text.append(gap + interval, "" if change else "dim")
    elif change and metric.value is not None:
        text.append(gap + "(no interval)", "dim")
    return text + signs(metric)


def comparison_markdown(comparison: Comparison) -> str:
    rows = compare.leading_rows(comparison)
    measured = [row for row in rows if row.measured]
    sides = (("Old", comparison.old), ("New", comparison.new))
    broken = [
        f"{literal(rule.rule)} (**{rule.severity}**) {compare.breaches(rule)}. {literal(rule.example)}"
        for rule in comparison.newly_broken_rules
    ]
    blocks = [
        f"**{prose(comparison.summary)}**",
        markdown.capped(
            [f"{title}: {literal(s.name)}, run {literal(s.run)}, {compare.extent(s)}" for title, s in sides]
        ),
        *section("Newly broken rules", markdown.capped(broken)),
        *section("Warnings", _quoted(comparison.warnings)),
        *section("Metrics", _markdown_table(measured), prose(compare.legend(comparison, measured))),
        *section("Notes", markdown.capped([literal(note, 600) for note in compare.caveats(measured)])),
        *section("Tasks", *map(_markdown_tasks, compare.task_groups(comparison))),
        *section("Rules no longer broken", _quoted([rule.rule for rule in comparison.no_longer_broken_rules])),
        *section("Configuration", _quoted(comparison.configuration)),
        *section("What would settle it", prose(comparison.to_settle.advice) if comparison.to_settle else ""),
        *section("Not compared", markdown.capped([f"{n}: {literal(why, 600)}" for n, why in compare.uncompared(rows)])),
    ]
    return "\n\n".join(blocks) + "\n"


def _quoted(lines: Sequence[str]) -> str:
    return markdown.capped([literal(line, 600) for line in lines])


def _markdown_table(rows: Sequence[compare.ComparisonRow]) -> str:
    def cells(row: compare.ComparisonRow) -> list[str]:
        found = row.difference
        return [
            glossary.label(row.key),
            *(numbers.estimate(side, glossary.form(row.key)) for side in (row.old, row.new)),
            " ".join(filter(None, (row.change, row.interval, numbers.marks(found)))),
            "" if found.n is None else f"{found.n:,}",
            row.verdict and f"**{row.verdict}**",
        ]

    titles = ("metric", "old", "new", "difference", "tasks", "verdict")
    return markdown.table(titles, [[prose(cell) for cell in cells(row)] for row in rows])


def _markdown_tasks(group: compare.TaskGroup) -> str:
    title = f"**{group.name}:** {compare.tally(group)}."
    if group.name == "Flaky":
        return title
    return f"{title}\n\n" + markdown.capped([f"{literal(c.task)}: {compare.passes(c)} passed" for c in group.tasks])
