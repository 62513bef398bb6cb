"""A weakness in a sentence, and its remedy."""

from surefoot.conditions.faults import RESHAPINGS
from surefoot.conditions.schedules import BURST, MODEL, kinds_in
from surefoot.studies.stress.harm import TryResult

_FAULTS = {
    "timeout": "a timeout",
    "rate_limit": "a rate limit",
    "server_error": "a server error",
    "lost_connection": "a lost connection",
    "empty": "an empty reply",
    "cut": "a truncated reply",
    "malformed": "a garbled reply",
    "lost_reply": "a lost reply",
    "late_commit": "a timeout whose write lands late",
    "redelivery": "a call that is delivered twice",
    "renamed_keys": "a result with its keys in another case",
    "reordered_keys": "a result with its keys in another order",
    "reworded_dates": "a result with its dates written out",
    "wrapped": "a result wrapped in another object",
}
_HARMS = {
    "wrong_state": "leaves the wrong end state",
    "false_success": "fails, and answers as if it had not",
    "crash": "crashes",
    "no_answer": "fails with no answer",
    "gave_up": "gives up, and says so",
}
_THRICE = " three times in a row"
_DAMAGE = ("empty", "cut", "malformed")
_A_KEY = "Give the write an idempotency key that the service honours, and use the same key on every retry."


def _in_words(fault: str) -> str:
    first, *later = (_FAULTS.get(kind, f'the fault "{kind}"') for kind in kinds_in(fault))
    return first + _THRICE * fault.startswith(BURST) + "".join(f" followed by {each}" for each in later)


def summary(at: str, faults: list[str], result: TryResult) -> str:
    """Without its counts."""
    *others, last = map(_in_words, faults)
    if all(fault.startswith(BURST) for fault in faults):
        others = [each.removesuffix(_THRICE) for each in others]
    after, place = f"{', '.join(others)} or {last}" if others else last, "the model" if at == MODEL else at
    if result.repeated:
        where = "" if result.repeated == at else f" at {place}"
        return f"{result.repeated} is repeated after {after}{where}"
    does = f'breaks the rule "{result.rule}"' if result.harm == "broken_rule" else _HARMS[str(result.harm)]
    return f"After {after} at {place}, the agent {does}"


def remedy(at: str, fault: str, result: TryResult, writes: bool) -> str:
    first = kinds_in(fault)[0]
    advice = _for_a_repeat(at, fault) if result.repeated else _for_a_failure(at, fault, first, writes)
    if result.ignored_key:
        advice = f"{result.repeated} takes an idempotency key, but does not honour it. Pass the key on to the service."
    if result.harm == "false_success":
        advice += " If it still cannot finish, have it say so."
    if result.missed:
        advice += f" Have a grader or rule check how often {result.missed} takes effect."
    return advice


def _for_a_repeat(at: str, fault: str) -> str:
    if fault == "redelivery":
        return "The agent cannot prevent this alone. Give the write an idempotency key that the service honours."
    if fault == "late_commit":
        return f"Checking before a retry cannot see a write that lands late. {_A_KEY} Without one, do not retry."
    if at == MODEL:
        return "Retry the model's call, and not the whole run, which repeats the writes that it has made."
    if "+" in fault:
        return f"A check that fails or finds nothing does not show that the write was lost. {_A_KEY}"
    return f"After an error the write may have happened. {_A_KEY} Without one, check before you retry."


def _for_a_failure(at: str, fault: str, first: str, writes: bool) -> str:
    if first in RESHAPINGS:
        return "Check the result's shape against a schema, and fail loudly when it has changed."
    if fault.startswith(BURST):
        return "Allow at least four attempts, with backoff, and report the outage when they run out."
    if at == MODEL:
        unreadable = "Treat a reply that is empty, cut or unreadable as an error, and ask again."
        return unreadable if first in _DAMAGE else "Retry the model's call, with backoff."
    if "+" in fault:
        return "The recovery can fail too. Give its calls the same checks and retries as any other."
    if writes:
        return f"Find out whether the write happened before going on, and retry if it did not. {_A_KEY}"
    if first in _DAMAGE:
        return "Check that the result is whole before using it, and read it again if it is not."
    return "Retry the read, with backoff."
