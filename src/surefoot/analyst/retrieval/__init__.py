"""Search over documents, with every design choice a parameter. It knows nothing of the database being asked about."""

from surefoot.analyst.retrieval.index import Index
from surefoot.analyst.retrieval.types import Document, Hit, Retrieval

__all__ = ["Document", "Hit", "Index", "Retrieval"]
