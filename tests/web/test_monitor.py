"""Watching, through a real server: traces go in as OTLP, and figures, alerts and tasks come out."""

import json
import time

import pytest
from msgspec.structs import replace
from project import until
from provider import Fail, Say

from surefoot.store import Store
from surefoot.studies.stored import read_run

SERVICE = 'shop "eu"\\<script>alert(1)</script>'
ASKED = "<img src=x onerror=alert(1)> Where is order {}?"
SAMPLED = 30  # of the first 100 trace ids, at a quarter


def trace_id(number):
    return f"{number + 1:032x}"


def span(number, id, attributes, error=None):
    start = time.time_ns() - 3 * 10**9
    return {
        "traceId": trace_id(number),
        "spanId": f"{id:016x}",
        "parentSpanId": "" if id == 1 else f"{1:016x}",
        "name": "work",
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + 2 * 10**9),
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
        "status": {"code": 2, "message": error} if error else {},
    }


def root(number, output="fine", error=None):
    said = {"input.value": ASKED.format(number), "output.value": output}
    return span(number, 1, {"gen_ai.operation.name": "invoke_agent", **said}, error)


def tool(number, name, id=2, error=None):
    return span(number, id, {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}, error)


def send(server, spans):
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": SERVICE}}]}
    body = {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}
    assert server.request("/v1/traces", body).status == 200


def report(server, numbers, passed):
    assert server.request("/v1/outcomes", [{"trace": trace_id(n), "passed": passed} for n in numbers]).status < 300


def seen(server, condition):
    """The service's overview, once it meets the condition."""

    def overview():
        services = server.request("/v1/monitor").json["services"]
        return services and server.request(f"/v1/monitor?service={services[0]['run']}").json

    until(lambda: (found := overview()) and condition(found), 30)
    return overview()


def scored(count):
    return lambda found: found["metrics"]["pass_rate"].get("n") == count


def configure(project, provider=None, **keys):
    if provider:
        project.env["ACME_KEY"] = "sk-test-0123456789abcdef"
        keys |= {"judge": "acme/big", "providers": {"acme": {"base_url": provider.url, "key_env": "ACME_KEY"}}}
        keys = {"prices": {"acme/big": {"input": 10, "output": 100}}, "graders": [{"judge": "It helps."}]} | keys
    return "--config", project.write("monitor.yaml", json.dumps({"settle": 0} | keys))


def test_a_fall_alerts_once_across_a_kill_and_a_webhook_outage(project, served, hook):
    webhook = f"http://127.0.0.1:{hook.server_port}/secret-path"
    flags = configure(project, alerts={"webhook": webhook}, rules=[{"never_call": "wipe"}])
    server = served(*flags)
    send(server, [part for n in range(260) for part in (root(n), tool(n, "find", error="down" if n == 7 else None))])
    metrics = seen(server, lambda found: found["traces"] == 260)["metrics"]
    assert metrics["pass_rate"] == {"value": None, "reason": "no trace has an outcome"}
    assert (metrics["tool_errors"]["value"], metrics["broken_rules"]["value"]) == (1 / 260, 0)
    assert metrics["seconds_median"]["low"] <= 2 <= metrics["seconds_median"]["high"]
    assert "surefoot_pass_ratio" not in server.request("/metrics").text

    report(server, range(240), True)
    seen(server, scored(240))
    report(server, range(240, 242), False)
    assert seen(server, scored(242))["alerts"] == []
    server.process.kill()
    server = served(*flags)
    report(server, range(242, 245), False)  # too few, had the detector forgotten its steady rate
    [waiting] = seen(server, lambda found: found["alerts"] and found["alerts"][0]["problem"])["alerts"]
    assert (waiting["alert"]["signal"], waiting["problem"]) == ("failed", "the webhook answered 503")
    assert waiting["alert"]["recent_bad"] == waiting["alert"]["recent_traces"] == 3
    server.process.kill()
    server.process.wait()
    hook.status = 200
    server = served(*flags)
    seen(server, lambda found: found["alerts"][0]["delivery"] == "delivered")
    assert [body["id"] for status, body in hook.got if status == 200] == [waiting["alert"]["id"]]
    assert "<" not in hook.got[-1][1]["text"]

    # A late span and a corrected outcome change the figures, and are not fed again.
    send(server, [tool(0, "wipe", 3)])
    report(server, [1], False)
    found = seen(server, lambda found: found["metrics"]["pass_rate"]["value"] == 239 / 245)
    assert (found["traces"], found["rules"][0]["times"], found["rules"][0]["broken"]["n"]) == (260, 1, 260)
    assert sum(point["traces"] for point in found["series"]) == 260
    reply = server.request("/metrics")
    assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    label = r'service="shop \"eu\"\\<script>alert(1)</script>"'
    for line in ('outcomes_total{%s,outcome="passed"} 240', "traces_total{%s} 260"):
        assert f"\nsurefoot_{line % label}\n" in reply.text
    assert b"secret-path" not in project.stored_bytes()


