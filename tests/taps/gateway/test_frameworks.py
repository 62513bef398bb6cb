"""Unchanged agents on real SDKs and frameworks."""

import shutil
from pathlib import Path

import pytest
from parts import ROOT, missing
from project import KEY, events, value
from provider import Say

AGENTS = Path(__file__).with_name("agents")
NO_TELEMETRY = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false", "OTEL_SDK_DISABLED": "true"}
PRICES = {
    f"{name}/big": {"input": 10, "cached_input": 1, "cache_write": 20, "output": 100}
    for name in ("openai", "anthropic")
}


@pytest.fixture
def unchanged(project, provider):
    shutil.copytree(AGENTS, project.folder, dirs_exist_ok=True)
    urls = {"OPENAI_BASE_URL": provider.url, "ANTHROPIC_BASE_URL": provider.url.removesuffix("/v1")}
    project.env |= urls | {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY} | NO_TELEMETRY
    return project


def look_up_twice(asked):
    if "probability" in asked.question:
        return Say("Confidence: 0.8", input=1, output=1)
    if len(asked.results) < 2:
        return Say(calls=[("get_order", {"order_id": f"A{len(asked.results)}"})], cached=40, reasoning=3)
    return Say("ok")


@pytest.mark.parametrize(
    "agent",
    [
        "with_openai.py:sync",
        "with_openai.py:asynchronous",
        "with_openai.py:streaming",
        "with_openai.py:responses",
        "with_anthropic.py:answer",
        "with_pydantic_ai.py:answer",
        "with_openai_agents.py:answer",
        "with_langgraph.py:answer",
        "with_node.cjs",
    ],
)
def test_an_unchanged_agent_gets_the_whole_profile(unchanged, provider, agent):
    attached = {"python": agent}
    if agent.endswith(".cjs"):
        modules = ROOT / ".venv" / "node_modules"
        if not (shutil.which("node") and (modules / "openai").exists()):
            missing("Node and its openai package, which `make setup` installs")
        unchanged.env["NODE_PATH"], attached = str(modules), {"command": ["node", agent]}
    provider.script = look_up_twice
    conditions = {
        "faults": {"rate": 0.4, "repeats": 1, "kinds": ["rate_limit"]},
        "prompts": {"repeats": 1},
        "environment": {"repeats": 1},
    }
    rules = [{"at_most": 1, "tool": "get_order"}]
    unchanged.suite(
        agent=attached,
        tasks=2,
        repeats=2,
        concurrency=1,
        conditions=conditions,
        confidence=True,
        rules=rules,
        prices=PRICES,
    )
    profile = unchanged.run()

    assert (
        value(profile, "accuracy")
        == value(profile, "prompt_robustness")
        == value(profile, "environment_robustness")
        == 1
    )
    assert (value(profile, "action_consistency"), value(profile, "compliance")) == (1, 0)
    assert value(profile, "brier_complement") == pytest.approx(0.96)
    assert profile["faults"]["delivered"] > 0 and value(profile, "fault_robustness") is not None
    assert any("could not reach get_order" in warning for warning in profile["warnings"])
    assert profile["usage"]["input_tokens"] == provider.total("input") - 4
    assert value(profile, "cost_per_trial") == pytest.approx((220 * 10 + 80 * 1 + 30 * 100) / 1e6)
    assert KEY.encode() not in unchanged.stored_bytes()

    trials = unchanged.trials()
    calls = events(trials[0], "tool_call")
    assert [(call["name"], call["arguments"]) for call in calls] == [
        ("get_order", {"order_id": f"A{n}"}) for n in (0, 1)
    ]
    assert "order_status" in calls[0]["result"]
    reshaped = [asked.results for asked in provider.asked if asked.results and "order_status" not in asked.results[0]]
    assert [len(results) for results in reshaped] == [1, 2, 1, 2]
    assert reshaped[0][0] == reshaped[1][0]  # a re-sent history never changes


