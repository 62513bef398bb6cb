"""100 Python snippets with one error each. The message is this interpreter's, from running the snippet."""

import random
from typing import Any

_NOUNS = ("prices", "scores", "weights", "ages", "heights")
# A right program, and four ways to break it: the right text, and the wrong. NOUN makes five of each.
_PROGRAMS = (
    (
        "def VERB_NOUN(NOUN):\n    total = 0\n    for value in NOUN:\n        total += value\n"
        "    return total / len(NOUN)\n\nresult = VERB_NOUN([3, 8, 4])",
        {
            "average": ("total += value", "total += valeu"),
            "mean": ("in NOUN:", "in NOUN"),
            "typical": ("total = 0", 'total = "0"'),
            "central": ("len(NOUN)", "NOUN.len()"),
        },
    ),
    (
        "def VERB_NOUN(NOUN):\n    ordered = sorted(NOUN)\n    last = len(ordered) - 1\n"
        "    return ordered[last] - ordered[0]\n\nresult = VERB_NOUN([7, 2, 9])",
        {
            "spread": ("len(ordered) - 1", "len(ordered)"),
            "span": ("sorted(NOUN)", "NOUN.sort()"),
            "range_of": ("ordered[0]", "ordered(0)"),
            "extent": ("    last =", "      last ="),
        },
    ),
    (
        "def VERB_NOUN(NOUN):\n    counts = {}\n    for value in NOUN:\n"
        "        counts[value] = counts.get(value, 0) + 1\n    return sorted(counts.items())\n\n"
        "result = VERB_NOUN([5, 5, 1])",
        {
            "count": ("counts.get(value, 0)", "counts[value]"),
            "tally": ("counts = {}", "counts = []"),
            "group": ("counts.items()", "counts.items"),
            "bin": ("[5, 5, 1])", "[5, 5, 1]"),
        },
    ),
    (
        "def VERB_NOUN(NOUN, limit):\n    kept = []\n    for value in NOUN:\n        if value < limit:\n"
        "            kept.append(value)\n    return kept\n\nresult = VERB_NOUN([4, 12, 6], 10)",
        {
            "filter": ("kept.append", "kept.add"),
            "select": ("6], 10)", "6])"),
            "keep": ("6], 10)", '6], "10")'),
            "pick": ("return kept", "retrun kept"),
        },
    ),
    (
        'def VERB_NOUN(NOUN):\n    cells = ["<td>" + str(value) + "</td>" for value in NOUN]\n'
        '    row = "".join(cells)\n'
        '    return "<tr>{}</tr><!-- {} cells, one for each of the NOUN, in order -->".format(row, len(cells))'
        "\n\nresult = VERB_NOUN([1, 2])",
        {
            "render": ("str(value)", "value"),
            "format": ('"".join(cells)', 'cells.join("")'),
            "tabulate": ("row, len(cells)", "row"),
            "display": ('"".join', '".join'),
        },
    ),
)


def make(rng: random.Random) -> list[dict[str, Any]]:
    items = [
        _item(*(text.replace("VERB", verb).replace("NOUN", noun) for text in (program, right, wrong)))
        for program, errors in _PROGRAMS
        for verb, (right, wrong) in errors.items()
        for noun in _NOUNS
    ]
    rng.shuffle(items)
    return items


def _item(fix: str, right: str, wrong: str) -> dict[str, Any]:
    code, line = fix.replace(right, wrong, 1), fix[: fix.index(right)].count("\n") + 1
    return {"code": code, "message": _message(code), "answer": {"line": line, "fix": fix}}


def _message(code: str) -> str:
    """Without the line's number, which is for the person to find."""
    try:
        exec(code, {})  # only ever the programs above
    except SyntaxError as error:
        return f"{type(error).__name__}: {error.msg.partition(' (detected at')[0]}"
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    raise AssertionError(f"no error in:\n{code}")
