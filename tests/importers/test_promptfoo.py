"""promptfoo."""

import json

import pytest
from parts import public_data
from project import events


@pytest.mark.parametrize("form", ["json", "jsonl"])
def test_both_forms_of_a_real_evaluation_give_its_known_figures(project, form):
    [run] = project.cli("import", public_data(f"logs/promptfoo/repeat4.{form}"), "--json").json["runs"]
    assert (run["tasks"], run["trials"]) == (4, {"total": 16, "passed": 9, "failed": 6, "unscored": 1})
    assert run["usage"]["cost"] == pytest.approx(0.015)
    assert "own accuracy as 56.2%, and Surefoot 62.5%" in " ".join(run["warnings"])


def row(response, reason=0, provider="file://agent.py", **more):
    return {
        "provider": {"id": provider},
        "prompt": {"raw": "Add 2 and 3", "label": "add"},
        "promptIdx": 0,
        "testCase": {"vars": {"sum": "2+3"}},
        "response": response,
        "success": reason == 0,
        "failureReason": reason,
    } | more


def test_crashes_fail_outages_are_unscored_and_each_provider_is_a_run(project):
    called = [{"id": "c", "type": "function", "function": {"name": "add", "arguments": '{"x": 2}'}}]
    gemini = {"prompt": 10, "completion": 2, "total": 42, "completionDetails": {"reasoning": 30}}
    rows = [
        row({"output": "5", "tokenUsage": gemini}, provider="other"),
        row({"output": called}),
        row({"output": "rate limit"}, 1, error='Expected "rate limit" to equal "5"'),
        row({"error": "no reply"}, 2),
        row(None, 2, error="Error: Error running Python script: KeyError: 'x'"),
        row(None, 2, error="Error: Error running Python script: openai.RateLimitError"),
    ]
    text = json.dumps({"evalId": "e", "results": {"version": 3, "results": rows}}, indent=2)
    other, agent = project.cli("import", project.write("out.json", text), "--json").json["runs"]
    assert (other["trials"]["total"], other["usage"]["output_tokens"]) == (1, 32)
    trials = project.trials(agent["run"])
    assert [trial["outcome"] for trial in trials] == ["passed", "failed", "unscored", "failed", "unscored"]
    assert [(call["name"], call["arguments"]) for call in events(trials[0], "tool_call")] == [("add", {"x": 2})]
    before = project.stored_bytes()
    assert "cut.json, line " in project.refused("import", project.write("cut.json", text[:-60]))
    lines = "\n".join(map(json.dumps, rows))
    assert "cut.jsonl, line 6" in project.refused("import", project.write("cut.jsonl", lines[:-30]))
    assert project.stored_bytes() == before
