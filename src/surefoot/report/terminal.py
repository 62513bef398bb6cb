"""The whole of a profile, for `--full`. Everything is printed as `Text`, which rich never reads as markup."""

from collections.abc import Iterator
from itertools import zip_longest

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from surefoot.records import Metric, Profile, total_usage
from surefoot.report import alarms, glossary, numbers, steering, wording
from surefoot.report.text import one_line

_LISTED = 4  # broken rules
_HINTED = 2  # with more reasons than this for unmeasured metrics, their hints would fill the screen
_GAP = 3
MARGIN = 9
_REMARK_LENGTH = 600
SIGNS = {"partial": "*", "inconclusive": "?"}  # the words would not leave room for two columns


def show_profile(profile: Profile, console: Console) -> None:
    sections: list[list[RenderableType]] = [
        list(lead(profile, _LISTED)),
        list(_metrics(profile, console.width)),
        list(_conversations(profile, console)),
        list(_conditions(profile)),
        list(_facts(profile, console)),
    ]
    for index, section in enumerate(filter(None, sections)):
        if index:
            console.print()
        for part in section:
            console.print(part)


def lead(profile: Profile, listed: int, width: int = 0) -> Iterator[Text]:
    """The run's name, the worst that it showed, and then how often it passes. With a `width`, examples too."""
    extent = f"  run {one_line(profile.run, 40)}: {wording.extent(profile)}"
    yield Text.assemble((one_line(profile.name, 60), "bold"), (extent, "dim"))
    found, rules = alarms.alarms(profile), len(profile.broken_rules)
    for alarm in (*found[: min(rules, listed)], *found[rules:]):
        yield Text(one_line(alarm.text, 300), "bold red")
        for detail in alarm.details[:listed] if width else ():
            yield Text(f"  {one_line(detail, max(width - 2, 40))}")
    if rules > listed:
        yield Text(f"Broke {numbers.count(rules - listed, 'more rule')}; the HTML report lists them.", "bold red")
    yield Text(wording.headline(profile), "bold")
    yield Text(wording.basis(profile))


def _metrics(profile: Profile, width: int) -> Iterator[Text]:
    """Those that were measured, in two columns where they fit. Safety comes last, after a gap."""
    leading = glossary.measured(profile, tuple(glossary.leading_keys(profile)))
    consistency, robustness, predictability, safety = (
        glossary.measured(profile, (name, *parts)) for name, parts in glossary.DIMENSIONS.items()
    )
    left = _column(profile, leading[0::2], consistency + robustness)
    right = _column(profile, leading[1::2], predictability, safety)
    edge = max(map(len, left), default=0) + _GAP
    if not (predictability or safety) or len(leading) % 2 or edge + max(map(len, right)) > width:
        yield from _column(profile, leading + consistency + robustness + predictability, safety)
        return
    for first, second in zip_longest(left, right, fillvalue=Text()):
        yield first + " " * (edge - len(first)) + second if second else first


def _column(profile: Profile, *groups: list[str]) -> list[Text]:
    """A line for each key, aligned, with an empty line between groups."""
    keys = [key for group in groups if group for key in ("", *group)][1:]
    names = {key: key for key in keys} | {"safety": "safety (baseline)"}
    for dimension, parts in glossary.DIMENSIONS.items():
        names |= {key: "  " + glossary.label(key).removesuffix(f" {dimension}") for key in parts}
    values = {key: numbers.value(glossary.metric(profile, key), glossary.form(key)) for key in keys if key}
    name_width = max((len(names[key]) for key in keys), default=0)
    value_width = max(map(len, values.values()), default=0)

    def line(key: str) -> Text:
        metric = glossary.metric(profile, key)
        style = "" if names[key].startswith(" ") else "bold"
        text = Text.assemble((f"{names[key]:<{name_width}} {values[key]:>{value_width}}", style))
        if interval := numbers.interval(metric, glossary.form(key)):
            text.append(f" {interval}")
        return text + signs(metric)

    return [line(key) if key else Text() for key in keys]


def signs(metric: Metric) -> Text:
    """The cautions that belong after a value."""
    found = "".join(sign for word, sign in SIGNS.items() if word in numbers.marks(metric))
    return Text.assemble((found and f" {found}", "bold yellow"))


