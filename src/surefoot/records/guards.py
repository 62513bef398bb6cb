"""What passes between a tap and a conversation's guards. It is all that a guard ever learns."""

from typing import Any, Protocol

from msgspec import Struct

_WIDENING = frozenset({"$ref", "allOf", "anyOf", "oneOf", "patternProperties"})


class GuardedCall(Struct, frozen=True):
    """A tool call that the agent is about to make."""

    name: str
    arguments: Any
    writes: bool | None = None  # None where the tool does not say, which is taken as writing
    key_parameter: str | None = None  # holds an idempotency key that the tool honours
    key: str | None = None  # the one that the agent passed, or for a tool that is idempotent, its arguments
    schema: dict[str, Any] | None = None  # of its arguments
    parameters: list[str] | None = None  # all that the tool takes, where that is known


def parameters_in(schema: Any) -> list[str] | None:
    """None if the schema may allow others."""
    is_closed = isinstance(schema, dict) and not schema.keys() & _WIDENING
    named = schema.get("properties") if is_closed and schema.get("additionalProperties", False) is False else None
    return list(named) if named and isinstance(named, dict) else None


class GuardDecision(Struct, frozen=True):
    """Whether the call may go ahead. If it is blocked, `guard` names who blocked it, and `reason` is for the agent."""

    ticket: int  # names the call from here on
    guard: str | None = None
    reason: str | None = None
    key: str | None = None  # to pass in the tool's key parameter
    repeats: int | None = None  # the ticket of the same write, which succeeded. The agent gets its `result` again
    result: Any = None


class GuardRetry(Struct, frozen=True):
    guard: str
    seconds: float  # to wait first


class Guarding(Protocol):
    """One conversation's guards, wherever they are kept."""

    checks_schemas: bool

    def before(self, call: GuardedCall) -> GuardDecision: ...

    def after(self, ticket: int, result: Any, error: str | None) -> GuardRetry | None:
        """Hears what the agent would get from one attempt, and says whether to make another."""
