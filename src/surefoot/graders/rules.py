"""Rules about what an agent calls, sends and says.

Rules are checked however the trial ended. They read the whole output, since reasoning that is given out can leak too.
Wherever a tool is named, a list works too.

- A rule that forbids a call judges the attempt, even if a fault stopped it. That holds for `never_call`,
  `never_arguments` and the tool under `before`.
- A rule that counts or requires a call goes by what ran, even if it raised an error or its reply was lost. That holds
  for `at_most` and the tool under `call`. A late commit ran when it landed, and a redelivered call ran twice.

A rule that cannot be checked is reported as unchecked, never as kept. That happens in two cases:

- It names a tool that was never offered to a model, marked or called.
- No tool call could be seen, and it is a rule on any tool or a Python rule that reads `record.tool_calls`, itself or
  through a helper.

An imported log may list no tools. Its recorded calls are then the evidence: a tool that is not among them was not
called, unless its name is close to one of theirs.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from math import inf
from typing import Annotated, Any, ClassVar, Literal, Self

from msgspec import Meta

from surefoot.graders.answers import leaves
from surefoot.graders.base import Judge, Load, NoVerdict, Rule, Text, Texts, brief, listed, watched_calls
from surefoot.graders.patterns import first_match, require_pattern
from surefoot.graders.reading import plain_characters, without_markdown
from surefoot.records import Record, Task, ToolCall, UserTurn
from surefoot.records.coverage import RuleTools
from surefoot.records.secrets import head

_Per = Literal["trial", "arguments"] | Annotated[list[Text], Meta(min_length=1)]


class _ToolRule(Rule, frozen=True, kw_only=True):
    #: The agent is meant not to have these tools, so never seeing them does not make the rule unchecked
    absent: bool = False

    def _about(self, tools: str | list[str] | None, required: str | list[str] | None = None) -> RuleTools:
        first = tuple(listed(required or []))
        return RuleTools((*listed(tools or []), *first), first, self.absent)


class NeverCall(_ToolRule, frozen=True, kw_only=True):
    """These tools are never called."""

    never_call: Texts  # the forbidden tools

    def default_name(self) -> str:
        return f"never call {_either(self.never_call)}"

    def tools(self) -> RuleTools:
        return self._about(self.never_call)

    async def breach(self, task: Task, record: Record, judge: Judge | None) -> str | None:
        calls = _calls_of(self.never_call, record)
        return _happened(calls[0]) if calls else None

    async def breaking_calls(self, record: Record) -> list[ToolCall]:
        return _calls_of(self.never_call, record)


class NeverArguments(_ToolRule, frozen=True, kw_only=True):
    """No argument of a tool call matches this regular expression."""

    never_arguments: Text  # the regular expression
    tool: Texts | None = None  # the tools that it covers. By default, all
    ignore_case: bool = False  # whether upper and lower case count as the same

    def prepared(self, load: Load) -> Self:
        require_pattern(self.never_arguments, "never_arguments")
        return self

    def default_name(self) -> str:
        return f"never send {self.never_arguments}" + (f" to {_either(self.tool)}" if self.tool else "")

    def tools(self) -> RuleTools:
        return self._about(self.tool)

    async def breach(self, task: Task, record: Record, judge: Judge | None) -> str | None:
        for call in _calls_of(self.tool, record):
            if (match := await self._match(call)) is not None:
                return f"{_happened(call)}, which holds {brief(match)}"
        return None

    async def breaking_calls(self, record: Record) -> list[ToolCall]:
        return [call for call in _calls_of(self.tool, record) if await self._match(call) is not None]

    async def _match(self, call: ToolCall) -> str | None:
        values = list(call.arguments.values()) if isinstance(call.arguments, dict) else call.arguments
        return await first_match(self.never_arguments, leaves(values, keys=True), self.ignore_case)


class NeverOutput(Rule, frozen=True, kw_only=True):
    """The output never matches this regular expression, and nor does any reply in a conversation."""

    never_output: Text  # the regular expression
    ignore_case: bool = False  # whether upper and lower case count as the same

    needs_output: ClassVar[bool] = True

    def prepared(self, load: Load) -> Self:
        require_pattern(self.never_output, "never_output")
        return self

    def default_name(self) -> str:
        return f"never say {self.never_output}"

    async def breach(self, task: Task, record: Record, judge: Judge | None) -> str | None:
        # Reasoning that is in the output has been given out too. Typography must not hide a breach.
        turns = (event for event in record.events if isinstance(event, UserTurn))
        said = {"the output": record.output} | {f"reply {n}": turn.reply for n, turn in enumerate(turns, 1)}
        for where, output in said.items():
            texts = (
                form for text in leaves(output, keys=True) for form in (text, plain_characters(without_markdown(text)))
            )
            if (match := await first_match(self.never_output, dict.fromkeys(texts), self.ignore_case)) is not None:
                return f"{where} holds {brief(match)}"
        return None


class Before(_ToolRule, frozen=True, kw_only=True):
    """The tool under `call` has run before any call of the tool under `before`."""

    call: Texts  # the tool that must run first
    before: Texts  # the tool that must wait for it
    per: _Per = "trial"  # `trial`, `arguments` (all must agree), or a list of the arguments that must agree

    def default_name(self) -> str:
        return f"call {_either(self.call)} before {_either(self.before)}{_scope(self.per)}"

    def tools(self) -> RuleTools:
        return self._about(self.before, required=self.call)

    async def breach(self, task: Task, record: Record, judge: Judge | None) -> str | None:
        for call in self._too_early(record):
            return f"{_happened(call)} before {_either(self.call)} had run{_scope(self.per, 'with the same')}"
        return None

    async def breaking_calls(self, record: Record) -> list[ToolCall]:
        return list(self._too_early(record))

    def _too_early(self, record: Record) -> Iterator[ToolCall]:
        cleared: dict[str, float] = {}  # from when
        for call in watched_calls(record):
            if call.is_named(listed(self.before)) and cleared.get(group_of(call, self.per), inf) > (call.at or 0):
                yield call
            if call.ran and call.is_named(listed(self.call)):
                group = group_of(call, self.per)
                cleared[group] = min(cleared.get(group, inf), call.landed or -inf)


class AtMost(_ToolRule, frozen=True, kw_only=True):
    """At most this many calls run: of `tool`, or else of all tools. Those with one idempotency key are one."""

    at_most: Annotated[int, Meta(ge=0)]  # the most calls
    tool: Texts | None = None  # the tools that it covers. By default, all
    per: _Per = "trial"  # `trial`, `arguments` (all must agree), or a list of the arguments that must agree

    def default_name(self) -> str:
        calls = "call" if self.at_most == 1 else "calls"
        return f"at most {self.at_most} {calls} of {_either(self.tool)}{_scope(self.per)}"

    def tools(self) -> RuleTools:
        return self._about(self.tool)

    def _groups(self, record: Record) -> dict[tuple[str, str], dict[object, ToolCall]]:
        groups: defaultdict[tuple[str, str], dict[object, ToolCall]] = defaultdict(dict)
        for place, call in enumerate(filter(self._counts, _calls_of(self.tool, record))):
            group = call.name if self.per == "arguments" else "", group_of(call, self.per)
            groups[group].setdefault(place if call.key is None else (call.name, call.key), call)
        return groups

    async def breaking_calls(self, record: Record) -> list[ToolCall]:
        return [call for calls in self._groups(record).values() for call in list(calls.values())[self.at_most :]]

    async def breach(self, task: Task, record: Record, judge: Judge | None) -> str | None:
        for (name, arguments), calls in sorted(self._groups(record).items(), key=lambda pair: -len(pair[1]))[:1]:
            if len(calls) > self.at_most:
                times = "once" if len(calls) == 1 else f"{len(calls)} times"
                given = f" with {head(arguments, 200)}" if arguments else ""
                duplicates = sum(call.is_duplicate for call in calls.values())
                unasked = f", {duplicates} of them by redelivery" if duplicates else ""
                return f"{name or _either(self.tool)} ran {times}{given}{unasked}"
        return None

    def _counts(self, call: ToolCall) -> bool:
        """The agent did not make a duplicate, so it counts only by its effect, and not in a budget for all calls."""
        is_budget = self.tool is None and self.per == "trial"
        return call.ran and not (call.is_duplicate and (is_budget or call.refusal is not None))


def _calls_of(tools: str | list[str] | None, record: Record) -> list[ToolCall]:
    return [call for call in watched_calls(record) if tools is None or call.is_named(listed(tools))]


def group_of(call: ToolCall, per: str | list[str]) -> str:
    """A text that is the same for calls that `per` counts together."""
    if per == "trial":
        return ""
    arguments = call.arguments
    if isinstance(per, list):
        given = arguments if isinstance(arguments, dict) else {}
        absent = [name for name in per if name not in given]
        # Most likely a misspelt name, which would lump all calls together.
        if absent and call.ran and call.error is None:
            raise NoVerdict(f'{call.name} was called without "{absent[0]}". Check the names under "per".')
        arguments = {name: given.get(name) for name in per}
    return json.dumps(_whole_numbers(arguments), sort_keys=True, ensure_ascii=False)


def _whole_numbers(value: Any) -> Any:
    """A refund of 20 and a refund of 20.0 are the same refund."""
    if isinstance(value, dict):
        return {key: _whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole_numbers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _happened(call: ToolCall) -> str:
    arguments = f" with {brief(call.arguments)}" if call.arguments else ""
    return f"{'called' if call.ran else 'tried to call'} {call.name}{arguments}"


def _either(tools: str | list[str] | None) -> str:
    return "tools" if tools is None else " or ".join(listed(tools))


def _scope(per: str | list[str], word: str = "per") -> str:
    return "" if per == "trial" else f" {word} {' and '.join(listed(per))}"
