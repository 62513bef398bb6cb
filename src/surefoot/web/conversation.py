"""One conversation with the analyst, as numbered parts that a page can follow.

It has a thread and a loop of its own, since a clarifying question blocks the loop until the person replies.
"""

import asyncio
import threading
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, Literal

from surefoot.analyst.session import Session, without_passwords
from surefoot.errors import InputError, SurefootError, describe
from surefoot.records import Event, ToolCall
from surefoot.report.html import displays
from surefoot.report.html.transcript import TranscriptNode
from surefoot.web.options import ServerOptions

State = Literal["idle", "working", "asking"]
DOLLARS = 5.0
_SHOWN_OTHERWISE = frozenset({"final_answer", "cannot_answer", "ask_user", "propose_note"})


@dataclass(frozen=True)
class Part:
    number: int
    version: int  # the conversation's, when this last changed
    kind: Literal["question", "words", "tool", "clarify", "answer", "note", "error"]
    value: Any
    state: str = ""


class AnalystConversation:
    def __init__(self, options: ServerOptions, model: str) -> None:
        self.state: State = "idle"
        self.session: Session | None = None  # opened by the first question, as a local model is slow to load
        self.title = ""
        self._options, self._model = options, model
        self._parts: list[Part] = []
        self._version = 0
        self._lock = threading.RLock()
        self._calls: dict[int, Part] = {}
        self._queried: Any = None
        self._reply: Future[str] = Future()
        self._task: asyncio.Task[Any] | None = None
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._run, name="surefoot-analyst", daemon=True).start()

    def since(self, version: int) -> tuple[int, State, list[Part]]:
        with self._lock:
            return self._version, self.state, [part for part in self._parts if part.version > version]

    def say(self, text: str) -> None:
        """A question, or the reply to the analyst's own."""
        if not (text := without_passwords(text).strip()):
            raise InputError("write something first.")
        with self._lock:
            if self.state == "working":
                raise InputError("the analyst is still working. Wait for it, or stop it.")
            replying, self.state, self.title = self.state == "asking", "working", self.title or text
            for part in self._parts:  # only the last answer can be marked
                if part.kind == "answer" and part.state == "open":
                    self._change(part, state="")
            self._add("question", text)
            if replying:
                self._reply.set_result(text)
            else:
                asyncio.run_coroutine_threadsafe(self._turn(text), self._loop)

    def stop(self) -> None:
        with self._lock:
            if self.state == "asking":
                self.state = "working"
                self._reply.set_exception(asyncio.CancelledError())
            if self._task:
                self._loop.call_soon_threadsafe(self._task.cancel)

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)

    def mark(self, number: int, right: bool, answer: str) -> None:
        with self._lock:
            part, session = self._open(number, "answer")
            if right:
                session.confirm()
            else:
                session.reject(answer.strip() or None)
            self._change(part, state="right" if right else "wrong")

    def settle_note(self, number: int, keep: bool) -> None:
        with self._lock:
            part, session = self._open(number, "note")
            if keep:
                session.remember(part.value)
            self._change(part, state="kept" if keep else "dropped")

    def _open(self, number: int, kind: str) -> tuple[Part, Session]:
        for part in self._parts:
            if (part.number, part.kind, part.state) == (number, kind, "open") and self.session:
                return part, self.session
        raise InputError(f"that {kind} is no longer open. Reload the page.")

    def _run(self) -> None:
        self._loop.run_forever()
        self._loop.close()

    async def _turn(self, question: str) -> None:
        self._task, finding, problem = asyncio.current_task(), None, ""
        try:
            self.session = self.session or self._open_session()
            finding = await self.session.ask(question, self._words)
        except asyncio.CancelledError:
            problem = "Stopped."
        except Exception as error:
            problem = str(error) if isinstance(error, SurefootError) else f"no answer ({describe(error)})"
            problem = without_passwords(self.session.recording.without_secrets(problem) if self.session else problem)
        with self._lock:
            for part in self._parts:
                if part.state == "running":
                    self._change(part, state="stopped")
            if finding is None:
                self._add("error", problem)
            else:
                last = self._parts[-1]
                if last.kind == "words" and last.value.strip().endswith(finding.answer.strip()):
                    self._change(last, value=last.value.strip().removesuffix(finding.answer.strip()))
                self._add("answer", finding, "open")
                for note in finding.notes:
                    self._add("note", note, "open")
            self.state, self._task = "idle", None

    def _open_session(self) -> Session:
        options = self._options
        return Session(
            options.databases,
            self._model,
            options.store,
            documents=options.documents,
            parameters=options.parameters,
            user=options.user,
            budget=DOLLARS if options.budget is None else options.budget,
            person=self._clarify,
            on_event=self._event,
        )

    def _clarify(self, question: str) -> str:
        with self._lock:
            self._reply, self.state = Future(), "asking"
            self._add("clarify", question)
        return self._reply.result()

    def _words(self, piece: str) -> None:
        with self._lock:
            if (last := self._parts[-1]).kind == "words":
                self._change(last, value=last.value + piece)
            elif piece.strip():
                self._add("words", piece.lstrip())

    def _event(self, number: int, event: Event, ended: bool) -> None:
        if not isinstance(event, ToolCall) or (event.recovered and event.result is None and event.error is None):
            return  # the second is a call that was asked for, but never run
        if event.name in _SHOWN_OTHERWISE and not event.error:
            return
        with self._lock:
            node, state = TranscriptNode("tool", event, queried=self._queried), "" if ended else "running"
            if event.result is not None and displays.is_query(event):
                self._queried = event.result
            if number in self._calls:
                self._change(self._calls[number], value=node, state=state)
            else:
                self._calls[number] = self._add("tool", node, state)

    def _add(self, kind: Any, value: Any, state: str = "") -> Part:
        self._version += 1
        self._parts.append(Part(len(self._parts), self._version, kind, value, state))
        return self._parts[-1]

    def _change(self, part: Part, **changes: Any) -> None:
        self._version += 1
        self._parts[part.number] = replace(part, version=self._version, **changes)
