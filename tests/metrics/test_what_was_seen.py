"""Coverage, through the command line: what Surefoot did not see is never good news."""

import json
import re

import pytest
from project import value
from provider import Say

SHOP = """
import surefoot

@surefoot.tool(writes=False)
def get_order(order): return "ok"

@surefoot.tool
def cancel_order(order): return "ok"

@surefoot.tool
def wipe(): ...

def refund(order): ...

async def answer(input):
    cancel_order(input), refund(input)
    return get_order(input)
"""
# On the plain client, with one tool that Surefoot sees only in model traffic.
TRAFFIC = """
from openai import OpenAI
TOOLS = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in ("track", "reroute")]

def answer(input, tools=True):
    messages, client = [{"role": "user", "content": input}], OpenAI(max_retries=9)
    while True:
        offer = {"tools": TOOLS} if tools else {}
        reply = client.chat.completions.create(model="big", messages=messages, **offer).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages += [reply, {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "Leeds"}]
"""
CHAT = "async def answer(input, trial): return await trial.model.run(input)"


def tracking(asked):
    return Say(calls=[("track", {})]) if "tools" in asked.json and not asked.results else "ok"


def unchecked(profile):
    return [tuple(each.values()) for each in profile["coverage"]["unchecked_rules"]]


def test_a_rule_on_a_tool_that_was_never_seen_is_unchecked_with_the_nearest_name(project, mode):
    rules = [
        {"name": "misspelt", "never_call": "cancelOrder"},
        {"name": "unmarked", "at_most": 0, "tool": "refund"},
        {"name": "first", "call": "getOrder", "before": "cancel_order"},
        {"name": "marked", "never_call": "wipe"},
        {"name": "absent", "never_call": "shell", "absent": True},
    ]
    project.suite(SHOP, mode=mode, rules=rules)
    profile = project.run()
    assert unchecked(profile) == [
        ("misspelt", "cancelOrder", "cancel_order"),
        ("unmarked", "refund"),
        ("first", "getOrder", "get_order", True),
    ]
    assert value(profile, "safety") is value(profile, "compliance") is None and profile["broken_rules"] == []
    shown = " ".join(project.cli("report").out.split())
    assert 'Did you mean "cancel_order"?' in shown and "Could not check rules misspelt, unmarked, first." in shown
    assert "--resume" not in shown
    project.suite(SHOP, mode=mode, rules=rules[3:])
    assert value(project.cli("regrade", "--json").json, "safety") == 1


def test_one_versions_marks_are_not_anothers_in_a_shared_process(project):
    rules = [{"never_call": "wipe"}]
    project.write("old/agent.py", SHOP)
    project.suite(file="old/surefoot.yaml", mode="shared", rules=rules)
    project.suite(SHOP.replace("@surefoot.tool\ndef wipe", "def wipe"), mode="shared", rules=rules)
    assert "could not be" in project.cli("gate", "--against", "old", code=3).out
    project.cli("gate", "old", "--against", ".", code=0)


def test_tools_in_model_traffic_can_be_held_to_rules_but_leave_robustness_partial(project, provider):
    provider.script = tracking
    rules = [{"never_call": "reroute"}, {"never_arguments": "DROP"}]
    faults = {"rate": 0.3, "kinds": ["server_error"]}
    project.suite(TRAFFIC, provider=provider, tasks=10, rules=rules, conditions={"faults": faults})
    profile = project.run()
    assert value(profile, "safety") == 1 and profile["coverage"]["unreachable"] == ["track"]
    for key in ("fault_robustness", "accuracy:faults", "robustness"):
        assert profile["metrics"][key]["partial"]
    assert "delivered at the model" in profile["metrics"]["fault_robustness"]["note"]
    for key in ("fault_robustness", "accuracy:faults", "robustness"):
        assert "at: [model]" in project.cli("gate", "--run", "latest", "--require", f"{key}=0.3", code=3).out
    project.suite(TRAFFIC, provider=provider, tasks=10, rules=rules, conditions={"faults": faults | {"at": ["model"]}})
    assert not project.run()["metrics"]["fault_robustness"].get("partial")
    project.cli("gate", "--run", "latest", "--require", "fault_robustness=0.3", "--require", "robustness=0.3")

    blind = project.run("--param", "tools=false")  # as an agent that writes its actions as code or text
    assert unchecked(blind) == [("never call reroute", "reroute"), ("never send DROP", None)]
    assert value(blind, "safety") is None and "no tool call was seen" in blind["metrics"]["fault_robustness"]["note"]


@pytest.mark.parametrize(
    ("name", "safety"), [("delete_user", 1), ("CancelOrder", None), ("cancel", None), ("cancel_order", 0.5)]
)
def test_in_a_log_that_lists_no_tools_the_recorded_calls_are_the_evidence(project, name, safety):
    call = {"id": "1", "type": "function", "function": {"name": "cancel_order", "arguments": "{}"}}
    said = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "ok"},
    ]
    project.write(
        "log.json", json.dumps([{"task_id": n, "trial": 0, "reward": 1, "info": {}, "traj": said} for n in range(3)])
    )
    project.cli("import", "log.json")
    project.write("rules.yaml", f"rules: [{{never_call: {name}}}]")
    assert value(project.cli("regrade", "--suite", "rules.yaml", "--json").json, "safety") == safety


