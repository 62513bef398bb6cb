"""`surefoot.Recording`: an agent's work outside a suite, through the same two taps, stored as one trial."""

import asyncio
import re
import shutil
import tempfile
import threading
import time
import uuid
import weakref
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from surefoot.conditions.exposure import Exposure
from surefoot.errors import InputError, ModelError, SurefootError, TrialStopped, describe
from surefoot.models import standalone
from surefoot.models.budget import Budget, BudgetReached
from surefoot.models.providers import full_name, split_model
from surefoot.models.query import Query
from surefoot.models.sync_bridge import OnText, on_loop
from surefoot.models.wire import Reply
from surefoot.records import (
    Answer,
    Ending,
    Event,
    Grade,
    ModelCall,
    Outcome,
    Record,
    Run,
    Task,
    ToolCall,
    UserTurn,
    as_text,
    plain,
)
from surefoot.records.secrets import SECRETS
from surefoot.runner import confidence
from surefoot.store import Store
from surefoot.store.recordings import Recordings
from surefoot.taps.channel import RunnerChannel, TrialSpec, inside
from surefoot.taps.client import Model
from surefoot.taps.live import Limits, LiveTrial, StopReason
from surefoot.taps.model import ModelTap
from surefoot.taps.trial import Trial

OnEvent = Callable[[int, Event, bool], None]  # the event's number, the event, and whether it has ended
_NOT_A_SAMPLE = "People chose what to ask and which answers to grade, so these trials are no fair sample."


