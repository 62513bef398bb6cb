"""The suite that `surefoot init --tasks labelling` writes."""

from pathlib import Path

import msgspec

from surefoot.labelling.items import FILE, Data, items_of

_SOURCES = {"surefoot.yaml": "surefoot.yaml", "placeholder.py": "placeholder.py.txt"}


def starter_files() -> dict[str, str]:
    """Each file's text, by its path in the new folder."""
    texts = {name: Path(__file__).with_name(source).read_text(encoding="utf-8") for name, source in _SOURCES.items()}
    for data in (Data(items="sentences"), Data(items="drawings"), Data(items="snippets")):
        texts[f"{data.items}/{FILE}"] = (
            msgspec.json.format(msgspec.json.encode(items_of(data)), indent=1).decode() + "\n"
        )
    return texts
