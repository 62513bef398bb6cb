"""Labelling at the terminal: one key a label. Prompts go to stderr."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from surefoot.cli.common import say

if TYPE_CHECKING:
    from surefoot.records import Record, Task, TrialKey
    from surefoot.studies.align.queue import Pending, Queue

Reply = Literal["pass", "fail", "undo", "quit"]
_KEYS: dict[str, Reply] = {"p": "pass", "y": "pass", "f": "fail", "n": "fail", "u": "undo", "q": "quit", "\x04": "quit"}
_SHOWN = 60_000  # as much as a judge reads


def ask(record: "Record", task: "Task", question: str, progress: str) -> Reply:
    """Show a trial without any verdict on it, and wait for a key."""
    from surefoot.graders.transcript import fit, transcript_parts
    from surefoot.records import as_text

    say(f"\n--- {progress} ---\n{fit(transcript_parts(record, hindsight=True), _SHOWN)}")
    if task.expected is not None:
        say(f"Expected: {as_text(task.expected)}")
    with _single_keys():
        say(f"\n{question}\n[p]ass  [f]ail  [u]ndo  [q]uit")
        while (key := _key()) not in _KEYS:
            say("Press p, f, u or q.")
    return _KEYS[key]


@contextmanager
def _single_keys() -> Iterator[None]:
    """Keys typed before the trial was shown are dropped, so that none labels a trial unread."""
    if not sys.stdin.isatty():
        yield
        return
    import termios
    import tty

    before = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, before)


def _key() -> str:
    """From a pipe, a line is a key or a whole word, and the end of input quits."""
    if sys.stdin.isatty():
        return os.read(sys.stdin.fileno(), 32).decode(errors="replace").lower() or "q"  # an arrow key is several bytes
    line = sys.stdin.readline()
    word = line.strip().lower()
    return "q" if not line else word[0] if word in (*_KEYS.values(), "yes", "no") else word


def label_queue(queue: "Queue", question: str) -> None:
    store, run = queue.subject.store, queue.subject.run
    tasks = store.tasks(run)
    if not queue.waiting:
        say("Nothing is left for you to label.")
        return
    try:
        ask_each(queue, lambda key: (tasks[key.task], store.record(run, key)), question)
    finally:
        say(f"\nLabels saved: {len(queue.done)}. The same command carries on from here.")


def ask_each(pending: "Pending", trial: "Callable[[TrialKey], tuple[Task, Record]]", question: str) -> None:
    while pending.waiting:
        task, record = trial(pending.waiting[0])
        done = len(pending.done)
        reply = ask(record, task, question, f"{done + 1} of {done + len(pending.waiting)}, or quit sooner")
        if reply == "quit":
            break
        if reply == "undo":
            pending.undo()
        else:
            pending.answer(reply == "pass")
