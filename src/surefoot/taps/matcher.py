"""Whether a request is the one that was recorded, apart from what differs every time: clocks, scratch paths and ids."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from msgspec.structs import replace

from surefoot.records import Message

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?(?:Z|[+-]\d\d:?\d\d)?"
_TIMES = (
    rf"\d{{4}}[-/]\d\d[-/]\d\d(?:T{_CLOCK})?",
    r"\d\d?[/.]\d\d?[/.]\d{4}",
    rf"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{{0,6}},? )?(?:{_MONTH}  ?{_DAY}|{_DAY} {_MONTH})\b",
    _CLOCK,
    r"1[7-9]\d{8}(?:\d{3}){0,3}(?:\.\d+)?\b",  # Unix time
    r"(?:\d+\.\d+ ?(?:s|sec|seconds)|\d+(?:\.\d+)? ?ms)\b",
)
_IDS = (
    r"(?:[a-z]+_)?(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=\d*[a-f])[0-9a-f]{16,})\b",
    r"0x[0-9a-f]{8,}\b",
    r"tmp[a-z0-9_]{8}\b",
    r"(?:[a-z]+_)?20\d{6}[-_T]\d{6}",
)
_SCRATCH = r"(?:/[\w.@+-]{1,64}){0,12}?/surefoot-(?:suite-\w{8}|\w{8}/\d+)"
_TOKEN = re.compile(
    rf"(?P<path>{_SCRATCH})|(?P<id>{'|'.join(_IDS)})|(?P<time>{'|'.join(_TIMES)})|(?P<word>\w+(?:\.\d+)?)|\\[nrt]|\W"
)
_DIGIT = re.compile(r"\d")
_SHORTEST_ID = 6
_CUE_TOKENS = 6
KINDS = {"time": "times", "path": "scratch paths", "id": "ids"}


class _Token(NamedTuple):
    text: str
    kind: str | None  # None for punctuation and space


@lru_cache(maxsize=256)
def _tokens(text: str) -> list[_Token]:
    return [_Token(found[0], found.lastgroup) for found in _TOKEN.finditer(text)]


def _cue(tokens: list[_Token], at: int) -> str:
    """What comes before a token, by which the same place is known in other messages."""
    before = tokens[max(0, at - _CUE_TOKENS) : at]
    return "".join("#" if kind in KINDS or _DIGIT.search(text) else text for text, kind in before)


def _could_be_noise(old: str, new: str) -> bool:
    return bool(_DIGIT.search(old) and _DIGIT.search(new)) or len(old) == len(new) >= _SHORTEST_ID


def texts(message: Message) -> list[str]:
    """What a model reads of a message. The ids of calls are left out, since frameworks make up their own."""
    return [message.text, *(f"{call.name} {call.arguments}" for call in message.tool_requests)]


class RequestMatcher:
    """One replay's comparisons. `cues` mark further places that are known to vary."""

    def __init__(self, cues: Iterable[str] = ()) -> None:
        self.ignored: dict[str, None] = {}  # the kinds and the cues under which a difference was let pass
        self._cues = frozenset(cues)
        self._renamed: dict[str, str] = {}
        self._alike: set[tuple[str, str]] = set()

    def same(self, recorded: Sequence[Message], asked: Sequence[Message]) -> bool:
        return len(recorded) == len(asked) and all(map(self.same_message, recorded, asked))

    def same_message(self, old: Message, new: Message) -> bool:
        if (old.role, len(old.tool_requests)) != (new.role, len(new.tool_requests)):
            return False
        return all(self.parting(a, b) is None for a, b in zip(texts(old), texts(new), strict=True))

    def parting(self, old: str, new: str) -> tuple[int, int] | None:
        """Where in each text the first real difference begins."""
        if old == new or (old, new) in self._alike:
            return None
        ours, theirs, renamed, ignored = _tokens(old), _tokens(new), {}, []
        for at, (a, b) in enumerate(zip_longest(ours, theirs, fillvalue=_Token("", None))):
            if b.text in (a.text, self._renamed.get(a.text)):
                continue
            if a.kind == b.kind and a.kind in KINDS:
                ignored.append(KINDS[a.kind])
            elif _could_be_noise(a.text, b.text) and (cue := _cue(ours, at)) in self._cues:
                ignored.append(f"what follows `{cue.strip()}`" if cue.strip() else "a message's first word")
            else:
                return sum(len(token.text) for token in ours[:at]), sum(len(token.text) for token in theirs[:at])
            if a.kind != "time" and len(a.text) >= _SHORTEST_ID:
                renamed[a.text] = b.text
        self._renamed |= renamed
        self.ignored |= dict.fromkeys(ignored)
        self._alike.add((old, new))
        return None

    def updated(self, reply: Message) -> Message:
        """A recorded reply that names this replay's paths and ids, so that a tool can find what it is sent to."""

        def rename(text: str) -> str:
            if not any(old in text for old in self._renamed):
                return text
            return "".join(self._renamed.get(token.text, token.text) for token in _tokens(text))

        calls = tuple(replace(call, arguments=rename(call.arguments)) for call in reply.tool_requests)
        return replace(reply, text=rename(reply.text), tool_requests=calls)


def varying(recorded: Sequence[Message], one: Sequence[Message], other: Sequence[Message]) -> Iterator[str]:
    """The cues of the places at which the record and two replays of it hold three different values."""
    for versions in zip(*([text for m in side for text in texts(m)] for side in (recorded, one, other)), strict=False):
        if len(set(versions)) < len(versions):
            continue
        ours, *theirs = map(_tokens, versions)
        for at, (old, a, b) in enumerate(zip(ours, *theirs, strict=False)):
            if len(values := {old.text, a.text, b.text}) == 1 or (old.kind == a.kind == b.kind and old.kind in KINDS):
                continue
            if not all(_could_be_noise(old.text, value) for value in values):
                break  # the rest no longer lines up
            if len(values) == len(versions):
                yield _cue(ours, at)
