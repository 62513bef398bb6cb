"""Safely putting files into a scratch folder that untrusted code may have changed, and removing the folder."""

import os
import shutil
import subprocess
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePath


def is_within(name: str, names: Iterable[str]) -> bool:
    """Whether a relative path is one of these, or inside one."""
    return any(PurePath(os.path.normpath(name)).is_relative_to(os.path.normpath(other)) for other in names)


def files_problem(name: str, home: Path, private: Collection[Path]) -> str | None:
    """Why this file or folder cannot be copied from `home`, with the remedy. All paths given are resolved."""
    if not name or "\0" in name or PurePath(name).is_absolute() or ".." in PurePath(name).parts:
        return f'"{name}" is not a path inside {home}. Move it there, and name it without ".." or a leading "/".'
    if not os.path.exists(home / name):  # noqa: PTH110
        return f'there is no file or folder "{name}" in {home}. Add it, or correct the name.'
    try:
        for path in walk(home / name):
            real, shown = path.resolve(), path.relative_to(home)
            if not real.is_relative_to(home) or (path.is_symlink() and path.is_dir() and path != home / name):
                return f'"{shown}" is a link to a folder, or out of {home}. Put a copy in its place.'
            if any(real.is_relative_to(secret) for secret in private):
                return f'"{name}" would give away {shown}, which no trial may see. Name only what is needed.'
            if not (path.is_file() or path.is_dir()) or not os.access(path, os.R_OK):
                return f'"{shown}" is not a file that can be read. Remove it, or change its permissions.'
    except (OSError, RuntimeError) as error:
        return f'"{name}" cannot be read ({error}). Mend or remove it.'
    return None


def walk(path: Path) -> Iterator[Path]:
    """A path and all under it, parents first."""
    yield path
    for folder, folders, files in os.walk(path):
        folders.sort()
        yield from (Path(folder, name) for name in sorted(folders + files))


def copy_in(names: Iterable[str], home: Path, scratch: Path) -> None:
    """Each keeps its relative path, and replaces what is in its way. No link in the scratch folder is followed."""
    _make_folder(scratch)
    for name in names:
        for parent in reversed(PurePath(name).parents):
            _make_folder(scratch / parent)
        for source in walk(home / name):
            target = scratch / source.relative_to(home)
            if source.is_dir():
                _make_folder(target)
            else:
                remove(target)
                shutil.copyfile(source, target)
                target.chmod(source.stat().st_mode & 0o777 | 0o600)


def _make_folder(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        path.mkdir()
    path.chmod(0o755)


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):  # folders made read-only, or nested past Python's limit
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, str(path.absolute())], capture_output=True, check=False)
