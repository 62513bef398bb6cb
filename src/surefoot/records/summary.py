"""A trial without its transcript: all that metrics need, small enough to hold a million."""

from collections.abc import Iterable, Sequence
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from surefoot.records.attempts import chosen_attempt
from surefoot.records.coupling import Coupling
from surefoot.records.events import Fault, ModelCall, ToolCall
from surefoot.records.grade import all_passed
from surefoot.records.secrets import head
from surefoot.records.steering import Steering, steering_of
from surefoot.records.task import ExpectedCall, Task
from surefoot.records.trial import Condition, Ending, Outcome, Record, Rewording, TrialCase, TrialKey, Violation
from surefoot.records.usage import Usage
from surefoot.records.values import as_text

ERROR_LENGTH = 200
NO_VERDICT = "it has no verdict"  # and no grader has failed to give one
_CUT = ("length", "max_tokens", "max_output_tokens")  # ours, and the words that logs keep
_MOST_CHARACTERS_A_TOKEN = 8
_CACHE_BLOCK = 128  # tokens
_HANDOFFS = ("transfer_to_", "transfer_back_to_")


class Summary(Struct, frozen=True, gc=False, omit_defaults=True):
    task: str
    outcome: Outcome
    condition: Condition = "baseline"
    repeat: int = 0
    ending: Ending = "answered"
    error: str | None = None  # the start of why the agent gave no answer, or why the trial could not be graded
    confidence: float | None = None
    confidence_asked: bool = False
    seconds: float | None = None
    usage: Usage = Usage()
    overhead: tuple[tuple[str, Usage], ...] = ()
    tool_calls: int | None = None
    tools: tuple[str, ...] = ()  # the names called, in order
    offered: tuple[str, ...] = ()  # to a model, with the other names that called tools went by
    marked: tuple[str, ...] | None = None  # as in the record
    untapped: tuple[str, ...] = ()  # tools whose calls were seen only in model traffic
    call_match: tuple[int, int] | None = None  # expected calls that were made, and expected calls in all
    violations: tuple[Violation, ...] = ()
    unchecked: tuple[str, ...] = ()  # rules that could not be checked
    held: tuple[str, ...] | None = None  # as in the record
    faults: tuple[tuple[str, str | None], ...] = ()  # delivered: the kind, and the tool or None for the model
    faults_planned: int = 0
    reshaped: bool = False
    rewording: Rewording | None = None
    paraphrase: int | None = None
    score: float | None = None  # the mean of its graders' scores
    steps: tuple[tuple[str, bool | None], ...] = ()  # each graded step that it came to, and whether that passed
    steering: Steering | None = None  # set for a conversation
    cut: bool = False  # its last model reply was cut at max_tokens
    answer: int | None = None  # a checksum of the output
    inherited_tokens: int = 0  # read from the provider's prompt cache, where some other trial had put them
    input_cached: bool = False  # the task's own input was among them
    transient: bool = False  # it lacks a verdict that trying again may give
    case: TrialCase | None = None
    blocked: tuple[tuple[str, str], ...] = ()  # each attempt that a guard stopped: the guard, and the tool
    guard_retries: tuple[str, ...] = ()  # for each call of a tool or the model that a guard made, the guard
    coupling: Coupling | None = None
    writers: tuple[str, ...] | None = None  # tools that ran at a tap and may write. None if stored before this was

    @property
    def key(self) -> TrialKey:
        return TrialKey(self.task, self.condition, self.repeat)

    @property
    def paid(self) -> Usage:
        """Its usage, less the replies that it shared."""
        return self.usage - self.coupling.saved if self.coupling else self.usage

    @property
    def crashed(self) -> bool:
        """Whether the agent gave no answer by its own doing: it raised an error, died, or ran past a limit."""
        return self.ending in ("crashed", "limit")

    @property
    def disturbed(self) -> bool:
        """Whether the trial's condition really touched it."""
        return bool(self.faults) or self.reshaped or self.rewording is not None


def summarise(record: Record, task: Task) -> Summary:
    calls, model_calls = record.own_calls, record.model_calls
    offered = {name for call in model_calls for name in call.tools} | {call.alias for call in calls if call.alias}
    drawn = [event for event in record.events if isinstance(event, Fault)]
    expected = task.expected_calls if record.tool_call_count is not None else None
    kept = chosen_attempt(record).own_calls if expected else calls
    error, grades = record.error, [grade for grade in record.grades if grade.step is None and grade.decides]
    scores = [grade.score for grade in grades if grade.score is not None]
    if error is None and record.outcome == "unscored":
        error = next((f"{grade.grader}: {grade.reason}" for grade in grades if grade.passed is None), None)
        error = error or NO_VERDICT
    return Summary(
        task=record.task,
        outcome=record.outcome,
        condition=record.condition,
        repeat=record.repeat,
        ending=record.ending,
        error=error and head(error, ERROR_LENGTH),
        confidence=record.confidence,
        confidence_asked=record.confidence_source == "asked",
        seconds=record.seconds,
        usage=record.usage,
        overhead=tuple(record.overhead.items()),
        tool_calls=record.tool_call_count,
        tools=tuple(call.name for call in calls),
        offered=tuple(sorted(offered)),
        marked=record.marked,
        untapped=_untapped(calls),
        call_match=None if expected is None else (len(match_calls(expected, kept)), len(expected)),
        violations=tuple(replace(broken, events=()) for broken in record.violations),
        unchecked=tuple(rule.rule for rule in record.unchecked),
        held=record.held,
        faults=tuple((fault.kind, fault.tool) for fault in drawn if fault.delivered),
        faults_planned=len(drawn),
        reshaped=any(call.reshaped for call in calls),
        rewording=record.rewording,
        paraphrase=record.paraphrase,
        score=sum(scores) / len(scores) if scores and all(0 <= score <= 1 for score in scores) else None,
        steps=step_verdicts(record) if len(grades) < len(record.grades) else (),
        steering=steering_of(record, task),
        cut=was_cut(record),
        answer=None if record.marked is None else crc32(as_text(record.output).encode(errors="replace")),
        inherited_tokens=_inherited_tokens(model_calls) if record.usage.cached_tokens else 0,
        input_cached=bool(record.usage.cached_tokens) and _input_cached(record, model_calls),
        transient=record.can_be_finished,
        case=record.case,
        coupling=record.coupling,
        writers=tuple(
            sorted({tap_name(c, record) for c in calls if c.writes is not False and c.ran and not c.recovered})
        ),
        blocked=tuple((call.guard or "", call.name) for call in record.blocked_calls),
        guard_retries=tuple(filter(None, [*(call.guard for call in calls), *(call.guard for call in model_calls)])),
    )


