"""The search steps that use a language model. A reply that cannot be used does not stop the search."""

import re
from collections.abc import Sequence

from surefoot import InputError, Model

_PASSAGE_CHARACTERS = 600


async def related_words(query: str, about: str, model: Model | None) -> str:
    request = "List up to ten further search words for the query below: synonyms and related terms, and nothing else."
    return await _ask(model, 'expand_query "model"', f"We are searching {about}. {request}\n\nQuery: {query}")


async def hypothetical_document(query: str, about: str, model: Model | None) -> str:
    """HyDE (Gao et al., 2022): a made-up answer is often nearer to the real one than the question is."""
    request = "Write one, in under 80 words, that would answer the query below. Invent details. Write nothing else."
    return await _ask(model, "hypothetical", f"We are searching {about}. {request}\n\nQuery: {query}")


async def order_by_model(query: str, passages: Sequence[str], model: Model | None) -> list[int]:
    """Places in `passages`, best first. Those that the model leaves out follow in the order they had."""
    listed = "\n".join(f"[{n}] {' '.join(text.split())[:_PASSAGE_CHARACTERS]}" for n, text in enumerate(passages, 1))
    request = "Give the numbers of the passages that help to answer the query, most useful first, and nothing else."
    reply = await _ask(model, 'rerank "model"', f"{listed}\n\nQuery: {query}\n\n{request}")
    named = [int(number) - 1 for number in re.findall(r"\b\d{1,6}\b", reply)]
    return [place for place in dict.fromkeys([*named, *range(len(passages))]) if 0 <= place < len(passages)]


async def _ask(model: Model | None, lever: str, prompt: str) -> str:
    if model is None:
        raise InputError(f"{lever} needs a language model. Give the search one, or turn that lever off.")
    return str((await model.chat(prompt)).text)
