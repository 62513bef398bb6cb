"""Extracts code from the Markdown fences in an answer."""

import re
from textwrap import dedent

_FENCE = re.compile(r"^([ \t]*)```[\w+-]*[ \t]*\r?$", re.MULTILINE)


def code_blocks(text: str) -> list[str]:
    """The fenced blocks, of which the last may be left open. A text with none is one block."""
    text = re.sub(r"(?<=[^\s`])[ \t]?(```[\w+-]*)[ \t]*$", r"\n\1", text, flags=re.MULTILINE)
    parts = _FENCE.split(text)
    blocks = [dedent(code) if margin else code for margin, code in zip(parts[1::4], parts[2::4], strict=True)]
    return blocks or [text]
