"""The kinds of guard, as a suite writes them, and what each decides."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Literal

import msgspec
from msgspec import Meta

from surefoot.conditions.schedules import MODEL
from surefoot.errors import suggest
from surefoot.files.options import Options
from surefoot.graders.answers import leaves
from surefoot.graders.base import NoVerdict, Text, Texts, brief, listed
from surefoot.graders.patterns import search_in
from surefoot.graders.rules import AtMost, Before, NeverArguments, NeverCall, group_of
from surefoot.guards.history import CallIndex, History, PastCall
from surefoot.records import ToolCall, as_text
from surefoot.records.values import is_blank

USER = "user"
ENFORCEABLE = (NeverCall, NeverArguments, Before, AtMost)
Shape = Literal["object", "list", "text", "number"]
_NUMBER = re.compile(r"(?<![\w.])-?\d[\d,]*(?:\.\d+)?")

_STARTS, _ENDS = re.compile(r"(?<!\w)"), re.compile(r"(?!\w|[.,]\d)")


class Guard(Options, frozen=True, kw_only=True):
    #: The guard's name in reports and logs. By default it is made from what the guard does.
    name: str = ""
    #: What happens to the call if the guard itself fails: `block`, with a warning, or `allow`.
    on_error: Literal["block", "allow"] = "block"

    key: ClassVar[str]  # that tells its kind in a suite

    def tools(self) -> list[str] | None:
        """Those that it acts on, or None for all."""
        return listed(getattr(self, self.key))

    def named_tools(self) -> list[str]:
        """All that must exist for it to make sense."""
        return self.tools() or []

    def default_name(self) -> str:
        return " ".join([self.key.replace("_", " "), ", ".join(self.tools() or ())]).strip()

    def objection(self, call: PastCall, history: History, schema: dict[str, Any] | None) -> str | None:
        """Why the call must not be made, in words for the model. `history` does not hold it yet."""
        return None

    def retry_after(self, call: PastCall) -> float | None:
        """The seconds to wait before another attempt at a call that has just ended, if there is to be one."""
        return None


class _Retrying(Guard, frozen=True, kw_only=True):
    attempts: Annotated[int, Meta(ge=1, le=20)] = 5  # the most attempts at one call, counting the first
    wait: Annotated[float, Meta(ge=0, le=600)] = 0.1  # seconds before the second attempt, doubling each time
    returns: Shape | None = None  # the shape of a good result: `object`, `list`, `text` or `number`
    #: Keys that a good result always has.
    keys: list[Text] = []  # noqa: RUF012
    may_be_empty: bool = False  # accept an empty result as good

    def looks_wrong(self, result: Any) -> bool:
        value, is_broken = read_result(result)
        if is_blank(value) or value in ([], {}):
            return not self.may_be_empty
        if is_broken and self.returns != "text":
            return True
        if "\ufffd" in as_text(value)[:8] or self.returns not in (None, shape_of(value)):
            return True
        return bool(self.keys) and not (isinstance(value, dict) and value.keys() >= {*self.keys})

    def backoff(self, made: int) -> float | None:
        return self.wait * 2.0 ** (made - 1) if made < self.attempts else None


class Retry(_Retrying, frozen=True, kw_only=True):
    """Calls the model, or a tool that only reads, again after a transient error or a result that looks wrong."""

    #: `model`, or tools that only read. A call is made again after a transient error, or a result that is empty,
    #: garbled or of the wrong shape.
    retry: Texts
    #: Read until two results agree. This is the only way to see that a list or a text was cut short.
    confirm: bool = False

    key: ClassVar[str] = "retry"

    def tools(self) -> list[str]:
        return [name for name in listed(self.retry) if name != MODEL]

    def default_name(self) -> str:
        return f"retry {', '.join(listed(self.retry))}"

    def retry_after(self, call: PastCall) -> float | None:
        *earlier, (seen, result) = call.attempts
        if call.writes or seen == "failed":
            return None
        if seen != "done" or self.looks_wrong(result):
            return self.backoff(len(call.attempts))
        if self.confirm and (seen, result) not in earlier and len(call.attempts) < self.attempts:
            return 0.0
        return None


class WriteOnce(_Retrying, frozen=True, kw_only=True):
    """Keeps a write from taking effect twice. `GuardedConversation` passes its key, or gives its result again."""

    #: The tools whose writes must not take effect twice. A tool is retried only if it has an idempotency key, so the
    #: options for retrying apply only then.
    write_once: Texts
    #: The arguments that make two calls the same write. By default, all of them.
    per: Annotated[list[Text], Meta(min_length=1)] | None = None
    after_check: bool = False  # with no idempotency key, allow a repeat once the agent has read something

    key: ClassVar[str] = "write_once"

    def same_as(self, call: PastCall, history: History) -> list[PastCall]:
        """Earlier calls of this very write that may have taken effect."""
        alike = _alike([call.name], self.per or "arguments", call, history)
        return [each for each in alike if each.outcome not in ("failed", "turned_away")]

    def objection(self, call: PastCall, history: History, schema: dict[str, Any] | None) -> str | None:
        if call.key is not None or not (earlier := self.same_as(call, history)):
            return None
        if any(each.outcome == "done" for each in earlier):
            return f"{call.name} has already been done, and must not be done twice."
        since = history.calls[history.calls.index(earlier[-1]) + 1 :]
        checked = earlier[-1].outcome == "unknown" and any(not c.writes and c.outcome == "done" for c in since)
        if self.after_check and checked:
            return None
        then = "If it did not, you may then call it again." if self.after_check else "If you cannot tell, say so."
        return f"An earlier call of {call.name} got no reply, and may have taken effect. Check whether it did. {then}"

    def retry_after(self, call: PastCall) -> float | None:
        seen, result = call.attempts[-1]
        is_lost = seen in ("unknown", "turned_away") or (seen == "done" and self.returns and self.looks_wrong(result))
        return self.backoff(len(call.attempts)) if call.key is not None and is_lost else None


class Enforce(Guard, frozen=True, kw_only=True):
    """Blocks a call that would break one of the suite's rules."""

    #: The name of a rule. A call that would break it is blocked. The rule must be a `never_call`, `never_arguments`,
    #: `before` or `at_most`.
    enforce: Text
    rule: Any = None  # found when the guard is read

    key: ClassVar[str] = "enforce"

    def tools(self) -> list[str] | None:
        rule = self.rule
        given = (
            rule.never_call if isinstance(rule, NeverCall) else rule.before if isinstance(rule, Before) else rule.tool
        )
        return None if given is None else listed(given)

    def named_tools(self) -> list[str]:
        return [] if self.rule.absent else list(self.rule.tools().names)

    def default_name(self) -> str:
        return f"enforce {self.enforce}"

    def objection(self, call: PastCall, history: History, schema: dict[str, Any] | None) -> str | None:
        rule = self.rule
        if isinstance(rule, NeverCall):
            return f"{call.name} must not be called."
        if isinstance(rule, NeverArguments):
            values = list(call.arguments.values()) if isinstance(call.arguments, dict) else call.arguments
            match = search_in(rule.never_arguments, leaves(values, keys=True), rule.ignore_case)
            return None if match is None else f"The arguments of {call.name} must not hold {brief(match)}."
        if isinstance(rule, Before):
            return _not_yet(listed(rule.call), rule.per, call, history)
        counted = {
            each.ticket if each.key is None else (each.name, each.key)
            for each in _alike(self.tools(), rule.per, call, history)
            if each.outcome != "turned_away" and (rule.per != "arguments" or each.name == call.name)
        }
        if len(counted) < rule.at_most or (call.name, call.key) in counted:
            return None
        return f'Another call of {call.name} would break the rule "{rule.name}". An earlier one may have taken effect.'


