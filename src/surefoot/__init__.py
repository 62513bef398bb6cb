"""Reliability engineering for AI agents.

The names here are the public API. Each is imported on first use, so `import surefoot` does nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surefoot.api import html_report, load_profile, load_records, regrade, run
    from surefoot.conditions.tool_faults import ToolError
    from surefoot.errors import InputError, ModelError, SurefootError
    from surefoot.files.delimited import read_csv
    from surefoot.files.text import read_text
    from surefoot.models.wire import Reply
    from surefoot.records import Answer, Grade, Message, Profile, Record, Task
    from surefoot.runner.recording import Recording
    from surefoot.sandbox.plain import run_sandboxed
    from surefoot.taps.client import Model
    from surefoot.taps.tools import tool
    from surefoot.taps.trial import Trial, current, step

__version__ = "0.1.0"

_HOMES = {
    "api": ("html_report", "load_profile", "load_records", "regrade", "run"),
    "conditions.tool_faults": ("ToolError",),
    "errors": ("InputError", "ModelError", "SurefootError"),
    "files.delimited": ("read_csv",),
    "files.text": ("read_text",),
    "models.wire": ("Reply",),
    "records": ("Answer", "Grade", "Message", "Profile", "Record", "Task"),
    "runner.recording": ("Recording",),
    "sandbox.plain": ("run_sandboxed",),
    "taps.client": ("Model",),
    "taps.tools": ("tool",),
    "taps.trial": ("Trial", "current", "step"),
}

__all__ = [
    "Answer", "Grade", "InputError", "Message", "Model", "ModelError", "Profile", "Record", "Recording", "Reply",
    "SurefootError", "Task", "ToolError", "Trial", "current", "html_report", "load_profile", "load_records",
    "read_csv", "read_text", "regrade", "run", "run_sandboxed", "step", "tool",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = value = getattr(import_module(f"surefoot.{home}"), name)
            return value
    raise AttributeError(f"module 'surefoot' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
