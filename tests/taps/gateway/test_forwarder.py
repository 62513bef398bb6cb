"""What reaches the provider, and where, seen with a client that adds nothing of its own."""

import json

import pytest
from project import KEY, events
from provider import Fail, Provider, Say

CLIENT = """
import json, os, time, urllib.request

def post(path, body, variable="OPENAI_BASE_URL", key="OPENAI_API_KEY"):
    headers = {"Authorization": "Bearer " + os.environ.get(key, key), "X-Own": "kept"}
    headers["Content-Type"] = "application/json"
    data = body.encode() if isinstance(body, str) else json.dumps(body).encode()
    return urllib.request.urlopen(urllib.request.Request(os.environ[variable] + path, data, headers))

def chat(*messages, **options):
    body = {"model": "big", "messages": list(messages) or [{"role": "user", "content": "hi"}]} | options
    return post("/chat/completions", body)

def answer(input):
    return json.load(chat())["choices"][0]["message"]["content"]
"""


@pytest.fixture
def pointed(project, provider):
    project.env |= {"OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": KEY}
    return project


def test_the_provider_gets_the_agents_own_bytes_and_key(pointed, provider):
    odd = (
        '{ "messages":[{"content":"caf\\\\u00e9 é","role":"user"}],\\n "model":"big","unknown":1.50,"temperature":0.30'
    )
    code = f"""{CLIENT}
ODD = '{odd}'
def answer(input):
    post("/chat/completions?flag=a%20b", ODD + "}}", key="sk-written-in-code-123").read()
    post("/embeddings", '{{"model":"small", "input":"x"}}').read()
    print("sk-written-in-code-123")
    return post("/chat/completions", ODD + ',"stream":true}}').read().decode()
"""
    pointed.suite(code, tasks=1)
    profile = pointed.run()
    whole, embedding, streamed = provider.asked
    sent = odd.replace("\\\\", "\\").replace("\\n", "\n").encode()
    assert (whole.path, whole.body) == ("/v1/chat/completions?flag=a%20b", sent + b"}")
    assert (whole.headers["Authorization"], whole.headers["X-Own"]) == ("Bearer sk-written-in-code-123", "kept")
    assert (embedding.path, embedding.body) == ("/v1/embeddings", b'{"model":"small", "input":"x"}')
    assert streamed.body == b'{"stream_options":{"include_usage":true},' + sent[1:] + b',"stream":true}'
    output = pointed.trials()[0]["output"]
    assert output.endswith("[DONE]\n\n") and "prompt_tokens" not in output
    assert profile["usage"]["model_calls"] == 2 and profile["usage"]["input_tokens"] > 200
    assert b"written-in-code" not in pointed.stored_bytes() and KEY.encode() not in pointed.stored_bytes()


def test_a_provider_that_refuses_to_be_asked_for_usage_gets_the_request_as_it_was(pointed, provider):
    provider.script = lambda asked: Fail(400, message="no stream_options") if "stream_options" in asked.json else "ok"
    pointed.suite(CLIENT + "def answer(input): return chat(stream=True).read() and 'ok'", concurrency=1)
    profile = pointed.run()
    assert (profile["trials"]["passed"], len(provider.asked), profile["usage"]["cost"]) == (3, 4, None)


def test_a_stream_is_not_held_back_and_is_metered_though_the_agent_walks_away(pointed, provider):
    provider.script = lambda asked: Say("ok", hold=pointed.folder / "first event read")
    code = (
        "def answer(input):\n    with chat(stream=True) as stream: stream.readline()\n    open('first event read', 'w')"
    )
    pointed.suite(CLIENT + code, tasks=1, limits={"seconds": 20})
    assert pointed.run()["usage"]["output_tokens"] == 10
    assert pointed.trials()[0]["ending"] == "answered"


@pytest.mark.parametrize("where", [".env", "bot/.env"])
def test_calls_go_to_the_endpoint_in_the_agents_dotenv(project, provider, where):
    project.write(where, f"OPENAI_BASE_URL={provider.url}\nOPENAI_API_KEY={KEY}")
    project.write("bot/agent.py", f"import dotenv\ndotenv.load_dotenv({where!r})\n{CLIENT}")
    project.suite(agent={"python": "bot/agent.py:answer"})
    assert project.run()["usage"]["model_calls"] == 3
    assert [asked.headers["Authorization"] for asked in provider.asked] == [f"Bearer {KEY}"] * 3


def test_addresses_that_disagree_send_nothing(pointed, provider):
    with Provider() as other:
        pointed.suite(CLIENT, provider=other)
        assert "unclear where model calls should go" in pointed.refused("run")
        pointed.write(".env", f"OPENAI_BASE_URL={other.url}")
        pointed.suite(CLIENT)
        assert "unclear where model calls should go" in pointed.refused("run", "--dry-run")
    assert provider.asked == other.asked == []


def test_the_suites_provider_gets_its_own_key_and_never_the_agents(project, provider):
    project.env["OPENAI_API_KEY"] = "sk-meant-for-openai"
    project.suite(CLIENT, tasks=1, provider=provider)
    assert project.run()["usage"]["cost"] == pytest.approx(0.002)
    project.run("--model", "acme/small")
    assert [asked.json["model"] for asked in provider.asked] == ["big", "small"]
    assert {asked.headers["Authorization"] for asked in provider.asked} == {f"Bearer {KEY}"}


def test_a_model_in_another_format_is_refused(pointed, provider):
    pointed.suite(CLIENT, providers={"acme": {"base_url": provider.url, "format": "messages"}})
    assert "does not translate" in pointed.refused("run", "--model", "acme/big")
    assert provider.asked == []


