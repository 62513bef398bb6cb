"""The one reading of an answer that graders share. `records/reasoning.py` has taken the reasoning out before.

Built-in graders read the answer as follows. The stored output never changes, and a transcript shows what was graded
where that differs.

- Reasoning is left out: `<think>`, `<thinking>`, `<thought>`, `<reasoning>`, `<scratchpad>` and `[THINK]` blocks,
  gpt-oss's analysis channel, other makers' tokens, and the thinking parts of a list. A block that never closes leaves
  no answer. A tag that `expected` or the pattern holds is kept.
- Markdown emphasis, code spans, a fence around the answer, Unicode forms, and typographic quotes, hyphens and spaces
  make no difference. Code is left as it is.
- To grade the formatting itself, use `exact` with `verbatim`, or a `regex` that names those characters.

When a release corrects this reading, stored verdicts stay until you `regrade`. `compare` warns if two runs were read
differently. `gate` and `--resume` ask for a `regrade` first if any earlier verdict would change.
"""

import re
import unicodedata
from collections.abc import Iterator

READING = 3  # a run stores this. Raise it when a change here, or in a grader, can change a stored answer's verdict

_MOST_LAYERS = 4

_SUPERSCRIPTS = re.compile("[\u2070\u00b9\u00b2\u00b3\u2074-\u207b]+")
_MIXED_NUMBER = re.compile("(?<=[0-9])(?=[\u00bc-\u00be\u2150-\u215e])")
_PUNCTUATION = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u2032\u02bc", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | dict.fromkeys("\u200b\u2060\ufeff\u00ad\u200e\u200f", "")
    | {"\u2044": "/"}
)
_FENCED = re.compile(r"\A(`{3,}+|~{3,}+)(?:[\w+-]*+[ \t]*+\n)?(.*?)\n?\1\Z", re.S)
_STRUCK = re.compile(r"~~(?=\S)[^~\n]{1,200}~~")
# A span of code, or of emphasis that is not inside a word, as in snake_case or 2*3*4.
_MARKED = re.compile(
    r"""
      (?<!`) (?P<ticks>`{1,2}) (?P<code>[^`\n]{1,2000}+) (?P=ticks) (?!`)
    | (?<![A-Za-z0-9*_\\]) (?P<mark>\*\*|__|\*|_) (?=\S)
      (?P<text> (?: (?![ ](?P=mark)[^\s*_]) . ){1,500}? )  # not past the next opening
      (?<=\S) (?P=mark) (?![A-Za-z0-9*_])
    """,
    re.VERBOSE,
)
_BOLD_IN_A_WORD = re.compile(r"\*\*([^\W\d_]{1,40})\*\*")
# Inside code these are no emphasis, so until the end they are held as characters that Unicode leaves unassigned.
_HIDDEN, _SHOWN = str.maketrans("*_", "\ufdd0\ufdd1"), str.maketrans("\ufdd0\ufdd1", "*_")
_ESCAPED = re.compile(r"\\([$*_#%&.()\[\]-])")


def plain_characters(text: str) -> str:
    """With one form of each letter, quote, hyphen and space. A power or a fraction keeps its meaning."""
    if not text.isascii():
        text = _SUPERSCRIPTS.sub(lambda found: "^" + found[0], text)
        text = _MIXED_NUMBER.sub(" ", text)
        text = unicodedata.normalize("NFKC", text).translate(_PUNCTUATION)
    return text.replace("\r\n", "\n")


def layers(text: str) -> Iterator[str]:
    """The text as it is, and then with each layer of Markdown taken off.

    What is expected may itself look like Markdown, as `__init__` does, so a grader tries them all against it.
    """
    yield (text := _STRUCK.sub("", text).strip() or text.strip())
    if fenced := _FENCED.match(text):
        yield (text := fenced[2].strip())
    for _ in range(_MOST_LAYERS):
        if (
            inner := _MARKED.sub(lambda found: (found["code"] or "").translate(_HIDDEN) or found["text"], text)
        ) == text:
            break
        yield (text := inner).translate(_SHOWN)
    if (rest := _ESCAPED.sub(r"\1", _BOLD_IN_A_WORD.sub(r"\1", text))) != text:
        yield rest.translate(_SHOWN)


def without_markdown(text: str) -> str:
    *_, last = layers(text)
    return last
