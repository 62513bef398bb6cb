"""The trial as its agent sees it."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from surefoot.conditions.exposure import Exposure
from surefoot.errors import TrialStopped, describe
from surefoot.models.query import Query
from surefoot.models.sync_bridge import OnText
from surefoot.models.wire import Reply
from surefoot.records import Event, Step, as_text, plain

if TYPE_CHECKING:
    from surefoot.taps.client import Model


class TrialSpec(Struct, frozen=True):
    """All that an agent's side of a trial is told. Of the task it holds only the id and the input."""

    task_id: str
    input: Any
    repeat: int
    seed: int
    workdir: str
    model: str | None
    exposure: Exposure
    params: dict[str, Any] | None = None  # in place of those that the agent was started with
    converses: bool = False  # more turns may follow the first


class TurnInput(Struct, frozen=True):
    """All that an agent is told of one turn."""

    message: Any
    turn: int = 1
    history: list[dict[str, str]] = []


Emit = Callable[[int, Event], None]  # an event is sent when it begins, and again under its number when it ends
Ask = Callable[[Query, tuple[str, ...], OnText | None], Awaitable[Reply]]


class RunnerChannel:
    """Connects the agent's side of a trial to the runner, in this process or another."""

    def __init__(self, spec: TrialSpec, emit: Emit, ask: Ask) -> None:
        self.ask = ask
        self.injector = spec.exposure.injector()
        self.reshaper = spec.exposure.reshaper()
        self.active = False  # tools used to set up and close the state are not the agent's calls
        self.over = False
        self._emit = emit
        self._began = monotonic()
        self._begun = False
        self._numbers = count()

    def begin(self, began: float) -> None:
        if not self._begun:  # later turns are on the first one's timeline
            self._began = began
        self._begun = self.active = True

    def end(self) -> None:
        self.active = self.over = False  # until the state is closed

    def now(self) -> float:
        return monotonic() - self._began

    def emit(self, event: Event, number: int | None = None) -> int:
        number = next(self._numbers) if number is None else number
        self._emit(number, event)
        return number

    def check(self) -> None:
        if self.over:
            raise TrialStopped


class Trial:
    """One attempt at one task. An agent gets it as its `trial` argument, or from `surefoot.current()`."""

    def __init__(self, spec: TrialSpec, channel: RunnerChannel) -> None:
        self.task_id = spec.task_id
        self.repeat = spec.repeat
        self.seed = spec.seed
        self.state: Any = None
        self._spec = spec
        self._channel = channel
        self._turn_input = TurnInput(spec.input)

    @property
    def turn(self) -> int:
        """Which turn of a conversation this is, from 1."""
        return self._turn_input.turn

    @property
    def history(self) -> list[dict[str, str]]:
        """The messages of the earlier turns, each with its `role` and `content`."""
        return [dict(message) for message in self._turn_input.history]

    @property
    def messages(self) -> list[dict[str, str]]:
        """The history and then this turn's message, ready for `model.run` or `model.chat`."""
        return [*self.history, {"role": "user", "content": as_text(self._turn_input.message)}]

    @property
    def workdir(self) -> Path:
        """A scratch folder of this trial's own, removed afterwards."""
        path = Path(self._spec.workdir)
        path.mkdir(exist_ok=True)
        return path

    @property
    def model(self) -> "Model":
        """The suite's model."""
        from surefoot.taps.client import Model

        return Model._of(self)

    def __repr__(self) -> str:
        return f"Trial(task_id={self.task_id!r}, repeat={self.repeat})"


_current: ContextVar[Trial | None] = ContextVar("surefoot_trial", default=None)
_steps: ContextVar[tuple[str, ...]] = ContextVar("surefoot_steps", default=())
_is_runner: ContextVar[bool] = ContextVar("surefoot_is_runner", default=False)
_on_stray: list[Callable[[], object]] = []
_only: list[Trial] = []  # in a worker, the one trial of the whole process, which new threads belong to as well


def current() -> Trial | None:
    """The trial that this code runs in, or None outside one."""
    trial = _only[0] if _only else _current.get()
    if trial is None and _on_stray and not _is_runner.get():
        for report in _on_stray:
            report()
        raise TrialStopped
    return trial


@contextmanager
def catching_strays(report: Callable[[], object]) -> Iterator[None]:
    """While trials share this process, a call from a thread that belongs to none would go unseen, so it is stopped."""
    _is_runner.set(True)
    _on_stray.append(report)
    try:
        yield
    finally:
        _on_stray.remove(report)


def current_channel() -> RunnerChannel | None:
    trial = current()
    return trial._channel if trial and (trial._channel.active or trial._channel.over) else None


def current_steps() -> tuple[str, ...]:
    return _steps.get()


@contextmanager
def inside(trial: Trial, whole_process: bool) -> Iterator[None]:
    token = _current.set(trial)
    if whole_process:
        _only[:] = [trial]
    try:
        yield
    finally:
        trial._channel.over = True
        if whole_process:
            _only.clear()
        _current.reset(token)


class OpenStep:
    """Set `output` to what the step gave, for a grader of that step to read."""

    output: Any = None


@contextmanager
def step(name: str) -> Iterator[OpenStep]:
    """Name a stage or a sub-agent. Steps nest. Outside a trial this does nothing."""
    channel, open = current_channel(), OpenStep()
    if channel is None:
        yield open
        return
    began, outer, error = channel.now(), _steps.get(), None
    event = Step(name=str(name), at=began, step=outer)
    number = channel.emit(event)
    token = _steps.set((*outer, event.name))
    try:
        yield open
    except BaseException as raised:
        error = describe(raised)
        raise
    finally:
        _steps.reset(token)
        channel.emit(replace(event, seconds=channel.now() - began, error=error, output=plain(open.output)), number)
