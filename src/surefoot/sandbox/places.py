"""The paths that a suite's commands run from, and those that are hidden from them."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from surefoot.errors import OptionError


class Site(NamedTuple):
    """The paths that a suite's commands are confined by. All of them are resolved."""

    home: Path  # the suite's folder
    private: frozenset[Path]  # the suite, its tasks, `.env` and the store

    def mounts(self, paths: Iterable[Path]) -> list[tuple[Path, Path]]:
        """These paths, each in its own place. Raises OptionError for one that may not be shown."""
        mounts = []
        for path in (Path(os.path.normpath(self.home / path.expanduser())) for path in paths):
            if not path.exists():
                raise OptionError(f"there is no {path} to mount. Paths are relative to the suite.")
            if any(path.resolve().is_relative_to(secret) for secret in self.private):
                raise OptionError(f"the sandbox never shows {path}. Put what is needed in a file of its own.")
            if self.home.is_relative_to(path.resolve()):
                raise OptionError(f"{path} holds the whole suite. Name only the files or folders that are needed.")
            mounts.append((path, path))
        return mounts
