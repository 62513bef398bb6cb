"""The warnings shown with a profile: what a reader must know before trusting it, a sentence each."""

from collections.abc import Iterator, Sequence

from surefoot.metrics.catalogue import Measures
from surefoot.metrics.coverage import blind_spots, spared_writes
from surefoot.metrics.measure import count, some
from surefoot.metrics.robustness import UNTOUCHED
from surefoot.metrics.table import TrialTable
from surefoot.records import Spend, Summary, Usage
from surefoot.records.usage import tokens_of
from surefoot.stats import divide

UNFINISHED = "The run is unfinished"
CALLS_UNSEEN = (
    "The agent's model calls were not seen, so cost, tokens and model faults are unknown. If it makes any, let its "
    "client take its address from its variable, such as OPENAI_BASE_URL, or use trial.model (needed in mode: shared)."
)


def caveats(measures: Measures, trials: Sequence[Summary], spends: Sequence[Spend], usage: Usage) -> Iterator[str]:
    total, planned = len(trials), measures.run.planned
    unscored = sum(trial.outcome == "unscored" for trial in trials)
    if unscored < total:
        yield from blind_spots(measures.run, measures.coverage)
        writers = [name for name, kinds in measures.coverage.untried_at_writes.items() if "lost_reply" in kinds]
        if spared := spared_writes(measures.run, writers):
            yield " ".join(spared)
        yield from [CALLS_UNSEEN] * (not measures.calls_seen)
    if planned is not None and total < planned:
        yield f"{UNFINISHED}, at {total:,} of {count(planned, 'planned trial')}."
    elif not total:
        yield "The run has no trials."
    if unscored:
        yield f"{unscored:,} of {count(total, 'trial')} went unscored: values leave them out; bounds allow for them."
    if replaced := [spend for spend in spends if spend.task is not None]:
        yield _replaced(measures.baseline, replaced)
    if usage.unmetered_calls:
        yield f"{count(usage.unmetered_calls, 'model call')} reported no usage, so tokens and cost are undercounted."
    elif usage.total_tokens or usage.input_tokens or usage.output_tokens:
        blank = sum(tokens_of(t.usage) is None and not (t.usage.input_tokens or t.usage.output_tokens) for t in trials)
        if blank:
            yield f"Tokens are unknown for {blank:,} of {count(total, 'trial')}, so the totals are undercounted."
    confidences = measures.confidences
    if confidences.missing and confidences.known.any():
        scored = count(measures.baseline.scored.sum(), "scored baseline trial")
        yield f"{confidences.missing:,} of {scored} had no confidence, and predictability leaves them out."
    elif confidences.asked and not confidences.known.any():
        yield (
            f"The model was asked {count(confidences.asked, 'time')} how sure it was, and never gave a number. To save "
            "those calls, set `confidence: false`."
        )
    for condition, untouched in UNTOUCHED.items():
        own = measures.tables[condition].trials
        if own and not any(trial.disturbed for trial in own):
            yield f"The {condition} condition touched nothing: {untouched.reason}."
    if unchecked := [trial.unchecked for trial in trials if trial.unchecked]:
        names = some(sorted({name for rules in unchecked for name in rules}))
        yield f"Rules could not be checked in {count(len(unchecked), 'trial')}, and do not count as kept: {names}."


def _replaced(table: TrialTable, replaced: Sequence[Spend]) -> str:
    """At worst, every baseline trial that passed on a later attempt would have failed on its first."""
    again = {(spend.task, spend.repeat) for spend in replaced if spend.condition == "baseline"}
    lucky = table.mask((trial.task, trial.repeat) in again for trial in table.trials) & table.passed
    start = f"{count(len(replaced), 'attempt')} {'was' if len(replaced) == 1 else 'were'} abandoned or replaced"
    if not lucky.any():
        return f"{start}, which cannot have raised baseline accuracy."
    scored = table.sizes > 0
    now, worst = (
        divide(passes, table.sizes)[scored].mean() for passes in (table.passes, table.per_task(table.passed & ~lucky))
    )
    return f"{start}; counted as failed, accuracy would be {worst:.1%}, not {now:.1%}."
