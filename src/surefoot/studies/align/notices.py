"""The warnings that reports give about metrics that a model judged.

Reports give the agreement and the corrected rate under `judges` in JSON, depending on the labels:

| Labels | Agreement | Corrected rate |
|---|---|---|
| Typed with `--label`, or a table with `--random` | Yes | Yes |
| `--balanced`, or a table without `--random` | With a warning, until there are 20 random ones | No |
| `--by-model` | Only in `align`, and only if there are no others | No |
| The transcript has changed since | No | No |
| A verdict has changed since | With a warning | From the labels alone, as the judge may be tuned on them |
| The number of judged trials has changed by up to a tenth | Yes | Yes, with the interval widened by that share |
| It has changed by more | With a warning | Once you label more |

New trials take their places in the random order, and earlier labels count again as you pass them.
"""

from collections.abc import Sequence

from surefoot.metrics.measure import count
from surefoot.records import Metric, Run, Summary
from surefoot.records.labels import PREFIX
from surefoot.records.profile import Agreement, JudgeCheck
from surefoot.store import Store
from surefoot.store.labels import Labels
from surefoot.studies.align.judged import Kind, judged_checks

_NAME_LENGTH = 80


def judge_checks(store: Store, run: Run, trials: Sequence[Summary] = ()) -> list[JudgeCheck]:
    """The `trials` of an import show whether its own harness paid a judge."""
    checks = judged_checks(run.settings)
    if run.source == "import" and not checks and any("judge" in dict(trial.overhead) for trial in trials):
        checks = {"": "outcome"}
    labels = Labels(store).current(run) if checks else []
    labelled = {(PREFIX if label.version else "") + label.criterion for label in labels if not label.by_model}
    return [
        _checked(store, run, name, kind) if name in labelled else _unchecked(name, kind)
        for name, kind in checks.items()
        if name in labelled or kind != "grader" or "" not in checks  # the outcome's notice speaks for its graders
    ]


def judge_basis(store: Store, run: Run) -> object:
    """All that `judge_checks` may rest on besides the run and its trials."""
    labels = Labels(store)
    is_judged = run.source == "import" or judged_checks(run.settings)
    return (labels.history(run), labels.wordings(run)) if is_judged else None


def notices(store: Store, run: Run, trials: Sequence[Summary] = ()) -> list[str]:
    """For a verdict, which never uses the correction."""
    return [check.notice for check in judge_checks(store, run, trials)]


def _start(name: str, kind: Kind) -> str:
    shown = name if len(name) <= _NAME_LENGTH else name[: _NAME_LENGTH - 1] + "…"
    return {
        "outcome": "Accuracy, and all that rests on it, is judged by a model",
        "grader": f'Grader "{shown}" is judged by a model',
        "rule": f'Safety rests on rule "{shown}", judged by a model',
    }[kind]


def _unchecked(name: str, kind: Kind) -> JudgeCheck:
    return JudgeCheck(criterion=name, notice=f"{_start(name, kind)}: not checked against people. See `surefoot align`.")


def _checked(store: Store, run: Run, name: str, kind: Kind) -> JudgeCheck:
    from surefoot.studies.align.runs import JudgedRun

    subject = JudgedRun(store, run, name)
    found = subject.alignment()
    if found.by_model or not found.pairs:
        return _unchecked(name, kind)
    labels = count(found.pairs, "random label" if found.random else "label") + ("" if found.random else ", not random")
    labels += f", and {found.ties:,} more that they split on" * bool(found.ties)
    if found.kappa.value is None or found.kappa.inconclusive:
        notice = f"{_start(name, kind)}. People's labels are too few, or too alike, to check it ({labels})."
    else:
        notice = f"{_start(name, kind)}. Against people ({labels}): kappa {_estimate(found.kappa, '.2f')}."
    if subject.refitted:
        notice += " The judge has changed since they were made, so they may flatter it."
    if (rate := found.corrected_rate).value is None:
        notice += " No rate is corrected without a random sample."
    else:
        how = "By the labels alone" if rate.note else "Corrected by PPI++"
        notice += (
            f" {how}, {_estimate(rate, '.1%')} of baseline trials {'keep it' if kind == 'rule' else 'pass'}, where the "
            f"judge says {found.judged_rate.value:.1%}. Other figures are uncorrected."
        )
    agreement = Agreement(**{field: getattr(found, field) for field in Agreement.__struct_fields__})
    return JudgeCheck(criterion=name, notice=notice, agreement=agreement, corrected_rate=rate)


def _estimate(metric: Metric, form: str) -> str:
    return f"{metric.value:{form}} [{metric.low:{form}}, {metric.high:{form}}]"
