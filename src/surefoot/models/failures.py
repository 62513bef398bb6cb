"""Classifies a provider's error: whose fault it was, and when to try again.

The kind decides whether a trial fails, is unscored or stops the run, and providers use the same status for all three.
"""

import random
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

import msgspec

from surefoot.errors import ModelError, ModelErrorKind
from surefoot.models.wire.base import MISSHAPEN, Json
from surefoot.records.secrets import head

LONGEST_WAIT = 60.0  # a provider that asks for more is having an outage
FIRST_WAIT = 0.5
_READ_BYTES = 8000

_NO_CREDIT = re.compile(
    r"insufficient_quota|billing_hard_limit|credit_balance_exhausted|(spend|usage)_limit_exceeded"  # OpenAI
    r"|billing_error|credit balance is too low|API usage limits|spend_limit_reached"  # Anthropic
    r'|"quotaId":\s*"\w*PerDay'  # Gemini, whose limits by the minute and by the day have the same message
    r"|free-models-per-day|openrouter_key_limit",
    re.I,
)
_TOO_MUCH_AT_ONCE = "openrouter_in_flight_budget"  # a 402 that passes as calls end
# Gemini, xAI and OpenRouter say these with a 400.
_NO_ACCESS = re.compile(
    r"api key not valid|pass a valid api key|incorrect api key|api_key_invalid|invalid_api_key"
    r"|location is not supported|model_not_found|not a valid model id",
    re.I,
)
_MODERATED = re.compile(r"moderation|flagged|content.?(policy|filter)", re.I)
_NO_SUCH_ITEM = re.compile(r"item with id .* not found", re.I)  # a 404 for one conversation, in the Responses format
# An error inside a successful response has a code or a type in place of a status.
_STATUS_BY_NAME = {
    429: re.compile(rf"rate_limit|too_many_requests|{_NO_CREDIT.pattern}"),
    401: re.compile(r"authentication_error|permission_error"),
    500: re.compile(r"server_error|overloaded"),
    400: re.compile(r"^invalid_|context_length|too_large|policy|content_filter|image|data_residency"),
}
_RETRY_DELAY = re.compile(rb'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')


def status_error(status: int, body: bytes, provider: str) -> ModelError:
    text = body[:_READ_BYTES].decode(errors="replace")
    return ModelError(f"{provider} answered {status}: {_message_in(text)}", _kind(status, text), status)


def embedded_error(body: Json, provider: str) -> ModelError | None:
    """The error that a successful response, or an event of its stream, reports."""
    error = body.get("error") or (body if body.get("type") == "error" else _of_first_choice(body))
    if not error:
        return None
    error = error if isinstance(error, dict) else {"message": error}
    # Only the error is read: the rest may repeat the agent's own prompt.
    return status_error(_status_of(error), msgspec.json.encode({"error": error}), provider)


def _of_first_choice(body: Json) -> object:
    """OpenRouter and DeepSeek report a failure part way through beside the text so far."""
    with suppress(*MISSHAPEN):
        for choice in (body.get("choices") or ())[:1]:
            overloaded = choice.get("finish_reason") == "insufficient_system_resource"
            return choice.get("error") or (overloaded and choice["finish_reason"])
    return None


def _status_of(error: Json) -> int:
    if re.fullmatch(r"[45]\d\d", code := str(error.get("code"))):
        return int(code)
    names = (code, str(error.get("type")))
    return next((status for name in names for status, known in _STATUS_BY_NAME.items() if known.search(name)), 500)


def _kind(status: int, text: str) -> ModelErrorKind:
    if status == 402:
        return "rate_limit" if _TOO_MUCH_AT_ONCE in text else "quota"
    if status in (400, 403, 429) and _NO_CREDIT.search(text):
        return "quota"
    if status == 429:
        return "rate_limit"
    if status in (408, 504):
        return "timeout"
    if status == 409 or status >= 500:
        return "server_error"
    if (status == 403 and _MODERATED.search(text)) or (status == 404 and _NO_SUCH_ITEM.search(text)):
        return "rejected"
    return "access" if status < 400 or status in (401, 403, 404, 405, 407) or _NO_ACCESS.search(text) else "rejected"


def _message_in(text: str) -> str:
    with suppress(*MISSHAPEN, RecursionError):
        body = msgspec.json.decode(text)
        error = (body[0] if isinstance(body, list) else body)["error"]  # Gemini puts it in a list
        text = str(error["message"] if isinstance(error, dict) else error)
    return head(" ".join(text.split()), 400) or "no details"


def seconds_to_wait(headers: Mapping[str, str], body: bytes, failures: int) -> float | None:
    """Until the next try, or None if the provider says not to try again soon."""
    if headers.get("x-should-retry") == "false":
        return None
    asked = _retry_after(headers, body)
    if asked is not None:
        return max(0.0, asked) if asked <= LONGEST_WAIT else None
    return min(8.0, FIRST_WAIT * 2.0 ** (failures - 1)) * random.uniform(0.5, 1)


def _retry_after(headers: Mapping[str, str], body: bytes) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    # Gemini sends no header, and rounds down to whole seconds.
    delay = _RETRY_DELAY.search(body[:_READ_BYTES])
    return float(delay[1]) + 1 if delay else None