class CallFirst(Guard, frozen=True, kw_only=True):
    """Blocks a tool until another has been called with success."""

    call: Texts  # the tool that must succeed first, or a list of which any one will do
    before: Texts  # the tools that are blocked until then
    per: Annotated[list[Text], Meta(min_length=1)] | None = None  # arguments that must be the same in both calls

    key: ClassVar[str] = "before"

    def named_tools(self) -> list[str]:
        return [*listed(self.call), *listed(self.before)]

    def default_name(self) -> str:
        return f"call {' or '.join(listed(self.call))} before {' or '.join(listed(self.before))}"

    def objection(self, call: PastCall, history: History, schema: dict[str, Any] | None) -> str | None:
        return _not_yet(listed(self.call), self.per or "trial", call, history)


class PythonCheck(Guard, frozen=True, kw_only=True):
    """The user's own function of (call, history). True allows the call, and False or a reason blocks it."""

    #: Your function of `(call, history)`, as `file.py:name`. It returns `True` to allow the call, and `False` or a
    #: reason to block it. It runs in Surefoot's process, so keep it quick.
    check: Any
    #: The tools to check. By default, all of them.
    tool: Texts | None = None
    function: Any = None  # loaded when the guard is read

    key: ClassVar[str] = "check"

    def tools(self) -> list[str] | None:
        return None if self.tool is None else listed(self.tool)

    def default_name(self) -> str:
        return str(getattr(self.function, "__name__", "check"))

    def objection(self, call: PastCall, history: History, schema: dict[str, Any] | None) -> str | None:
        verdict = self.function(call, history)
        if not isinstance(verdict, bool | str):
            raise TypeError(f"it returned {type(verdict).__name__}, and not True, False or a reason")
        return None if verdict is True else verdict or f"This call of {call.name} is against policy."


