"""Search by meaning: the chunks whose vectors are nearest to the query's. It is exact, wherever they are held."""

import threading
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from surefoot.analyst.retrieval.chunks import Chunks
from surefoot.analyst.retrieval.embedding import Embedder, Vectors, embedder_of
from surefoot.analyst.retrieval.postgres import InPostgres, store_url
from surefoot.analyst.retrieval.support import Progress, kept
from surefoot.analyst.retrieval.types import Retrieval

_BATCH = 64
_CANDIDATES = 1000


class InMemory:
    """Holds the vectors of one list of texts by their places in it, as `InPostgres` does."""

    def __init__(self, count: int) -> None:
        self._rows = np.zeros((count, 0), np.float32)

    def missing(self) -> list[int]:
        return list(range(len(self._rows)))

    def add(self, places: Sequence[int], vectors: Vectors) -> None:
        if not self._rows.size:
            self._rows = np.zeros((len(self._rows), vectors.shape[1]), np.float32)
        self._rows[places] = vectors

    def nearest(self, query: Vectors, most: int) -> tuple[NDArray[np.intp], Vectors]:
        cosines = self._rows @ query
        places = np.argsort(-cosines)[:most]
        return places, cosines[places]


class Dense:
    def __init__(self, chunks: Chunks, embedder: Embedder, url: str | None) -> None:
        self.embedder = embedder
        # Texts of like length are embedded together, since a batch is padded to its longest.
        self._texts = sorted({chunk.whole for chunk in chunks.items} - {""}, key=lambda text: (len(text), text))
        places = {text: place for place, text in enumerate(self._texts)}
        self._places = np.array([places.get(chunk.whole, len(places)) for chunk in chunks.items], np.intp)
        self._store = InPostgres(url, [*map(embedder.key, self._texts)]) if url else InMemory(len(places))
        self._waiting = self._store.missing()
        self._progress = Progress("Embedding passages", len(self._texts))
        self._lock = threading.Lock()

    @property
    def ready(self) -> bool:
        return not self._waiting

    def embed_more(self) -> None:
        """One batch, so that the caller can be cancelled between two."""
        with self._lock:
            if batch := self._waiting[:_BATCH]:
                self._store.add(batch, self.embedder.embed([self._texts[place] for place in batch]))
                del self._waiting[:_BATCH]
                self._progress.reached(len(self._texts) - len(self._waiting))

    def scores(self, query: Vectors, wanted: int) -> NDArray[np.float64]:
        """One for each chunk: how far its cosine is above that of the last candidate, and 0 past that one."""
        scores = np.zeros(len(self._texts) + 1)  # the last is for empty chunks
        if self._texts:
            places, cosines = self._store.nearest(query, max(_CANDIDATES, 10 * wanted))
            scores[places] = cosines - cosines.min() + 1e-6
        return scores[self._places]


def dense_of(chunks: Chunks, levers: Retrieval) -> Dense:
    url = store_url(levers.vector_store) if levers.vector_store else None
    return _dense(chunks, embedder_of(levers.embedding_model), url)


_dense = kept(32)(Dense)
