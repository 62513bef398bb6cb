"""Conversations, groups of failures and tasks, from a real exporter's traces, through the pages."""

import json
import sqlite3
import time
from contextlib import closing

import openai
import pytest
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.semconv._incubating.attributes.gen_ai_attributes import GEN_AI_CONVERSATION_ID
from opentelemetry.trace import NonRecordingSpan, SpanContext, StatusCode, TraceFlags, set_span_in_context
from playwright.sync_api import expect
from project import KEY, until
from provider import Say

MARKUP = "<img src=x onerror=alert(1)>"
EMAIL = r"[\w.+-]+@[\w-]+\.[\w.]+"


class Shop:
    """A traced agent. Its traces begin at the second that is given, in any order."""

    def __init__(self, server, service="shop"):
        self.server, self.service, self.sent, self.outcomes = server, service, 0, []
        self.provider = TracerProvider(resource=Resource.create({"service.name": service}), shutdown_on_exit=False)
        exporter = OTLPSpanExporter(endpoint=f"{server.url}/v1/traces")
        self.provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=10_000))
        self.began = time.time_ns() - 900 * 10**9

    def trace(self, asked, at=None, *, tool=None, tool_error=None, error=None, seconds=1, cost=None, why=None, **more):
        tracer, start = self.provider.get_tracer("agent"), self.began + (self.sent if at is None else at) * 10**9
        said = {"input.value": asked, "output.value": f"Re: {asked}"} if asked else {}
        root = tracer.start_span(
            "agent",
            None,
            attributes={"gen_ai.operation.name": "invoke_agent"} | said | more.get("named", {}),
            start_time=start,
        )
        inside = set_span_in_context(root)
        if tool:
            call = tracer.start_span(
                "tool", inside, attributes={"gen_ai.tool.name": tool, "output.value": "ok"}, start_time=start
            )
            if tool_error:
                call.set_status(StatusCode.ERROR, tool_error)
            call.end(start + 1000)
        if cost is not None:
            used = {"request.model": "own", "usage.input_tokens": 9, "usage.output_tokens": 9}
            used |= {} if cost == "unknown" else {"usage.cost": cost}
            tracer.start_span(
                "chat", inside, attributes={f"gen_ai.{k}": v for k, v in used.items()}, start_time=start
            ).end(start + 1000)
        if error:
            root.set_status(StatusCode.ERROR, error)
        root.end(start + int(seconds * 10**9))
        self.sent += 1
        id = f"{root.get_span_context().trace_id:032x}"
        if why is not None:
            self.outcomes.append({"trace": id, "passed": not why, "reason": why})
        return id

    def overview(self):
        return self.server.request(f"/v1/monitor?service={self.service}&period=day").json

    def counted(self):
        assert self.server.request("/v1/outcomes", self.outcomes).status == 200
        assert self.provider.force_flush()
        until(lambda: self.overview().get("traces") == self.sent)
        return self.overview()


def configured(project, **keys):
    return "--config", project.write("monitor.yaml", json.dumps({"settle": 0} | keys))


def saved(project):
    return [json.loads(line) for line in project.lines(".surefoot/production-tasks.jsonl")]


