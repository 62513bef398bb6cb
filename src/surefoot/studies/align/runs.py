"""A stored run's verdicts, joined to the labels that still apply to them."""

import time
from collections.abc import Sequence

from surefoot.errors import InputError, suggest
from surefoot.metrics.measure import count
from surefoot.records import Run, TrialKey, as_text
from surefoot.records.labels import Label, Sample
from surefoot.store import Store
from surefoot.store.labels import Labels, standing
from surefoot.studies.align.alignment import Alignment, Output, assess
from surefoot.studies.align.criteria.selection import PREFIX, is_held_out
from surefoot.studies.align.judged import evidence_of, judged_checks, question_for, verdict_of

_EXCERPT = 500


class JudgedRun:
    """One criterion of one run. Its rate is of the baseline trials that have a verdict."""

    def __init__(self, store: Store, run: Run, criterion: str) -> None:
        self.store, self.run = store, run
        self.labels = Labels(store)
        self.refitted = False  # set by `alignment`
        self.outputs: dict[TrialKey, Output] = {}
        self.evidence: dict[TrialKey, str] = {}
        known = {"": None, **dict.fromkeys([*run.rules, *judged_checks(run.settings)])}
        stored = {each.name: each for each in self.labels.criteria(run) if not each.retired}
        meant = stored.get(criterion.removeprefix(PREFIX))
        if meant and criterion == meant.name and (criterion in known or _has_grader(store, run, criterion)):
            meant = None  # the user's own grader or rule has this name too
        # A stored criterion's labels go under its own name, where `criteria` reads them. Its verdicts are its check's.
        self.criterion, self.version = (meant.name, meant.version) if meant else (criterion, 0)
        self._stored, criterion = meant, PREFIX + meant.name if meant else criterion
        fitted = False
        for record in store.records(run):
            known |= dict.fromkeys(grade.grader for grade in record.grades)
            deciding = (g for g in record.grades if (g.grader == criterion if criterion else g.decides))
            fitted = fitted or any(grade.grader.startswith(PREFIX) for grade in deciding)
            verdict, reason = verdict_of(record, criterion, run.rules)
            baseline = record.condition == "baseline"
            name = f"{record.task}, repeat {record.repeat}" + ("" if baseline else f", under {record.condition}")
            text = as_text(record.output)[:_EXCERPT]
            self.outputs[record.key] = Output(name, record.task, verdict, text, reason, counts=baseline)
            self.evidence[record.key] = evidence_of(record)
        if criterion not in known and not meant:
            names = [name for name in (*known, *stored) if name]
            remedy = suggest(criterion, names) if names else "Leave out --criterion to check the outcome."
            raise InputError(f'run {run.id} has no grader, rule or criterion "{criterion}". {remedy}')
        for output in self.outputs.values():
            output.fitted = fitted and not is_held_out(output.task)
        self.ungraded = criterion not in known  # a criterion whose check has not graded this run
        self.population = {
            key for key, each in self.outputs.items() if each.counts and (each.verdict is not None or self.ungraded)
        }

    @property
    def question(self) -> str:
        if self._stored:
            return f"Does it meet this criterion? {self._stored.text}"
        return question_for(self.run, self.criterion)

    def label(
        self, key: TrialKey, passed: bool | None, labeller: str, sample: Sample, by_model: bool = False, note: str = ""
    ) -> Label:
        return Label(
            run=self.run.id,
            task=key.task,
            condition=key.condition,
            repeat=key.repeat,
            criterion=self.criterion,
            version=self.version,
            passed=passed,
            labeller=labeller,
            by_model=by_model,
            sample=sample,
            note=note,
            created=time.time(),
            evidence=self.evidence[key],
            verdict=self.outputs[key].verdict,
            drawn_from=len(self.population) if sample == "random" else 0,
        )

    def history(self) -> list[Label]:
        """Only a stored criterion's labels have a version, which tells them from those of a grader of its name."""
        own = (self.criterion, bool(self.version))
        return [label for label in self.labels.history(self.run) if (label.criterion, bool(label.version)) == own]

    def applies(self, label: Label) -> bool:
        evidence = self.evidence.get(label.key)
        return evidence is not None and label.evidence in ("", evidence) and label.version == self.version

    def random_sample(self, history: Sequence[Label]) -> list[Label]:
        """A later label of a chosen trial does not replace one of these: only disagreements would get a second look."""
        drawn = standing(label for label in history if label.sample == "random")
        return [label for label in drawn if self.applies(label) and label.drawn_from == len(self.population)]

    def alignment(self) -> Alignment:
        history = self.history()
        fitted = {key for key, output in self.outputs.items() if output.fitted}
        seen = sum(label.key in fitted for label in standing(history))
        history = [label for label in history if label.key not in fitted]
        stale = sum(not self.applies(label) for label in standing(history))
        every = [label for label in standing(history) if self.applies(label)]
        by_model = bool(every) and all(label.by_model for label in every)
        used = [label for label in every if label.by_model == by_model]
        drawn = [label for label in self.random_sample(history) if label.by_model == by_model]
        for output in self.outputs.values():
            output.votes, output.random_votes = {}, {}
        for label in drawn:
            self.outputs[label.key].random_votes[label.labeller] = bool(label.passed)
        for label in [*drawn, *used]:
            self.outputs[label.key].votes[label.labeller] = bool(label.passed)
        self.refitted = any(label.verdict not in (None, self.outputs[label.key].verdict) for label in [*drawn, *used])
        warnings = []
        if self.ungraded:
            warnings.append(
                "No check has graded this criterion yet. Choose one from these labels with `surefoot criteria --write`"
                ", then run `surefoot regrade`."
            )
        if seen:
            warnings.append(
                f"Left out, as `criteria` chose a check and only held-out tasks can test it: {count(seen, 'label')}."
            )
        if stale:
            warnings.append(f"Left out, as the output or criterion has changed since: {count(stale, 'label')}.")
        if len(used) < len(every):
            warnings.append(f"Left out, as a model made them: {count(len(every) - len(used), 'label')}.")
        if outgrown := sum(label.sample == "random" and label.drawn_from != len(self.population) for label in used):
            warnings.append(
                f"No longer a random sample, as the run's judged trials have changed since: {count(outgrown, 'label')}."
            )
        return assess(
            list(self.outputs.values()),
            f"run {self.run.id}",
            self.criterion,
            hint="label one with `surefoot align --label 50`",
            warnings=warnings,
            by_model=by_model,
            refitted=self.refitted,
        )


def _has_grader(store: Store, run: Run, name: str) -> bool:
    return any(grade.grader == name for record in store.records(run) for grade in record.grades)


def default_criterion(run: Run) -> str:
    """The outcome, unless a judge decided only something else."""
    names = list(judged_checks(run.settings))
    if "" in names or not names:
        return ""
    if len(names) > 1:
        raise InputError(f"run {run.id} has several judged checks. Pass --criterion with one of: {'; '.join(names)}")
    return names[0]
