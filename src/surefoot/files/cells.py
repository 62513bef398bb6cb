"""Finding a column, and reading a cell as a verdict, a number or a confidence.

A reader gives None for a blank cell, and raises CellError, to which its caller adds the place.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from surefoot.errors import InputError

Keys = tuple[str | int, ...]  # a column, then the keys inside it

_BLANKS = frozenset({"", "-", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n"})
_YES = (
    "true t yes y pass passed success succeeded successful correct ok resolved solved wahr vrai verdadero ja oui ✓ ✔ ✅"
)
_NO = "false f no n fail failed failure incorrect wrong unresolved unsolved falsch faux falso nein non ✗ ✘ ❌"
_VERDICTS: dict[str, bool | None] = {
    **dict.fromkeys([*_YES.split(), "1", "1.0"], True),
    **dict.fromkeys([*_NO.split(), "0", "0.0"], False),
    **dict.fromkeys([*_BLANKS, "unscored", "skipped"]),
}
_DRESS = re.compile(r"^'|US\$|USD|\$|\s|(?<=\d)['\u2019](?=\d{3})")
_POINT = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3}|(?=\.\d))(\.\d*)?([eE][-+]?\d+)?")
_COMMA = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+|(?=,\d))(,\d+)?([eE][-+]?\d+)?")


class CellError(InputError):
    """What is wrong with a cell, and the remedy."""


def folded(name: str) -> str:
    """`Task ID`, `task-id` and `taskId` are all the same name."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def find_column(names: Iterable[str], wanted: str) -> str | None:
    """The column of that very name, or else the one that differs only in letter case and spacing."""
    alike = [name for name in names if folded(name) == folded(wanted)]
    if wanted in alike:
        return wanted
    if len(alike) > 1:
        raise CellError(f'both "{alike[0]}" and "{alike[1]}" could be the column "{wanted}". Rename one.')
    return alike[0] if alike else None


def find_path(values: Any, wanted: str) -> Keys | None:
    """A column, or a dotted path into nested values, such as `usage.cost` or `scores.0`."""
    if isinstance(values, list):
        first, _, rest = wanted.partition(".")
        if not first.isdecimal() or int(first) >= len(values):
            return None
        inner = find_path(values[int(first)], rest) if rest else ()
        return None if inner is None else (int(first), *inner)
    if not isinstance(values, Mapping):
        return None
    if (name := find_column(values, wanted)) is not None:
        return (name,)
    for dot in re.finditer(r"\.", wanted):
        name = find_column(values, wanted[: dot.start()])
        if name is not None and (inner := find_path(values[name], wanted[dot.end() :])):
            return (name, *inner)
    return None


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in _BLANKS
    return value is None or value != value


def _shown(value: Any) -> str:
    return f'"{str(value).strip()[:60]}"'


def _bare(text: str) -> str:
    return _DRESS.sub("", unicodedata.normalize("NFKC", text)).replace("\u2212", "-")


