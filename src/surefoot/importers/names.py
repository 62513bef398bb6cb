"""Names for agents, and for tasks of which a log gives only the input."""

import hashlib
import re
from typing import Any

from surefoot.records import as_text

_SAMPLING = ("reasoning_effort", "temperature")


def agent_name(agent: str | None, model: str | None, settings: dict[str, Any] | None = None) -> str | None:
    """One scaffold with two models, or two efforts, is two agents. Other settings can hold a key."""
    chosen = [f"{name}={as_text(value)}" for name in _SAMPLING if (value := (settings or {}).get(name)) is not None]
    details = ", ".join([model, *chosen] if model else chosen)
    return f"{agent} ({details})" if agent and details else agent or details or None


def task_named_by(given: Any) -> str:
    """Its first words and a digest of it all, so that the same input makes repeats of one task."""
    text = as_text(given).strip()
    words = "-".join(re.findall(r"\w+", text[:200].lower()))[:32].rstrip("-")
    return f"{words or 'task'}-{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:10]}"
