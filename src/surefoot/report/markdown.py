"""A profile as GitHub-flavoured Markdown, for a pull request or a CI summary."""

import re
from collections.abc import Iterable, Sequence

from surefoot.records import Profile
from surefoot.report import alarms, glossary, numbers, steering, wording
from surefoot.report.text import one_line

_LISTED = 20  # rules and causes, each: a pull-request comment holds 65,536 characters


def profile_markdown(profile: Profile) -> str:
    blocks = [
        f"# Reliability of {literal(profile.name)}",
        *(f"**{_escaped(alarm.text)}**" for alarm in alarms.alarms(profile)[:_LISTED]),
        f"**{wording.headline(profile)}**",
        f"{wording.basis(profile)} Run {literal(profile.run)}: {wording.extent(profile)}.",
        f"Surefoot saw {literal(alarms.coverage(profile), 600)}",
        *([f"The data rule out {wording.ruled_out(profile)}."] if profile.ruled_out else []),
        *section("Broken rules", _broken_rules(profile)),
        *section("Warnings", _bullets(literal(warning, 600) for warning in profile.warnings)),
        *section("Conversations", *_conversations(profile)),
        *section("Profile", _metrics(profile, _profile_keys(profile)), prose(wording.legend(profile))),
        *section("Safety", _metrics(profile, ["safety", *glossary.DIMENSIONS["safety"]])),
        *section("Conditions", _conditions(profile), wording.rewording(profile)),
        *section("Cost and latency", _bills(profile), _spending(profile)),
        *section("Crashed and unscored trials", _causes(profile)),
        *section("Not measured", _remarks([*wording.unmeasured(profile), *steering.unmeasured(profile)])),
        *section("Notes", _remarks([*wording.notes(profile), *steering.notes(profile)])),
    ]
    return "\n\n".join(blocks) + "\n"


def literal(text: str, limit: int = 200) -> str:
    """Untrusted text as a code span: the one place where GitHub makes no link, mention or HTML of it."""
    line = one_line(text, limit)
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    pad = " " if "`" in line else ""
    return f"{fence}{pad}{line}{pad}{fence}" if line else ""


def prose(text: str) -> str:
    """Our own text, with the marks escaped that Markdown would take for its own."""
    return re.sub(r"[~$<]", r"\\\g<0>", text)


def _escaped(text: str) -> str:
    """A sentence of ours that may name a user's rule. Plain words stay prose, and anything else becomes code."""
    return text if re.fullmatch(r"(?:[^\W_]|(?<=[^\W_])_|[ ,%()-]|[.:](?= |$))*", text) else literal(text, 400)


def section(title: str, *blocks: str) -> list[str]:
    return [f"## {title}", *filter(None, blocks)] if any(blocks) else []


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [[title.capitalize() for title in titles], ["---"] * len(titles), *rows] if rows else []
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _profile_keys(profile: Profile) -> list[str]:
    dimensions = [key for name, parts in glossary.DIMENSIONS.items() if name != "safety" for key in (name, *parts)]
    return [*glossary.leading_keys(profile), *dimensions, *glossary.measured(profile, glossary.TOOL_CALLS)]


def _metrics(profile: Profile, keys: Iterable[str]) -> str:
    rows = []
    for key in keys:
        metric, form, name = glossary.metric(profile, key), glossary.form(key), glossary.label(key)
        rows.append(
            [
                f"**{name}**" if key in glossary.DIMENSIONS else name,
                prose(f"{numbers.value(metric, form)} {numbers.marks(metric)}".strip()),
                prose(numbers.interval(metric, form)),
                "" if metric.n is None else f"{metric.n:,}",
            ]
        )
    return table(("metric", "value", "95% interval", "tasks"), rows)


def _conversations(profile: Profile) -> list[str]:
    rows = [
        [glossary.label(key), prose(steering.figure(profile, key)), steering.counted(profile, key)]
        for key in steering.shown_keys(profile)
    ]
    return [steering.closes(profile), table(("metric", "value", "count"), rows), steering.scope(profile)]


def _spending(profile: Profile) -> str:
    return _metrics(profile, glossary.measured(profile, glossary.COSTS + glossary.LATENCIES))


def _bills(profile: Profile) -> str:
    bills = {"agent": profile.usage} | {literal(purpose): usage for purpose, usage in profile.overhead.items()}
    return _bullets(f"{name}: {prose(wording.bill(usage))}" for name, usage in bills.items())


def _conditions(profile: Profile) -> str:
    rows = [wording.condition_row(name, result) for name, result in profile.conditions.items() if name != "baseline"]
    return table(wording.CONDITION_COLUMNS, [[prose(cell) for cell in row] for row in rows])


def capped(lines: list[str]) -> str:
    return _bullets(lines if len(lines) <= _LISTED else [*lines[:_LISTED], f"and {len(lines) - _LISTED:,} more"])


def _broken_rules(profile: Profile) -> str:
    return capped(
        [
            f"{literal(rule.rule)} (**{rule.severity}**) in {numbers.count(rule.trials, 'trial')}: "
            f"{wording.where_broken(rule)}. {literal(rule.example)}"
            for rule in profile.broken_rules
        ]
    )


def _causes(profile: Profile) -> str:
    return capped([f"{wording.cause(cause)}: {literal(cause.example)}" for cause in profile.causes])


def _remarks(remarks: list[tuple[str, str]]) -> str:
    # A reason or a note can quote a task's id or a model's name.
    return _bullets(f"{names}: {literal(text, 600)}" for names, text in remarks)
