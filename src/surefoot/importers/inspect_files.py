"""The two containers of an Inspect log: a zip with a file for each sample, and one JSON document."""

import io
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from surefoot.files.archives import check_expansion
from surefoot.files.json_stream import pieces
from surefoot.importers.base import LogFile

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_HEADERS = ("header.json", "_journal/start.json")  # a log that is still being written has only the second
_CHUNK = re.compile(r"(samples/.+_epoch_\d+)/(?:(messages|events|attachments)/(\d+)|.+)\.json")
_DAMAGED = (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, OSError, RuntimeError)


def header_and_samples(source: LogFile) -> Iterator[dict[str, Any]]:
    """The header comes first."""
    return _from_zip(source) if source.magic.startswith(b"PK") else _from_json(source)


def _from_json(source: LogFile) -> Iterator[dict[str, Any]]:
    header: dict[str, Any] = {}
    for piece in source.pieces("samples.*", "reductions.*"):
        if piece.path in ("eval", "plan", "status", "results"):
            header[piece.path] = piece.value
        elif piece.path == "samples.*" and "eval" in header and "status" in header:
            break
    yield header
    yield from (piece.value for piece in source.pieces("samples.*", "reductions.*") if piece.path == "samples.*")


def _from_zip(source: LogFile) -> Iterator[dict[str, Any]]:
    try:
        with zipfile.ZipFile(source.path) as archive:
            entries = {entry.filename: entry for entry in archive.infolist()}  # a sample written again counts once
            check_expansion(source.path, source.path.stat().st_size, sum(e.file_size for e in entries.values()))
            header = next((name for name in _HEADERS if name in entries), None)
            if header is None:
                raise source.error("this zip has no header.json, so it is not an Inspect log. Check the file.")

            def load(name: str) -> Any:
                with io.TextIOWrapper(archive.open(entries[name]), "utf-8", "replace") as text:
                    for piece in pieces(text, f"{source.path}, in {name}"):
                        return piece.value
                raise source.error(f"{name} in this archive is empty. Copy or download it again.")

            yield load(header)
            chunks: dict[str, list[tuple[str, int, str]]] = {}
            for name in sorted(n for n in entries if n.startswith("samples/") and n.endswith(".json")):
                chunk = _CHUNK.fullmatch(name)
                if chunk is None or f"{chunk[1]}/sample.json" not in entries:
                    yield load(name)
                else:
                    chunks.setdefault(chunk[1], []).extend([(chunk[2], int(chunk[3]), name)] if chunk[2] else ())
            for folder, parts in chunks.items():
                metadata = load(f"{folder}/metadata.json") if f"{folder}/metadata.json" in entries else {}
                lists = ((kind, load(name)) for kind, _, name in sorted(parts))
                yield _joined(load(f"{folder}/sample.json") | {"metadata": metadata}, lists)
    except _DAMAGED:
        raise source.error("the .eval archive is cut short or damaged. Copy or download it again.") from None


def _joined(shell: dict[str, Any], chunks: Iterable[tuple[str, list[Any]]]) -> dict[str, Any]:
    """A large sample may be a folder, with its messages, events and attachments in numbered chunks."""
    lists: dict[str, list[Any]] = {"messages": [], "events": [], "attachments": []}
    for kind, items in chunks:
        lists[kind] += items
    return shell | {
        "messages": [item for start, end in shell.get("message_refs") or () for item in lists["messages"][start:end]],
        "events": lists["events"],
        "events_data": {"messages": lists["messages"]},
        "attachments": {str(number): text for number, text in enumerate(lists["attachments"])},
    }
