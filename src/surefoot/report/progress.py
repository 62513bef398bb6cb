"""Shows a command's plan, which a dry run gives as its result, and then its progress on stderr."""

import sys
import time
from collections import Counter
from importlib.util import find_spec
from math import inf
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn
from rich.text import Text

from surefoot.records import Record, Run
from surefoot.records.result import Result
from surefoot.report.blocks import Blocks, Medium, Paragraph
from surefoot.report.numbers import count, dollars, wait
from surefoot.report.text import safe_text
from surefoot.runner.progress import Observer, Plan

_SECONDS_BETWEEN_LINES = 15  # where there is no terminal to redraw
_SECONDS_BETWEEN_UPDATES = 0.1
_LONGEST_USEFUL_BOUND = 7200  # seconds. A search may end long before its cap, so "at most 400 h" says nothing.


def plan_lines(plan: Any) -> list[str]:
    """Of the plan of any command."""
    if not isinstance(plan, Plan):
        from surefoot.report import audit, criteria

        return [audit.plan_line(plan)] if hasattr(plan, "most_answers") else criteria.plan_lines(plan)
    parts = []
    if plan.trials and not plan.repeats:
        parts.append(f"{'up to ' * plan.at_most}{count(plan.trials, 'trial')} on {count(plan.tasks, 'task')}")
    elif plan.trials or not (plan.to_grade or plan.to_label):
        rounds = " + ".join(f"{repeats} {condition}" for condition, repeats in plan.repeats.items())
        parts.append(
            f"{count(plan.trials, 'trial')} to run"
            + ("" if plan.stored or not rounds else f", from {count(plan.tasks, 'task')} x ({rounds})")
            + f" + {plan.case_trials:,} of fault cases" * bool(plan.case_trials and not plan.stored)
        )
    if plan.to_grade:
        parts.append(f"{count(plan.to_grade, 'trial')} to grade again")
    if plan.to_label:
        parts.append(f"{count(plan.to_label, 'failure')} to label")
    if plan.stored:
        parts.append(f"{plan.stored:,} already stored")
    budget = "No budget is set." if plan.budget is None else f"The budget is {dollars(plan.budget)}."
    calls = f"Calls {'; '.join(plan.providers)}. {budget}" if plan.providers else "Surefoot itself will call no model."
    warnings = [f"Warning: {warning}" for warning in plan.warnings]
    first = [] if plan.first_input is None else [f"First input: {plan.first_input}"]
    return [f"{plan.name}: {', '.join(parts)}.", *plan.notes, *first, calls, *warnings]


def layout(plan: Result, medium: Medium) -> Blocks:
    for number, line in enumerate(plan_lines(plan)):
        yield Paragraph(line, lead=not number, wrap="soft")


def headline(plan: Result) -> str:
    return plan_lines(plan)[0]


class ProgressBar(Observer):
    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console(stderr=True, highlight=False)
        self._bar: tuple[Progress, TaskID] | None = None
        self._outcomes: Counter[str] = Counter()
        self._budget = inf

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar[0].stop()

    def planned(self, plan: Result) -> None:
        self._roughly = "at most" if isinstance(plan, Plan) and plan.at_most else "about"
        self._budget = getattr(plan, "budget", None) or inf
        for line in plan_lines(plan):
            self._console.print(
                Text(safe_text(line), style="yellow" if line.startswith("Warning") else ""), soft_wrap=True
            )
        if answers := getattr(plan, "most_answers", None):  # an audit's, whose passes and failures mean nothing
            self._draw(answers, "Auditing")

    def note(self, message: str) -> None:
        print(safe_text(message), file=sys.stderr)

    def counted(self, doing: str, done: int, total: int) -> None:
        if sys.stderr.isatty():
            print("\r\x1b[K" + f"{doing}: {done} of {total}" * (done < total), end="", file=sys.stderr, flush=True)
        elif done == total:
            self.note(f"{doing}: tried on {total}")

    def started(self, run: Run, trials: int) -> None:
        self._outcomes.clear()
        self.run, self._total = run, trials
        self._began = self._shown = time.monotonic()
        self._draw(trials, "")

    def _draw(self, total: int, description: str) -> None:
        self.__exit__()  # a command may have several stages, each with its own bar
        if find_spec("ipywidgets") if self._console.is_jupyter else self._console.is_terminal:
            columns = BarColumn(bar_width=16), MofNCompleteColumn(), TextColumn("{task.description}")
            progress = Progress(*columns, console=self._console, transient=True, refresh_per_second=4)
            self._bar = progress, progress.add_task(description, total=total)
            progress.start()

    def finished(self, record: Record, spent: float) -> None:
        if self.run is None:
            if self._bar:
                self._bar[0].advance(self._bar[1])
            return
        self._outcomes[record.outcome] += 1
        now = time.monotonic()
        if now - self._shown < (_SECONDS_BETWEEN_UPDATES if self._bar else _SECONDS_BETWEEN_LINES):
            return
        self._shown, done = now, self._outcomes.total()
        whole = self._total / done
        parts = [
            f"{self._outcomes[name]:,} {name}" for name in ("passed", "failed", "unscored") if self._outcomes[name]
        ]
        if done > self._total:  # the total was a guess, so nothing is known of what is left
            parts += [dollars(spent)] * bool(spent)
        else:
            parts += [f"{dollars(spent)} of {self._roughly} {dollars(min(spent * whole, self._budget))}"] * bool(spent)
            elapsed = now - self._began
            left = elapsed * (whole - 1)
            if self._roughly == "at most" and left > _LONGEST_USEFUL_BOUND:
                parts.append(f"{wait(elapsed)} so far")
            else:
                parts.append(f"{self._roughly} {wait(left)} left")
        if self._bar:
            self._bar[0].update(self._bar[1], completed=done, description=", ".join(parts))
        else:
            self._console.print(Text(f"{done:,}/{self._total:,}: {', '.join(parts)}"), soft_wrap=True)
