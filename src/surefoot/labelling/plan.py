"""The input of the script that drives the page: how to recognise each item, and the label to give it."""

import random
from typing import Any

from surefoot.labelling.items import Item
from surefoot.labelling.sentences import TOPICS

_KEY_LETTERS = 24  # enough to tell any two items apart, and few enough to know one that is cut off


def briefed(item: Item) -> dict[str, Any]:
    """`key` finds it, and `pieces` must show whole."""
    if "drawings" in item:
        shown = {"drawings": item["drawings"], "pieces": [item["character"]]}
    elif "code" in item:
        lines = [line.strip() for line in item["code"].splitlines() if line.strip()]
        shown = {
            "key": "".join(lines[0].partition("(")[0].split()),
            "pieces": [*lines, *item["message"].split(": ", 1)],
        }
    else:
        shown = {"key": "".join(item["text"].split())[:_KEY_LETTERS], "pieces": [item["text"]]}
    return {"id": item["id"], "label": planted(item), **shown}


def planted(item: Item) -> Any:
    """A label that owes nothing to the answer, so that a page cannot pass by exporting the answers."""
    rng = random.Random(item["id"])
    if "drawings" in item:
        names = [drawing["id"] for drawing in item["drawings"]]
        while (order := rng.sample(names, len(names))) == names:
            pass
        return order
    if "code" in item:
        lines, line = item["code"].split("\n"), rng.randint(2, 4)
        lines[line - 1] += f"; checked = {rng.randrange(1000)}"
        return {"line": line, "fix": "\n".join(lines)}
    return TOPICS[int(item["id"][-3:]) % 3 % 2]


def with_other_answers(items: list[Item]) -> list[Item]:
    """The same items with different answers. A page that hides the answers looks the same with either."""
    if "drawings" in items[0]:
        return [item | {"answer": item["answer"][1:] + item["answer"][:1]} for item in items]
    if "code" in items[0]:
        return [
            item | {"answer": {"line": item["answer"]["line"] % 4 + 1, "fix": f"# other\n{item['code']}"}}
            for item in items
        ]
    # A page may fairly list the topics as it first meets them, or count them: neither changes.
    first = items[0]["answer"]
    kept = (items[0], next((item for item in reversed(items) if item["answer"] != first), None))
    return [item if item in kept else item | {"answer": TOPICS[item["answer"] == TOPICS[0]]} for item in items]
