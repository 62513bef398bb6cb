"""Whether anything that could change an agent has changed since its trials were stored.

Trying a gate again until it passes erodes it, so an unchanged agent carries on with the evidence that it has.
"""

import os
import re
import shutil
import sys
from collections.abc import Callable, Collection
from hashlib import sha256
from pathlib import Path

import msgspec

from surefoot.graders.reading import READING
from surefoot.identity.changes import identity_of
from surefoot.identity.in_memory import is_in_memory
from surefoot.identity.sources import CODE, IMPORT_PATH, SKIPPED
from surefoot.records.secrets import secrets_in
from surefoot.suite import Suite

_CODE = CODE | {".sql", ".j2", ".jinja", ".prompt", ".toml", ".lock"}
_CONFIG = frozenset({".yaml", ".yml", ".json", ".ini", ".cfg"})
_VOLATILE = frozenset({"PWD", "OLDPWD", "SHLVL", "_"})
_NOT_OF_THE_AGENT = ("budget", "concurrency", "gate", "overrides", "seed", "tune")
_MOST_FILES = 20_000
_READ_BYTES = 4 * 2**20
_WORD = re.compile(rb"[\w.-]+")
_LOOKS_UP = re.compile(rb"\.\./|[\"']\.\.[\"']|\.parent|dirname")


def fingerprints(suite: Suite, is_output: Callable[[Path], bool] = lambda file: False) -> tuple[str, str] | None:
    """Of the settings and code, and of the files and variables that those name. None if they could miss a change:
    there are too many files, or some of the code is an object in this process.

    The agent may write to the files that it names, so the second is taken again when a gate ends.
    """
    found = _digests(suite, is_output)
    return found and found[:2]


def code_and_variables(suite: Suite) -> str | None:
    """For a study that follows data files by the run's identity. A new key changes nothing that it has found."""
    found = _digests(suite, lambda file: False)
    return found and sha256((found[0] + found[2]).encode()).hexdigest()


def _digests(suite: Suite, is_output: Callable[[Path], bool]) -> tuple[str, str, str] | None:
    if is_in_memory(suite):
        return None
    settings = {key: value for key, value in suite.described().items() if key not in _NOT_OF_THE_AGENT}
    described = msgspec.json.encode([READING, settings, list(suite.tasks.values())])
    places, words = _places(suite), {b".env", *_WORD.findall(described)}
    for _ in range(2):  # the second time with the hidden folders that the code names
        if (nearby := _files(places, {os.fsdecode(word) for word in words if word.startswith(b".")})) is None:
            return None
        files = [file for file in nearby if not is_output(file)]
        texts = {file: _content(file) for file in files if file.suffix in _CODE}
        words.update(word for text in texts.values() for word in _WORD.findall(text))
        for file in files:
            if file.suffix in _CONFIG and _is_named(file, words, places):
                words.update(_WORD.findall(_content(file)))
    searched = [*IMPORT_PATH, *map(Path, suite.interpreter.search_path if suite.interpreter else ())]
    installed = sorted(found.name for folder in searched for found in folder.glob("*.dist-info"))
    code, named = sha256(described + msgspec.json.encode(installed)), sha256()
    for file, text in texts.items():
        code.update(os.fsencode(file.name) + text)
    for file in files:
        if file.suffix not in _CODE and (_is_named(file, words, places) or os.access(file, os.X_OK)):
            named.update(os.fsencode(file.name) + _content(file))
    variables = sha256()
    for line in (line for file in files if file.name == ".env" for line in _content(file).splitlines()):
        variables.update(_unless_a_key(*line.partition(b"=")[::2]))
    for name, value in sorted(os.environb.items()):
        if (name in words and os.fsdecode(name) not in _VOLATILE) or name.endswith((b"_BASE_URL", b"_API_BASE")):
            named.update(name + b"=" + value)
            variables.update(_unless_a_key(name, value))
    # What the parts are known to use may lie anywhere.
    outputs = {file.name for file in nearby or () if is_output(file)}
    used = [item for own in identity_of(suite).values() for item in own.items() if Path(item[0]).name not in outputs]
    named.update(msgspec.json.encode(used))
    return code.hexdigest(), named.hexdigest(), variables.hexdigest()


def _unless_a_key(name: bytes, value: bytes) -> bytes:
    return b"" if any(secrets_in({os.fsdecode(name): os.fsdecode(value)})) else name + b"=" + value


def _is_named(file: Path, words: set[bytes], places: list[Path]) -> bool:
    """In full, or in the parts from which code builds a path or a pattern."""
    within = next((file.relative_to(place) for place in places if file.is_relative_to(place)), Path())
    return any(os.fsencode(part) in words for part in (file.name, file.suffix, file.parent.name, *within.parts))


def _places(suite: Suite) -> list[Path]:
    """Wherever the agent's code may be. One place too many costs trials, and one too few passes a changed agent."""
    folder, agent = suite.folder.resolve(), suite.settings.agent
    places = [folder, *[above for above in folder.parents if os.path.exists(above / ".git")][:1]]  # noqa: PTH110
    ours = (Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve())
    places += [
        entry
        for entry in IMPORT_PATH
        if not any(map(entry.is_relative_to, ours))
        and entry.name not in SKIPPED
        and entry != Path(__file__).resolve().parents[2]
    ]
    places += suite.interpreter.local_paths if suite.interpreter else []
    program = [shutil.which(word) or "" for word in agent.words()[:1]]
    for word in [str(agent.python).rpartition(":")[0], *agent.words(), *program]:
        if os.path.isfile(file := folder / word):  # noqa: PTH113
            places.append(file.resolve().parent if file.suffix in _CODE else file)
    own = b" ".join(_content(file) for file in _files([folder]) or () if file.suffix in _CODE)
    if _LOOKS_UP.search(own):
        words = set(_WORD.findall(own))
        places += [beside for beside in sorted(folder.parent.glob("*")) if os.fsencode(beside.stem) in words]
    return places


def _files(places: list[Path], hidden: Collection[str] = ()) -> list[Path] | None:
    """Hidden folders are mostly other tools' caches, so only those in `hidden` are entered."""
    found = [place for place in places if os.path.isfile(place)]  # noqa: PTH113
    seen: set[str] = set()
    for place in places:
        for root, folders, names in os.walk(place, followlinks=True):
            real = os.path.realpath(root)
            if real in seen or (Path(root) != place and ("surefoot.db" in names or "pyvenv.cfg" in names)):
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if name not in SKIPPED and (name[0] != "." or name in hidden))
            found += [Path(root, name) for name in sorted(names) if not name.startswith("surefoot.db")]
            if len(found) + len(seen) > _MOST_FILES:
                return None
    return found


def _content(file: Path) -> bytes:
    try:
        status = file.stat()
        small = file.is_file() and status.st_size <= _READ_BYTES
        return file.read_bytes() if small else f"{status.st_size} {status.st_mtime_ns}".encode()
    except OSError:
        return b""
