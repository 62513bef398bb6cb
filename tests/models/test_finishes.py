"""What the tool loop does when a reply stops for another reason than an answer or a call."""

import provider as scripted
from project import events
from provider import Say

AGENT = """
    import surefoot

    def pay(amount: int, to: str = "everyone"):
        "Pay someone."

    async def answer(input, trial):
        return await trial.model.run(input, tools=[pay])
"""


def test_a_paused_turn_goes_on_and_a_cut_or_refused_call_is_not_run(project, provider, monkeypatch):
    def reply(say, asked, number):
        first = len(asked.messages) == 1
        return scripted.messages_reply(say, asked, number) | ({"stop_reason": asked.question} if first else {})

    def script(asked):
        if len(asked.messages) > 1:
            return "ok"
        return Say("One moment", [] if asked.question in ("pause_turn", "compaction") else [("pay", {"amount": 1})])

    provider.script = script
    monkeypatch.setitem(scripted.FORMATS, "messages", (reply, None))
    reasons = ["compaction", "max_tokens", "pause_turn", "refusal", "tool_use"]
    tasks = [{"id": reason, "input": reason, "expected": "ok"} for reason in reasons]
    acme = {"base_url": provider.url, "format": "messages"}
    project.suite(AGENT, tasks=tasks, mode="shared", provider=provider, providers={"acme": acme})
    assert project.run()["usage"]["model_calls"] == 9
    trials = project.trials()
    assert [trial["output"] for trial in trials] == ["ok", "ok", "ok", "One moment", "ok"]
    ran = [[call.get("ran", True) for call in events(trial, "tool_call")] for trial in trials]
    assert ran == [[], [False], [], [], [True]]
    [resumed] = [asked for asked in provider.asked if asked.question == "pause_turn" and asked.messages[1:]]
    assert resumed.messages[1:] == [{"role": "assistant", "content": [{"type": "text", "text": "One moment"}]}]
