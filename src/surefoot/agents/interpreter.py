"""`agent.interpreter`: the Python that an agent runs in, when it is not Surefoot's.

With `interpreter`, the agent and its `state` run in that Python, 3.10 or later, with its `bin` first on `PATH`.
Surefoot installs nothing there, and neither uses nor replaces its packages. In a trial, `import surefoot` still gives
`tool`, `step`, `current`, `Model`, `Answer` and the errors. If the code must also run where Surefoot is not installed,
do not import it, and mark the tools in the suite's `tools`.

- Graders and rules run in Surefoot's Python. Keep them in a file that does not import the agent's libraries.
- `mode: shared` cannot be used. On a cluster, give a path that every worker has.
- Without `/proc`, as on macOS, a process that a trial leaves running is not noticed until its worker ends.
"""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from surefoot import portable
from surefoot.errors import OptionError
from surefoot.records.secrets import tail

OLDEST = (3, 10)
_SECONDS = 30
_PYTHON = re.compile(r"python[\d.]*")
_HEAD_BYTES = 1024
_EXAMPLE = "such as .venv/bin/python"
# It runs on any Python, so that an old one can be told from a broken one. setuptools keeps where its editable
# packages are in a finder, and not on the path.
_PROBE = """
import json, os, sys
finders = [sys.modules.get(getattr(finder, "__module__", "")) for finder in sys.meta_path]
editable = [os.path.dirname(place) for finder in finders for place in getattr(finder, "MAPPING", {}).values()]
path = [entry for entry in sys.path + editable if entry]
sys.stdout.write("\\n" + json.dumps([sys.version_info[:2], sys.prefix, getattr(sys, "base_prefix", ""), path]))
"""


class Interpreter(Struct, frozen=True):
    program: str
    version: tuple[int, int]
    prefix: str
    base_prefix: str
    search_path: list[str]

    @property
    def local_paths(self) -> list[Path]:
        """Where it imports code from that is not installed, such as an editable package's."""
        paths = (Path(entry).resolve() for entry in self.search_path)
        library = Path(self.base_prefix, "lib").resolve()
        return [p for p in paths if not (p.is_relative_to(library) or {"site-packages", "dist-packages"} & {*p.parts})]

    def variables(self) -> dict[str, str]:
        """For a worker: as if the environment had been activated, and Surefoot could be imported in it."""
        variables = {
            "PYTHONPATH": portable.python_path(os.environ.get("PYTHONPATH")),
            portable.ONLY_THIS_COPY: "1",
        }
        if Path(self.prefix, "pyvenv.cfg").exists():
            variables["VIRTUAL_ENV"] = self.prefix
        return variables | {"PATH": os.pathsep.join([str(Path(self.program).parent), os.environ.get("PATH", "")])}


def find_interpreter(name: str, folder: Path) -> Interpreter:
    """From a path beside the suite, an environment's folder or a name on PATH. Raises OptionError."""
    try:
        return _probe(_program(name, folder), name)
    except OptionError as error:
        raise error.under("agent", "interpreter") from None


def interpreter_of_command(program: str) -> Interpreter | None:
    """The Python that a command's program is, or that its "#!" line names, unless that is Surefoot's own."""
    with suppress(OSError, OptionError, StopIteration):
        if not _PYTHON.fullmatch(Path(program).name):
            with Path(program).open("rb") as file:
                head = file.read(_HEAD_BYTES).decode(errors="replace")
            # pip starts a script through sh where the path is too long for the first line.
            words = re.findall(r"[^\s'\"]+", "\n".join(head[2:].splitlines()[:2])) if head.startswith("#!") else []
            program = shutil.which(next(word for word in words if _PYTHON.fullmatch(Path(word).name))) or ""
        return None if Path(program).parent == Path(sys.executable).parent else _probe(program, program)
    return None


def _program(name: str, folder: Path) -> str:
    # Links are left as they are: a virtual environment's Python is a link, and knows its packages by its own place.
    place = Path(os.path.abspath(folder / os.path.expanduser(name)))  # noqa: PTH100, PTH111
    place = place / "bin/python" if os.path.isdir(place) else place  # noqa: PTH112
    if os.path.isfile(place):  # noqa: PTH113
        return str(place)
    if "/" not in name and (found := shutil.which(name)):
        return found
    if os.path.islink(place):  # noqa: PTH114
        raise OptionError(f"{place} is a link to a Python that is gone. Make the environment again.")
    raise OptionError(
        f"there is no Python at {place}. Make the agent's environment first, or give its Python's path from the "
        f"suite, {_EXAMPLE}."
    )


def _probe(program: str, name: str) -> Interpreter:
    try:
        done = subprocess.run(
            [program, "-c", _PROBE], stdin=subprocess.DEVNULL, capture_output=True, cwd="/", timeout=_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = getattr(error, "strerror", None) or f"no answer in {_SECONDS} seconds"
        raise OptionError(f'"{name}" cannot be run ({cause}). Name a Python, {_EXAMPLE}.') from None
    try:
        facts = msgspec.json.decode(done.stdout.rpartition(b"\n")[2], type=tuple[tuple[int, int], str, str, list[str]])
    except ValueError:
        said = tail(done.stderr.decode(errors="replace").strip().rpartition("\n")[2], 200)
        raise OptionError(f'"{name}" is not a working Python{said and f" ({said})"}. Name one, {_EXAMPLE}.') from None
    if (interpreter := Interpreter(program, *facts)).version < OLDEST:
        raise OptionError(
            f'"{name}" is Python {interpreter.version[0]}.{interpreter.version[1]}, and an agent needs 3.10 or later. '
            'Use a newer one, or attach the agent with "command".'
        )
    return interpreter