def test_a_conversation_is_read_in_order_and_its_failure_becomes_a_task_with_its_turns(project, served, page):
    server = served(*configured(project))
    shop, named = Shop(server), {"session.id": f"chat {MARKUP}"}
    turns = [f"Where is order 7? {MARKUP}", "Cancel it.", "Yes.", "Bye."]
    for at in (2, 0, 3, 1):
        shop.trace(turns[at], at, named=named, why="it was not cancelled" if at == 2 else "")
    shop.trace("Somebody else", 1, named={"session.id": "other"})
    other = Shop(server, "bank")
    other.trace("Another service", 1, named=named)
    other.counted()
    found = shop.counted()
    assert (found["traces"], found["metrics"]["pass_rate"]["value"]) == (5, 3 / 4)

    page.goto(f"{server.url}/monitor?service=shop")
    page.get_by_role("link", name="Conversations").click()
    expect(page.locator("h1")).to_have_text("2 conversations")
    expect(page.locator("li", has_text="4 traces")).to_contain_text("1 went wrong")
    page.get_by_role("link", name=turns[0]).click()
    page.wait_for_load_state()
    assert page.locator(".said").all_inner_texts() == [text for turn in turns for text in (turn, f"Re: {turn}")]
    page.locator("article", has_text="it was not cancelled").get_by_role("link", name="Transcript").click()
    page.get_by_role("button", name="Make a task").click()
    expect(page.get_by_role("status")).to_contain_text("Made 1 task")
    server.stop()

    server = served(*configured(project))
    page.goto(f"{server.url}/monitor/tasks")
    page.get_by_role("textbox").fill("3 turns, ending Yes.")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_have_text("Saved")
    page.get_by_role("link", name="Its trace").click()
    expect(page.locator("#chosen .user")).to_contain_text("Yes.")
    assert [task["turns"] for task in saved(project)] == [turns[:3]]
    agent = "def answer(input, trial): return f'{trial.turn} turns, ending {input}'"
    project.suite(agent, tasks=".surefoot/production-tasks.jsonl")
    assert project.run()["trials"] == {"total": 1, "passed": 1, "failed": 0, "unscored": 0}


def test_each_convention_names_a_conversation_and_redaction_keeps_people_apart(project, served):
    server = served(*configured(project, redact=[EMAIL]))
    shop = Shop(server)
    names = [GEN_AI_CONVERSATION_ID, "session.id", "langfuse.session.id", "traceloop.association.properties.session_id"]
    for name in [*names, "langsmith.metadata.thread_id"]:
        shop.trace(f"By {name}", named={name: "ann@shop.example"})
    shop.trace("By session first", named={GEN_AI_CONVERSATION_ID: "a sub-agent", "session.id": "ann@shop.example"})
    shop.trace("By Bob", named={"session.id": "bob@shop.example"})
    alone = shop.trace("By project", named={"langsmith.trace.session_id": "ann@shop.example"})
    shop.counted()
    assert "2 conversations" in server.request("/monitor/conversations?service=shop").text
    assert "of 6 traces" in server.request("/monitor/conversation?service=shop&id=ann@shop.example").text
    assert "no conversation" in server.request(f"/monitor/conversation?trace={alone}").text
    assert b"shop.example" not in project.stored_bytes()
    for path in (
        "conversation?service=shop&id=x",
        "conversation?trace=x",
        "conversations",
        "failures?service=shop&group=x",
    ):
        assert server.request(f"/monitor/{path}").status == 404


@pytest.mark.parametrize("trial_a_call", [False, True])
def test_the_gateways_conversation_keeps_its_turns_whatever_makes_a_trial(
    project, served, provider, page, trial_a_call
):
    def script(asked):
        last = asked.json["messages"][-1]
        return Say(calls=[("find", {})]) if last["content"] == "Find it." else Say(f"Re: {last['content']}")

    provider.script = script
    server = served(*configured(project, providers={"acme": {"base_url": provider.url}}, wait=0))
    client, messages = openai.OpenAI(base_url=f"{server.url}/gateway/shop/acme/v1", api_key=KEY), []
    turns = ["Hello.", "Find it.", "Yes.", "Yes."]
    for turn in turns:
        messages.append({"role": "user", "content": turn})
        while messages[-1]["role"] != "assistant":
            name = f"call {len(messages)}" if trial_a_call else "chat 1"
            headers = {"Surefoot-Conversation": "chat 1"} | ({"Surefoot-Trial": name} if trial_a_call else {})
            reply = client.chat.completions.create(model="big", messages=messages, extra_headers=headers)
            messages.append((said := reply.choices[0].message).model_dump(exclude_none=True))
            messages += [
                {"role": "tool", "tool_call_id": call.id, "content": "found"} for call in said.tool_calls or ()
            ]
    server.request("/v1/outcomes", {"trace": name, "passed": False})
    until(lambda: server.request("/v1/monitor?service=shop").json.get("troubles"))
    assert server.request("/v1/monitor?service=shop").json["traces"] == (5 if trial_a_call else 1)
    page.goto(f"{server.url}/monitor/conversation?service=shop&id=chat 1")
    said = ["Hello.", "Re: Hello.", "Find it.", "Re: found", "Yes.", "Re: Yes.", "Yes.", "Re: Yes."]
    assert page.locator(".said").all_inner_texts() == said
    page.get_by_role("button", name="Make a task").click()
    expect(page.get_by_role("status")).to_contain_text("Made 1 task")
    assert saved(project)[0]["turns"] == turns and b"chat 1" not in project.stored_bytes()


