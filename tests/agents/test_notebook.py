"""Agents that use a client built in `__main__`, as a notebook's cells build them, with the real libraries."""

import json
import subprocess
import sys
import textwrap

import pytest
from project import KEY
from provider import Provider

RUN = """
import json, surefoot

def run(agent, **flags):
    suite = {"agent": agent, "tasks": [{"input": "Hello", "expected": "ok"}], "repeats": 2, "conditions": {}}
    try:
        profile = surefoot.run(suite | {"confidence": False, "concurrency": 1}, progress=False, **flags)
    except surefoot.InputError as error:
        return print(json.dumps(str(error)))
    trials = [[record.error or record.outcome, len(record.model_calls)] for record in surefoot.load_records()]
    print(json.dumps({"trials": trials, "warnings": profile.warnings}))

def said(text):
    return [{"role": "user", "content": text}]
"""
OWN_KEY = "own-key-that-no-variable-holds"


@pytest.fixture
def cells(project, provider):
    """Runs code as the main module, and gives what each `run` in it printed."""
    urls = {"OPENAI_BASE_URL": provider.url, "ANTHROPIC_BASE_URL": provider.url.removesuffix("/v1")}
    env = project.env | urls | {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}

    def run(code):
        command = [sys.executable, "-c", RUN + textwrap.dedent(code)]
        done = subprocess.run(command, cwd=project.folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines() if line[:1] in '{"']

    return run


def test_sdk_clients_keep_their_options_and_their_calls_are_seen(project, provider, cells):
    with Provider() as other:
        printed = cells(f"""
            import anthropic, openai
            usual = openai.OpenAI()
            own = openai.AsyncOpenAI(base_url="{other.url}", api_key="{OWN_KEY}", default_headers={{"Team": "a"}})
            claude = anthropic.Anthropic(base_url="{other.url.removesuffix("/v1")}", api_key="{OWN_KEY}")

            async def answer(input):
                usual.chat.completions.create(model="m", messages=said(input))
                await own.chat.completions.create(model="m", messages=said(input))
                print(own.api_key)
                return claude.messages.create(model="m", max_tokens=9, messages=said(input)).content[0].text

            async def only_own(input):
                return (await own.chat.completions.create(model="m", messages=said(input))).choices[0].message.content

            run(answer)
            run(only_own, model="openai/forced")
        """)
    assert [each["trials"] for each in printed] == [[["passed", 3]] * 2, [["passed", 1]] * 2]
    assert [(asked.headers["Authorization"], asked.json["model"]) for asked in provider.asked] == [
        (f"Bearer {KEY}", model) for model in ("m", "m", "forced", "forced")
    ]
    chat, messages = ({name.lower(): text for name, text in asked.headers.items()} for asked in other.asked[:2])
    assert (chat["authorization"], chat["team"]) == (f"Bearer {OWN_KEY}", "a")
    assert OWN_KEY in str(messages) and KEY not in str(messages)
    assert [asked.path for asked in other.asked] == ["/v1/chat/completions", "/v1/messages"] * 2
    assert OWN_KEY.encode() not in project.stored_bytes()


def test_a_graph_and_a_framework_agent_run_with_their_calls_seen(provider, cells):
    [printed] = cells("""
        from langchain_openai import ChatOpenAI
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.graph import START, MessagesState, StateGraph
        from pydantic_ai import Agent

        model, helper = ChatOpenAI(model="m"), Agent("openai-chat:m")
        builder = StateGraph(MessagesState).add_node("ask", lambda state: {"messages": model.invoke(state["messages"])})
        graph = builder.add_edge(START, "ask").compile(checkpointer=InMemorySaver())

        def answer(input, trial):
            state = graph.invoke({"messages": said(input)}, {"configurable": {"thread_id": trial.seed}})
            return helper.run_sync(state["messages"][-1].content).output

        helper.run_sync("Tried by hand first.")
        run(answer)
    """)
    assert printed["trials"] == [["passed", 2]] * 2 and len(provider.asked) == 5


def test_what_cannot_be_sent_is_named_and_what_cannot_be_seen_is_warned_of(cells):
    refused, warned = cells("""
        import os, sqlite3
        db = sqlite3.connect(":memory:")

        @surefoot.tool
        def count():
            return [db.execute("SELECT 1") for _ in range(1)]

        class OtherClient:
            def __init__(self):
                self.address = os.environ["OPENAI_BASE_URL"]

        other = OtherClient()
        run(lambda input: count())
        run(lambda input: other and "ok")
    """)
    assert 'count() uses the variable "db"' in refused and "def count(...):\n        db = ..." in refused
    assert any("OtherClient that holds a provider's address" in warning for warning in warned["warnings"])
