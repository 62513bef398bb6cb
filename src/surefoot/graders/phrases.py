"""Whether an answer names a phrase or a number, and whether it plainly denies it."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from typing import Any

from surefoot.graders.answers import as_number
from surefoot.graders.figures import CURRENCY, Figure, as_meant, figures, for_figures
from surefoot.graders.reading import layers, plain_characters
from surefoot.records import as_text

_SPACED = r"[^\W\u0e00-\u0eff\u2e80-\ud7ff]"  # a letter or digit of a script that marks the ends of its words
_OPPOSITES = r"(?<!\bnon-)(?<!\bnon )(?<!\bun-)(?<!\banti-)(?<!\bnot-)(?<!\bno-)"
_SCALED = r"(?![ -](?:hundred|thousand|million|billion|trillion)\b)"
_VERSION = re.compile(
    r"(?:\b(?:version|release|python|java|node|ruby|perl|php|go|rust|ubuntu|ios|macos"
    r"|section|chapter|clause|rule)|\u00a7) ?\Z",
    re.I,
)
_NEGATION = (
    r"(?:\b(?:not(?! only)|never|no(?! (?:problem|worries|doubt))|none|nothing|nobody|neither|nor|cannot|unable"
    r"|failed to|rather than|instead of|yet to|rule out|eliminate|anything but|except)\b|n't)"
)
_CLAUSE_END = re.compile(
    r"[.,;:!?\n|(\u2022]| - |\b(?:but|and|because|since|so|however|though|although|which|while)\b", re.I
)
_DENIAL = re.compile(_NEGATION, re.I)
# ... and a list that one negation governs, or a box that is not ticked.
_DENIED_BEFORE = re.compile(
    rf"(?:{_NEGATION} (?:been )?(?:[\w-]+, ){{1,3}}(?:[\w-]+ )?(?:n?or )|\[ \] |\bwithout |anything but )\Z", re.I
)
_DENIED_AFTER = re.compile(
    r"[\"'] ?: ?false|[ *]{0,3}[:|?][ *]{0,3}(?:(?:no|false|not yet)\b(?! \w)|[\u274c\u2717\u2718])", re.I
)
_ASKS_FOR_A_STATE = re.compile(
    r"\b(?:status|where(?: is| are|'s))\b|(?:\A|[.,!?] )(?:has|have|was|were|did)\b[^.!?]{0,200}\?", re.I
)
_PROMISE = re.compile(
    r"(?:\bwill|'ll|\b(?:going|about|due|expected|scheduled|waiting|ready) to) (?:\w+ )?(?:be|get) (?:\w+ly )?\Z", re.I
)
_PARTICIPLE = re.compile(r"(?:\w+ed|sent|paid|done)\b", re.I)
_CONTEXT = 100


def places_of(phrase: str, text: str) -> Iterator[int]:
    """Where a phrase is in a text, and not merely as part of a longer word or number, or of its opposite."""
    if not phrase or phrase not in text:
        return
    before = f"(?<!{_SPACED}){_OPPOSITES}" if re.match(_SPACED, phrase[:1]) else ""
    after = rf"(?!{_SPACED}|'t\b|\+\+|-(?:free|less)\b)" if re.match(_SPACED, phrase[-1:]) else ""
    if phrase[:1].isdigit() or re.match(CURRENCY, phrase):
        before += r"(?<!\d[.,])(?<!(?<!\w)[-\u2212.])"
    if phrase[-1:].isdigit():
        after += rf"(?!\.\d|,\d{{3}}){_SCALED}"
    elif len(phrase) == 1:
        after += "(?![+#])"
    yield from (found.start() for found in re.finditer(before + re.escape(phrase) + after, text))


def has_phrase(text: str, phrase: str) -> bool:
    return next(places_of(phrase, text), None) is not None


def is_denied(text: str, start: int, end: int) -> bool:
    """Whether this part follows a negation in its own clause, or is a label whose value is no."""
    before = text[max(0, start - _CONTEXT) : start]
    clause = _CLAUSE_END.split(before.removesuffix("("))[-1]
    return bool(_DENIAL.search(clause) or _DENIED_BEFORE.search(before) or _DENIED_AFTER.match(text, end))


def _affirmed(phrase: str, text: str, of_now: bool = False) -> list[bool]:
    """`of_now` is for a question about how things stand, which "will be delivered" does not answer with "delivered"."""

    def is_affirmed(start: int, end: int) -> bool:
        if of_now and _PARTICIPLE.match(phrase) and _PROMISE.search(text[max(0, start - _CONTEXT) : start]):
            return False
        is_a_determiner = (
            phrase.casefold() == "no" and start and re.match(r" \w", text[end : end + 2])
        )  # "I have no idea"
        return not (is_a_determiner or is_denied(text, start, end))

    return [is_affirmed(at, at + len(phrase)) for at in places_of(phrase, text.replace("\n", " "))]


class Mentions:
    """One answer, ready to be searched."""

    def __init__(self, answer: str, ignore_case: bool, question: str | None = None) -> None:
        self._answer, self._question = answer, question
        self._of_now = bool(_ASKS_FOR_A_STATE.search(plain_characters(question or "")))
        self._ignore_case = ignore_case

    def __call__(self, wanted: Any) -> list[bool]:
        """For each time that the answer names it, whether it is affirmed."""
        if (number := as_number(wanted)) is not None:
            return self._of_number(number, None)
        phrase = self._flat(as_text(wanted)).replace("\n", " ")
        as_figures = list(figures(whole := for_figures(as_text(wanted))))
        if len(as_figures) == 1 and as_figures[0].text == whole and not re.match(r"0\d|.*[\d.][eE]", whole):
            # A cell's number is text. It may also be a part of an id, as 1001 is of A-1001.
            if found := self._of_number(as_figures[0].value, as_figures[0]):
                return found
            return _affirmed(phrase, self._rest)
        # Only the plainest form counts, as Markdown can hide a "non-" or a "not", unless the phrase has such marks.
        forms = self._forms if re.search(r"[*_`~\\]", phrase) else self._forms[-1:]
        return next(filter(None, (_affirmed(phrase, text, self._of_now) for text in reversed(forms))), [])

    def _of_number(self, number: Decimal, written: Figure | None) -> list[bool]:
        def fits(found: Figure) -> bool:
            if found.value != number or found.within == "expression" or re.match(r"0\d", found.text):
                return False
            if written is None or found.text == written.text:
                return True
            before = self._numeric[max(0, found.span[0] - _CONTEXT) : found.span[0]]
            is_version = _VERSION.search(before)  # 3.10 is not 3.1
            has_units = all(sign in self._numeric for sign in re.findall(f"{CURRENCY}|[A-Z]{{3}}", written.text))
            return has_units and not is_version and found.percent >= written.percent

        return [not is_denied(self._numeric, *found.span) for found in self._figures if fits(found)]

    def _flat(self, text: str) -> str:
        """Each run of space is one character: a line's end, which ends a clause, or else a space."""
        text = "\n".join(filter(None, (" ".join(line.split()) for line in plain_characters(text).splitlines())))
        return text.casefold() if self._ignore_case else text

    @cached_property
    def _forms(self) -> list[str]:
        return [self._flat(form) for form in layers(self._answer)]

    @cached_property
    def _numeric(self) -> str:
        return for_figures(self._answer if self._question is None else as_meant(self._answer, self._question))

    @cached_property
    def _figures(self) -> list[Figure]:
        return list(figures(self._numeric))

    @cached_property
    def _rest(self) -> str:
        """What is left when the numbers are taken out."""
        edges = [0, *(edge for found in self._figures for edge in found.span), len(self._numeric)]
        return self._flat(" | ".join(self._numeric[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True)))
