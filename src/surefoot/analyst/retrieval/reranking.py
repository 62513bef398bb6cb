"""A cross-encoder reads the query and a passage together: slower than an embedding, and often a better judge."""

import threading
from collections.abc import Sequence

from surefoot import InputError
from surefoot.analyst.retrieval.support import first_line, kept, library

_MOST_KEPT = 200_000


class CrossEncoder:
    def __init__(self, name: str) -> None:
        load = library("sentence_transformers", install="sentence-transformers").CrossEncoder
        try:
            self._model = load(name)
        except Exception as error:  # the hub's client and each model's loader have errors of their own
            raise InputError(
                f'Could not load the reranker "{name}" ({first_line(error)}). Name a cross-encoder, such as '
                'cross-encoder/ms-marco-MiniLM-L6-v2, or "model" for the language model.'
            ) from error
        self._scores: dict[tuple[str, str], float] = {}  # a search over levers meets the same pairs again and again
        self._lock = threading.Lock()

    def order(self, query: str, passages: Sequence[str]) -> list[int]:
        pairs = [(query, passage) for passage in passages]
        with self._lock:
            if len(self._scores) > _MOST_KEPT:
                self._scores.clear()
            if new := [pair for pair in pairs if pair not in self._scores]:
                self._scores.update(zip(new, self._model.predict(new, show_progress_bar=False).tolist(), strict=True))
            return sorted(range(len(pairs)), key=lambda place: -self._scores[pairs[place]])


cross_encoder = kept(2)(CrossEncoder)
