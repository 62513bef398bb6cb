"""The reference agent: it answers questions about a database in SQL. It uses only the public API."""

from surefoot.analyst.agent import answer, search

__all__ = ["answer", "search"]
