"""Text parameters and ready strategies in `surefoot tune`, with the real gepa and a scripted model."""

import pytest

pytest.importorskip("gepa")

AGENT = """
    import surefoot

    @surefoot.tool
    def find(word: str):
        "Finds things."

    def answer(question, trial):
        turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": question}]
        return trial.model.chat(turns, tools=[find]).text
"""


def script(asked):
    if asked.json["model"] == "writer":
        return "```\nFinds it all.\n```" if 'tool named "find"' in asked.question else "```\nAlways say ok.\n```"
    return "ok" if asked.messages[0]["content"] == "Always say ok." else "no"


def test_text_is_rewritten_from_search_tasks_alone_and_paid_for_once(project, provider):
    provider.script = script
    tasks = [{"id": f"t{n}", "input": f"<case {n}>", "expected": "ok"} for n in range(24)]
    space = {"request.tools.find": {"text": True}, "request.system": {"text": True}}
    tune = {"space": space, "holdout": 0.5, "max_trials": 200, "rewriter": "acme/writer", "strategies": [{"vote": 2}]}
    prices = {name: {"input": 10, "output": 100} for name in ("acme/big", "acme/writer")}
    project.suite(AGENT, tasks=tasks, provider=provider, prices=prices, tune=tune)
    result = project.cli("tune", "--json").json
    assert result["best"]["params"]["request.system"] == "Always say ok."
    assert result["difference"]["value"] == 1
    assert result["cost"] == pytest.approx(0.002 * len(provider.asked))

    prompts = [asked.question for asked in provider.asked if asked.json["model"] == "writer"]
    assert "Finds things." in prompts[0] and "Be brief." in prompts[1]
    shown = {task["id"] for task in tasks if task["input"] in "".join(prompts)}
    assert shown and shown.isdisjoint(result["design"]["holdout_tasks"])

    calls = len(provider.asked)
    again = project.cli("tune", "--json").json
    assert (len(provider.asked), again["best"], again["cost"]) == (calls, result["best"], result["cost"])
