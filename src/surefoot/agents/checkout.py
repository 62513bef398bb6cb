"""Making a suite import the packages of its own checkout.

With two checkouts of one project, `PYTHONPATH` or an editable install points at only one of them. Both versions would
then run the same code, and a gate would pass anything.
"""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path

_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", ".git")
_INSTALLED = (Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve())


def checkout_of(folder: Path) -> Path:
    """The project that a suite's folder lies in, or else the folder itself."""
    folder = folder.resolve()
    near = (folder, *folder.parents[:3])
    return next((root for root in near if any(os.path.exists(root / name) for name in _MARKERS)), folder)  # noqa: PTH110


def own_folders(folder: Path, search_path: Sequence[str]) -> list[Path]:
    """What must go before the search path. A package that is installed as a copy is left as the user has it."""
    root, found = checkout_of(folder), []
    for place in (root / "src", root):
        origins = [_origin(name, search_path) for name in _modules_in(place)]
        elsewhere = any(origin and not origin.is_relative_to(place) for origin in origins)
        if not any(map(_is_installed, filter(None, origins))) and (elsewhere or (place != root and None in origins)):
            found.append(place)
    return found


def imported_from_elsewhere(folder: Path, names: set[str], search_path: Sequence[str]) -> dict[str, Path]:
    """Of these top-level names, those that the checkout has but would not be imported from it."""
    root, first = checkout_of(folder), [folder.resolve(), *own_folders(folder, search_path)]
    own = {name for place in (root / "src", root) for name in _modules_in(place)}
    origins = {name: _origin(name, [*map(str, first), *search_path]) for name in sorted(own & names)}
    return {
        name: origin
        for name, origin in origins.items()
        if origin and name not in sys.stdlib_module_names and (_is_installed(origin) or not origin.is_relative_to(root))
    }


def _modules_in(place: Path) -> list[str]:
    files = (*place.glob("*.py"), *(file.parent for file in place.glob("*/__init__.py")))
    return [file.stem for file in files if file.stem.isidentifier() and file.stem not in ("surefoot", "setup", "tests")]


def _origin(name: str, search_path: Sequence[str]) -> Path | None:
    """Where an import would find it, whatever has been imported already."""
    editable = (finder for finder in sys.meta_path if "editable" in repr(finder).lower())
    with suppress(ImportError, ValueError):
        spec = PathFinder.find_spec(name, search_path) or next(
            filter(None, (f.find_spec(name, None) for f in editable)), None
        )
        return Path(spec.origin).resolve() if spec and spec.origin else None
    return None


def _is_installed(origin: Path) -> bool:
    return "site-packages" in origin.parts or any(map(origin.is_relative_to, _INSTALLED))