def test_failures_are_grouped_as_explain_does_and_a_group_becomes_tasks_that_run(project, served, page):
    flags = configured(project, rules=[{"name": "no-wipes", "never_call": "wipe"}])
    shop = Shop(server := served(*flags))
    asked = [
        "Refund order 12",
        "Hi, please refund order 12.",
        "refund  order 12?",
        "Refund order 13",
        "Don't refund order 12",
        None,
    ]
    for number, text in enumerate(asked):
        shop.trace(text, tool="refund", tool_error="card declined", why=f"ticket {number} was reopened")
    shop.trace("Who are you?", why="the customer was unhappy")
    shop.trace("Wipe it", tool="wipe", why="")
    for number in range(3):
        shop.trace("Crash", error=f"KeyError: 'item-{number}'")
        shop.trace("Fine", tool="find", why="")
    shop.counted()
    server.stop()

    server = served(*flags)
    page.goto(f"{server.url}/monitor?service=shop")
    page.get_by_role("link", name="Failures by group").click()
    expect(page.locator("h1")).to_contain_text("11 traces went wrong")
    page.wait_for_load_state()
    explained = project.cli("explain", "shop", "--json").json
    counts = {
        by: [int(n) for n in page.locator(f"#{by} li > b").all_inner_texts()]
        for by in ("rule", "error", "reason", "kind")
    }
    assert (counts["rule"], counts["error"], counts["reason"]) == ([1], [3], [6, 1])
    assert counts["reason"] == [reason["failed"] for reason in explained["reasons"]]
    assert counts["error"] == [cause["trials"] for cause in explained["causes"]]
    kinds = zip(page.locator("#kind a").all_inner_texts(), counts["kind"], strict=True)
    assert list(kinds) == [(kind["title"], kind["failed"]) for kind in explained["kinds"]] != []

    page.locator("li", has_text="was reopened").get_by_role("link").click()
    expect(page.get_by_text("2 more like it")).to_be_visible()
    group = page.url
    for made in ("Made 3 tasks. 2 traces", "Made no new task. 5 traces"):
        page.goto(group)
        page.get_by_role("button", name="Make 3 tasks").click()
        expect(page.get_by_role("status")).to_contain_text(made)
    assert sorted(len(task["metadata"].get("merged", ())) for task in saved(project)) == [0, 0, 2]
    project.suite("def answer(input): return 'ok'", tasks=".surefoot/production-tasks.jsonl")
    assert 'no value for "expected"' in project.refused("run")  # nothing at all could be scored

    stale = page.context.browser.new_page()
    stale.goto(page.url)
    for tab, text in ((page, "ok"), (stale, "no")):
        row = tab.locator("li:has(form)", has_text="order 13")
        row.get_by_role("textbox").fill(text)
        row.get_by_role("button").click()
    expect(stale.locator("main")).to_contain_text("changed meanwhile")
    stale.close()
    assert project.run(code=4)["trials"] == {"total": 3, "passed": 1, "failed": 0, "unscored": 2}


