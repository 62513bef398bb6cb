"""Arranges a trace's spans as a tree, counting each model call and tool call once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from surefoot.importers.otel.attributes import first, kind_of, request_of
from surefoot.importers.otel.spans import Span
from surefoot.records.values import MAX_DEPTH


class Tree:
    def __init__(self, spans: Iterable[Span]) -> None:
        self._by_id = {span.id: span for span in spans}
        self.kinds = {span.id: kind_of(span) for span in self._by_id.values()}
        self.all = sorted(self._by_id.values(), key=lambda span: (span.start or 0, -(span.end or 0), span.id))
        self.own = [  # the agent's, as against its evaluators'
            span for span in self.all if all(self.kinds[up.id] != "evaluator" for up in (span, *self.above(span)))
        ]

    def above(self, span: Span) -> Iterator[Span]:
        """Nearest first. The limit ends a loop of parents."""
        for _ in range(MAX_DEPTH):
            if span.parent not in self._by_id or span.parent == span.id:
                return
            span = self._by_id[span.parent]
            yield span

    def of_kind(self, *kinds: str) -> list[Span]:
        return [span for span in self.own if self.kinds[span.id] in kinds]

    def steps_above(self, span: Span) -> tuple[str, ...]:
        return tuple(step_name(up) for up in self.above(span) if self.kinds[up.id] == "step")[::-1]

    def model_calls(self) -> list[Span]:
        """A framework and a client library often both record a call: one span inside the other, or side by side."""
        spans = self.of_kind("model")
        inner: dict[str, list[Span]] = defaultdict(list)
        for span in spans:
            if (outer := self._enclosing(span)) and self.kinds[outer.id] == "model":
                inner[outer.id].append(span)
        calls: list[Span] = []
        for span in (span for span in spans if span.id not in inner):
            for outer in self.above(span):
                if self.kinds[outer.id] == "model":
                    if [only.id for only in inner.get(outer.id, ())] not in ([span.id], [span.parent]):
                        break
                    span = replace(_joined(outer, span), id=outer.id, parent=outer.parent)
            if calls and _are_same_call(calls[-1], span):
                calls[-1] = _joined(calls[-1], span, keep_first=True)
            else:
                calls.append(span)
        return calls

    def tool_calls(self) -> list[Span]:
        def repeats_enclosing(span: Span) -> bool:
            outer = self._enclosing(span)
            return outer is not None and self.kinds[outer.id] == "tool" and tool_name(outer) == tool_name(span)

        # Google's ADK adds a span that sums up parallel calls.
        spans = (span for span in self.of_kind("tool") if tool_name(span) != "(merged tools)")
        return [span for span in spans if not repeats_enclosing(span)]

    def _enclosing(self, span: Span) -> Span | None:
        return next((up for up in self.above(span) if self.kinds[up.id] in ("model", "tool", "step")), None)


def step_name(span: Span) -> str:
    return str(first(span, "gen_ai.agent.name", "agent.name") or span.name)


def tool_name(span: Span) -> str:
    return str(first(span, "gen_ai.tool.name", "tool.name") or span.name.removeprefix("execute_tool "))


def _joined(outer: Span, inner: Span, keep_first: bool = False) -> Span:
    """The inner span is nearer to the provider, so its word counts."""
    attributes = outer.attributes | inner.attributes
    return replace(outer if keep_first else inner, attributes=attributes, events=inner.events or outer.events)


def _are_same_call(a: Span, b: Span) -> bool:
    if a.scope == b.scope or a.end is None or b.end is None or b.end > a.end:
        return False
    asked = [[message.text for message in request_of(span) if message.role == "user"] for span in (a, b)]
    return bool(asked[0]) and asked[0] == asked[1]