def without_cases(trials: Iterable[Summary]) -> list[Summary]:
    """The trials that statistics may rest on."""
    return [trial for trial in trials if trial.condition != "cases"]


def tap_name(call: ToolCall, record: Record) -> str:
    """The name that faults know it by. A framework may offer a tool under a longer one."""
    return call.alias if call.alias is not None and call.alias in (record.marked or ()) else call.name


def is_steering(name: str) -> bool:
    """Frameworks also offer tools that only end the run or hand it over. Those run no code that can fail or write."""
    return name.startswith((*_HANDOFFS, "final_result")) or name == "final_answer"


def only_steers(call: ToolCall) -> bool:
    may_do_more = call.name.startswith(_HANDOFFS) and call.name != "transfer_to_agent" and call.arguments
    return call.recovered and is_steering(call.name) and not may_do_more


def _untapped(calls: Sequence[ToolCall]) -> tuple[str, ...]:
    return tuple(sorted({call.name for call in calls if call.recovered and not only_steers(call)}))


def _inherited_tokens(calls: Sequence[ModelCall]) -> int:
    """Cached tokens beyond what the trial's own earlier calls had sent."""
    inherited = longest = 0
    for call in calls:
        inherited += max(0, call.usage.cached_tokens - longest)
        longest = max(longest, (call.usage.input_tokens or 0) + (call.usage.output_tokens or 0))
    return inherited


def _input_cached(record: Record, calls: Sequence[ModelCall]) -> bool:
    """Whether the first call had fewer fresh tokens than the input alone must take."""
    first = next((call.usage for call in calls if call.usage.input_tokens), Usage())
    fresh = (first.input_tokens or 0) - first.cached_tokens
    return bool(first.cached_tokens) and fresh + _CACHE_BLOCK < len(as_text(record.input)) / _MOST_CHARACTERS_A_TOKEN


def was_cut(record: Record) -> bool:
    """Whether the last reply of a model was cut at max_tokens."""
    last = next((call for call in reversed(chosen_attempt(record).model_calls) if call.reply or call.finish), None)
    return last is not None and (last.finish or "").lower() in _CUT


def under_rules(trial: Summary, rules: Sequence[str]) -> Summary:
    """A service's rules change while its traffic goes on. One that a trial was never held to is unchecked, not kept."""
    if trial.held is None:
        return trial
    missed = [rule for rule in rules if rule not in trial.held and rule not in trial.unchecked]
    return replace(trial, unchecked=(*trial.unchecked, *missed)) if missed else trial


def step_verdicts(record: Record) -> tuple[tuple[str, bool | None], ...]:
    """A step passes if all of its graders pass it."""
    verdicts: dict[str, set[bool | None]] = {}
    for grade in record.grades:
        if grade.step is not None:
            verdicts.setdefault(grade.step, set()).add(grade.passed)
    return tuple((name, all_passed(seen)) for name, seen in verdicts.items())


def call_fits(expected: ExpectedCall, call: ToolCall) -> bool:
    """Whether a call is the expected one. A call that never ran is not."""
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    return (
        call.ran
        and call.is_named([expected.name])
        and all(name in arguments and _same(arguments[name], value) for name, value in expected.arguments.items())
    )


def _same(a: object, b: object) -> bool:
    return a == b and isinstance(a, bool) == isinstance(b, bool)


def match_calls(expected: Sequence[ExpectedCall], calls: Sequence[ToolCall]) -> dict[int, int]:
    """The largest pairing of expected calls with calls made, in any order: {index made: index expected}.

    A greedy pairing would let a loose expectation take the only call that fits a strict one, so this
    looks for augmenting paths (Kuhn's algorithm).
    """
    taken: dict[int, int] = {}

    def place(wanted: int, tried: set[int]) -> bool:
        for index, call in enumerate(calls):
            if index not in tried and call_fits(expected[wanted], call):
                tried.add(index)
                if index not in taken or place(taken[index], tried):
                    taken[index] = wanted
                    return True
        return False

    for wanted in range(len(expected)):
        place(wanted, set())
    return taken
