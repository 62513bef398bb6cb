"""Parses a suite's command: its words, its program, and the files beside the suite that it names."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from surefoot.errors import OptionError
from surefoot.records import as_text

_OPERATORS = frozenset({"|", "||", "&&", ";", "&", "<", ">", ">>", "2>", "2>&1"})
_NOT_FILES_AFTER = frozenset({"-m", "-c"})  # a module's name, or code


def split_command(given: str | Sequence[Any]) -> list[str]:
    if isinstance(given, str):
        try:
            words = shlex.split(given)
            bare = shlex.split(given, posix=False) if _OPERATORS.intersection(words) else []
        except ValueError as error:
            raise OptionError(f"the command cannot be split ({str(error).lower()}). Write it as a list.") from None
        if operator := next((word for word in bare if word in _OPERATORS), None):
            raise OptionError(f'no shell runs the command, so "{operator}" would not work. Write [sh, -c, "..."].')
    elif any(word is None or isinstance(word, dict | list) for word in given):
        raise OptionError("each word of a command is a text. Put quotes around it.")
    else:
        words = [os.fspath(word) if isinstance(word, Path) else as_text(word) for word in given]
    if not words or not words[0] or any("\0" in word for word in words):
        raise OptionError("the command is empty or holds a null character. Write one such as [node, agent.js].")
    return words


def find_program(name: str, home: Path, *, confined: bool) -> str:
    """An absolute path: on PATH, else among the programs of Surefoot's Python, else beside the suite."""
    found = None if "/" in name else shutil.which(name)
    # A version manager's shim needs the user's home, which the sandbox lacks.
    if name in ("python", "python3") and (found is None or (confined and Path(found).parent.name == "shims")):
        return sys.executable
    if "/" not in name and (found is None or (confined and Path(found).parent.name == "shims")):
        found = shutil.which(name, path=str(Path(sys.executable).parent)) or found
    file = Path(os.path.abspath(found or home / os.path.expanduser(name)))  # noqa: PTH100, PTH111
    if not os.path.isfile(file):  # noqa: PTH113
        raise OptionError(f'there is no program "{name}" on PATH or in {home}. Install it, or give its path.')
    if not os.access(file, os.X_OK):
        raise OptionError(f'"{name}" is not executable. Put its interpreter before it, or run: chmod +x {name}')
    return str(file)


def named_paths(words: Sequence[str], home: Path) -> dict[int, tuple[str, Path]]:
    """The arguments that name something beside the suite, by position: the name, and what it names.

    A folder counts only if it is written with a slash, since `npm test` does not mean the folder `test`.
    """
    found = {}
    for index, word in enumerate(words[1:], 1):
        name = word.partition("=")[2] if word.startswith("-") else word
        if name and words[index - 1] not in _NOT_FILES_AFTER:
            path = Path(os.path.normpath(home / name))
            if os.path.isfile(path) or ("/" in name and os.path.isdir(path)):  # noqa: PTH112, PTH113
                found[index] = (name, path)
    return found


def located(words: Sequence[str], named: dict[int, tuple[str, Path]], in_scratch: Callable[[str], bool]) -> list[str]:
    """The arguments, with those that name files beside the suite made absolute, unless scratch has its own."""
    arguments = list(words)
    for index, (name, path) in named.items():
        if not in_scratch(name):
            arguments[index] = words[index].removesuffix(name) + str(path)
    return arguments[1:]


def missing_script(words: Sequence[str], home: Path) -> str | None:
    """The script in `python agent.py`, if there is none. Every trial would crash, and be counted against the agent."""
    script = words[1] if words[1:] else ""
    is_script = script.endswith((".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb")) and not script.startswith("-")
    runs_it = Path(words[0]).name.rstrip("0123456789.") in ("python", "node", "tsx", "bun", "sh", "bash", "ruby")
    return script if is_script and runs_it and not os.path.exists(home / script) else None  # noqa: PTH110
