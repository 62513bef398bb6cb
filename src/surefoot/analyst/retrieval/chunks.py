"""Documents cut into the passages that are scored."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from surefoot import InputError
from surefoot.analyst.retrieval.support import kept
from surefoot.analyst.retrieval.types import Document

_WORD = re.compile(r"\S{1,40}")  # the limit keeps chunks small in text that has no spaces

_Frozen = tuple[str, str, str, tuple[tuple[str, str], ...], tuple[str, ...]]


@dataclass(frozen=True, eq=False)
class Corpus:
    """A set of documents. Equal documents give the same object, so what is built from it can be cached by identity."""

    documents: list[Document]
    neighbours: list[list[int]]  # links hold both ways


@dataclass(frozen=True)
class Chunk:
    text: str
    title: str = ""
    metadata: str = ""

    @property
    def whole(self) -> str:
        return "\n".join(filter(None, (self.title, self.metadata, self.text)))


@dataclass(frozen=True, eq=False)
class Chunks:
    items: list[Chunk]
    starts: list[int]  # document n has items[starts[n]:starts[n + 1]], and at least one


def corpus_of(documents: Iterable[Document]) -> Corpus:
    return _corpus(
        tuple(
            (d.id, d.text, d.title, tuple((k, str(v)) for k, v in d.metadata.items()), (*d.links,)) for d in documents
        )
    )


@kept(8)
def _corpus(frozen: tuple[_Frozen, ...]) -> Corpus:
    documents = [Document(id, text, title, dict(metadata), links) for id, text, title, metadata, links in frozen]
    places = {document.id: place for place, document in enumerate(documents)}
    if len(places) < len(documents):
        [(repeated, count)] = Counter(document.id for document in documents).most_common(1)
        raise InputError(f"{count} documents have the id {repeated!r}. Give each its own.")
    neighbours: list[set[int]] = [set() for _ in documents]
    for place, document in enumerate(documents):
        for other in {places.get(link, place) for link in document.links} - {place}:
            neighbours[place].add(other)
            neighbours[other].add(place)
    return Corpus(documents, [sorted(near) for near in neighbours])


@kept(32)
def chunks_of(corpus: Corpus, size: int, overlap: int, enrich: bool) -> Chunks:
    items: list[Chunk] = []
    starts = [0]
    for document in corpus.documents:
        added = (document.title, "; ".join(document.metadata.values())) if enrich else ("", "")
        items += [Chunk(text, *added) for text in _cut(document.text, size, overlap)]
        starts.append(len(items))
    return Chunks(items, starts)


def _cut(text: str, size: int, overlap: int) -> Iterator[str]:
    spans = [word.span() for word in _WORD.finditer(text)] or [(0, 0)]
    for first in range(0, max(len(spans) - overlap, 1), size - overlap):
        yield text[spans[first][0] : spans[min(first + size, len(spans)) - 1][1]]
