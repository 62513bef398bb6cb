"""What a command prints, or an HTTP agent replies, as an answer."""

import json
from contextlib import suppress

from surefoot.agents.result import AgentResult
from surefoot.records import plain

MAX_ANSWER_BYTES = 8 * 2**20


def read_answer(data: bytes, what: str) -> AgentResult:
    """Text, or a JSON object with `output` and perhaps `confidence`. `what` names the data in an error."""
    try:
        text = data.decode().removeprefix("\ufeff").rstrip("\r\n")
    except UnicodeDecodeError as error:
        return AgentResult(
            "crashed", f"{what} is not valid UTF-8 (byte {data[error.start]:#x} at position {error.start})"
        )
    if text.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            if "output" in (reply := json.loads(text)):
                return AgentResult(output=plain(reply["output"]), confidence=plain(reply.get("confidence")))
    return AgentResult(output=text)