def test_a_sample_is_judged_once_within_its_budget(project, served, provider):
    provider.script = lambda asked: Say("VERDICT: FAIL" if "wipe" in str(asked.json) else "VERDICT: PASS", output=10)
    flags = configure(project, provider, sample=0.25, budget=0.1)
    server = served(*flags)
    # Crashes outside the sample would drag the pass rate down, since their neighbours have no outcome.
    send(server, [root(n) for n in range(80)] + [root(n, error="KeyError") for n in range(80, 100)])
    found = seen(server, lambda found: found["traces"] == 100 and scored(SAMPLED)(found))
    answers = len(provider.asked)
    assert 10 < answers < 30
    assert 0 < SAMPLED - answers < 10
    assert found["metrics"]["pass_rate"]["value"] == answers / SAMPLED
    assert "judged by a model" in found["metrics"]["pass_rate"]["note"]
    assert found["judge"]["usage"]["cost"] == pytest.approx(0.002 * answers)
    assert found["metrics"]["cost_per_trace"]["value"] is None

    server.process.kill()
    server = served(*flags)
    first, second = [n for n in range(80) if any(ASKED.format(n) in asked.question for asked in provider.asked)][:2]
    report(server, [first], False)
    send(server, [tool(second, "wipe")])
    seen(server, lambda found: found["metrics"]["pass_rate"].get("value") == (answers - 2) / SAMPLED)
    assert len(provider.asked) == answers + 1

    send(server, [root(n) for n in range(100, 400)])
    found = seen(server, lambda found: found["judge"]["exhausted"])
    assert 0.09 < found["judge"]["spent_today"] == pytest.approx(0.002 * len(provider.asked))
    assert len(provider.asked) <= 50


def test_a_profiles_compliance_is_of_the_traces_that_were_held_to_every_rule(project, served, provider):
    def traffic(numbers):
        send(server, [part for n in numbers for part in (root(n), tool(n, "find" if n % 4 else "wipe"))])

    provider.script = lambda asked: Say("VERDICT: KEPT")
    server = served(*configure(project))
    traffic(range(100, 140))
    report(server, range(100, 140), True)
    seen(server, scored(40))
    server.process.kill()
    rules = [{"never_call": "wipe"}, {"name": "kind", "judge": "Be kind."}]
    server = served(*configure(project, provider, rules=rules, graders=[], sample=0.25))
    traffic(range(100))  # with no outcomes, which rules do not need
    seen(server, lambda found: sorted(rule["broken"].get("n", 0) for rule in found["rules"]) == [SAMPLED, 100])
    broke = sum("wipe" in str(asked.json) for asked in provider.asked)
    assert 0 < broke < 25 and len(provider.asked) == SAMPLED
    profile = project.cli("report", SERVICE, "--json").json
    kept = profile["metrics"]["compliance"]
    assert (kept["value"], kept["n"]) == (pytest.approx(1 - broke / SAMPLED), SAMPLED)
    assert 0.4 < kept["low"] < 0.75 < kept["high"] < 1
    assert "30 traces held to every rule, out of 140" in kept["note"]
    assert any("could not be checked in 110 trials" in warning for warning in profile["warnings"])

    with Store(project.folder / ".surefoot") as store:
        run = store.find(SERVICE)
        kept = read_run(store, replace(run, rules=(*run.rules, "newest"))).profile.metrics["compliance"]
    assert kept.value is None and "no trace was held to all" in kept.reason


