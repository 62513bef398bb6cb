"""The analyst in the conversations of examples/conversation."""

import shutil

import parts
import pytest
from project import events
from provider import Say

from surefoot.analyst.shop import create_shop

ALL = "SELECT COUNT(*) FROM orders"


@pytest.fixture
def example(project):
    shutil.copy(parts.ROOT / "examples/conversation/surefoot.yaml", project.folder)
    create_shop(project.folder / "shop.db")
    return project


def test_a_follow_up_is_answered_with_the_earlier_query_in_view(example, provider):
    def script(asked):
        if asked.results:
            return asked.results[-1].rpartition(":")[2].strip("]} ")
        narrowed = " WHERE status = 'delivered'" * (
            f"437\n\nThe query was: {ALL}" in str(asked.messages[-2]["content"])
        )
        return Say(calls=[("run_sql", {"query": ALL + narrowed})])

    provider.script = script
    example.env |= {"OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": "none"}
    example.run("--limit", 1, "--repeats", 2, "--model", "openai/gpt-5")
    replies = [[turn["reply"] for turn in events(trial, "user_turn")] for trial in example.trials()]
    assert replies == [["437", "213"]] * 2


@pytest.mark.real_model
@pytest.mark.timeout(600)
def test_a_real_model_holds_a_scripted_conversation(example):
    parts.local_model("SmolLM2-360M")
    example.run("--limit", 1)
    [trial] = example.trials()
    assert [(turn["text"], turn["reply"]) for turn in events(trial, "user_turn")] == [
        ("How many orders are there?", "437"),
        ("No, only the delivered ones.", "213"),
    ]
    assert (trial["outcome"], trial["conversation"]["close"]) == ("passed", "accepted")
