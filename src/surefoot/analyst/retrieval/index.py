"""Runs one search, from the query to its hits."""

import asyncio
from collections.abc import Iterable
from typing import TYPE_CHECKING

from surefoot import Model
from surefoot.analyst.retrieval import model_steps
from surefoot.analyst.retrieval.chunks import corpus_of
from surefoot.analyst.retrieval.reranking import cross_encoder
from surefoot.analyst.retrieval.types import BY_MODEL, DEFAULTS, Document, Hit, Retrieval

if TYPE_CHECKING:
    from surefoot.analyst.retrieval.ranking import Ranker

_QUERY_CHARACTERS = 4000


class Index:
    """A searchable index. It is built by the first search, from parts that all indexes of the same documents share.

    `about` tells a language model what the documents are, for the levers that use one.
    """

    def __init__(
        self, documents: Iterable[Document], retrieval: Retrieval = DEFAULTS, about: str = "passages of documents"
    ) -> None:
        self.retrieval = retrieval
        self._corpus = corpus_of(documents)
        self._about = about
        self._ranker: Ranker | None = None

    async def search(self, query: str, model: Model | None = None) -> list[Hit]:
        """Up to `top_k` hits, best first, one for a document."""
        levers, query = self.retrieval, query.strip()[:_QUERY_CHARACTERS]
        if not query or not self._corpus.documents:
            return []
        ranker = await self._ready()
        additions = []
        if levers.expand_query == BY_MODEL:
            additions.append(await model_steps.related_words(query, self._about, model))
        if levers.hypothetical:
            additions.append(await model_steps.hypothetical_document(query, self._about, model))
        additions = [text[:_QUERY_CHARACTERS] for text in additions if text.strip()]
        most = max(levers.top_k, levers.rerank_depth if levers.rerank else 0)
        found = await asyncio.to_thread(ranker.rank, query, additions, most)
        if levers.rerank and len(found) > 1:
            passages = [chunk.whole for _, _, chunk in found[: levers.rerank_depth]]
            if levers.rerank == BY_MODEL:
                order = await model_steps.order_by_model(query, passages, model)
            else:
                encoder = await asyncio.to_thread(cross_encoder, levers.rerank)
                order = await asyncio.to_thread(encoder.order, query, passages)
            found[: len(order)] = [found[place] for place in order]
            found = [(id, 1 / rank, chunk) for rank, (id, _, chunk) in enumerate(found, 1)]
        return [Hit(id, score, chunk.text) for id, score, chunk in found[: levers.top_k]]

    async def _ready(self) -> "Ranker":
        ranker = self._ranker = self._ranker or await asyncio.to_thread(self._build)
        while ranker.dense and not ranker.dense.ready:
            await asyncio.to_thread(ranker.dense.embed_more)
        return ranker

    def _build(self) -> "Ranker":
        from surefoot.analyst.retrieval.ranking import Ranker  # NumPy, which an agent that never searches is spared

        return Ranker(self._corpus, self.retrieval)
