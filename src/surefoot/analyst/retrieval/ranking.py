"""From a query to documents in order: score chunks, feed back, take each document's best, and follow links."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from surefoot.analyst.retrieval.chunks import Chunk, Corpus, chunks_of
from surefoot.analyst.retrieval.dense import dense_of
from surefoot.analyst.retrieval.embedding import Vectors, unit
from surefoot.analyst.retrieval.lexical import lexical_of
from surefoot.analyst.retrieval.support import kept
from surefoot.analyst.retrieval.types import Retrieval
from surefoot.analyst.retrieval.words import terms

Scores = NDArray[np.float64]

_FEEDBACK_CHUNKS = 5
_ADDED_WEIGHT = 0.5  # of each addition to a query, against 1 for the user's own words
_LINKING_DOCUMENTS = 10


class Ranker:
    """Ranks documents. Each part is cached by the parameters that shape it, so changing one rebuilds little."""

    def __init__(self, corpus: Corpus, levers: Retrieval) -> None:
        self._corpus, self._levers = corpus, levers
        self._chunks = chunks_of(corpus, levers.chunk_size, levers.chunk_overlap, levers.enrich)
        self._starts = np.array(self._chunks.starts)
        self._titles = _titles(corpus, levers.stem) if levers.enrich and levers.title_bonus else {}
        self._lexical = lexical_of(self._chunks, levers) if levers.method != "dense" else None
        self.dense = dense_of(self._chunks, levers) if levers.method != "bm25" else None

    def rank(self, query: str, additions: Sequence[str], most: int) -> list[tuple[str, float, Chunk]]:
        weights: dict[str, float] = dict(Counter(terms(query, self._levers.stem)))
        named = self._named(set(weights))
        own = sum(weights.values()) or 1
        for addition in additions:
            added = Counter(terms(addition, self._levers.stem))
            _add(weights, {term: count / added.total() for term, count in added.items()}, own)
        vector = self._vector(query, [[addition] for addition in additions])
        scores = self._scores(weights, vector, most)
        if self._levers.expand_query == "feedback" and (best := _best(scores, _FEEDBACK_CHUNKS)):
            if self._lexical:
                _add(weights, self._lexical.telling_terms(best), own)
            groups = [*([addition] for addition in additions), [self._chunks.items[chunk].whole for chunk in best]]
            scores = self._scores(weights, self._vector(query, groups), most)
        totals = np.maximum.reduceat(scores, self._starts[:-1])
        totals[named] += self._levers.title_bonus
        totals = self._with_links(totals)
        found = []
        for place in _best(totals, most):
            start, end = self._chunks.starts[place : place + 2]
            chunk = self._chunks.items[start + int(scores[start:end].argmax())]
            found.append((self._corpus.documents[place].id, float(totals[place]), chunk))
        return found

    def _named(self, asked: set[str]) -> list[int]:
        """Documents whose whole title is in the query. Else `orders` is lost among `order_notes` and its like."""
        return [place for term in asked for place, title in self._titles.get(term, ()) if title <= asked]

    def _vector(self, query: str, groups: Sequence[Sequence[str]]) -> Vectors | None:
        if self.dense is None:
            return None
        embed = self.dense.embedder.embed
        return unit(embed([query])[0] + _ADDED_WEIGHT * sum(embed(group).mean(axis=0) for group in groups))

    def _scores(self, weights: dict[str, float], vector: Vectors | None, most: int) -> Scores:
        """Each method's scores as shares of its best. Unlike ranks, these tell a clear winner from a near tie."""
        share = {"bm25": 0, "dense": 1, "hybrid": self._levers.dense_weight}[self._levers.method]
        total = np.zeros(len(self._chunks.items))
        if self._lexical:
            total += (1 - share) * _scaled(self._lexical.scores(weights))
        if self.dense and vector is not None:
            total += share * _scaled(self.dense.scores(vector, most))
        return total

    def _with_links(self, scores: Scores) -> Scores:
        """A document gains from its two best neighbours, so a bridge between two matches is found too."""
        gains: dict[int, list[float]] = {}
        for place in _best(scores, _LINKING_DOCUMENTS):
            for neighbour in self._corpus.neighbours[place]:
                gains.setdefault(neighbour, []).append(scores[place])
        totals = scores.copy()
        for place, offered in gains.items():
            totals[place] += self._levers.link_weight * sum(offered[:2]) / 2
        return totals


@kept(16)
def _titles(corpus: Corpus, stem: bool) -> dict[str, list[tuple[int, set[str]]]]:
    """The terms of each title, filed under one of them."""
    filed: dict[str, list[tuple[int, set[str]]]] = {}
    for place, document in enumerate(corpus.documents):
        if title := set(terms(document.title, stem)):
            filed.setdefault(max(title), []).append((place, title))
    return filed


def _add(weights: dict[str, float], shares: dict[str, float], own: float) -> None:
    for term, share in shares.items():
        weights[term] = weights.get(term, 0) + _ADDED_WEIGHT * own * share


def _scaled(scores: Scores) -> Scores:
    return scores / (float(scores.max()) or 1)


def _best(scores: Scores, most: int) -> list[int]:
    """Places of the highest scores above 0. Ties keep the order of the documents."""
    floor = np.partition(scores, -most)[-most] if most < len(scores) else 0
    places = np.flatnonzero((scores >= floor) & (scores > 0))
    return [int(place) for place in places[np.argsort(-scores[places], kind="stable")[:most]]]