def test_passes_that_turn_out_bad_alert_and_one_that_keeps_changing_counts_once(project, served):
    shop = Shop(server := served(*configured(project, rules=[{"name": "no-wipes", "never_call": "wipe"}])))
    traces = [shop.trace("Hello", tool="find", why="") for _ in range(150)]
    shop.counted()
    for passed in (False, True) * 4:
        server.request("/v1/outcomes", {"trace": traces[-1], "passed": passed})
        until(lambda passed=passed: (shop.overview()["metrics"]["pass_rate"]["value"] == 1) == passed)
    assert shop.overview()["alerts"] == []

    server.request("/v1/outcomes", [{"trace": trace, "passed": False} for trace in traces[:100]])
    until(lambda: shop.overview()["metrics"]["pass_rate"]["value"] == 50 / 150)
    [alert] = [raised["alert"] for raised in shop.overview()["alerts"]]
    assert alert["text"] == "shop: 4 of the last 4 traces failed (4 by a later correction), against 0.0% of 150 before."
    assert 'outcomes_total{service="shop",outcome="passed"} 150' in server.request("/metrics").text

    for trace in traces[:20]:  # a span that comes late
        inside = set_span_in_context(NonRecordingSpan(SpanContext(int(trace, 16), 1, True, TraceFlags(1))))
        late = shop.provider.get_tracer("agent").start_span("tool", inside, attributes={"gen_ai.tool.name": "wipe"})
        late.set_status(StatusCode.ERROR, "down")
        late.end()
    shop.provider.force_flush()
    until(lambda: shop.overview()["rules"][0]["times"] == 20)
    assert {raised["alert"]["signal"] for raised in shop.overview()["alerts"]} == {
        "failed",
        "rule:no-wipes",
        "tool_errors",
    }


def test_cost_and_latency_alert_across_a_restart_and_an_unknown_cost_is_not_nothing(project, served, page, hook):
    def traffic(count, **more):
        for _ in range(count):
            shop.trace("Hello", **{"cost": 0.01, "seconds": 2} | more)
        return {raised["alert"]["signal"]: raised["alert"] for raised in shop.counted()["alerts"]}

    flags = configured(project, alerts={"webhook": f"http://127.0.0.1:{hook.server_port}", "mute": ["latency"]})
    shop = Shop(server := served(*flags))
    assert traffic(120, cost="unknown") == {}
    assert traffic(120) == {}  # which would be a rise, had those cost 0
    assert traffic(1, cost=50, seconds=300) == traffic(30, cost=0.011) == {}
    server.stop()
    sent, shop = shop.sent, Shop(server := served(*flags))
    shop.sent = sent
    [cost] = traffic(10, cost=0.03).values()
    assert (cost["signal"], cost["above"], cost["false_alarm_every"]) == ("cost", 0.012, 5000)
    assert traffic(10, seconds=5)["latency"]["above"] == 2.4
    assert "cost_unknown" in traffic(40, cost="unknown")
    until(lambda: {body["signal"] for _, body in hook.got} == {"cost", "cost_unknown"})
    assert hook.got[0][1] == cost
    assert [raised["delivery"] for raised in shop.overview()["alerts"]] == ["waiting", "none", "waiting"]
    page.goto(f"{server.url}/monitor?service=shop")
    expect(page.locator("#alerts")).to_contain_text("traces cost over $0.012, against")
    metrics = server.request("/metrics").text
    assert 'alerts_total{service="shop",signal="latency"} 1' in metrics and "rule_checks" not in metrics


