"""Adds tools to the chat templates of small models, many of which silently drop a request's tools."""

import mmap
import re
import struct
from importlib.resources import files
from pathlib import Path

from surefoot.errors import InputError

_HEADER_LIMIT = 64 * 2**20  # metadata comes first, and the largest vocabularies take about 16 MB of it
_STRING = 8  # GGUF's code for the type
_USES_TOOLS = re.compile(r"\{[%{][^}]*\btools\b")


def template_for(model: Path) -> str:
    """The chat template to serve the model with; empty if its own will do."""
    own = _metadata(model, "tokenizer.chat_template")
    if own is None:
        raise InputError(f"{model} has no chat template, so it is not a chat model. Use its Instruct version.")
    if _USES_TOOLS.search(own) or _metadata(model, "tokenizer.chat_template.tool_use"):
        return ""
    system_turns = "false" if "raise_exception" in own else "true"  # a strict template may refuse a system turn
    prelude = files("surefoot.models.local").joinpath("tools.jinja").read_text(encoding="utf-8")
    return f"{{%- set system_turns = {system_turns} -%}}{prelude.rstrip()}{own}"


def _metadata(model: Path, key: str) -> str | None:
    """One text value, found by its encoded key: gguf.GGUFReader would take seconds to walk the vocabulary."""
    marker = struct.pack("<Q", len(key)) + key.encode() + struct.pack("<I", _STRING)
    try:
        with model.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise InputError(f"{model} is not a GGUF file. If it is a Git LFS pointer, download the file itself.")
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                found = data.find(marker, 0, _HEADER_LIMIT)
                if found < 0:
                    return None
                start = found + len(marker) + 8
                length = min(int.from_bytes(data[start - 8 : start], "little"), _HEADER_LIMIT)
                return data[start : start + length].decode(errors="replace")
    except OSError as error:
        raise InputError(f"Cannot read {model}: {error.strerror}.") from error