def test_a_judge_is_asked_twice_about_a_trace_and_no_more(project, served, provider):
    def script(asked):
        is_second = "response_format" not in asked.json
        return "VERDICT: PASS" if is_second and ASKED.format(0) in asked.question else '{"verdict": "?"}'

    provider.script = script
    server = served(*configure(project, provider, sample=1))
    send(server, [root(0), root(1)])
    seen(server, lambda found: scored(1)(found) and found["judge"]["usage"]["model_calls"] == 4)
    report(server, [0, 1], False)  # so they are graded again, from the stored replies
    found = seen(server, scored(2))
    assert len(provider.asked) == 4 and found["judge"]["spent_today"] == pytest.approx(4 * 0.002)


def test_a_judge_that_is_away_scores_nothing_and_is_shown(project, served, provider):
    provider.script = lambda asked: Fail(401)
    server = served(*configure(project, provider, sample=1))
    send(server, [root(0)])
    assert seen(server, lambda found: found["judge"]["problem"])["metrics"]["pass_rate"]["value"] is None


def test_a_trace_without_its_outermost_span_is_judged_after_a_wait_and_expires_whole(project, served, provider):
    provider.script = lambda asked: Say("It mentions a zebra. VERDICT: PASS")
    server = served(*configure(project, provider, sample=1, wait=1, retention=5 / 86_400))
    send(server, [tool(0, "find")])
    seen(server, scored(1))
    assert b"zebra" in project.stored_bytes()
    until(lambda: b"zebra" not in project.stored_bytes(), 30)
    assert seen(server, scored(1))["traces"] == 1


def test_a_failed_trace_becomes_a_task_that_a_suite_runs(project, served, page):
    project.suite("def answer(input): return 'ok'")
    project.run("--name", "nightly")
    server = served(*configure(project, tasks="more/tasks.jsonl", graders=[{"regex": "fine"}]))
    send(server, [root(0), root(1, "no idea"), root(2, "no idea")])
    evaluation = seen(server, scored(3))["evaluation"]
    assert (evaluation["name"], evaluation["metrics"]["pass_rate"]["value"]) == ("nightly", 1)

    page.goto(f"{server.url}/monitor")
    page.get_by_role("link", name=SERVICE).click()
    page.wait_for_load_state()
    assert "33%" in page.inner_text("#pass_rate")
    row = page.locator(".troubles li", has_text=ASKED.format(1))
    row.get_by_role("textbox").fill("ok")
    row.get_by_role("button").click()
    row.get_by_text("Saved as").wait_for()

    for body, status in (({"trace": trace_id(1)}, 400), ({"trace": "f" * 32}, 404), ([], 400)):
        assert server.request("/v1/tasks", body).status == status
    assert server.request("/v1/tasks", {"trace": trace_id(2), "file": "other.jsonl"}).status == 400
    assert server.request("/v1/tasks", {"trace": trace_id(2), "expected": "no"}).status == 201
    assert server.request("/monitor?period=age").status == 400
    project.suite(tasks="more/tasks.jsonl")
    assert project.run()["trials"] == {"total": 2, "passed": 1, "failed": 1, "unscored": 0}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("graders: [exact]", "needs what only a suite has"),
        ("rules: [{judge: Be kind}]", "needs a model to judge"),
        ("rules: [{nevercall: x}]", 'Did you mean "never_call"'),
        ("alerts: {webhook: hooks}", "not an address"),
        ("tasks: tasks.csv", "ends in .jsonl"),
    ],
)
def test_a_bad_configuration_names_its_line(project, text, message):
    from surefoot.errors import InputError
    from surefoot.monitor.watch.checks import read_checks

    with pytest.raises(InputError, match=f"monitor.yaml.*{message}"):
        read_checks(project.write("monitor.yaml", text))


def test_a_misspelt_rule_or_an_unset_pass_mark_gives_no_perfect_figure(project, served):
    server = served(*configure(project, rules=[{"never_call": "delete_acount"}]))
    rated = {"gen_ai.evaluation.name": "stars", "gen_ai.evaluation.score.value": "2"}
    send(server, [tool(0, "delete_account"), span(0, 3, rated), root(0)])
    metrics = seen(server, lambda found: found["traces"] == 1)["metrics"]
    assert metrics["broken_rules"]["value"] is None and "delete_account" in metrics["broken_rules"]["reason"]
    assert metrics["pass_rate"]["value"] is None and "threshold" in metrics["pass_rate"]["reason"]