def test_redaction_covers_all_that_the_server_stores(project, served, provider, page):
    def script(asked):
        steps = [
            Say(calls=[("run_sql", {"query": "SELECT * FROM buyers WHERE email != 'query@leak.example'"})]),
            Say(calls=[("chart", {"kind": "bar", "x": "email", "y": "spent"})]),
            Say(calls=[("propose_note", {"note": "Ask note@leak.example."})]),
            Say("It is answer@leak.example."),
        ]
        return steps[len(asked.results)] if asked.json.get("tools") else Say("Mail talk@leak.example.")

    provider.script = script
    with closing(sqlite3.connect(project.folder / "shop.db")) as db, db:
        db.execute("CREATE TABLE buyers AS SELECT 'row@leak.example' AS email, 5 AS spent")
    project.env |= {"OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": KEY}
    task = {"id": "mail", "input": "Mail task@leak.example", "expected": "sent@leak.example"}
    project.suite(
        "async def answer(input, trial): return await trial.model.run(input)", tasks=[task], provider=provider
    )
    flags = "--db", "shop.db", "--model", "openai/gpt-5-mini", "--suite", "surefoot.yaml", "--user", "me@team.example"
    server = served(*configured(project, redact=[EMAIL]), *flags)
    expect.set_options(timeout=30_000)

    page.goto(f"{server.url}/ask")
    page.get_by_label("Your message").fill("Who is question@leak.example?")
    page.keyboard.press("Enter")
    expect(page.locator(".answer .said")).to_have_text("It is answer@leak.example.")
    expect(page.locator(".tool svg")).to_be_visible()
    page.get_by_role("button", name="Keep note").click()
    expect(page.locator(".note .tag")).to_contain_text("kept")
    page.get_by_role("button", name="Wrong", exact=True).click()
    page.keyboard.type("right@leak.example\n")
    expect(page.locator(".answer .tag")).to_have_text("marked wrong")

    page.goto(f"{server.url}/talk")
    page.get_by_role("button", name="Start mail").click()
    expect(page.locator(".answer .said")).to_have_text("Mail talk@leak.example.")
    page.get_by_label("Your message").fill("No, said@leak.example")
    page.keyboard.press("Enter")
    expect(page.locator(".answer")).to_have_count(2)

    shop = Shop(server)
    traces = [shop.trace(f"Mail trace@leak.example {number}", why="reason@leak.example") for number in range(2)]
    shop.counted()
    assert server.request("/v1/tasks", {"trace": traces[0], "expected": {"to": "api@leak.example"}}).status == 201
    assert server.request("/v1/tasks", {"trace": traces[1]}).status == 201
    page.goto(f"{server.url}/monitor/tasks")
    page.get_by_role("textbox").first.fill("edited@leak.example")
    page.get_by_role("button", name="Save").first.click()
    expect(page.get_by_role("status")).to_have_text("Saved")
    assert b"leak.example" not in project.stored_bytes()
    server.stop()  # which stores the conversation that it cuts off
    assert b"leak.example" not in project.stored_bytes()
    assert [task["expected"] for task in saved(project)] == [{"to": "[redacted]"}, "[redacted]"]
    assert project.trials("ask")[0]["input"] == "Who is [redacted]?"
    [talked] = [trial for trial in project.trials() if trial["task"] == "mail"]
    assert talked["metadata"]["person"] == "me@team.example"


def test_saving_one_expected_value_keeps_what_was_typed_for_the_others(project, served, page):
    rows = [{"id": name, "input": f"Where is {name}?", "expected": None} for name in "abc"]
    project.write(".surefoot/production-tasks.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    page.goto(f"{served().url}/monitor/tasks")
    forms = {name: page.locator("li:has(form)", has_text=f"Where is {name}?") for name in "abc"}
    for name in "ab":
        forms[name].get_by_role("textbox").fill(f"at {name}")
    forms["a"].get_by_role("button").click()
    expect(forms["a"].locator("output")).to_have_text("Saved")
    expect(forms["b"].locator("output")).to_have_text("Not saved yet")
    assert [task["expected"] for task in saved(project)] == ["at a", None, None]
    forms["b"].get_by_role("button").click()
    expect(page.locator("output")).to_have_text("Saved")
    assert [task["expected"] for task in saved(project)] == ["at a", "at b", None]
