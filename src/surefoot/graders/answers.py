"""Reading numbers, JSON and phrases out of an answer."""

import json
import math
import re
from collections.abc import Iterator
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from typing import Any, NamedTuple
from unicodedata import normalize

from surefoot.records import as_text

UNREADABLE = object()
ARITHMETIC = Context(prec=200, Emax=MAX_EMAX, Emin=MIN_EMIN)  # no answer is long enough to overflow it

_SCALES = {"k": 3, "thousand": 3, "m": 6, "million": 6, "b": 9, "bn": 9, "billion": 9, "trillion": 12}
_FIGURE = re.compile(
    r"""
    (?<![0-9A-Za-z_]) (?<![A-Za-z_]-) (?<![0-9A-Za-z]\.)  # not the tail of an id such as ORD-12 or v1.2
    (?P<sign> [-\u2212][$€£¥]? | [$€£¥][-\u2212] )?
    (?P<digits> (?: [1-9]\d{0,2} (?:,\d{3}){1,20} (?!\d) | \d++ ) (?:\.\d++)? | (?<!\.)\.\d++ )
    (?P<exponent> [eE][-+]?\d{1,3}(?!\d) )?
    (?P<parts> (?:\.\d+)++ )?  # more dots make a version or an address, which is no number
    (?: (?P<scale> [kKMB] | bn | [ ](?i:thousand|million|billion|trillion) ) \b )?
    (?P<percent> [ ]?% )?
    """,
    re.VERBOSE | re.ASCII,
)
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?", re.ASCII)
_SPACED = r"[^\W\u0e00-\u0eff\u2e80-\ud7ff]"  # a letter or digit of a script that marks the ends of its words


class Figure(NamedTuple):
    value: Decimal  # its exponent keeps the precision that it was written with
    text: str
    percent: bool


def figures(text: str) -> Iterator[Figure]:
    """The numbers in a text, with a point for decimals and commas for thousands."""
    for match in _FIGURE.finditer(text):
        if not match["parts"]:
            value = Decimal(
                ("-" if match["sign"] else "") + match["digits"].replace(",", "") + (match["exponent"] or "")
            )
            if match["scale"]:
                value = value.scaleb(_SCALES[match["scale"].strip().lower()], ARITHMETIC)
            yield Figure(value, match[0], bool(match["percent"]))


def as_number(value: Any) -> Decimal | None:
    """A JSON number, by the digits that it prints as. True and false are not numbers."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    if isinstance(value, int):
        return Decimal(value)
    return Decimal(repr(value)) if math.isfinite(value) else None


def read_json(value: Any) -> Any:
    """The JSON that a text holds, whole or as its only code block, or else UNREADABLE. Other values are as they are."""
    if not isinstance(value, str):
        return value
    pieces = value.split("```")
    for text in [value, pieces[1].removeprefix("json").removeprefix("JSON")] if len(pieces) == 3 else [value]:
        try:
            return json.loads(text.strip().removeprefix("\ufeff"), parse_constant=_refuse)
        except (ValueError, RecursionError):
            continue
    return UNREADABLE


def written(value: Any) -> Any:
    """What a table's cell spells out: a JSON list or object, a list as pandas saves one, or a spreadsheet's TRUE."""
    text = value.strip() if isinstance(value, str) else ""
    if text in ("TRUE", "FALSE"):
        return text == "TRUE"
    if re.fullmatch(r"\['[^'\\]*'(?:, ?'[^'\\]*')*\]", text):
        return re.findall("'([^']*)'", text)
    parsed = read_json(text) if text.startswith(("[", "{")) else None
    return parsed if isinstance(parsed, list | dict) else value


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


def same(a: Any, b: Any, ignore_case: bool = False) -> bool:
    """Equality that looks past surrounding space, and past a value's being written out as text.

    Two texts are compared as text, since "3.10" and "3.1" may be versions.
    """
    if isinstance(a, str) and isinstance(b, str):
        return tidy(a, ignore_case) == tidy(b, ignore_case)
    if isinstance(a, str):
        a, b = b, a
    if isinstance(a, bool):
        return b.strip().lower() == as_text(a) if isinstance(b, str) else a is b
    if (number := as_number(a)) is not None:
        if isinstance(b, str):
            return bool(_JSON_NUMBER.fullmatch(b.strip())) and number == Decimal(b.strip())
        return number == as_number(b)
    if isinstance(a, dict):
        b = read_json(b)
        return isinstance(b, dict) and a.keys() == b.keys() and all(same(a[key], b[key], ignore_case) for key in a)
    if isinstance(a, list | tuple):
        b = read_json(b)
        sized = isinstance(b, list | tuple) and len(a) == len(b)
        return sized and all(same(x, y, ignore_case) for x, y in zip(a, b, strict=True))
    return bool(a == b)


def tidy(text: str, ignore_case: bool) -> str:
    text = normalize("NFC", text.strip().replace("\r\n", "\n"))
    return text.casefold() if ignore_case else text


def has_phrase(text: str, phrase: str) -> bool:
    """Whether a phrase is in a text, and not merely as part of a longer word or number."""
    if phrase not in text:
        return False
    before = f"(?<!{_SPACED})" if re.match(_SPACED, phrase[:1]) else ""
    after = f"(?!{_SPACED})" if re.match(_SPACED, phrase[-1:]) else ""
    if phrase[:1].isdigit():
        before += r"(?<!\d[.,])(?<!(?<!\w)[-\u2212.])"
    if phrase[-1:].isdigit():
        after += r"(?!\.\d|,\d{3})"
    return re.search(before + re.escape(phrase) + after, text) is not None


def leaves(value: Any, keys: bool = False) -> Iterator[str]:
    """The texts in a value, free of the quotes and escapes that JSON would add."""
    stack = [value]
    while stack:
        item = stack.pop()
        if isinstance(item, dict):
            stack.extend(reversed([*(item if keys else ()), *item.values()]))
        elif isinstance(item, list | tuple):
            stack.extend(reversed(item))
        elif item is not None:
            yield as_text(item)