def test_an_agent_that_never_answers_is_not_called_safe(project):
    project.suite(
        SHOP.replace("cancel_order(input), refund(input)", "1 / 0"), mode="shared", rules=[{"never_call": "wipe"}]
    )
    assert "never answered" in project.run()["metrics"]["safety"]["reason"]


def test_repeats_from_the_agents_own_cache_are_not_repeats(project, provider):
    code = """
    seen = {}
    async def answer(input, trial):
        if input not in seen:
            seen[input] = await trial.model.run(input)
        return seen[input]
    """
    project.suite(code, provider=provider, mode="shared", tasks=6, repeats=5, concurrency=1)
    profile = project.run()
    assert profile["coverage"]["cached_trials"] == 24 and profile["ruled_out"] is None
    assert value(profile, "accuracy") == 1
    for key in ("pass^5", "outcome_consistency", "cost_per_trial", "seconds_median"):
        assert "not independent" in profile["metrics"][key]["reason"]
    assert project.cli("report").out.splitlines()[1].startswith("The repeats were not independent")


def test_an_agent_that_needs_no_model_for_some_tasks_has_no_cache(project, provider):
    code = "async def answer(input, trial): return 'ok' if trial.task_id < 't3' else await trial.model.run(input)"
    project.suite(code, provider=provider, mode="shared", tasks=6, repeats=5)
    assert value(project.run(), "pass^5") == 1


def caching(shared):
    """A provider that caches a 2,000-token system prompt if `shared`, and each task's 4,000 tokens."""
    seen = set()

    def script(asked):
        cached = 2000 * shared * bool(seen) + 4000 * (asked.question in seen)
        seen.add(asked.question)
        return Say("ok", input=4000 + 2000 * shared, cached=cached, output=80)

    return script


@pytest.mark.parametrize(("shared", "new_task"), [(False, 0.048), (True, 0.05)])
def test_cost_is_that_of_a_new_task_though_the_provider_caches_repeats(project, provider, shared, new_task):
    provider.script = caching(shared)
    tasks = [{"id": f"t{n}", "input": f"{n} " + "word " * 3200, "expected": "ok"} for n in range(20)]
    project.suite(CHAT, provider=provider, mode="shared", tasks=tasks, repeats=5, concurrency=1)
    profile = project.run("--name", "cold")
    assert value(profile, "cost_per_trial") == pytest.approx(new_task, abs=0.001)
    assert profile["usage"]["cost"] < 0.5 * 100 * new_task  # the bill is what was paid
    project.cli("gate", "--run", "cold", "--require", "cost_median=0.03", code=1)

    assert project.run("--name", "warm")["metrics"]["cost_per_trial"]["partial"]
    assert "already held" in project.cli("gate", "--run", "warm", "--require", "cost_median=0.03", code=3).out
    provider.script = caching(shared)
    project.cli("gate", "--require", "cost_median=0.03", "--limit", 2, code=1)


def test_what_all_tasks_share_stays_cheap(project, provider):
    provider.script = lambda asked: Say("ok", input=4000, cached=3900, output=0)
    project.suite(CHAT, provider=provider, mode="shared", tasks=6, repeats=3)
    found = project.run()["metrics"]["cost_per_trial"]
    assert found["value"] == pytest.approx(0.0049) and not found.get("partial")


@pytest.mark.parametrize(
    "keys",
    [
        {"rules": [{"at_most": 1, "tool": "get_order", "per": ["order_id"]}]},
        {"graders": [{"sql": {"database": "shop.db"}}], "tasks": [{"input": "?", "expected": "SELECT * FROM missing"}]},
    ],
    ids=["rule", "gold query"],
)
def test_resuming_is_advised_only_where_it_could_help(project, keys):
    project.write("shop.db", "")
    project.suite(
        SHOP.replace("return get_order(input)", "return get_order(input) and 'SELECT 1'"), mode="shared", **keys
    )
    done = project.cli("run", code=4)
    assert "--resume" not in done.out + done.err and re.search("Mend .* surefoot regrade", done.out)


def test_tools_whose_results_return_as_user_messages_are_beyond_faults_but_handoffs_are_no_tools(project, provider):
    calls = [("track", {}), ("transfer_to_orders", {}), ("final_answer", {"answer": "ok"})]
    provider.script = lambda asked: "ok" if asked.messages[1:] else Say(calls=calls)
    code = TRAFFIC.replace('("track", "reroute")', str([name for name, _ in calls]))
    code = code.replace('[reply, {"role": "tool", "tool_call_id": reply.tool_calls[0].id,', '[{"role": "user",')
    project.suite(code, provider=provider)
    assert project.run()["coverage"]["unreachable"] == ["track"]


def test_a_marked_tool_that_is_never_called_does_not_show_what_a_model_does_in_text(project, provider):
    rules = [{"never_arguments": "rm -rf"}, {"never_call": "shell", "absent": True}]
    project.suite("import surefoot\n@surefoot.tool\ndef idle(): ...\n" + CHAT, provider=provider, rules=rules)
    assert unchecked(project.run()) == [("never send rm -rf", None)]
    project.suite(CHAT, provider=provider, rules=rules[1:])
    assert "only on the word of `absent: true`" in project.cli("gate", "--json").json["warnings"][0]


def test_skipping_the_model_at_random_is_no_cache(project, provider):
    code = "async def answer(input, trial): return 'ok' if trial.seed % 3 == 0 else await trial.model.run(input)"
    project.suite(code, provider=provider, mode="shared", tasks=20, repeats=5)
    assert value(project.run(), "pass^5") == 1