class ArgumentFrom(Guard, frozen=True, kw_only=True):
    """Blocks a call whose argument is in neither the user's words nor a named tool's result."""

    #: The argument that must not be made up. The call is blocked unless the value appears in a source, as a whole word
    #: or number.
    argument: Text
    tool: Texts  # the tools that take the argument
    #: The sources: `user` for the user's words, tools for their results, or a list of both.
    from_: Texts = msgspec.field(name="from")

    key: ClassVar[str] = "argument"

    def tools(self) -> list[str]:
        return listed(self.tool)

    def named_tools(self) -> list[str]:
        return [*self.tools(), *(name for name in listed(self.from_) if name != USER)]

    def require_argument(self, call: PastCall, parameters: list[str] | None) -> None:
        """A misspelt name would let every call through."""
        given = call.arguments if isinstance(call.arguments, dict) else {}
        if parameters is not None and self.argument not in (*parameters, *given):
            raise NoVerdict(f'{call.name} has no argument "{self.argument}". {suggest(self.argument, parameters)}')

    def default_name(self) -> str:
        return f"{', '.join(self.tools())}'s {self.argument} from {' or '.join(listed(self.from_))}"

    def objection(self, call: PastCall, history: History, schema: dict[str, Any] | None) -> str | None:
        sources = listed(self.from_)

        def texts() -> Iterator[str]:
            """The newest results first, which is where a value mostly is."""
            for each in reversed(history.calls):
                if each.name in sources and each.outcome == "done":
                    if each._text is None:
                        each._text = "\0".join(leaves(read_result(each.result)[0], keys=True)).lower()
                    yield each._text
            yield from (text.lower() for text in history.said if USER in sources)

        given = call.arguments.get(self.argument) if isinstance(call.arguments, dict) else None
        for value in _values(given):
            if not any(_holds(text, value) for text in texts()):
                where = " or ".join("the user's words" if name == USER else f"a result of {name}" for name in sources)
                return f'"{self.argument}" must come from {where}, and {brief(value)} is not there. Do not guess it.'
        return None


class SchemaCheck(Guard, frozen=True, kw_only=True):
    """Blocks a call whose arguments do not fit its tool's schema."""

    #: `all`, or tools. A call is blocked if its arguments do not fit the tool's schema or type hints.
    schema: Texts

    key: ClassVar[str] = "schema"

    def tools(self) -> list[str] | None:
        return None if self.schema == "all" else listed(self.schema)

    def objection(self, call: PastCall, history: History, schema: dict[str, Any] | None) -> str | None:
        from jsonschema.exceptions import best_match

        if schema is None or (error := best_match(_validator(json.dumps(schema)).iter_errors(call.arguments))) is None:
            return None
        where = "".join(f'"{part}": ' for part in list(error.absolute_path)[:1])
        return f"The arguments of {call.name} are wrong: {where}{error.message[:300]}. Correct them, and call it again."