class Turn:
    """The agent's work on one thing that the user said. Set `reply` to its answer: a value or an `Answer`."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.model: Model = trial.model
        self.reply: Any = None


class Recording:
    """One conversation, stored as a trial of the run called `name` after each of its turns.

    `budget` is in dollars, for the whole conversation, and `None` lifts it. `secrets` are kept out of the store, as
    keys are. `on_event(number, event, ended)` is called as each event begins and again as it ends, one at a time, on
    threads that it must not block.
    If a conversation with this `id` is stored, it goes on, with its turns, its verdicts and what it has spent.

    - Conversations of one name make one run, with a task each, from any threads and processes. That run is never
      `latest`. Open each conversation in one place at a time.
    - Reaching the budget raises `SurefootError`, and `warnings` says if a price is unknown. `metadata` gives columns
      for `report --by`.
    - `details` is a mapping of your own, stored as the record's `metadata`. `record` is the trial so far, and `run` is
      its run's id.
    - In a turn, set `turn.reply` to a value or an `Answer`. `turn.trial` is what a suite's agent gets. A thread belongs
      to the turn only if `asyncio.to_thread` started it.
    - With several turns, the input is the list of the user's messages, and the output is the last reply. A trial with
      no verdict is unscored.
    """

    def __init__(
        self,
        name: str,
        *,
        model: str | None = None,
        budget: float | None = 5.0,
        on_event: OnEvent | None = None,
        metadata: Mapping[str, Any] | None = None,
        secrets: Iterable[str] = (),
        store: Path | str | None = None,
        id: str | None = None,
    ) -> None:
        self.name = name
        self.id = id or Store.new_id()  # of the trial's task
        self.run: str | None = None  # the run's id, once a turn has been stored
        self.warnings: list[str] = []
        self._loop, model_client = standalone.model_client(budget)
        with Store(store) as opened:
            self._folder = opened.folder.absolute()
            stored = Recordings(opened).find(name, id) if id else None
        SECRETS.add([*model_client.providers.secrets(), *secrets])
        if model is not None:
            model = full_name(model)
            if not stored:  # which may be opened only to be read or graded
                model_client.start(model)  # here, a missing key is met at once, and Ctrl-C can stop a download
            if budget is not None and model_client.prices.rates(*split_model(model)) is None:
                self.warnings.append(f"No price is known for {model}, so the budget cannot cover it.")
        self._halts: list[SurefootError] = []
        self._budget, model_client.on_halt = model_client.budget, self._halt
        scratch = f"{tempfile.gettempdir()}/surefoot-{uuid.uuid4().hex}"  # made only if the agent asks for it
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        spec = TrialSpec(self.id, None, 0, 0, scratch, model, Exposure(fault_seed=0))

        async def open_trial() -> _Watched:
            return _Watched(spec, on_event)

        self._live = asyncio.run_coroutine_threadsafe(open_trial(), self._loop).result()
        self._tap = ModelTap(self._live, model_client)
        self._task = Task(self.id, metadata=plain({"model": model, **(metadata or {})}))
        self._said: list[Any] = []
        self._verdicts: dict[int, Grade] = {}
        self._busy = threading.Lock()
        self._saving = threading.RLock()
        self.record = Record(task=self.id, seconds=0.0, usage=self._live.usage)  # as it stood after the last turn
        self.details: dict[str, Any] = {}  # the caller's, stored as the record's metadata
        self._earlier = self.record  # as it was found in the store
        if stored:
            self._go_on_from(*stored)

    def _go_on_from(self, run: Run, task: Task, record: Record) -> None:
        self.run, self.record, self._earlier, self.details = run.id, record, record, dict(record.metadata)
        self._task = replace(self._task, input=task.input, expected=task.expected)
        self._said = [turn.text for turn in record.turns]
        for at, grade in enumerate(record.grades):
            if grade.passed is not None:  # if its number was redacted, a rejection must still count
                number = re.match(r"\w+ turn (\d+)(?:$|\.)", grade.reason)
                self._verdicts[int(number[1]) if number else -at] = grade
        live, elapsed = self._live, max(((e.at or 0) + (e.seconds or 0) for e in record.events), default=0)
        live.usage, live.started = record.usage, record.started or live.started
        live.clock.start(time.monotonic() - elapsed)
        self._loop.call_soon_threadsafe(_charge, self._budget, record)

    def _halt(self, reason: SurefootError) -> None:
        """No more model calls in this turn."""
        self._halts.append(reason)
        self._live.stop("harness", str(reason))

    async def _begin_turn(self) -> None:
        """What stopped the last turn, such as a key that was refused, may have been mended. The budget holds."""
        self._halts.clear()
        self._live.stopped = self._loop.create_future()
        if not self._budget.covers(0):
            self._halt(BudgetReached(self._budget.dollars or 0))

    @contextmanager
    def turn(self, text: Any) -> Iterator[Turn]:
        """Record the model calls, tools and steps inside, in sync or async code. However it ends, it is stored."""
        with self._alone():
            asyncio.run_coroutine_threadsafe(self._begin_turn(), self._loop).result()
            clock, channel = self._live.clock, self._channel(len(self._said))
            event, before = UserTurn(text=plain(text), at=clock.now()), clock.own()
            self._said.append(event.text)
            number, turn, stop = channel.emit(event), Turn(Trial(self._live.spec, channel)), None
            try:
                with inside(turn.trial, whole_process=False):
                    yield turn
            except BaseException as error:
                cause = self._halts[0] if isinstance(error, TrialStopped) and self._halts else error
                stop = StopReason(*_ending(cause))
                if cause is error:
                    raise
                raise cause from None
            finally:
                answer = turn.reply if isinstance(turn.reply, Answer) else Answer(turn.reply)
                ended = replace(event, seconds=channel.now() - (event.at or 0), reply=plain(answer.output))
                channel.emit(replace(ended, error=stop.error if stop else None), number)
                self._end_turn(answer, stop, clock.own() - before)
        if self._live.failures:
            raise self._live.failures.pop()

    def waiting(self) -> AbstractContextManager[None]:
        """Time inside is not the agent's, as when it waits for a person. Time between turns never is."""
        return self._live.clock.waiting()

    def grade(self, passed: bool, expected: Any = None, turn: int | None = None) -> None:
        """A person's verdict on a turn, with the right answer if they gave one. Turns count from 1.

        The trial has failed if any turn was rejected, and else has passed if its last turn was confirmed.
        """
        with self._alone() if turn is None else nullcontext(), self._saving:
            if not (last := len(self.record.turns)):
                raise InputError("there is no answer to grade yet.")
            if not 1 <= (turn := last if turn is None else turn) <= last:
                raise InputError(f"there is no turn {turn} to grade. Name one from 1 to {last}.")
            verdict = f"{'confirmed' if passed else 'rejected'} turn {turn}"
            if not passed and expected is not None:
                verdict += f". The right answer: {as_text(plain(expected))}"
            self._verdicts[turn] = Grade("person", passed, verdict)
            if turn == last:
                self._task = replace(self._task, expected=plain(expected))
            self.save()

    def without_secrets(self, text: str) -> str:
        """For showing an error, which may repeat a key."""
        return SECRETS.remove_from_text(text)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if not self._busy.acquire(blocking=False):
            raise InputError("a turn of this recording is still going on. Give each conversation its own Recording.")
        try:
            yield
        finally:
            self._busy.release()

    def _channel(self, turn: int) -> RunnerChannel:
        """A line of its own for each turn, so that work left over from an earlier one is stopped."""

        def emit(number: int, event: Event) -> None:
            self._live.announce((turn, number), event)  # on the agent's thread, so in order with all else that it does
            self._loop.call_soon_threadsafe(self._live.add, (turn, number), event)

        def ask(query: Query, step: tuple[str, ...], on_text: OnText | None) -> Awaitable[Reply]:
            return on_loop(self._loop, lambda hear: self._tap.ask(query, step, hear), on_text)

        channel = RunnerChannel(self._live.spec, emit, ask)
        channel.begin(self._live.clock.began)
        return channel

    def _end_turn(self, answer: Answer, stop: StopReason | None, seconds: float) -> None:
        async def settled() -> tuple[Event, ...]:
            await self._tap.settle()
            return self._tap.events()

        events = asyncio.run_coroutine_threadsafe(settled(), self._loop).result()
        stated = confidence.stated(answer.confidence)
        calls = len(self._earlier.model_calls)  # which come first, so that the new ones' numbers move up
        events = self._earlier.events + tuple(
            replace(each, follows=each.follows + calls)
            if calls and isinstance(each, ModelCall) and each.follows is not None
            else each
            for each in events
        )
        input = self._said[0] if len(self._said) == 1 else list(self._said)
        record = Record(
            task=self.id,
            ending=stop.ending if stop else "answered",
            error=plain(stop.error) if stop else None,
            input=input,
            output=plain(answer.output),
            confidence=stated,
            confidence_source=None if stated is None else "stated",
            started=self._live.started,
            seconds=(self.record.seconds or 0) + seconds,
            usage=self._live.usage,
            tool_call_count=sum(isinstance(event, ToolCall) and not event.blocked for event in events),
            events=events,
        )
        with self._saving:
            self._task, self.record = replace(self._task, input=input, expected=None), record
            if record.usage.unmetered_calls:  # the budget went by estimates, which the bill leaves out
                self.details["estimated"] = [self._budget.spent, self._budget.unpriced_tokens]
            self.save()

    def save(self) -> None:
        """Store a change of `details` now. A turn's end and a verdict do so too."""
        with self._saving:
            if self.record.turns:
                self._write()

    def _write(self) -> None:
        grades = tuple(self._verdicts[turn] for turn in sorted(self._verdicts))
        outcome: Outcome = "passed" if len(self.record.turns) in self._verdicts else "unscored"
        if not all(grade.passed for grade in grades):
            outcome = "failed"
        elif outcome == "unscored":
            grades += (Grade("person", None, "nobody has confirmed or rejected the last answer"),)
        self.record = replace(self.record, outcome=outcome, grades=grades, metadata=plain(dict(self.details)))
        with Store(self._folder) as store, store.transaction():  # one writer at a time, so a name gets one run
            run = Recordings(store).run(self.name) or Run(
                id=Store.new_id(), name=self.name, created=time.time(), source="recording", warnings=(_NOT_A_SAMPLE,)
            )
            store.save_run(run, [self._task])
            store.save_trial(run, self.record, self._task)
        self.run = run.id


