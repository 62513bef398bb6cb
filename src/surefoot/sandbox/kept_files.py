"""Safely reading and copying a scratch folder that untrusted code has written to. No link is followed."""

import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

MOST_FILES = 500
MOST_BYTES = 8 * 2**20  # of all the files together
_MOST_SEEN = 100_000


def text_files(folder: Path, patterns: Sequence[str]) -> tuple[dict[str, str], bool]:
    """The UTF-8 files that match, by path, and whether any had to be left out. The smallest get the room first."""
    globs = [PurePosixPath(pattern).parts for pattern in patterns]
    found, cut = [], False
    for seen, (parts, entry) in enumerate(_entries(folder, globs)):
        if cut := seen >= _MOST_SEEN:
            break
        if entry.is_file(follow_symlinks=False) and any(_matches(parts, glob) for glob in globs):
            found.append(("/".join(parts), entry))
    files: dict[str, str] = {}
    room = MOST_BYTES
    for name, entry in sorted(found, key=lambda item: (_size(item[1]), item[0])):
        try:
            with os.fdopen(os.open(entry.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                if b"\0" in (data := file.read(1024)):
                    continue
                data += file.read(room)
            if len(data) > room or len(files) >= MOST_FILES:
                cut = True
                break
            files[name.encode(errors="replace").decode()] = data.decode()
            room -= len(data)
        except UnicodeDecodeError:
            continue
        except OSError:
            cut = True
    return dict(sorted(files.items())), cut


def _size(entry: os.DirEntry[str]) -> int:
    try:
        return entry.stat(follow_symlinks=False).st_size
    except OSError:
        return 0


def _entries(folder: Path, globs: list[tuple[str, ...]]) -> Iterator[tuple[tuple[str, ...], os.DirEntry[str]]]:
    waiting: list[tuple[str, ...]] = [] if folder.is_symlink() else [()]
    for parents in waiting:
        try:
            entries = list(os.scandir(folder.joinpath(*parents)))
        except OSError:
            continue
        for entry in entries:
            parts = (*parents, entry.name)
            if entry.is_dir(follow_symlinks=False) and any(_matches(parts, glob, partly=True) for glob in globs):
                waiting.append(parts)
            yield parts, entry


def _matches(parts: tuple[str, ...], glob: tuple[str, ...], partly: bool = False) -> bool:
    """As in a shell, `**` is any depth, and a wildcard passes over hidden names. `partly` asks about a folder."""
    at = {0}
    for part in parts:
        hidden, reached = part.startswith("."), set()
        for index, piece in enumerate(glob):
            if index in at and piece == "**":
                at.add(index + 1)
                reached |= set() if hidden else {index, index + 1}
            elif index in at and fnmatchcase(part, piece) and (not hidden or piece.startswith(".")):
                reached.add(index + 1)
        at = reached
    return any(index < len(glob) for index in at) if partly else len(glob) in at


def copy_folder(source: Path, target: Path) -> None:
    """Links stay links, and pipes and sockets are left out."""

    def copy(file: str, to: str) -> None:
        if stat.S_ISREG(os.lstat(file).st_mode):
            shutil.copy2(file, to)

    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True, copy_function=copy)