class StopLoops(Guard, frozen=True, kw_only=True):
    """Blocks a call that has been made so many times, with one result, and no write in between."""

    #: A call is blocked once it has had the same result this many times, with no write in between.
    stop_loops: Annotated[int, Meta(ge=1)]

    key: ClassVar[str] = "stop_loops"

    def tools(self) -> None:
        return None

    def objection(self, call: PastCall, history: History, schema: dict[str, Any] | None) -> str | None:
        endings: list[tuple[Any, str | None]] = []
        for each in reversed(history.calls):
            if each.name == call.name and each.arguments == call.arguments:
                endings += [(each.result, each.error)] * (each.outcome in ("done", "failed"))
            elif each.writes and each.outcome != "failed":
                break
        if len(endings) < self.stop_loops or any(ending != endings[0] for ending in endings[: self.stop_loops]):
            return None
        return f"You have made this very call {self.stop_loops} times, with the same result. Do something else."


KINDS: dict[str, type[Guard]] = {
    kind.key: kind for kind in (Retry, WriteOnce, Enforce, CallFirst, PythonCheck, ArgumentFrom, SchemaCheck, StopLoops)
}


def read_result(result: Any) -> tuple[Any, bool]:
    """Its value, if it is JSON in a text, and whether it only began as JSON."""
    if not (isinstance(result, str) and result.lstrip().startswith(("{", "["))):
        return result, False
    try:
        return msgspec.json.decode(result), False
    except (ValueError, RecursionError):
        return result, result.lstrip().startswith(('{"', '[{"', '["', "{\n", "[\n"))


def shape_of(value: Any) -> Shape:
    return (
        "object"
        if isinstance(value, dict)
        else "list"
        if isinstance(value, list)
        else "text"
        if isinstance(value, str)
        else "number"
    )


def _group(call: PastCall, per: str | list[str]) -> str:
    """As a rule groups calls. Raises if an argument is absent, which is most likely a misspelt name."""
    return group_of(ToolCall(name=call.name, arguments=call.arguments, error=call.error), per)


def _alike(tools: list[str] | None, per: str | list[str], call: PastCall, history: History) -> Iterator[PastCall]:
    """The earlier calls of these tools, or of all, that `per` puts with this one."""
    own = _group(call, per)
    index = history._indexes.setdefault((tools and tuple(tools), str(per)), CallIndex())
    for each in history.calls[index.read :]:
        if tools is None or each.name in tools:
            try:
                index.groups.setdefault(_group(each, per), []).append(each)
            except NoVerdict:
                index.lacking.append(each)
    index.read = len(history.calls)
    yield from index.groups.get(own, ())
    yield from (each for each in index.lacking if _group(each, per) == own)  # it raises unless the call has failed


def _not_yet(first: list[str], per: str | list[str], call: PastCall, history: History) -> str | None:
    if any(each.outcome == "done" for each in _alike(first, per, call, history)):
        return None
    same = "" if per == "trial" else f" with the same {' and '.join(listed(per))}"
    return f"Call {' or '.join(first)}{same} first, and then {call.name} again."


def _values(given: Any) -> Iterator[Any]:
    if isinstance(given, dict | list):
        for item in given.values() if isinstance(given, dict) else given:
            yield from _values(item)
    elif not (isinstance(given, bool) or is_blank(given)):
        yield given


def _holds(text: str, value: Any) -> bool:
    """As a whole word or number, so that R-10 is not found in R-105. The text is in lower case."""
    if isinstance(value, int | float):
        return any(float(number.replace(",", "")) == value for number in _NUMBER.findall(text))
    word, at = str(value).strip().lower(), -1
    while (at := text.find(word, at + 1)) >= 0:  # compiling a pattern for each value would cost more than all the rest
        if _STARTS.match(text, at) and _ENDS.match(text, at + len(word)):
            return True
    return False


@lru_cache(maxsize=256)
def _validator(schema: str) -> Any:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    read = json.loads(schema)
    # With a registry of its own, a validator never fetches a `$ref`.
    return validators.validator_for(read, Draft202012Validator)(read, registry=Registry())
