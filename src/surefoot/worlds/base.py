"""`surefoot.World`: the base class of an environment. See docs/worlds.md.

The world is made once, in a process of its own, and each trial gets a fork of that process. The option `interpreter`
runs it in another Python, which needs nothing of Surefoot's.

- For SQLite, copy the data into `:memory:` in the constructor. On Linux the run is stopped if trials write to one
  database file that the constructor or `reset` left open. A file that is opened later is not noticed.
- A trial's child processes end with it, and `random` is seeded for each trial.
- The world's time does not count as the agent's, nor against `limits.seconds`.
- A trial is unscored if its world raises outside a tool, dies, or hangs anywhere for five minutes.
- A reward is `True`, `False` or a number from 0 to 1. It is stored as given: `regrade` keeps it, and refuses if a
  task's `expected` has changed.
- Each of the `calls` that `reward` gets has `name`, `arguments`, and its true `result` or `error`. One that a fault
  stopped is absent, and one whose reply was lost is there.
- With `user`, a task has `max_turns` turns, by default 30, and the reward alone decides it.
- What `snapshot` returns is stored as `record.state`.
- To call `self.model("user").chat(...)`, list the role in `models`. A suite that lacks that model is then refused
  before it spends.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from surefoot.records import Task
from surefoot.records.world import WorldCall, WorldTool
from surefoot.taps.client import Model


class World:
    """An environment with its own tasks, tools and reward. Define `tasks`, `tools` and `reward`; the rest is optional.

    It is made once, with the suite's options as keyword arguments. Each trial then gets a fork of that process, so
    what a trial changes in memory, no other sees.
    """

    instructions: str = ""  # for the agent. `reset` may change them, and the tools
    tools: Sequence[WorldTool] = ()
    models: Sequence[str] = ()  # those of "user" and "judge" that the suite must name

    _model: Callable[[str], Model]

    def tasks(self) -> Iterable[Task]:
        """Where a task has no input, the user opens the conversation. Without this method, the suite has the tasks."""
        raise NotImplementedError

    def reset(self, task: Task) -> None:
        """Get ready for one trial of this task. It may change `tools` and `instructions`."""

    def call(self, name: str, arguments: dict[str, Any]) -> Any:
        """Run one of the `tools`: by default, the method of that name. An exception goes to the agent as an error."""
        return getattr(self, name)(**arguments)

    def user(self, history: list[dict[str, str]]) -> str | None:
        """The user's next message, or None to end the conversation. Without this method, a trial has one turn."""
        raise NotImplementedError

    def reward(self, task: Task, answer: Any, calls: list[WorldCall]) -> bool | float | tuple[bool | float, str]:
        """True or 1 for success, perhaps with a reason. `calls` are those that really ran, with their true results."""
        raise NotImplementedError

    def snapshot(self) -> Any:
        """The end state, as data, for the record and for the suite's graders and rules."""

    def close(self) -> None:
        """Undo what `reset` did outside this process."""

    def model(self, role: str) -> Model:
        """The suite's "user" or "judge" model. Its calls are billed apart from the agent's, and meet no faults."""
        return self._model(role)
