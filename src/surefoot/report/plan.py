"""What claims need, for the terminal."""

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from surefoot.report import numbers
from surefoot.report.terminal import in_margin
from surefoot.studies.plan import Assumed, Need, Needs

_UNITS = (("days", 86_400), ("h", 3600), ("min", 60))
_KEY = (
    "Each has an 80% chance of showing a true claim, at the 5% level. A difference counts both versions' trials, and "
    "supposes that the change breaks a few tasks outright; one that touches all alike takes fewer. `gate` stops as "
    "soon as it can."
)


def show_needs(needs: Needs, console: Console) -> None:
    titles = ("trials", "may fail", "tasks", "repeats", "cost", "time")
    table = Table("to show", *(Column(title, justify="right") for title in titles), box=None, pad_edge=False)
    advice: dict[str, list[Need]] = {}
    for need in needs.claims:
        advice.setdefault(need.advice, []).append(need)
        counts = (
            need.trials or need.clean_trials,
            need.failures_allowed if need.trials else 0,
            need.tasks,
            need.repeats,
        )
        cells = ["" if number is None else f"{number:,}" for number in counts]
        if need.trials is None:
            cells += ["", "out of reach"]
        else:
            cells += ["n/a" if need.cost is None else numbers.dollars(need.cost), _time(need.seconds)]
        table.add_row(*map(Text, (_claim(need), *cells)), style="dim" if need.trials is None else "")
    console.print(table, "", sep="\n")
    facts = {
        "Assumed": [_assumed(needs.assumed)],
        "Advice": [
            f"{', '.join(map(_size, own))}: {text}" if len(advice) > 1 else text for text, own in advice.items()
        ],
        "Key": [_KEY],
    }
    for line in in_margin(facts, console):
        console.print(line)


def _size(need: Need) -> str:
    return f"{need.size * 100:.10f}".rstrip("0").rstrip(".") + ("%" if need.claim == "failure_rate" else " points")


def _claim(need: Need) -> str:
    return f"a failure rate under {_size(need)}" if need.claim == "failure_rate" else f"a difference of {_size(need)}"


def _time(seconds: float | None) -> str:
    if seconds is None:
        return "n/a"
    larger = (f"{seconds / size:,.1f} {unit}" for unit, size in _UNITS if seconds >= 2 * size)
    return next(larger, numbers.duration(seconds))


def _assumed(assumed: Assumed) -> str:
    parts = [
        "no trial fails" if assumed.accuracy is None else f"{(1 - assumed.accuracy) * 100:.3g}% of trials fail",
        "" if assumed.cost is None else f"{numbers.dollars(assumed.cost)} a trial",
        ""
        if assumed.seconds is None
        else f"{numbers.duration(assumed.seconds)} a trial, {assumed.concurrency} at once",
    ]
    unknown = [f"--assume {key}=…" for key in ("cost", "seconds", "tasks") if getattr(assumed, key) is None]
    source = f" The pilot is run {assumed.pilot}." if assumed.pilot else ""
    return f"{'; '.join(filter(None, parts))}.{source}" + (
        f" For the rest, pass {' '.join(unknown)}" if unknown else ""
    )
