"""Blame in sentences that are the same in every view. Names and messages come back as safe text."""

from surefoot.records import CONDITIONS
from surefoot.report import numbers
from surefoot.report.text import one_line
from surefoot.studies.explain.blame import SHOWN_PARTINGS, Blame
from surefoot.studies.explain.logs.advice import OTHER
from surefoot.studies.explain.logs.kinds import FailureKind
from surefoot.studies.explain.logs.partings import Branch, TaskParting
from surefoot.studies.explain.logs.suspects import Suspect

_NAME = 60
_TOOLS = 3
_SIGNALS = {
    "erred": "gave an error",
    "empty": "returned nothing",
    "fault": "met an injected fault",
    "wrong": "failed its own grader",
    "repeated": "was repeated",
    "used": "was used",
    "skipped": "was not used",
}
_STATES = {"erred": " (error)", "empty": " (empty)", "fault": " (injected fault)"}


def paged(blame: Blame) -> list[TaskParting]:
    """Those whose trials are among `blame.examples()`."""
    return blame.partings[:SHOWN_PARTINGS]


def headline(blame: Blame) -> str:
    if not blame.failed:
        return "No trial failed." if blame.scored else "No trial was scored."
    failed = f"{blame.failed:,} of {numbers.count(blame.scored, 'trial')} failed."
    if blame.suspects and blame.suspects[0].significant:
        return f"{failed} Failure is associated with trials where {finding(blame.suspects[0])}."
    text = f"{failed} {'No tool or step stands out from chance' if blame.suspects else 'No suspect can be ranked'}."
    if known := [kind for kind in blame.kinds if kind.kind != OTHER and not kind.model_labelled]:
        text += f" The commonest kind of failure: {known[0].title.lower()} ({known[0].failed:,})."
    return text


def finding(suspect: Suspect) -> str:
    name = one_line(suspect.step, _NAME)
    return f"{'the model' if suspect.kind == 'model' else f'{suspect.kind} {name}'} {_SIGNALS[suspect.signal]}"


def standing(suspect: Suspect) -> str:
    if suspect.length_explains:
        return "may only reflect the trials' lengths"
    p_value = "p < 0.001" if suspect.p < 0.001 else f"p = {suspect.p:.{3 if suspect.p < 0.1 else 2}f}"
    return f"{'significant' if suspect.significant else 'could be chance'}, {p_value}"


def evidence(suspect: Suspect) -> str:
    seen = suspect.evidence
    text = (
        f"{seen.failed_with:,} of {seen.trials_with:,} such trials failed, against {seen.failed_without:,} of "
        f"{seen.trials_without:,} others on the same {'task' if seen.tasks == 1 else f'{seen.tasks:,} tasks'}."
    )
    if suspect.also:
        text += f" So too where it {' or '.join(_SIGNALS[signal] for signal in suspect.also)}."
    if suspect.follows:
        text += f" It mostly comes after {one_line(suspect.follows, _NAME)}, and may be a symptom."
    return text


def gain(suspect: Suspect) -> str:
    where = "" if suspect.conditions == ["baseline"] else f" under {', '.join(suspect.conditions)}"
    where = " over all conditions" if len(suspect.conditions) == len(CONDITIONS) else where
    return f"If it is the cause, a fix could win {numbers.estimate(suspect.gain, numbers.points)} points{where}."


def extent(kind: FailureKind) -> str:
    text = f"{numbers.count(kind.failed, 'failure')} in {numbers.count(kind.tasks, 'task')}"
    return text + (f"; also in {kind.passed:,} that passed" if kind.passed else "")


def tools(kind: FailureKind) -> str:
    named = [f"{one_line(name, _NAME)} {trials:,}" for name, trials in list(kind.tools.items())[:_TOOLS]]
    return ", ".join(named) + (f" and {len(kind.tools) - _TOOLS:,} more" if len(kind.tools) > _TOOLS else "")


def place(parting: TaskParting) -> str:
    where = "" if parting.condition == "baseline" else f" under {parting.condition}"
    passes = f"passed {parting.passed:,} of {parting.passed + parting.failed:,}{where}"
    if parting.at == "answer":
        return f"{passes}; {'the same calls, but another ending' if parting.shared else 'no calls in either'}"
    what = {"choice": "what it did", "arguments": "the arguments", "result": "the result"}[parting.at]
    return f"{passes}; parts at move {parting.shared + 1:,}, in {what}"


def branch(parting: TaskParting, side: Branch, limit: int = 200) -> str:
    if side.step is None:
        return one_line(f"ended: {side.text}" if side.text else "ended", limit)
    name, state = one_line(side.step, _NAME), _STATES.get(side.state or "", "")
    text = one_line(side.text, max(20, limit - len(name) - len(state) - 4))
    return f"{name}{state} → {text}" if parting.at == "result" else f"{name}({text}){state}"
