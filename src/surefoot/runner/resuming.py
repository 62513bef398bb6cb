"""Whether a stored run can go on under a suite as it now stands."""

import os
from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import Any

import msgspec

from surefoot.errors import InputError
from surefoot.records import Run, Task, as_text
from surefoot.records.values import MASK
from surefoot.sandbox.commands import named_paths
from surefoot.suite import Overrides, Suite

# Trials made under other values of these are not trials of the same thing. Repeats may grow.
_FIXED = (
    "agent", "model", "request", "strategy", "state", "seed", "conditions", "limits", "confidence", "user", "keep",
)  # fmt: skip
GRADING = ("graders", "rules", "judge", "rubric")
_SHOWN = 5


def stored_overrides(run: Run, given: Overrides) -> Overrides:
    """The flags that the run began with, under those given now. A budget and a cluster are for one command."""
    earlier = dict(run.settings.get("overrides", {}))
    earlier.pop("budget", None)
    earlier.pop("cluster", None)
    # A password was not stored, so a parameter that held one must be given again.
    params = {key: value for key, value in earlier.get("params", {}).items() if f":{MASK}@" not in as_text(value)}
    now: dict[str, Any] = msgspec.structs.asdict(given) | {"params": params | given.params}
    return Overrides(**earlier | {key: value for key, value in now.items() if value is not None})


def check_resumable(run: Run, tasks: Mapping[str, Task], suite: Suite) -> None:
    if run.source != "run":
        raise InputError(
            f"run {run.id} was not made by `surefoot run`, so it cannot be resumed. Name another: --resume RUN."
        )
    now = suite.described()
    changes = [*differences(run.settings, now, _FIXED), *_task_changes(tasks, suite.tasks)]
    changes = [change for change in changes if not change.startswith("conditions.") or ".repeats:" not in change]
    if changes:
        raise InputError(f"run {run.id} cannot be resumed, because {_listed(changes)}. Undo that, or start a new run.")
    if changes := list(differences(run.settings, now, GRADING)):
        raise InputError(
            f"run {run.id} was graded otherwise: {_listed(changes)}. First run `surefoot regrade {run.id}`."
        )


def code_digest(suite: Suite) -> str | None:
    """Of the file that defines the agent. Its imports are not followed, so a change is only ever a warning."""
    if words := suite.settings.agent.words():
        files = [path for _, path in named_paths(words, suite.folder).values() if path.is_file()]
        return sha256(files[0].read_bytes()).hexdigest()[:16] if files and os.access(files[0], os.R_OK) else None
    file = suite.folder / str(suite.settings.agent.python).rpartition(":")[0]
    return sha256(file.read_bytes()).hexdigest()[:16] if file.suffix == ".py" and file.is_file() else None


def differences(
    old: Mapping[str, Any], new: Mapping[str, Any], keys: tuple[str, ...], prefix: str = ""
) -> Iterator[str]:
    for key in keys:
        if not prefix and key not in old:  # a run stores every key that its release knew
            continue
        before, after = old.get(key), new.get(key)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from differences(before, after, tuple(before | after), f"{prefix}{key}.")
        elif before != after:
            yield f"{prefix}{key}: {_short(before)} is now {_short(after)}"


def _task_changes(old: Mapping[str, Task], new: Mapping[str, Task]) -> Iterator[str]:
    for id in old.keys() | new.keys() if old.keys() != new.keys() else old:
        if id not in old or id not in new:
            yield f'task "{id}" was {"added" if id in new else "removed"}'
        elif old[id] != (now := new[id].storable()):
            fields = [name for name in Task.__struct_fields__ if getattr(old[id], name) != getattr(now, name)]
            yield f'task "{id}" changed in {" and ".join(fields)}'


def _short(value: Any) -> str:
    text = "unset" if value is None else as_text(value)
    return text if len(text) <= 80 else text[:79] + "…"


def _listed(changes: list[str]) -> str:
    more = f"; and {len(changes) - _SHOWN} more" if len(changes) > _SHOWN else ""
    return "; ".join(sorted(changes)[:_SHOWN]) + more
