"""Errors in the shapes that providers document, and whose fault each is."""

import json

import pytest

from surefoot.errors import ModelError
from surefoot.models.exchange import read_reply
from surefoot.models.failures import embedded_error, seconds_to_wait, status_error
from surefoot.models.wire import WIRES


def gemini_limit(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "22s"}]
    return [{"error": {"code": 429, "message": "You exceeded your current quota", "details": details}}]


def error(**fields):
    return {"error": fields}


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (429, error(code="credit_balance_exhausted"), "quota"),
        (429, error(code="project_spend_limit_exceeded"), "quota"),
        (429, error(type="rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}), "quota"),
        (400, error(message="You have reached your specified workspace API usage limits"), "quota"),
        (400, error(message="Your credit balance is too low to access the API"), "quota"),
        (400, error(message="Invalid content: 'What is my credit balance?'"), "rejected"),
        (429, gemini_limit("GenerateRequestsPerDayPerProjectPerModel-FreeTier"), "quota"),
        (429, gemini_limit("GenerateRequestsPerMinutePerProjectPerModel-FreeTier"), "rate_limit"),
        (402, error(metadata={"limit_source": "openrouter_credits"}), "quota"),
        (402, error(metadata={"limit_source": "openrouter_in_flight_budget"}), "rate_limit"),
        (400, [error(message="Please pass a valid API key")], "access"),
        (400, error(message="acme/big is not a valid model ID"), "access"),
        (404, error(code="DeploymentNotFound"), "access"),
        (404, error(message="Item with id 'rs_1' not found."), "rejected"),
        (403, error(message="Your input was flagged"), "rejected"),
        (400, error(code="content_filter"), "rejected"),
    ],
)
def test_one_status_has_several_meanings(status, body, kind):
    assert status_error(status, json.dumps(body, indent=2).encode(), "acme").kind == kind


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (error(code="context_length_exceeded"), "rejected"),
        (error(code="invalid_prompt"), "rejected"),
        (error(code="image_too_large"), "rejected"),
        (error(type="insufficient_quota", code="insufficient_quota"), "quota"),
        (error(type="billing_error"), "quota"),
        (error(type="authentication_error"), "access"),
        (error(type="overloaded_error"), "server_error"),
        (error(type="invalid_request_error", code="server_error"), "server_error"),
        (error(code="vector_store_timeout"), "server_error"),
        ({"type": "error", "code": "rate_limit_exceeded"}, "rate_limit"),
        (error(code="rate_limit_exceeded") | {"instructions": "Explain our API usage limits"}, "rate_limit"),
        ({"choices": [{"finish_reason": "error", "error": {"code": 502}}]}, "server_error"),
        ({"choices": [{"finish_reason": "insufficient_system_resource"}]}, "server_error"),
    ],
)
def test_an_error_inside_a_successful_response_is_known_by_its_name(body, kind):
    assert embedded_error(body, "acme").kind == kind


def test_half_an_answer_before_a_providers_failure_is_no_reply():
    choice = {"message": {"content": "The ans"}, "finish_reason": "error", "error": {"code": 502, "message": "gone"}}
    with pytest.raises(ModelError, match=r"^acme answered 502: gone$"):
        read_reply(WIRES["chat"], {"choices": [choice]}, "acme")


def test_gemini_gives_its_message_and_its_wait_in_a_list():
    body = json.dumps(gemini_limit("PerMinute")).encode()
    assert str(status_error(429, body, "gemini")) == "gemini answered 429: You exceeded your current quota"
    assert seconds_to_wait({}, body, 1) == 23
    assert seconds_to_wait({"retry-after": "2"}, body, 1) == 2
    assert seconds_to_wait({"retry-after": "3600"}, b"", 1) is None
