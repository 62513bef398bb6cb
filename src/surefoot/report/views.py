"""Any result, for a terminal, as Markdown, as a page, in a notebook or in one line."""

from pathlib import Path

from msgspec import Struct
from rich.console import Console

from surefoot.records import Profile
from surefoot.records.profile import Slices, Use
from surefoot.records.result import Result
from surefoot.report import alarms, brief, taste, terminal
from surefoot.report.align import show_alignment
from surefoot.report.audit import show_audit
from surefoot.report.compare_text import comparison_markdown, show_comparison
from surefoot.report.criteria import show_assessment
from surefoot.report.explain.terminal import show_explanation
from surefoot.report.gate import gate_markdown, show_gate
from surefoot.report.leaderboard_text import leaderboard_markdown, show_leaderboard, show_slices, slices_markdown
from surefoot.report.markdown import profile_markdown
from surefoot.report.plan import show_needs
from surefoot.report.run_list import show_runs
from surefoot.report.taste_text import show_taste, taste_markdown
from surefoot.report.tune import show_tune
from surefoot.studies.align.alignment import Alignment
from surefoot.studies.align.criteria.result import Assessment
from surefoot.studies.audit.findings import Audit
from surefoot.studies.compare.result import Comparison
from surefoot.studies.explain.result import Explanation
from surefoot.studies.gate.result import GateResult
from surefoot.studies.leaderboard import Leaderboard
from surefoot.studies.plan import Needs
from surefoot.studies.run_list import RunList
from surefoot.studies.stored import StoredRun
from surefoot.studies.tune.result import TuneResult


class ViewOptions(Struct, frozen=True, kw_only=True):
    full: bool = False  # every metric of a profile
    next_step: str | None = None  # a profile's last line
    store: Path | None = None  # for the commands that a view suggests
    only_replays: bool = False  # of an explanation
    disagreements: int = 5  # how many an alignment lists


def show(result: Result, console: Console, options: ViewOptions | None = None) -> None:
    options = options or ViewOptions()
    match result:
        case Profile():
            (terminal.show_profile if options.full else brief.show_brief)(result, console)
            show_taste(None, taste.alone(result.tries), console)
            if result.by:
                show_slices(result.by, console)
            if options.next_step:
                brief.show_next(options.next_step, console)
        case Leaderboard():
            show_leaderboard(result, console)
            show_taste(result.preferences, taste.of_board(result), console)
            for name, by in _slices(result):
                show_slices(by, console, name)
        case Comparison():
            show_comparison(result, console)
        case GateResult():
            show_gate(result, console)
        case TuneResult():
            show_tune(result, console, options.store)
        case Explanation():
            show_explanation(result, console, options.only_replays)
        case Audit():
            show_audit(result, console)
        case Alignment():
            show_alignment(result, console, options.disagreements)
        case Assessment():
            show_assessment(console, result)
        case Needs():
            show_needs(result, console)
        case RunList():
            show_runs(result, console)


def show_use(use: Use, console: Console) -> None:
    show_taste(None, taste.alone([use]), console)


def markdown(result: Result) -> str:
    match result:
        case Profile():
            text = profile_markdown(result) + taste_markdown(None, taste.alone(result.tries))
            return text + (f"\n{slices_markdown(result.by)}" if result.by else "")
        case Leaderboard():
            text = leaderboard_markdown(result) + taste_markdown(result.preferences, taste.of_board(result))
            return "\n".join([text, *(slices_markdown(by, name) for name, by in _slices(result))])
        case Comparison():
            return comparison_markdown(result)
    assert isinstance(result, GateResult)
    return gate_markdown(result)


def page(result: Result, *runs: StoredRun) -> str:
    """One HTML file that needs no network. `runs` are those that the result is about, for their transcripts."""
    from surefoot.report.html.compare import comparison_html
    from surefoot.report.html.explain import explanation_html, run_html
    from surefoot.report.html.leaderboard import leaderboard_html
    from surefoot.report.html.tune import tune_html

    match result:
        case Profile():
            return run_html(runs[0], result.by or None)
        case Leaderboard():
            return leaderboard_html(result, [by for _, by in _slices(result)])
        case Comparison():
            return comparison_html(result, *runs)
        case Explanation():
            return explanation_html(result, runs[0])
    assert isinstance(result, TuneResult)
    return tune_html(result)


def headline(result: Result) -> str:
    """What the result says, in one line."""
    return alarms.lead(result) if isinstance(result, Profile) else str(getattr(result, "summary", ""))


def _slices(board: Leaderboard) -> list[tuple[str, Slices]]:
    names = {rank.run: rank.name for rank in board.ranks}
    return [(names[profile.run], profile.by) for profile in board.runs if profile.by]
