"""The numbers in an answer, with their sign, grouping, scale and fractions, in plain text and LaTeX."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from typing import Literal

from surefoot.graders.reading import plain_characters, without_markdown

ARITHMETIC = Context(prec=200, Emax=MAX_EMAX, Emin=MIN_EMIN)  # no answer is long enough to overflow it

_SCALES = {
    "hundred": 2, "k": 3, "thousand": 3, "lakh": 5, "m": 6, "mm": 6, "mn": 6, "million": 6, "crore": 7, "b": 9, "bn": 9,
    "billion": 9, "t": 12, "tn": 12, "trillion": 12, "\u5343": 3, "\u4e07": 4, "\u842c": 4, "\u4ebf": 8, "\u5104": 8,
}  # fmt: skip
CURRENCY = "[$\u00a2-\u00a5\u20a0-\u20bf]"
_IN_OTHER_LANGUAGES = {"millionen": 6, "mio": 6, "millone": 6, "milioni": 6, "milliard": 9, "milliarden": 9, "mrd": 9}
_SCALES |= _IN_OTHER_LANGUAGES
_WORDS = "|".join(["hundred|thousand|lakh|million|crore|billion|trillion", *_IN_OTHER_LANGUAGES])
_MONEY = rf"(?:[A-Z]{{1,2}}\$|{CURRENCY}|(?:USD|EUR|GBP|INR|JPY|CHF|Rs\.?)(?=[ \d]))"
_FIGURE = re.compile(
    rf"""
    (?<![0-9A-Za-z_]) (?<![A-Za-z_]-) (?<![0-9A-Za-z]\.)  # not the tail of an id such as ORD-12 or v1.2
    (?P<sign> (?<![)%])- | (?i:negative)[ ] | (?:^|(?<=is[ ])|(?<=[:=][ ])) (?i:minus)[ ] )?
    (?: (?P<money>{_MONEY}) [ ]? (?P<inner_sign>-)? )?
    (?:
        (?P<continental> [1-9]\d{{0,2}} (?:\.\d{{3}}){{1,20}} ,\d\d? (?![\d,]) )
      | (?P<digits>
          (?: [1-9]\d{{0,2}} (?:[,']\d{{3}}){{1,20}} (?!\d) | [1-9]\d? (?:,\d\d){{1,9}} ,\d{{3}} (?!\d) | \d++ )
          (?:\.\d++)?
          | (?<!\.)\.\d++ )
    )
    (?: [eE](?P<exponent>[-+]?\d{{1,3}})(?!\d) | [ ]?[x\u00d7*\u00b7][ ]?10\^\(?(?P<power>[-+]?\d{{1,3}})(?!\d)\)? )?
    (?P<parts> (?:\.\d+)++ )?  # more dots make a version or an address, which is no number
    (?P<fraction> (?:[ ](?P<over>\d{{1,3}}))? [ ]?/[ ]?(?P<under>[1-9]\d{{0,30}}+) (?![/.]\d) )?
    (?P<scale>
        (?: [kKMB] | bn | (?(money)[ ]?(?i:k|mm?|mn|bn?|tn?)|(?!)) ) \b
      | (?: [ -](?i:{_WORDS})s?\b | [ ](?:mn|bn)\b | [ ]?[\u5343\u4e07\u842c\u4ebf\u5104] ){{1,3}}
    )?
    (?P<percent> [ ]?% )?
    """,
    re.VERBOSE | re.ASCII | re.MULTILINE,
)
_SCALE_WORD = re.compile("[a-z]+|[^ -]")
_GROUPING_SPACE = re.compile(r"(?<=\d)(?:[\u00a0\u2007\u2009\u202f]|\\[,;: ])(?=\d{3}(?!\d))")
_LONG_DASH = re.compile(r"(?<=\S)[\u2014\u2015]|[\u2014\u2015](?!\d)|(?<=[^\W\d][^\W\d]{2})\u2013")
_LATEX = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\{([,.])\}", r"\1"),
        (r"\\!|\\left|\\right|\\displaystyle|\^\{?\\circ\}?", ""),
        (r"(?<![\w)}])-\\[,;: ]", "-"),
        (r"\\[,;: ]|\\q?quad|~", " "),
        (r"(?<=\d)(?=\\(?:text|math|mbox))", " "),  # a unit, and not a variable
        (r"\\(?:text\w{0,4}|math\w{2,4}|mbox|bm|num)\{([^{}]*+)\}", r"\1"),
        (r"(\d)? ?\\[dtc]?frac(?:\{ ?(-?\d++) ?\}|(\d))(?:\{ ?(\d++) ?\}|(\d))", None),
        (r"\\times|\\cdot", "\u00d7"),
        (r"\\pi\b", "\u03c0"),
        (r"\^\{([-+]?\d+)\}", r"^\1"),
        (r"(?<=\S) {2,}", " "),
        (r"- (?=\d+/)|(?<=[{$(=])- (?=\d)|(?<== )- (?=\d)", "-"),
    )
]
_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{")
_WITHDRAWN = re.compile(
    r"\b(?:(?:is|was) (?:wrong|incorrect)|wait|actually)\b[^\d]{0,200}\d", re.I
)  # after the last box
_GSM8K_MARK = re.compile(r"^#### *(?!\d+[.)] )([^A-Za-z\s][^\n]{0,40})\Z", re.MULTILINE)
# What stands right before or after a number that is only a part of some other value.
_IN_EXPRESSION = (
    re.compile(
        r"(?:\\(?:[dtc]?frac|sqrt|binom|log|ln|sin|cos|tan)\b[^ ]*|\\(?:log|ln|sin|cos|tan) "
        r"|(?:sqrt\(|\u221a ?[({]?)|[\d)}]\^[({]?|(?:[\u03c0)}]|\b[a-z])/)\Z"
    ),
    re.compile(r"\^|[ ]?(?:\u03c0|\u221a|\\sqrt|\\[dtc]?frac)|/[\u03c0({\\]"),
)
_IN_UNIT = re.compile(r"[A-Za-z](?:\^[({]?|_\{)\Z")  # the 2 of m^2
# ... and one that may stand alone, or be a part of a sum, a date, a range, a hedge or a bound.
_IN_SEVERAL = (
    re.compile(
        r"(?:\d[-:/,]|[\d)] ?[+*\u00d7\u00f7] ?|[\d)] - |\d,? or |(?<!from )(?<![\d.,$])\d++ to "
        r"|(?i:between) \$?[\d,.]+ and \$?|\d out of |\b(?i:not|(?:more|less|fewer) than) "
        r"|(?:(?<!<)<|[\w)] >|[\u2260\u2264\u2265\u00b1]|\\(?:pm|neq?|[lg]eq?)) ?)\Z"
    ),
    re.compile(r"(?:[-:/,]| ?[+*\u00d7\u00f7] ?| - |,? or | to )\$?\d"),
)
# Two numbers that are as likely one: 7 400, 3:30, and 3,5 before a euro or per cent sign.
_TWO_READINGS = re.compile(
    r"(?<![\d.,:])(?:\d\d?(?: \d{3})+|\d{3}(?: \d{3})* 0\d\d(?: \d{3})*"
    r"|\d++,\d\d?(?= ?[%\u20ac])|\d\d?:(?!00)\d\d)(?!\d)"
)
_STEP = re.compile(r"^[#\s>-]{0,8}(?i:step) \d\d?\b", re.M)
_LIST_ITEM = re.compile(r"^[# \t>]{0,8}\d\d?[.)][ \t]+(?=\S)", re.M)
_DOZENS = re.compile(r"(?<![\w.,/])(?P<count>\d{1,6}(?:\.\d{1,6})?)(?P<marks>[*_`}$]{0,3})[ -]dozens?\b", re.I)
# An amount in brackets where a value stands, and not beside one as an aside. A bare (3) is more likely an option.
_BRACKETED = re.compile(
    rf"""(?P<lead> (?:\A|[:=|]|\b(?:is|was|are|were|of)\b) [\s*_`]{{0,8}} )
    (?P<outside>{_MONEY})? \( (?P<inside>{_MONEY}[ ]?)?
    (?P<amount> (?(outside)\d|(?(inside)\d|\d{{1,3}},\d{{3}})) [\d,.]{{0,40}} (?:[kKMB]|[ ](?:{_WORDS}))? ) \)""",
    re.VERBOSE,
)
_LOSS = re.compile(r"\b(?:loss|lost|deficit|shortfall|decrease|decline|outflow)", re.I)
_CONTEXT = 40


@dataclass(frozen=True)
class Figure:
    value: Decimal  # its exponent keeps the precision that it was written with
    text: str
    percent: bool
    span: tuple[int, int] = field(default=(0, 0), compare=False)
    # "expression": it is a part of another value, as in \sqrt{2}. "several": it may be, as in 10-20.
    within: Literal["expression", "several"] | None = field(default=None, compare=False)


def for_figures(text: str) -> str:
    """A text in plain characters, with LaTeX and Markdown written out and steps unnumbered, for `figures`."""
    text = _LONG_DASH.sub(" \u2022 ", _GROUPING_SPACE.sub(",", text))  # a dash between words is no minus
    text = plain_characters(without_markdown(text))
    text = _STEP.sub("", _LIST_ITEM.sub("", text) if len(_LIST_ITEM.findall(text)) > 1 else text)
    for pattern, replacement in _LATEX if "\\" in text or "{" in text else ():
        text = pattern.sub(_fraction if replacement is None else replacement, text)
    return text


def as_meant(text: str, question: str) -> str:
    """An answer with its dozens multiplied out, and an accountant's brackets as a minus. It comes before `for_figures`.

    The question may ask for dozens, or for the size of a loss, and then the number stands as it is written.
    """

    def multiplied(found: re.Match[str]) -> str:
        return f"{(Decimal(found['count']) * 12).normalize():f}{found['marks']}"

    def negative(found: re.Match[str]) -> str:
        if _LOSS.search(text[max(0, found.start() - _CONTEXT) : found.start()]) or _LOSS.search(question):
            return found[0]
        return f"{found['lead']}-{found['outside'] or ''}{found['inside'] or ''}{found['amount']}"

    text = _BRACKETED.sub(negative, text)
    return _DOZENS.sub(multiplied, text) if question and "dozen" not in question.casefold() else text


def _fraction(found: re.Match[str]) -> str:
    lead = f"{found[1]} " if found[1] else found[0][: found[0].index("\\")]
    return f"{lead}{found[2] or found[3]}/{found[4] or found[5]}"


def figures(text: str, *, fractions: bool = True) -> Iterator[Figure]:
    """The numbers in a text, with a point for decimals. Without `fractions`, 3/4 is two numbers."""
    spaced = {at for found in _TWO_READINGS.finditer(text) for at in range(*found.span())}
    at = 0
    while match := _FIGURE.search(text, at):
        before, at = text[max(0, match.start() - _CONTEXT) : match.start()], match.end()
        if match["parts"] or _IN_UNIT.search(before):
            continue
        digits = (match["continental"] or "").replace(".", "").replace(",", ".") or re.sub("[,']", "", match["digits"])
        value = Decimal(f"{digits}e{match['exponent'] or match['power'] or 0}")
        is_proper = not match["over"] or (digits.isdigit() and int(match["over"]) < int(match["under"]))
        is_whole = not match["fraction"] or (fractions and is_proper and not re.search(r"\d/\Z", before))
        if not is_whole:
            at = match.start("fraction")
        elif match["over"]:
            value = ARITHMETIC.add(value, ARITHMETIC.divide(Decimal(match["over"]), Decimal(match["under"])))
        elif match["under"]:
            value = ARITHMETIC.divide(value, Decimal(match["under"]))
        for word in _SCALE_WORD.findall(match["scale"].lower()) if is_whole and match["scale"] else ():
            value = value.scaleb(_SCALES[word.removesuffix("s")], ARITHMETIC)
        within: Literal["expression", "several"] | None = None
        if _IN_EXPRESSION[0].search(before) or _IN_EXPRESSION[1].match(text, at) or at - 1 in spaced:
            within = "expression"
        elif _IN_SEVERAL[0].search(before) or _IN_SEVERAL[1].match(text, at):
            within = "several"
        value = value.copy_negate() if match["sign"] or match["inner_sign"] else value
        yield Figure(value, text[match.start() : at], is_whole and bool(match["percent"]), (match.start(), at), within)


def marked_answers(text: str) -> list[str]:
    """What a model has marked as its answer: each `\\boxed{...}`, or a last line in GSM8K's form, `#### 12`."""
    found, end = [], 0
    for box in _BOX.finditer(text):
        if box.start() >= end:
            depth, end = 1, len(text)
            for brace in re.compile("[{}]").finditer(text, box.end()):
                if not (depth := depth + (1 if brace[0] == "{" else -1)):
                    end = brace.start()
                    break
            sign = "-" * bool(re.search(r"(?<![\w)}])-\Z", text[max(0, box.start() - 2) : box.start()]))
            scale = re.compile(rf"[$\\) ]{{0,3}} (?i:{_WORDS})\b").match(text, end + 1)
            found.append(sign + text[box.end() : end] + (" " + scale[0].rpartition(" ")[2] if scale else ""))
    if end and _WITHDRAWN.search(text, end):
        return []
    return [*(each for each in found if each.strip()), *_GSM8K_MARK.findall(text.rstrip())]