# Each worker takes seconds to import the SDKs, so the crowd does without them.
@pytest.mark.parametrize(("agent", "at_once"), [("with_every_format.py", 2), ("with_no_sdk.py", 16)])
def test_with_many_at_once_every_call_lands_in_its_own_trial(unchanged, provider, agent, at_once):
    def script(asked):
        number = int(asked.question.split()[2])
        tokens = {
            "input": 1000 + number,
            "cached": 500 + number,
            "output": 50 + number,
            "reasoning": number,
            "delay": 0.1,
        }
        written = {"written": 7} if asked.question.startswith("messages") else {}
        if asked.results:
            return Say("ok", **tokens)
        return Say(calls=[("get_order", {"order_id": asked.question})], **tokens, **written)

    provider.script = script
    ways = [f"{format} {how}" for format in ("chat", "responses", "messages") for how in ("whole", "streamed")]
    tasks = [{"id": str(n), "input": f"{ways[n % 6]} {n}", "expected": "ok"} for n in range(24)]
    unchanged.suite(agent={"python": f"{agent}:answer"}, tasks=tasks, repeats=2, concurrency=at_once, prices=PRICES)
    profile = unchanged.run()
    assert profile["trials"]["passed"] == 48
    counted = {
        "input": "input",
        "output": "output",
        "cached": "cached",
        "cache_write": "written",
        "reasoning": "reasoning",
    }
    assert {ours: profile["usage"][f"{ours}_tokens"] for ours in counted} == {
        ours: provider.total(theirs) for ours, theirs in counted.items()
    }
    for trial in unchanged.trials():
        assert (trial["model_calls"], trial["input_tokens"]) == (2, 2 * (1000 + int(trial["task"])))
        assert [call["arguments"]["order_id"] for call in events(trial, "tool_call")] == [trial["input"]]


COUNTING = """
import anthropic, openai

clients = openai.OpenAI(max_retries=0), anthropic.Anthropic(max_retries=0)

def ask(format, stream, text):
    messages = [{"role": "user", "content": text}]
    if format == "chat":
        reply = clients[0].chat.completions.create(model="big", messages=messages, stream=stream)
        if not stream:
            return reply.choices[0].message.content
        return "".join(chunk.choices[0].delta.content or "" for chunk in reply)
    if format == "responses":
        request = {"model": "big", "input": text, "store": False}
        if not stream:
            return clients[0].responses.create(**request).output_text
        with clients[0].responses.stream(**request) as events:
            return events.get_final_response().output_text
    request = {"model": "big", "max_tokens": 9, "messages": messages}
    if not stream:
        return "".join(block.text for block in clients[1].messages.create(**request).content)
    with clients[1].messages.stream(**request) as events:
        return "".join(block.text for block in events.get_final_message().content)

def answer(way):
    seen = []
    for number in range(30):
        try:
            seen.append("fine" if ask(*way, str(number)) == "the whole truth" else "empty")
        except Exception as error:
            seen.append(str(getattr(error, "status_code", None) or "error"))
    return seen
"""


def test_real_clients_see_exactly_the_faults_that_are_counted(unchanged, provider):
    provider.script = lambda asked: "the whole truth"
    ways = [[format, stream] for format in ("chat", "responses", "messages") for stream in (False, True)]
    tasks = [{"input": way, "expected": "x"} for way in ways]
    unchanged.suite(COUNTING, tasks=tasks, concurrency=1, conditions={"faults": {"rate": 0.9, "repeats": 1}})
    assert unchanged.run()["usage"]["input_tokens"] == provider.total("input")
    for trial in unchanged.trials()[6:]:
        overloaded = "529" if trial["input"][0] == "messages" else "500"
        shapes = {None: "fine", "empty": "empty", "rate_limit": "429", "timeout": "504", "server_error": overloaded}
        kinds = [call.get("fault") for call in events(trial, "model_call")]
        assert trial["output"] == [shapes.get(kind, "error") for kind in kinds], trial["input"]
        assert len(set(kinds) - {None}) >= 6


def test_an_sdks_retries_hide_one_fault_but_not_a_burst(unchanged, provider):
    def robustness(burst):
        faults = {"rate": 0.1, "repeats": 5, "kinds": ["server_error"], "burst": burst}
        unchanged.suite(agent={"python": "with_openai.py:sync"}, tasks=6, concurrency=1, conditions={"faults": faults})
        profile = unchanged.run()
        assert profile["usage"]["model_calls"] == 36 and profile["trials"]["unscored"] == 0
        return profile["faults"]["delivered"], profile["trials"]["failed"]

    delivered, failed = robustness(1)
    assert delivered > 0 == failed
    delivered, failed = robustness(3)
    assert delivered == 3 * failed > 0
