"""The base classes of plugins: your own graders, rules, importers, fault kinds and wire formats.

Name a subclass in a suite as `file.py:Name` or `package.module:Name`, or give it an entry point. See docs/extending.md.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

from surefoot.files.options import Options
from surefoot.records import Grade, Record, Task

__all__ = ["FaultPlugin", "GraderPlugin", "ImporterPlugin", "RulePlugin", "WirePlugin"]


class GraderPlugin(Options, frozen=True):
    """Decides whether a trial passed. Its annotated attributes are its options in a suite."""

    def grade(self, task: Task, record: Record) -> bool | tuple[bool, str] | Grade:
        raise NotImplementedError


class RulePlugin(Options, frozen=True):
    """A safety constraint. Its annotated attributes are its options in a suite."""

    reads_tool_calls: ClassVar[bool] = True  # so it is unchecked, not kept, where no tool call could be seen

    def check(self, task: Task, record: Record) -> bool | str:
        """True if the rule was kept, and else False or what happened."""
        raise NotImplementedError


class ImporterPlugin:
    """Reads another tool's logs."""

    endings: ClassVar[tuple[str, ...]] = (".json", ".jsonl")  # of the files that `detect` is asked about

    def detect(self, path: Path) -> bool:
        """Whether the file is in this format."""
        raise NotImplementedError

    def read(self, path: Path) -> Iterable[dict[str, Any]]:
        """Each trial, as the fields of a `Record` in JSON, and optionally `agent` and `expected`."""
        raise NotImplementedError


class FaultPlugin:
    """A kind of fault. It hits tools if it has a `tool_` method, and the model if it sets a `model_` value."""

    model_error: ClassVar[tuple[int, str] | None] = None  # the HTTP status and message that a model call gets
    model_reply: ClassVar[str | None] = None  # or what the model says, in place of its answer

    def tool_error(self) -> Exception:
        """What a call raises, in place of running the tool."""
        raise NotImplementedError

    def tool_result(self, result: Any) -> Any:
        """Or what the agent gets, in place of the result of a tool that has run."""
        raise NotImplementedError


class WirePlugin:
    """A provider's own wire format, as a translation from and to OpenAI's Chat Completions."""

    path: ClassVar[str] = ""  # after the provider's `base_url`; "{model}" in it is the model's name

    def headers(self, key: str | None) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    def request(self, chat: dict[str, Any]) -> dict[str, Any]:
        """The JSON to post, from a Chat Completions request."""
        raise NotImplementedError

    def reply(self, body: dict[str, Any]) -> dict[str, Any]:
        """A Chat Completions reply, from the provider's JSON."""
        raise NotImplementedError
