"""From the cells of a sheet or a CSV file to its table: titles above it and totals below it are left out."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from surefoot.errors import InputError

SAMPLE_ROWS = 100

Note = Callable[[str], None]
Line = tuple[int, list[str]]  # its number, and its cells

_TOTAL = re.compile(r"((grand |sub-?)?totals?|totaux|totale|gesamt|summe)( ?\(.*\))?:?", re.I)
_SUMMARY = re.compile(r"(sum|average|avg|mean|median|overall|count|accuracy|pass rate):?", re.I)
_FIGURE = re.compile(r"[-+$€£%.,/'\d\s]*|=.*")
_REMARK = re.compile(
    r"# |\(?\d+ (rows?|records?)\b|(source|notes?|totals?):|(generated|exported|printed|created) (on|by|at|from|\d)"
    r"|end of (report|file|data)|page \d",
    re.I,
)
_RULE = re.compile(r"[-=+: ]*")


class Row(NamedTuple):
    where: str
    values: dict[str, Any]


def filled(cells: Sequence[str]) -> list[str]:
    return [text for cell in cells if (text := cell.strip())]


def header_index(sample: Sequence[list[str]]) -> int | None:
    """The first row that is not blank, a title or a remark."""
    counts = [len(filled(cells)) for cells in sample]
    for index, count in enumerate(counts):
        if not count:
            continue
        below = [other for other in counts[index + 1 :] if other]
        if len(below) < 2 and not (below and _REMARK.match(sample[index][0])):
            return index
        texts = filled(sample[index])
        if count == 1:
            wide = sum(other > 1 for other in below)
            set_apart = not counts[index + 1] and counts[index + 2] and " " in texts[0]
            is_title = wide * 2 > len(below) or (wide > 1 and len(sample[index]) > 1) or set_apart
        else:
            gap = counts.index(0, index) if 0 in counts[index : index + 8] else None
            before_gap = gap is not None and max(counts[index:gap]) < next(filter(None, counts[gap:]), 0)
            narrow = count < max(below[:8])
            labelled = texts[0].endswith(":") or _REMARK.match(texts[0])
            is_title = before_gap or (narrow and bool(labelled or count * 2 <= sorted(below)[len(below) // 2]))
        if not is_title and not texts[0].startswith("# "):
            return index
    return None


def table_rows(lines: Iterator[Line], place: str, note: Note) -> Iterator[Row]:
    """`place` comes before a row's number, as in "tasks.csv, line "."""
    sample = list(islice(lines, SAMPLE_ROWS))
    if (start := header_index([cells for _, cells in sample])) is None:
        if not any(filled(cells) for _, cells in sample) and (more := next((x for x in lines if filled(x[1])), None)):
            yield from table_rows(chain([more], lines), place, note)
        return
    number, header = sample[start]
    if any(filled(cells) for _, cells in sample[:start]):
        note(f"{place}{number} is the header. What stands above it was left out.")
    names = _names(header, f"{place}{number}")
    unnamed = [name for name, cell in zip(names, header, strict=True) if not cell.strip()]
    width, first = len(names), next(index for index, cell in enumerate(header) if cell.strip())
    held: list[tuple[Row, bool]] = []  # rows that are a footer if no ordinary row follows
    after_gap, plain_starts = False, set[str]()
    for number, cells in chain(sample[start + 1 :], lines):
        if len(cells) != width:
            if len(cells) < width and cells and cells[0].startswith("# ") and "\n" not in cells[0]:
                note(f"{place}{number} is a comment, and was left out.")
                continue
            if filled(cells[width:]):
                raise InputError(
                    f"{place}{number}: there are {len(cells)} cells, and the header has {width}. Put quotes around "
                    "a cell that holds the separator, or name every column."
                )
            cells = cells[:width] + [""] * (width - len(cells))
        footer = False
        if after_gap or held or cells[first] not in plain_starts or "" in cells:
            if not (texts := filled(cells)) or (width > 1 and "---" in texts[0] and _RULE.fullmatch("".join(texts))):
                after_gap = True
                continue
            if (
                width > 1
                and cells[first].lstrip("\ufeff") == header[first]
                and cells[first + 1 :] == header[first + 1 :]
            ):
                note(f"{place}{number} repeats the header, and was left out.")
                continue
            footer = width > 1 and _is_footer(texts, width - len(unnamed), after_gap or bool(held), cells[first])
            if not footer and len(plain_starts) < 1000 and len(cells[first]) < 80 and cells[first] != header[first]:
                plain_starts.add(cells[first])
            after_gap = False
        values = dict(zip(names, cells, strict=False))
        for name in unnamed:
            if not values[name].strip():
                del values[name]
        row = Row(f"{place}{number}", values)
        if footer:
            held.append((row, texts[0].lower().startswith(("subtotal", "sub-total"))))
            continue
        if held:
            for earlier, is_subtotal in held:
                if is_subtotal:
                    note(f"{earlier.where} is a subtotal, and was left out.")
                else:
                    yield earlier
            held = []
        yield row
    for row, _ in held:
        note(f"{row.where} is a total or a footer, and was left out.")


def _names(header: list[str], where: str) -> list[str]:
    names = [cell.strip().strip("\ufeff\u200b") or f"column {index}" for index, cell in enumerate(header, 1)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f'{where}: the header has two columns named "{twice[0][:80]}". Rename one, or add a header if this is none.'
        )
    return names


def _is_footer(texts: list[str], width: int, set_apart: bool, first: str) -> bool:
    label = texts[0]
    if _TOTAL.fullmatch(label) or (_SUMMARY.fullmatch(label) and (set_apart or len(texts) < width)):
        return all(_FIGURE.fullmatch(text) for text in texts[1:])
    if len(texts) > 1:
        return len(texts) < width and bool(_REMARK.match(label)) and set_apart
    if not first.strip() or "\n" in label:
        return False
    if _REMARK.match(label):
        return set_apart or not label.startswith("#")
    return set_apart and " " in label and label[-1] != "?"


def may_end_table(cells: list[str]) -> bool:
    """Whether a short last row is blank or a footer, rather than a row cut off."""
    texts = filled(cells)
    return not texts or texts[0].startswith("# ") or _is_footer(texts, len(cells) + 1, False, cells[0])