class Numbers:
    """Reads the numbers of one file. Whether 1,234 is a thousand or about one is decided by its other numbers.

    `others` gives those cells, and is called only if needed. `doubt_points` is for files, such as those with
    semicolons, in which 1.234 may well be a thousand.
    """

    def __init__(self, others: Callable[[], Iterable[Any]] = tuple, doubt_points: bool = False) -> None:
        self._others, self._doubt_points = others, doubt_points
        self._marks: set[str] | None = None

    def number(self, value: Any, whole: bool = False) -> float | None:
        number: float | None
        if isinstance(value, str):
            value = value.strip()
            try:
                number = float(value) if value[-4:-3] != "." and "_" not in value else self._parse(value, whole)
            except ValueError:
                number = self._parse(value, whole)
        elif value is None or type(value) in (int, float):
            number = value
        else:
            raise CellError(f"{_shown(value)} is not a number. Mend it, or leave it blank.")
        if number is None or number != number:
            return None
        if not -1e18 < number < 1e18:
            raise CellError(f"{_shown(value)} is too large. Mend it, or leave it blank.")
        if whole and number != int(number):
            raise CellError(f"{_shown(value)} is not a whole number. Give one row to each trial, not an average.")
        return number

    def _parse(self, value: str, whole: bool) -> float | None:
        if is_blank(value):
            return None
        text = _bare(value)
        point, comma = _readings(text)
        if point is None and comma is None:
            raise CellError(f"{_shown(value)} is not a number. Write it plainly, as in 1234.5, or leave it blank.")
        if point is None or comma is None or point == comma:
            return comma if point is None else point
        if self._marks is None:
            self._marks = _decimal_marks(self._others())
        if len(self._marks) == 1 and not (whole and "," in text and not comma.is_integer()):
            return point if "." in self._marks else comma
        if whole and not self._marks and "," in text:
            return point
        if whole and not min(point, comma).is_integer() and ("," in text or self._doubt_points):
            return max(point, comma)
        if not self._marks and "." in text and not self._doubt_points:
            return point
        raise CellError(
            f"{_shown(value)} could be {min(point, comma):g} or {max(point, comma):g}, and the file's other numbers "
            "do not tell. Write numbers with a decimal point and no thousands marks, in a file with commas."
        )

    def share(self, value: Any) -> float | None:
        """A number, where 80% is 0.8."""
        if isinstance(value, str) and value.rstrip().endswith("%"):
            number = self.number(value.rstrip()[:-1])
            return None if number is None else float(f"{number / 100:.15g}")
        return self.number(value)

    def verdict(self, value: Any) -> bool | float | None:
        """True or False for a word, 1 or 0; any other number is a score."""
        if isinstance(value, bool):
            return value
        if isinstance(value, str) and (word := value.strip().lower().lstrip("'")) in _VERDICTS:
            return _VERDICTS[word]
        if isinstance(value, str) and not re.search(r"\d", value):
            raise CellError(f"{_shown(value)} is not a verdict. Use true or false, pass or fail, a score, or a blank.")
        return self.share(value)


def _readings(text: str) -> tuple[float | None, float | None]:
    """With a decimal point, and with a decimal comma."""
    return (
        float(text.replace(",", "")) if _POINT.fullmatch(text) else None,
        float(text.replace(".", "").replace(",", ".")) if _COMMA.fullmatch(text) else None,
    )


def _decimal_marks(cells: Iterable[Any]) -> set[str]:
    marks: set[str] = set()
    telling = 0
    for cell in cells:
        if isinstance(cell, str) and ("." in cell or "," in cell):
            point, comma = _readings(_bare(cell).removesuffix("%"))
            if (point is None) != (comma is None):
                marks.add("," if point is None else ".")
                if (telling := telling + 1) > 1000:
                    break
    return marks


class ConfidenceColumn:
    """Reads one column of confidences: 0.8, 80%, or 80 where the whole column is plainly out of 100."""

    def __init__(self, numbers: Numbers, column: Callable[[], Iterable[Any]] = tuple) -> None:
        self._numbers, self._column = numbers, column
        self.scale: int | None = None

    def confidence(self, value: Any) -> float | None:
        if not (number := self._numbers.share(value)):
            return number
        if "%" not in str(value):
            self.scale = self.scale or (1 if number < 1 else self._find_scale())
            number = math.nan if self.scale == 100 and number < 1 else number / self.scale
        if not 0 <= number <= 1:
            raise CellError(
                f"{_shown(value)} is not a confidence on the scale of its column. Write all of them from 0 to 1, "
                "or with a % sign."
            )
        return number

    def _find_scale(self) -> int:
        """Numbers up to 10 may be ratings out of 5 or 10, so only a larger one shows percentages."""
        for cell in self._column():
            try:
                number = None if "%" in str(cell) else self._numbers.number(cell)
            except CellError:
                continue  # it is reported with its row, when that is read
            if number and not 1 <= number <= 10:
                return 100 if number > 10 else 1
        return 1