class _Watched(LiveTrial):
    """A trial with no limits, whose listener hears once of each beginning and once of each end."""

    def __init__(self, spec: TrialSpec, on_event: OnEvent | None) -> None:
        super().__init__(spec, Limits(seconds=None, model_calls=None, tool_calls=None))
        self.failures: list[Exception] = []
        self._on_event = on_event
        self._numbers: dict[Hashable, int] = {}
        self._ended: set[Hashable] = set()
        self._announcing = threading.RLock()

    def add(self, slot: Hashable, event: Event) -> None:
        super().add(slot, event)
        self.announce(slot, event)

    def announce(self, slot: Hashable, event: Event) -> None:
        ended = event.seconds is not None or (isinstance(event, ToolCall) and (event.recovered or not event.ran))
        with self._announcing:
            if self._on_event is None or slot in (self._ended if ended else self._numbers):
                return
            if ended:
                self._ended.add(slot)
            else:  # a call that has begun carries the error that it would have if it never ended
                event = replace(event, error=None)
            try:
                self._on_event(self._numbers.setdefault(slot, len(self._numbers)), event, ended)
            except Exception as error:  # raised once the turn is stored: here it would lose a call's usage
                self.failures[:] = self.failures or [error]


def _charge(budget: Budget, record: Record) -> None:
    """Bring a new budget to where it stood after this record's calls."""
    for call in record.model_calls:
        budget.settle(call.model, budget.claim(0), call.usage.cost_floor)
        if call.usage.cost is None and not call.usage.cost_floor:
            budget.unpriced_tokens += call.usage.total_tokens or 0
    match record.metadata.get("estimated"):
        case [float(dollars), tokens]:  # a whole number may have been redacted
            budget.spent = max(budget.spent, dollars)
            budget.unpriced_tokens = max(budget.unpriced_tokens, tokens if isinstance(tokens, int) else 0)


def _ending(error: BaseException) -> tuple[Ending, str]:
    if isinstance(error, ModelError):
        return "crashed" if error.kind == "rejected" else "outage", str(error)
    if isinstance(error, SurefootError):
        return "harness", str(error)
    return ("crashed", describe(error)) if isinstance(error, Exception) else ("harness", "interrupted")
