"""Where an agent breaks, from stored trials alone: broken rules, suspects, kinds of failure and divergences."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from surefoot.metrics.measure import count
from surefoot.metrics.safety import broken_rules
from surefoot.records import TrialKey, Usage
from surefoot.studies.explain.logs.association import Strata
from surefoot.studies.explain.logs.kinds import FailureKind, Kinds
from surefoot.studies.explain.logs.moves import moves_of
from surefoot.studies.explain.logs.partings import MAX_PARTINGS, Paths, TaskParting
from surefoot.studies.explain.logs.reasons import CauseWithExamples, GraderReason, Reasons
from surefoot.studies.explain.logs.rules import MAX_RULES, RuleBlame, RuleEvidence
from surefoot.studies.explain.logs.signals import Signals
from surefoot.studies.explain.logs.suspects import MAX_PARTS, Suspect, SuspectRanking
from surefoot.studies.stored import StoredRun

SHOWN_PARTINGS = 20  # in a page
_LENGTHS_DIFFER = 3.0  # a z


class FailureLabels(Struct, frozen=True):
    model: str
    unsorted: int  # failures that no rule could sort
    read: int
    labelled: int
    usage: Usage
    stopped: str | None  # why the judge read fewer than were chosen


class Blame(Struct, frozen=True, kw_only=True):
    scored: int  # scored trials, under all conditions
    #: Trials that the graders failed. This, `suspects`, `kinds` and `partings` are about the graders' verdicts alone,
    #: and not rules.
    failed: int
    flaky_tasks: int  # tasks that both passed and failed under one condition
    suspects: list[Suspect]
    kinds: list[FailureKind]
    #: For up to 200 flaky tasks, the first difference between the pass and the failure that agree for longest.
    partings: list[TaskParting]
    notes: list[str]  # what can and cannot be concluded
    judge: FailureLabels | None = None
    unscored: int = 0
    unchecked_rules: dict[str, int] = {}  # for each rule, the trials in which it could not be checked
    broken_rules: list[RuleBlame] = []  # the broken rules, worst first
    causes: list[CauseWithExamples] = []
    reasons: list[GraderReason] = []
    wrong_in_cases: int = 0  # trials of fault cases that failed or broke a rule, which no other field counts

    def examples(self) -> list[TrialKey]:
        trials = [trial for group in self.broken_rules for trial in group.examples]
        trials += [trial for cause in self.causes for trial in cause.examples]
        suspects = [*(suspect for rule in self.broken_rules for suspect in rule.suspects), *self.suspects]
        trials += [trial for suspect in suspects for trial in (*suspect.examples, suspect.contrast) if trial]
        trials += [trial for reason in self.reasons for trial in reason.examples]
        trials += [trial for kind in self.kinds for trial in kind.examples]
        trials += [side.trial for found in self.partings[:SHOWN_PARTINGS] for side in (found.passing, found.failing)]
        return list(dict.fromkeys(trial.key for trial in trials))


def blame(run: StoredRun) -> Blame:
    signals, kinds, paths, reasons = Signals(), Kinds(), Paths(), Reasons()
    rules = [RuleEvidence(rule, search=rank < MAX_RULES) for rank, rule in enumerate(broken_rules(run.trials))]
    unchecked = Counter(rule for trial in run.trials for rule in trial.unchecked)
    unscored = 0
    for record in run.records():
        moves = moves_of(record)
        for rule in rules:
            rule.add(record, moves)
        if record.outcome == "unscored":
            unscored += 1
            continue
        reasons.add(record)
        kinds.add(record, moves, run.tasks.get(record.task))
        signals.add(record, moves, failed=record.outcome == "failed")
        if signals.watched[-1]:
            paths.add(record, moves)
    lineup = SuspectRanking(signals)
    strata = lineup.strata
    flaky = len({signals.keys[trial].task for trial in np.flatnonzero(strata.flaky)})
    suspects = lineup.suspects() if flaky else []
    notes = list(_notes(signals, strata, suspects))
    if signals.keys and not (any(signals.failed) or rules or unscored or unchecked):
        notes.append(
            f"None of {count(len(signals.keys), 'trial')} failed, so there is nothing to blame. That does not rule out "
            "rarer failures: add harder tasks or more repeats, or run under faults."
        )
    if len(rules) > MAX_RULES:
        notes.append(f"Faults and suspects were looked for only for the worst {MAX_RULES} of {len(rules):,} rules.")
    if reasons.finish_unknown:
        notes.append(
            f"Whether a reply was cut at max_tokens is unknown for {count(reasons.finish_unknown, 'failure')} "
            "with no finish reason on record."
        )
    if signals.uses and (blind := signals.watched.count(False)):
        notes.append(f"Left out of the suspects, for having no recorded calls: {count(blind, 'trial')}.")
    if unscored:
        notes.append(f"Left out of the suspects and kinds: {count(unscored, 'unscored trial')}.")
    if flaky > MAX_PARTINGS:
        notes.append(f"Where paths part is given for {MAX_PARTINGS} of the {flaky:,} flaky tasks.")
    return Blame(
        scored=len(signals.keys),
        failed=sum(signals.failed),
        flaky_tasks=flaky,
        suspects=suspects,
        kinds=kinds.sorted()[0],
        partings=paths.partings(run.record, kinds.silent) if signals.uses else [],
        notes=notes,
        unscored=unscored,
        unchecked_rules=dict(unchecked.most_common()),
        broken_rules=[found for rule in rules if (found := rule.blame())],
        causes=reasons.causes(run.trials),
        reasons=reasons.of_graders(),
    )


def _notes(signals: Signals, strata: Strata, suspects: list[Suspect]) -> Iterator[str]:
    trials, failed = len(signals.keys), sum(signals.failed)
    if not trials:
        yield "No trial was scored, so any of them may have failed. Finish the run with --resume, or use `regrade`."
        return
    if not failed:
        return
    if not signals.uses:
        yield (
            "No model call, tool call or step was recorded, so none can be blamed. Mark tools with @surefoot.tool and "
            "stages with surefoot.step, or import a log that has them."
        )
    elif all(part.kind == "model" for part in signals.uses):
        yield "No tool call or step was recorded. Mark tools with @surefoot.tool and stages with surefoot.step."
    if strata.sizes.max() == 1:
        yield (
            "Each task has one trial, so a tool's part in a failure cannot be told from the task's difficulty, and no "
            "suspect is ranked. The kinds of failure still hold. Run with --repeats 5."
        )
    elif not strata.flaky.any():
        yield (
            "No task both passed and failed under one condition, so there is nothing to compare and no suspect is "
            "ranked. The kinds of failure still hold."
        )
    elif signals.uses:
        yield from _on_suspects(signals, strata, suspects)


def _on_suspects(signals: Signals, strata: Strata, suspects: list[Suspect]) -> Iterator[str]:
    if any(suspect.significant for suspect in suspects):
        yield "Suspects are associations within a task, not proven causes. --replay tests blame by experiment."
    else:
        yield (
            "No association with a tool or step is beyond chance, which clears none of them: a wrong result that looks "
            "normal leaves no sign here. Add repeats, give steps graders, or use --replay."
        )
    if steady := int((strata.failed & ~strata.flaky).sum()):
        yield (
            f"{steady:,} of the {count(strata.failed.sum(), 'failure')} have no pass of the same task and condition "
            "to compare with, so they point to no suspect."
        )
    if abs(z := strata.plain(np.array(signals.lengths, dtype=float))) > _LENGTHS_DIFFER:
        more = "more" if z > 0 else "fewer"
        yield f"Failed trials make {more} calls than passes of the same task. The ranking allows for that."
    if len(signals.uses) > MAX_PARTS:
        yield f"Only the {MAX_PARTS} most used of {len(signals.uses):,} tools and steps were tested."
