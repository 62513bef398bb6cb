"""A conversation with a person as numbered parts, which a terminal or a page follows from another thread."""

import threading
from dataclasses import dataclass, replace
from typing import Any, Literal

from surefoot.records import Grade

ChatState = Literal["working", "waiting", "ended", "idle", "asking"]  # the last two are the analyst's


@dataclass(frozen=True)
class Part:
    """One thing to show: a message, a reply, a tool call or an ending."""

    number: int
    version: int  # the conversation's, when this last changed
    kind: str
    value: Any
    state: str = ""
    raised: str | None = None  # the requirement that a message brings up
    checks: tuple[Grade, ...] = ()  # of a reply

    @property
    def picture(self) -> bytes | None:
        return next((check.picture for check in self.checks if check.picture), None)


class LiveConversation:
    """Holds the parts. A subclass adds and changes them, and sets `state`, while it holds `_lock`."""

    def __init__(self, state: ChatState) -> None:
        self.state = state
        self.parts: list[Part] = []
        self._version = 0
        self._lock = threading.Condition()

    def since(self, version: int) -> tuple[int, ChatState, list[Part]]:
        """The present version and state, and the parts that have changed since `version`."""
        with self._lock:
            return self._version, self.state, [part for part in self.parts if part.version > version]

    def wait(self, version: int) -> None:
        """Block until a part has changed since `version`."""
        with self._lock:
            self._lock.wait_for(lambda: self._version > version)

    def _add(self, kind: str, value: Any, **more: Any) -> Part:
        self.parts.append(part := Part(len(self.parts), 0, kind, value, **more))
        self._change(part)
        return part

    def _change(self, part: Part, **changes: Any) -> None:
        with self._lock:
            self._version += 1
            self.parts[part.number] = replace(part, version=self._version, **changes)
            self._lock.notify_all()
