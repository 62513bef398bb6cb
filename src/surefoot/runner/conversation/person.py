"""A real person as the user: one conversation, as parts that a terminal or a page can follow from another thread."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Literal, NamedTuple

from surefoot.errors import InputError, suggest
from surefoot.records import Grade, Record, Task, TrialKey, as_text
from surefoot.records.conversation import UserKind
from surefoot.runner.conversation.user import Move, UserMessage

State = Literal["working", "waiting", "ended"]
Kind = Literal["message", "reply", "end"]


class Part(NamedTuple):
    number: int
    kind: Kind
    text: str  # at the end: what cut it short, if anything did
    raised: str | None = None
    checks: tuple[Grade, ...] = ()

    @property
    def picture(self) -> bytes | None:
        return next((check.picture for check in self.checks if check.picture), None)


class HumanUser:
    """`respond` and `end` are the runner's side. The rest may be called from any thread."""

    kind: UserKind = "person"

    def __init__(self, task: Task, key: TrialKey, without_secrets: Callable[[str], str]) -> None:
        self.task, self.key = task, key
        self.state: State = "working"
        self.record: Record | None = None  # as of the last reply, or as stored once it has ended
        self.workspace = ""
        self.on_wait: Callable[[], None] = lambda: None
        self._without_secrets = without_secrets
        self._parts = [Part(0, "message", as_text(task.input))]
        self._changed = threading.Condition()
        self._move: Future[Move] = Future()

    @property
    def turns_left(self) -> int | None:
        record = self.record
        return record.conversation.max_turns - len(record.turns) if record and record.conversation else None

    @property
    def has_work(self) -> bool:
        """Whether there is a scratch folder to look in."""
        return self.state != "ended" and bool(self.workspace) and Path(self.workspace).is_dir()

    def since(self, seen: int) -> tuple[int, State, list[Part]]:
        """Parts are only ever added, so their count is a version."""
        with self._changed:
            return len(self._parts), self.state, self._parts[seen:]

    def wait(self, seen: int) -> None:
        """Until there are more parts than these."""
        with self._changed:
            self._changed.wait_for(lambda: len(self._parts) > seen)

    def say(self, text: str, raised: str | None = None) -> None:
        names = [requirement.name for requirement in self.task.requirements]
        if raised is not None and raised not in names:
            remedy = suggest(raised, names) if names else "It has none, so send a plain message."
            raise InputError(f'the task has no requirement "{raised}". {remedy}')
        if not (text := text.strip()):
            raise InputError("write something first.")
        with self._changed:
            self._play(UserMessage(text, raised))
            if self.turns_left:
                self._add("message", text, raised=raised)

    def accept(self) -> None:
        self._play("accepted")

    def give_up(self) -> None:
        # With no turn left to give up on, it ends as a script's would.
        self._play("gave_up" if self.turns_left else UserMessage(""))

    def _play(self, move: Move) -> None:
        with self._changed:
            if self.state == "ended" or (self.state == "waiting" and not self._move.set_running_or_notify_cancel()):
                raise InputError("this conversation has ended. Start another.")
            if self.state == "working":
                raise InputError("the agent is still working. Wait for its reply.")
            self.state = "working"
            self._move.set_result(move)

    async def respond(self, task: Task, so_far: Record) -> Move:
        self.on_wait()
        with self._changed:
            turn = so_far.turns[-1]
            self.record, self._move, self.state = so_far, Future(), "waiting"
            self._add("reply", "" if turn.reply is None else as_text(turn.reply), checks=turn.checks)
        return await asyncio.wrap_future(self._move)

    def end(self, record: Record | None, problem: str) -> None:
        with self._changed:
            self.record, self.state = record, "ended"
            self._add("end", problem)

    def _add(self, kind: Kind, text: str, raised: str | None = None, checks: tuple[Grade, ...] = ()) -> None:
        self._parts.append(Part(len(self._parts), kind, self._without_secrets(text), raised, checks))
        self._changed.notify_all()
