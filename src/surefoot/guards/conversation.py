"""One conversation's guards, with their memory of it. Every tap, in a trial or in production, asks one of these.

A guard's retries, time and cost count as the agent's. A blocked call is in the transcript, and is counted apart from
broken rules. Graders and rules do not find it in `record.tool_calls`, and a judge is told that it did not run. In a
profile or a comparison, `guards` gives each guard's blocks and retries, with a trial to open.
"""

import secrets
from collections.abc import Callable, Sequence
from hashlib import blake2b
from itertools import count
from threading import RLock
from typing import Any

from surefoot.conditions.schedules import MODEL
from surefoot.errors import SurefootError, describe
from surefoot.graders.base import listed
from surefoot.guards.history import History, PastCall
from surefoot.guards.kinds import ArgumentFrom, Guard, Retry, SchemaCheck, WriteOnce
from surefoot.records import as_text
from surefoot.records.guards import GuardDecision, GuardedCall, GuardRetry

OnProblem = Callable[[str], None]


class GuardedConversation:
    def __init__(
        self, guards: Sequence[Guard], id: str | None = None, on_problem: OnProblem = lambda text: None
    ) -> None:
        """Keys are made from `id`, so they outlive a restart. `on_problem` hears of a guard that cannot act."""
        self.history = History()
        self.checks_schemas = any(isinstance(guard, SchemaCheck) for guard in guards)
        self.guards_tools = any(guard.tools() != [] for guard in guards)
        self.named = frozenset(name for guard in guards for name in guard.named_tools())
        self.tapped: set[str] = set()  # the tools whose own taps have asked
        self._requested: dict[int, PastCall] = {}  # open calls that were seen only in a model's reply
        self._guards = [(guard, guard.tools()) for guard in guards]
        self._id = secrets.token_hex(16) if id is None else id
        self._on_problem = on_problem
        self._tickets = count()
        self._open: dict[int, PastCall] = {}
        self._lock = RLock()

    def hear(self, said: Any) -> None:
        """What the user said."""
        self.history.said.append(as_text(said))

    def guards_of(self, tool: str) -> list[Guard]:
        return [guard for guard, tools in self._guards if tools is None or tool in tools]

    def before(self, asked: GuardedCall) -> GuardDecision:
        with self._lock:
            if asked.name not in self.tapped:  # it may have been marked too late for the model tap to know
                self.tapped.add(asked.name)
                for call in [call for call in self._requested.values() if call.name == asked.name]:
                    self.withdraw(call.ticket)
        return self._decide(asked)

    def before_request(self, call: GuardedCall) -> GuardDecision:
        """For a call in a model's reply, which the agent will run itself. It is then `answered`, or withdrawn."""
        own = [guard for guard, tools in self._guards if call.name in (tools or ()) and not isinstance(guard, Retry)]
        if own and call.schema is not None and not isinstance(call.arguments, dict):  # the agent may read them anyway
            reason = f"The arguments of {call.name} are not a JSON object. Correct them, and call it again."
            return GuardDecision(next(self._tickets), own[0].name, reason)
        with self._lock:
            if (decision := self._decide(call)).guard is None:
                self._requested[decision.ticket] = self._open.pop(decision.ticket)
        if decision.repeats is None:
            return decision
        reason = f"{call.name} has already been done, and must not be done twice."
        return GuardDecision(decision.ticket, decision.guard, reason)

    def recall(self, call: GuardedCall) -> int:
        """The ticket of a call that a conversation's history shows to have been made."""
        with self._lock:
            past = PastCall(next(self._tickets), call.name, call.arguments, call.writes is not False, None)
            self.history.calls.append(past)
            self._requested[past.ticket] = past
        return past.ticket

    def answered(self, ticket: int, result: Any, error: str | None) -> None:
        with self._lock:
            if (call := self._requested.pop(ticket, None)) is not None:
                call.end_attempt(result, error)
                for guard in (guard for guard in self.guards_of(call.name) if isinstance(guard, Retry)):
                    self._on_problem(f'The guard "{guard.name}" cannot retry {call.name}, which only a model shows it.')

    def withdraw(self, ticket: int) -> None:
        """The call was allowed, and will not be made."""
        with self._lock:
            if (call := self._requested.pop(ticket, None)) is not None:
                self.history._forget({call})

    def _decide(self, asked: GuardedCall) -> GuardDecision:
        arguments = asked.arguments
        if isinstance(arguments, dict) and asked.key_parameter in arguments:
            arguments = {name: value for name, value in arguments.items() if name != asked.key_parameter}
        schema = asked.schema
        if schema and asked.key_parameter in schema.get("required", ()):
            schema = schema | {"required": [name for name in schema["required"] if name != asked.key_parameter]}
        with self._lock:
            call = PastCall(next(self._tickets), asked.name, arguments, asked.writes is not False, asked.key)
            # A repeated write is settled first, or a rule against repeats would turn a success into an error.
            for guard in sorted(self.guards_of(call.name), key=lambda guard: not isinstance(guard, WriteOnce)):
                try:
                    if isinstance(guard, WriteOnce) and (decision := self._once(guard, call, asked)):
                        return decision
                    if isinstance(guard, ArgumentFrom):
                        guard.require_argument(call, asked.parameters)
                    reason = guard.objection(call, self.history, schema)
                except Exception as error:
                    reason = self._failed(guard, error)
                if reason is not None:
                    return GuardDecision(call.ticket, guard.name, reason)
            self.history.calls.append(call)
            self._open[call.ticket] = call
        return GuardDecision(call.ticket, key=None if call.key == asked.key else call.key)

    def _once(self, guard: WriteOnce, call: PastCall, asked: GuardedCall) -> GuardDecision | None:
        """Gives the same write the same key, or else the result that it had."""
        earlier = guard.same_as(call, self.history)
        done = next((each for each in earlier if each.outcome == "done"), None)
        if earlier and earlier[-1].arguments != call.arguments:  # only `per` makes it the same
            call.key = None
        elif asked.key_parameter is not None and any(each.key is None for each in earlier):
            call.key = None  # the tool had not yet said that it takes one, so a key cannot stop the repeat
        elif asked.key_parameter is not None:
            made = blake2b(as_text([self._id, call.name, call.arguments]).encode(), digest_size=16).hexdigest()
            call.key = (earlier[0].key if earlier else call.key) or made
        elif done and call.key is None:
            reason = f"{call.name} had already been done, so its result was given again."
            return GuardDecision(call.ticket, guard.name, reason, repeats=done.ticket, result=done.result)
        return None

    def _failed(self, guard: Guard, error: Exception) -> str | None:
        cause = str(error) if isinstance(error, SurefootError) else describe(error)
        self._on_problem(f'The guard "{guard.name}" failed, and so {guard.on_error}ed the call: {cause}')
        return "The call could not be checked, so it was not made." if guard.on_error == "block" else None

    def after(self, ticket: int, result: Any, error: str | None) -> GuardRetry | None:
        with self._lock:
            call = self._open[ticket]
            call.end_attempt(result, error)
            for guard in self.guards_of(call.name):
                if isinstance(guard, Retry) and call.writes:
                    self._on_problem(f'The guard "{guard.name}" does not retry {call.name}, which may write.')
                if (seconds := guard.retry_after(call)) is not None:
                    call.outcome = "unknown"  # whatever this attempt came to, the next may take effect
                    return GuardRetry(guard.name, seconds)
            del self._open[ticket]
        return None

    def abandon(self, ticket: int, error: str) -> None:
        """The agent will never hear how this call ended, so it may have taken effect."""
        with self._lock:
            if (call := self._open.pop(ticket, None)) is not None:
                call.outcome, call.result, call.error = "unknown", None, error

    def model_retry(self, attempts: int) -> GuardRetry | None:
        """After so many attempts at a model call, each ending in a transient error or a useless reply."""
        for guard, _ in self._guards:
            if (
                isinstance(guard, Retry)
                and MODEL in listed(guard.retry)
                and (wait := guard.backoff(attempts)) is not None
            ):
                return GuardRetry(guard.name, wait)
        return None
