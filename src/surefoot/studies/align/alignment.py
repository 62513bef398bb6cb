"""From outputs with their verdicts and labels to everything that `align` reports.

Every `--user` gets the same random order, and cannot skip, since that would bias the sample. A judge that alone decides
the outcome shares the outcome's labels.

Where labellers differ the majority decides, and a tie counts as half a pass, until someone settles it. The
agreement's values leave ties out, and its intervals allow for their going either way. Disagreements
are offered in random order, without the judge's verdict. The figures then use the settled label, but agreement between
labellers still uses the originals. The corrected rate takes the settled label only where the random sample's own labels
differ.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, replace
from numpy.typing import NDArray

from surefoot.metrics.measure import count, some
from surefoot.records import Metric
from surefoot.records.profile import Agreement
from surefoot.records.result import Result
from surefoot.stats.estimator import Floats, numbered
from surefoot.studies.align.agreement import FEW, VerdictPair, agreement
from surefoot.studies.align.ppi import corrected_rate, rate


@dataclass
class Output:
    """`votes` and `random_votes` are by labeller."""

    name: str
    task: str
    verdict: bool | None
    text: str = ""
    reason: str = ""  # the judge's
    votes: dict[str, bool] = field(default_factory=dict)
    random_votes: dict[str, bool] = field(default_factory=dict)  # those given as part of a random sample
    counts: bool = True  # whether it is one of the outputs that the rate is of
    fitted: bool = False  # the judge was chosen to agree on tasks such as this one, so it must have no votes
    settled: bool | None = None  # what was decided, after its labellers differed

    @property
    def differing(self) -> dict[str, bool]:
        """Its votes, if they conflict."""
        return next(filter(_differ, (self.random_votes, self.votes)), {})

    def human(self, *, random: bool) -> bool | None:
        """Its label. A random sample's is settled only if that sample's own votes differ.

        Other labels may have been chosen by the judge's verdict, and a second look at only those would bias the rate.
        """
        votes = self.random_votes if random else self.votes
        if self.settled is not None and _differ(votes):
            return self.settled
        lead = 2 * sum(votes.values()) - len(votes)
        return lead > 0 if lead else None

    @property
    def score(self) -> float:
        """Its part in the pass rate that people would give."""
        return {True: 1.0, False: 0.0, None: 0.5}[self.human(random=True)] if self.random_votes else np.nan


class Population(NamedTuple):
    """The outputs that the rate is of, with an entry for each."""

    tasks: NDArray[np.int64]  # a number for each task
    verdicts: Floats
    human: Floats  # its `score`
    fair: NDArray[np.bool_]  # it is not `fitted`
    unsampled: float = 0.0  # the share of them that came after the sample was drawn


class Disagreement(Struct, frozen=True):
    output: str
    human: bool
    judge: bool
    text: str
    reason: str


class Labellers(Struct, frozen=True):
    first: str
    second: str
    shared: int
    agreed: int
    kappa: Metric


class Alignment(Result, Agreement, frozen=True, kw_only=True):
    """What `align` gives: how well a judge agrees with people's labels."""

    format: int = 1
    source: str
    criterion: str
    random: bool  # the agreement is that of a random sample
    by_model: bool  # a model made the labels, so they are no check against people
    judged_rate: Metric
    corrected_rate: Metric
    labellers: list[Labellers]
    conflicts: list[str]  # outputs that labellers differ on
    disagreements: list[Disagreement]
    warnings: list[str]
    ungraded: bool = False  # no check has graded this criterion, so there are no figures
    settled: int = 0  # of the conflicts


def _differ(votes: Mapping[str, bool]) -> bool:
    return len(set(votes.values())) > 1