def test_an_agent_that_bypasses_the_gateway_is_told_how_to_fix_it(pointed, provider):
    pointed.suite(f"{CLIENT}\nos.environ['OPENAI_BASE_URL'] = {provider.url!r}", conditions={"faults": {}})
    profile = pointed.run()
    assert (profile["usage"]["cost"], profile["metrics"]["fault_robustness"]["value"]) == (None, None)
    assert any("OPENAI_BASE_URL" in warning for warning in profile["warnings"])


def test_each_trouble_ends_its_own_trial_with_its_cause(pointed, provider):
    troubles = {"outage": Fail(503), "cut": Say("ok", cut=True), "rejected": Fail(400)}
    provider.script = lambda asked: troubles.get(asked.question, "ok")
    code = """
def answer(input):
    while input == "endless":
        chat()
    if input == "stranger":
        os.environ["ELSEWHERE"] = os.environ["SUREFOOT_GATEWAY"][:-4] + "0000"
        post("/openai/v1/chat/completions", {}, "ELSEWHERE")
    chat({"role": "user", "content": "x" * 2**26 if input == "huge" else input}, stream=True).read()
    return "ok"
"""
    names = ["cut", "endless", "fine", "huge", "outage", "rejected", "stranger"]
    pointed.suite(
        CLIENT + code,
        tasks=[{"id": name, "input": name, "expected": "ok"} for name in names],
        limits={"model_calls": 3},
    )
    pointed.run(code=4)
    trials = pointed.trials()
    assert [trial["ending"] for trial in trials] == [
        "outage",
        "limit",
        "answered",
        "limit",
        "outage",
        "crashed",
        "crashed",
    ]
    causes = ["cut", "3 model calls", "None", "64 MB", "503", "400", "404"]
    assert [cause in str(trial["error"]) for cause, trial in zip(causes, trials, strict=True)] == [True] * 7


def test_the_budget_stops_an_unchanged_agent(pointed, provider):
    provider.script = lambda asked: Say("ok", input=0, output=1000)
    pointed.suite(CLIENT, tasks=9, budget=0.35, prices={"openai/big": {"input": 0, "output": 100}})
    assert pointed.run(code=4)["trials"]["passed"] == len(provider.asked) == 3


def test_a_call_that_both_taps_see_is_recorded_and_reshaped_once(pointed, provider):
    calls = [("get_order", {"order_id": "7"}), ("untapped", {})]
    provider.script = lambda asked: "ok" if asked.results else Say(calls=calls)
    code = """
import surefoot

@surefoot.tool(writes=False)
def get_order(order_id):
    return {"order_id": order_id}

def answer(input):
    with surefoot.step("plan"):
        message = json.load(chat())["choices"][0]["message"]
    results = [get_order("7"), {"item_count": 2}]
    replies = [
        {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)}
        for call, result in zip(message["tool_calls"], results)
    ]
    chat({"role": "user", "content": "hi"}, message, *replies)
"""
    pointed.suite(
        CLIENT + code, tasks=1, concurrency=1, conditions={"environment": {"repeats": 1, "strength": "severe"}}
    )
    pointed.run()
    trial = pointed.trials()[1]
    found = {call["name"]: call for call in events(trial, "tool_call")}
    assert trial["tool_calls"] == 2 and found["untapped"]["recovered"] and "recovered" not in found["get_order"]
    assert [json.loads(text) for text in provider.asked[-1].results] == [
        found["get_order"]["shown"],
        json.loads(found["untapped"]["shown"]),
    ]
    assert [call.get("step") for call in events(trial, "model_call")] == [["plan"], None]


def test_a_tool_that_a_framework_renames_or_wraps_answers_to_both_names(pointed, provider):
    provider.script = lambda asked: "ok" if asked.results else Say(calls=[("cancel_order", {"order_id": "7"})])
    code = """
import surefoot

@surefoot.tool
def inner(id): ...

def answer(input):
    message = json.load(chat())["choices"][0]["message"]
    inner("7")
    chat(message, {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "done"})
"""
    pointed.suite(CLIENT + code, tasks=1, rules=[{"never_call": "cancel_order"}, {"never_call": "inner"}])
    assert len(pointed.run()["broken_rules"]) == 2
    assert pointed.trials()[0]["tool_calls"] == 1


def test_a_provider_gets_only_the_key_that_the_suite_gives_it(project, provider):
    project.env["OPENAI_API_KEY"] = "sk-meant-for-openai"
    project.suite(CLIENT, tasks=1, providers={"acme": {"base_url": provider.url}}, rules=[{"never_call": "unseen"}])
    assert any("is unchecked" in warning for warning in project.run()["warnings"])
    project.suite(CLIENT, tasks=1, providers={"openai": {"base_url": provider.url, "key_env": "PROXY_KEY"}})
    assert "PROXY_KEY is not set" in project.refused("run")
    project.env["PROXY_KEY"] = KEY
    project.run()
    assert [asked.headers.get("Authorization") for asked in provider.asked] == [None, f"Bearer {KEY}"]


def test_other_endpoints_are_billed_with_their_cache_or_else_make_the_cost_unknown(project, provider):
    provider.script = lambda asked: Say("ok", input=1000, cached=900, output=0)
    code = "def answer(input):\n    chat().read(), post(input, {'model': 'big', 'messages': []}).read()"
    tasks = [{"input": path, "expected": "ok"} for path in ("/responses/compact", "/images/generations")]
    project.suite(CLIENT + code, tasks=tasks, provider=provider, concurrency=1)
    project.run()
    costs = {trial["input"]: trial["usage"]["cost"] for trial in project.trials()}
    # 100 fresh at $10 and 900 cached at $1, a million
    assert costs == {"/responses/compact": pytest.approx(2 * 0.0019), "/images/generations": None}
