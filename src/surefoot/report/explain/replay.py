"""What replays found, in the terminal, and the sentences that the page shares."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from surefoot.report import numbers
from surefoot.report.text import one_line, safe_text
from surefoot.studies.explain.replay.result import Replay, Replays

_STYLES = {"found": "bold red", "faults": "bold red", "undetermined": "yellow", "same": "green", "different": "yellow"}
_LOG_LINES = 15
_LONG = 600


def extent(replays: Replays) -> str:
    parts = [numbers.count(replays.trials, "trial")]
    if replays.new_trials < replays.trials:
        parts.append(f"{replays.new_trials:,} of them new")
    parts.append("cost unknown" if replays.cost is None else numbers.dollars(replays.cost))
    return f"{', '.join(parts)}; stored as run {replays.run}."


def method(replays: Replays) -> str:
    return (
        "A step is one reply of the model. One that makes no difference is named at most "
        f"{numbers.percent(replays.error_rate)} of the time."
    )


def remarks(replays: Replays) -> list[str]:
    found = [f"Stopped early: {replays.stopped}. The same command carries on from here."] if replays.stopped else []
    if not found and any(replay.ran_out for replay in replays.replayed):
        found.append("Run it again with a higher --max-trials to carry on from these trials.")
    return [*found, *replays.notes]


def show_replays(replays: Replays, console: Console) -> None:
    console.print(Text.assemble(("Replays", "bold"), (f"  {extent(replays)}" if replays.run else "", "dim")))
    for replay in replays.replayed:
        verdict = replay.verdict, _STYLES[replay.verdict]
        about = f" ({numbers.count(replay.trials, 'trial')})", "dim"
        rule = f", which broke {one_line(replay.rule, 80)}" if replay.rule else ""
        console.print(Text.assemble((one_line(str(replay.trial), 120), "bold"), rule, "  ", verdict, about))
        for detail in _details(replay):
            for line in detail.wrap(console, max(20, console.width - 2)):
                line.rstrip()
                console.print(Text.assemble("  ", line))
    for remark in remarks(replays):
        console.print(Text(one_line(remark, _LONG), "yellow"))
    if any(replay.points for replay in replays.replayed):
        console.print(Text(method(replays), "dim"))


def _details(replay: Replay) -> Iterator[Text]:
    yield Text(one_line(replay.finding, _LONG))
    if culprit := replay.culprit:
        inside = f" (in {one_line(' > '.join(culprit.inside), 80)})" if culprit.inside else ""
        yield _labelled(f"It said{inside}", culprit.reply or "nothing")
        if culprit.instead is not None:
            yield _labelled(
                "One that kept the rule said" if replay.rule else "A pass said", culprit.instead or "nothing"
            )
    if replay.points:
        counts = ", ".join(f"{point.kept}: {point.passed}/{point.trials}" for point in replay.points)
        yield Text(f"{'Kept the rule' if replay.rule else 'Passed'}, by replies kept: {counts}", "dim")
    if departure := replay.departure:
        yield Text(f"Unedited, it departs from the record at {one_line(departure.where)}.")
        yield _labelled("Recorded", departure.recorded)
        yield _labelled("Replayed", departure.replayed)
    if replay.faults:
        yield Text(one_line(replay.faults.finding, _LONG))
    if replay.ignored:
        yield Text(f"Ignored, as they differ each time: {one_line(', '.join(replay.ignored))}.", "dim")
    if replay.error:
        yield _labelled("Error", replay.error)
    if log := replay.log.strip():
        yield Text("\n".join(safe_text(log).split("\n")[-_LOG_LINES:]), "dim")


def _labelled(label: str, text: str) -> Text:
    return Text.assemble((f"{label}: ", "dim"), one_line(text))