def assess(
    outputs: Sequence[Output],
    source: str,
    criterion: str = "",
    *,
    hint: str,
    warnings: Sequence[str] = (),
    by_model: bool = False,
    refitted: bool = False,
    population: Population | None = None,
) -> Alignment:
    """`hint` says how to get a random sample. `refitted` means that the judge changed after it was labelled.

    Given the `population`, `outputs` need only be those that have votes.
    """
    judged = [output for output in outputs if output.verdict is not None]
    counted = [output for output in judged if output.counts]
    sampled, labelled = _pairs(counted, random=True), _pairs(judged, random=False)
    # Chosen labels would skew the agreement, so they are set aside once a random sample can stand by itself.
    random = bool(sampled) and len(sampled) >= min(2 * FEW, len(labelled))
    found = agreement(sampled if random else labelled, _ties(counted if random else judged, random))
    tasks, verdicts, human, fair, unsampled = population or _population(counted)
    tasks = numbered(tasks.tolist())  # with no gaps
    if by_model:
        corrected = Metric(None, reason="the labels were made by a model", hint=hint)
    elif np.isnan(human).all():
        corrected = Metric(None, reason="no label is known to be from a random sample", hint=hint)
    elif refitted:
        corrected = rate(tasks, human, "from the labels alone, as the judge has changed since they were made")
    else:
        # The judge errs less where it was fitted, so the error measured elsewhere would over-correct those verdicts.
        corrected = corrected_rate(numbered(tasks[fair].tolist()), human[fair], verdicts[fair])
    conflicts = [output for output in outputs if output.differing]
    notes = [*warnings, *_cautions(found)]
    if unsampled and corrected.low is not None and corrected.high is not None:
        low, high = max(0.0, corrected.low - unsampled), min(1.0, corrected.high + unsampled)
        corrected = replace(corrected, low=low, high=high)
        notes.append(
            f"The judged trials have changed by {unsampled:.1%} since labelling, so the corrected rate's interval is "
            "that much wider on each side. Label on to narrow it."
        )
    if by_model:
        notes.append("These outputs are model-labelled, so the judge is still not checked against people.")
    if refitted:
        notes.append("Verdicts have changed since labelling. If the judge was tuned on these labels, they flatter it.")
    if found.pairs and not random:
        notes.append("The labels are not known to be a random sample, so the agreement may not hold for other outputs.")
    elif (aside := len(labelled) - len(sampled)) > 0:
        notes.append(f"The figures leave out {count(aside, 'labelled output')} outside the random sample.")
    if unscored := sum(bool(output.votes) for output in outputs if output.verdict is None):
        notes.append(f"Left out, for want of a verdict from the judge: {count(unscored, 'labelled output')}.")
    if unsettled := [output.name for output in conflicts if output.settled is None]:
        ties = sum(bool(output.votes) and output.human(random=False) is None for output in outputs)
        notes.append(
            f"Labels conflict on {count(len(unsettled), 'output')}: {some(unsettled)}. The majority decides"
            + (f"; ties ({ties:,}) widen the agreement's intervals, and count as half a pass." if ties else ".")
        )
    return Alignment(
        **asdict(found),
        source=source,
        criterion=criterion,
        random=random,
        by_model=by_model,
        judged_rate=rate(tasks, verdicts) if len(tasks) else Metric(None, reason="the judge gave no verdict"),
        corrected_rate=corrected,
        labellers=list(_labellers(outputs)),
        conflicts=[output.name for output in conflicts],
        settled=len(conflicts) - len(unsettled),
        disagreements=[
            Disagreement(output.name, not output.verdict, bool(output.verdict), output.text, output.reason)
            for output in sorted(judged, key=lambda output: not output.verdict)  # missed failures first
            if output.human(random=False) == (not output.verdict)
        ],
        warnings=notes,
    )


def _population(outputs: Sequence[Output]) -> Population:
    return Population(
        numbered([output.task for output in outputs]),
        np.array([output.verdict for output in outputs], dtype=float),
        np.array([output.score for output in outputs]),
        np.array([not output.fitted for output in outputs], dtype=bool),
    )


def _pairs(outputs: Sequence[Output], random: bool) -> list[VerdictPair]:
    labels = ((output, output.human(random=random)) for output in outputs)
    return [(output.task, human, bool(output.verdict)) for output, human in labels if human is not None]


def _ties(outputs: Sequence[Output], random: bool) -> list[tuple[str, bool]]:
    voted = (output for output in outputs if (output.random_votes if random else output.votes))
    return [(output.task, bool(output.verdict)) for output in voted if output.human(random=random) is None]


def _cautions(found: Agreement) -> Iterator[str]:
    failed, passed = found.both_fail + found.missed, found.both_pass + found.false_failures
    if not found.pairs:
        yield "No output has both a label and a verdict, so there is nothing to compare."
    elif not failed or not passed:
        yield (
            f"Every label is a {'pass' if passed else 'fail'}. With one class only, kappa and alignment cannot be "
            "measured. Label more outputs."
        )
    elif found.kappa.inconclusive:
        yield (
            f"Too few labels to conclude anything: {passed:,} passed and {failed:,} failed. "
            f"Label until each kind covers at least {FEW} tasks."
        )


def _labellers(outputs: Sequence[Output]) -> Iterator[Labellers]:
    shared: dict[tuple[str, str], list[VerdictPair]] = defaultdict(list)
    for output in outputs:
        for first, second in combinations(sorted(output.votes), 2):
            shared[first, second].append((output.task, output.votes[first], output.votes[second]))
    for (first, second), pairs in sorted(shared.items()):
        found = agreement(pairs)
        yield Labellers(first, second, len(pairs), found.both_pass + found.both_fail, found.kappa)
