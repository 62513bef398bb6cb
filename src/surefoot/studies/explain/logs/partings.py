"""For each flaky task, where a passing and a failing trial first act differently.

The pair is the one that agrees for longest, since its difference is the likeliest to matter. What the model says
between calls is not compared: it differs from the first words, long before the agent acts differently.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from surefoot.records import Condition, Record, Step, ToolCall, TrialKey, as_text
from surefoot.studies.explain.logs.moves import Move, State, canonical, moves_of
from surefoot.studies.explain.refs import TrialRef
from surefoot.studies.tool_results import result_of

MAX_PARTINGS = 200
_SHOWN = 200
At = Literal["choice", "arguments", "result", "answer"]
_Path = list[tuple[str, int]]


class Branch(Struct, frozen=True):
    """What one trial did where they part."""

    trial: TrialRef
    step: str | None  # the tool or step; None if the trial made no further move
    state: State | None
    text: str  # the arguments that differ, the result, or the answer


class TaskParting(Struct, frozen=True):
    task: str
    condition: Condition
    passed: int
    failed: int
    shared: int  # tool calls and steps that agree before it
    at: At
    passing: Branch
    failing: Branch


class Paths:
    def __init__(self) -> None:
        self._paths: defaultdict[tuple[str, Condition], list[tuple[_Path, bool, int]]] = defaultdict(list)

    def add(self, record: Record, moves: list[Move]) -> None:
        path = [(move.part.name, hash(_act(move))) for move in moves if move.part.kind != "model"]
        self._paths[record.task, record.condition].append((path, record.outcome == "failed", record.repeat))

    def partings(self, read: Callable[[TrialKey], Record], silent: set[str]) -> list[TaskParting]:
        """One for each flaky task, at baseline where it is flaky there. The most evenly split come first."""
        flaky = []
        for (task, condition), trials in self._paths.items():
            failed = sum(trial[1] for trial in trials)
            if 0 < failed < len(trials):
                flaky.append((condition != "baseline", -failed * (len(trials) - failed), task, condition, failed))
        found: dict[str, TaskParting] = {}
        for _, _, task, condition, failed in sorted(flaky):
            if task not in found and len(found) < MAX_PARTINGS:
                trials = self._paths[task, condition]
                passing, failing = (read(TrialKey(task, condition, repeat)) for repeat in _closest(trials, silent))
                found[task] = TaskParting(
                    task, condition, len(trials) - failed, failed, *_part(passing, failing, silent)
                )
        return list(found.values())


def _act(move: Move) -> tuple[str, ...]:
    # A step's error comes at its end, after the moves inside it that show the cause.
    return (move.part.name,) if move.part.kind == "step" else (move.part.name, move.arguments, move.state)


def _agreeing(first: Sequence[object], second: Sequence[object]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((n for n, (one, other) in pairs if one != other), min(len(first), len(second)))


def _closest(trials: list[tuple[_Path, bool, int]], silent: set[str]) -> tuple[int, int]:
    """The repeats of a pass and a failure. Once paths are sorted, the longest agreement is between neighbours."""
    numbers: dict[int, int] = {}  # hashes of text differ between processes, and the choice must not
    ordered = sorted(
        ([numbers.setdefault(act, len(numbers)) for name, act in path if name not in silent], failed, repeat)
        for path, failed, repeat in sorted(trials, key=lambda trial: trial[2])
    )
    pairs = [(one, other) for one, other in pairwise(ordered) if one[1] != other[1]]
    one, other = max(pairs, key=lambda pair: _agreeing(pair[0][0], pair[1][0]))
    return (other[2], one[2]) if one[1] else (one[2], other[2])


def _part(passing: Record, failing: Record, silent: set[str]) -> tuple[int, At, Branch, Branch]:
    records = passing, failing
    paths = [[m for m in moves_of(r) if m.part.kind != "model" and m.part.name not in silent] for r in records]
    shared = _agreeing(*([_act(move) for move in path] for path in paths))
    if shared == len(paths[0]) == len(paths[1]):
        # Only now do results' contents count, or one with a time or an id in it would part every pair.
        for kind in ("tool", "step"):
            differing = (n for n, pair in enumerate(zip(*paths, strict=True)) if pair[0].part.kind == kind)
            shared = next((n for n in differing if _result(paths[0][n]) != _result(paths[1][n])), len(paths[0]))
            if shared < len(paths[0]):
                break
    one, other = (path[shared] if shared < len(path) else None for path in paths)
    at: At = "answer" if one is other is None else "choice"
    if one and other and one.part == other.part:
        at = "result" if one.arguments == other.arguments else "arguments"

    def branch(record: Record, move: Move | None, beside: Move | None) -> Branch:
        if move is None:
            said = record.error or ("" if record.output is None else as_text(record.output))
            return Branch(TrialRef.of(record), None, None, said[:_SHOWN])
        text = _result(move) if at == "result" else _arguments(move, beside if at == "arguments" else None)
        return Branch(TrialRef.of(record), move.part.name, move.state, text[:_SHOWN])

    return shared, at, branch(passing, one, other), branch(failing, other, one)


def _result(move: Move) -> str:
    event = move.event
    given = result_of(event) if isinstance(event, ToolCall) else event.output if isinstance(event, Step) else None
    return move.problem or ("" if given is None else as_text(given))


def _arguments(move: Move, beside: Move | None) -> str:
    """Without those that the other call shares."""
    own, theirs = (m.event.arguments if m and isinstance(m.event, ToolCall) else None for m in (move, beside))
    if not isinstance(own, dict):
        return move.arguments
    shared = theirs if isinstance(theirs, dict) else {}
    kept = {name: value for name, value in own.items() if name not in shared or shared[name] != value}
    return ", ".join(f"{name}={canonical(value) or 'null'}" for name, value in kept.items())
