"""Recognising the totals and footers of a spreadsheet, which are not rows of its data."""

import re
from collections.abc import Iterable

REMARK = re.compile(
    r"# |\(?\d+ (rows?|records?)\b|(source|notes?|totals?):|(generated|exported|printed|created) (on|by|at|from|\d)"
    r"|end of (report|file|data)|page \d",
    re.I,
)
_TOTAL = re.compile(r"((grand |sub[- ]?)?totals?|totaux|totale|gesamt|summe)( ?\(.*\))?:?", re.I)
_SUM = re.compile(rf"{_TOTAL.pattern}|sum( ?\(.*\))?:?", re.I)
_SUMMARY = re.compile(r"(sum|average|avg|mean|median|overall|count|accuracy|pass rate):?", re.I)
_PERHAPS_TOTAL = re.compile(rf"\b(sub)?totals?\b|^({_SUM.pattern}|(average|mean|overall):?)\s*$", re.I)
_FIGURE = re.compile(r"[-+$€£%.,/'()\d\s]*|=.*")


def is_footer(texts: list[str], width: int, set_apart: bool, first: str) -> bool:
    """Whether a row is a total or a remark, if no ordinary row follows it. `texts` are its cells that are filled."""
    label = texts[0]
    if _TOTAL.fullmatch(label) or (_SUMMARY.fullmatch(label) and (set_apart or len(texts) < width)):
        return are_figures(texts[1:])
    if len(texts) > 1:
        return len(texts) < width and bool(REMARK.match(label)) and set_apart
    if not first.strip() or "\n" in label:
        return False
    if REMARK.match(label):
        return set_apart or not label.startswith("#")
    return set_apart and " " in label and label[-1] != "?"


def is_plain_total(texts: list[str], below_total: bool) -> bool:
    """The narrower test for a table of data, where "mean" may be a row: a labelled sum, or a remark below one."""
    if len(texts) == 1:
        return below_total and not are_figures(texts)
    return bool(_SUM.fullmatch(texts[0])) and are_figures(texts[1:])


def may_be_total(cells: list[str]) -> bool:
    """Whether a row that is kept deserves a warning, as figures beside "East total" do."""
    label = cells[0] or next(filter(None, cells))
    return bool(_PERHAPS_TOTAL.search(label)) and has_figure(cells) and are_figures(filter(label.__ne__, cells))


def has_figure(cells: Iterable[str]) -> bool:
    return any(cell.strip() and _FIGURE.fullmatch(cell) for cell in cells)


def are_figures(texts: Iterable[str]) -> bool:
    return all(map(_FIGURE.fullmatch, texts))