def _conversations(profile: Profile, console: Console) -> Iterator[RenderableType]:
    if profile.conversations is None:
        return
    yield Text(steering.closes(profile), "bold")
    rows = {key: (glossary.label(key), steering.figure(profile, key)) for key in steering.shown_keys(profile)}
    widths = [max(map(len, column)) + 2 for column in zip(*rows.values(), strict=True)]
    for key, cells in rows.items():
        line = Text.assemble(*map(str.ljust, cells, widths), (steering.counted(profile, key), "dim"))
        line.rstrip()
        yield line
    facts = {
        "n/a": [f"{names}: {why}" for names, why in steering.unmeasured(profile)],
        "Notes": [*(f"{names}: {note}" for names, note in steering.notes(profile)), steering.scope(profile)],
    }
    yield from in_margin(facts, console)


def _conditions(profile: Profile) -> Iterator[Table]:
    rows = [wording.condition_row(name, result) for name, result in profile.conditions.items() if name != "baseline"]
    if rows:
        table = Table(box=None, padding=(0, 1, 0, 0), pad_edge=False, header_style="bold")
        for title in wording.CONDITION_COLUMNS:
            table.add_column(title, overflow="fold")
        for row in rows:
            table.add_row(*map(Text, row))
        yield table


def _facts(profile: Profile, console: Console) -> Iterator[Text]:
    costs = _figures(profile, cost_per_trial="trial", cost_per_pass="pass")
    latency = _figures(profile, seconds_median="median", seconds_p95="p95")
    if latency:
        latency += f", max {numbers.value(glossary.metric(profile, 'seconds_max'), numbers.duration)}"
    facts = {
        "Excludes": [wording.ruled_out(profile)],
        "Prompts": [wording.rewording(profile).removeprefix("Prompts were ")],
        "Calls": [_figures(profile, tool_call_precision="precision", tool_call_recall="recall")],
        "Graded": [_figures(profile, **{key: glossary.label(key) for key in glossary.finer_keys(profile)})],
        "Saw": [alarms.coverage(profile)] * bool(profile.trials.total),
        "Spent": [spent(profile)],
        "Cost per": [] if profile.usage.cost == 0 else [costs],
        "Latency": [latency],
        "Causes": [f"{wording.cause(cause)}: {one_line(cause.example, 160)}" for cause in profile.causes],
        "n/a": _unmeasured(profile),
        "Notes": _notes(profile),
        "Warning": profile.warnings,
        "Key": [wording.legend(profile, SIGNS)] if profile.trials.unscored < profile.trials.total else [],
    }
    return in_margin(facts, console)


def in_margin(facts: dict[str, list[str]], console: Console) -> Iterator[Text]:
    """Titles in the margin, with their lines wrapped beside them."""
    for title, lines in facts.items():
        style = {"Causes": "bold yellow", "Warning": "bold yellow", "Key": "dim"}.get(title, "bold")
        margin = title
        for line in filter(None, lines):
            text = Text(one_line(line, _REMARK_LENGTH), "dim" if title == "Key" else "")
            for part in text.wrap(console, max(console.width - MARGIN, 1)):
                part.rstrip()
                yield Text.assemble((margin.ljust(MARGIN), style), part)
                margin = ""
            margin = "-".rjust(MARGIN - 1)


def _figures(profile: Profile, **names: str) -> str:
    keys = glossary.measured(profile, tuple(names))
    return ", ".join(f"{names[key]} {numbers.estimate(profile.metrics[key], glossary.form(key))}" for key in keys)


def spent(profile: Profile) -> str:
    """Where no call was seen, a warning says so."""
    usage, unseen = total_usage(profile.overhead.values()), wording.calls_unseen(profile)
    if not usage.model_calls or usage.cost == 0:
        return "" if unseen else wording.bill(profile.usage)
    cost = "an unknown cost" if usage.cost is None else numbers.dollars(usage.cost)
    return f"{'' if unseen else f'{wording.bill(profile.usage)}; plus '}{cost} for {', '.join(profile.overhead)}"


def _unmeasured(profile: Profile) -> list[str]:
    if profile.trials.unscored == profile.trials.total:  # the headline and the causes say it all
        return []
    keys = [
        key for key in wording.remarked_keys(profile) if not (key in glossary.COSTS and wording.calls_unseen(profile))
    ]
    full = [f"{names}: {why}" for names, why in wording.unmeasured(profile, keys)]
    if len(full) <= _HINTED:
        return full
    brief = [f"{names}: {why}" for names, why in wording.unmeasured_briefly(profile, keys)]
    return [*brief, "--json and the HTML report say how to measure each"]


def _notes(profile: Profile) -> list[str]:
    """What the leading figures leave out. The other notes repeat the tables and warnings, or can wait for a page."""
    keys = [key for key in glossary.leading_keys(profile) if key != "reliability"]
    return [
        f"{names}: {note}"
        for names, note in wording.notes(profile, [*keys, *glossary.finer_keys(profile), "seconds_median"])
    ]
