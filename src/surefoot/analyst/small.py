"""Support for small local models: a grammar that constrains their replies, and a confidence read from their tokens."""

import math
from typing import Any

from surefoot.analyst.interface import Interface

# One statement, with no long run of digits: a small model that starts on one goes on until its tokens run out.
_SELECT = r'"SELECT " ([0-9]{0,10} [^\n;0-9])* [0-9]{0,10} ";"?'
_LINE = r"[^\n]+"
_QUERIES = 2  # a small model that has failed twice goes on repeating itself
_LOOKS = 2


def grammar(interface: Interface, since_question: list[str]) -> str:
    """A look at the catalogue if it may, then a query until one gives a result or tries run out, then the answer."""
    querying = "write_sql" if "write_sql" in (interface.tools or ()) else "run_sql"
    calls = zip(since_question[0::2], since_question[1::2], strict=False)
    outcomes = [outcome for call, outcome in calls if call.startswith(f"{interface.name(querying)}:")]
    if len(outcomes) >= _QUERIES or any(text.startswith("result:") for text in outcomes):
        return f'root ::= "answer: " {_LINE}'
    forms = {querying: _SELECT if querying == "run_sql" else _LINE}
    if len(since_question) // 2 - len(outcomes) < _LOOKS:
        forms |= {tool: _LINE for tool in ("search_catalogue", "describe_table") if tool in (interface.tools or ())}
    if interface.schema == "search" and not since_question and "search_catalogue" in forms:
        forms = {"search_catalogue": _LINE}
    return "root ::= " + " | ".join(f'"{interface.name(tool)}: " {form}' for tool, form in forms.items())


def probability(replies: list[Any]) -> float | None:
    """The geometric mean probability of the tokens of these replies, if the provider gives them.

    It says how sure the model was of its words. It is not fitted to outcomes, so calibration is a real finding.
    """
    try:
        logprobs = [token["logprob"] for reply in replies for token in reply["choices"][0]["logprobs"]["content"]]
        return min(1.0, math.exp(sum(logprobs) / len(logprobs))) if logprobs else None
    except (LookupError, TypeError):
        return None
