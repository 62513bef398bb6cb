"""A suite as it travels to a worker: the files in its folder, and the flags that it was given."""

import io
import os
import tarfile
from hashlib import sha256
from importlib.metadata import version as installed
from pathlib import Path

import msgspec
from msgspec import Struct

from surefoot.errors import InputError
from surefoot.store.store import FILE
from surefoot.suite import Overrides, Suite, load_suite
from surefoot.suite.settings import Conditions
from surefoot.suite.strategy import StrategyOptions
from surefoot.taps.rewriter import RequestOptions

MAX_BYTES = 256 * 2**20


class Bundle(Struct, frozen=True):
    version: str
    archive: bytes
    file: str
    overrides: Overrides
    seed: int
    tasks: str  # a digest, to be sure that the worker reads the same ones
    request: RequestOptions | None  # a search tries others than the file's
    strategy: StrategyOptions | None
    conditions: Conditions  # a gate gives the old version the new one's


def pack(suite: Suite) -> bytes:
    """Hidden files stay behind, and with them `.env`: keys come from the workers' own environment."""
    if suite.path is None:
        raise InputError("a cluster needs a suite in a file, so that its folder can be sent to the workers.")
    home, buffer, size = suite.folder.resolve(), io.BytesIO(), 0
    if suite.task_file and not Path(os.path.abspath(suite.task_file)).is_relative_to(os.path.abspath(suite.folder)):  # noqa: PTH100
        raise InputError(
            f"{suite.task_file}: workers get only the suite's folder. Move the file into it, or link to it there."
        )
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1, dereference=True) as archive:
        for root, folders, names in os.walk(home):
            folders[:] = [name for name in folders if not _stays_behind(Path(root, name))]
            for file in (Path(root, name) for name in names if not name.startswith((".", FILE))):
                if file.is_file() and file.suffix != ".env" and os.access(file, os.R_OK):
                    if (size := size + file.stat().st_size) > MAX_BYTES:
                        raise InputError(
                            f"{home} holds over {MAX_BYTES >> 20} MB, which is too much to send to workers. "
                            "Give the suite a folder of its own, and put large data on the workers."
                        )
                    archive.add(file, str(file.relative_to(home)))
    overrides = msgspec.structs.replace(suite.overrides, cluster=None)
    return msgspec.msgpack.encode(
        Bundle(
            installed("surefoot"),
            buffer.getvalue(),
            suite.path.name,
            overrides,
            suite.settings.seed,
            _digest(suite),
            suite.settings.request,
            suite.settings.strategy,
            suite.settings.conditions,
        )
    )


def unpack(data: bytes, folder: Path) -> Suite:
    if (version := msgspec.msgpack.decode(data)["version"]) != (own := installed("surefoot")):
        raise InputError(f"it has Surefoot {own}, and this command is {version}. Install the same on both.")
    bundle = msgspec.msgpack.decode(data, type=Bundle)
    with tarfile.open(fileobj=io.BytesIO(bundle.archive)) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Python has it from 3.11.4
        archive.extractall(folder)
    suite = load_suite(folder / bundle.file, bundle.overrides)
    suite.settings = msgspec.structs.replace(
        suite.settings, seed=bundle.seed, request=bundle.request, strategy=bundle.strategy, conditions=bundle.conditions
    )
    if _digest(suite) != bundle.tasks:
        raise InputError(
            "it reads other tasks from the suite than this command did. Keep all that they need in its folder."
        )
    return suite


def _digest(suite: Suite) -> str:
    tasks = msgspec.json.encode([msgspec.structs.replace(task, paraphrases=()) for task in suite.tasks.values()])
    return sha256(tasks.replace(os.fsencode(suite.folder.resolve()), b"")).hexdigest()


def _stays_behind(folder: Path) -> bool:
    is_store_or_venv = (folder / FILE).exists() or (folder / "pyvenv.cfg").exists()
    return folder.name.startswith(".") or folder.name == "__pycache__" or is_store_or_venv
