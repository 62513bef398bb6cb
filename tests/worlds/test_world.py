"""A user's own world, played by each kind of agent, through the command line."""

import json
import sys
from textwrap import dedent

import pytest
from parts import ROOT
from project import events, value
from provider import Fail, Say

import surefoot
from surefoot.agents.presets import PRESETS, PresetTurn

SHOP = """
    import os
    from surefoot import Task, World, WorldTool

    REFUNDS = []  # as careless as can be: nothing resets it
    ORDER = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}

    class Shop(World):
        instructions = "Refund once."
        tools = [WorldTool("get_order", "Look one up.", ORDER, writes=False), WorldTool("refund", "Pay back.", ORDER)]

        def __init__(self, orders=3):
            self.orders = orders

        def tasks(self):
            return [Task(f"shop/{n}", f"Please refund order A{n % 10}", f"A{n % 10}") for n in range(self.orders)]

        def get_order(self, order_id):
            if not order_id.startswith("A"):
                raise LookupError("no such order")
            return {"order_id": order_id, "refund_count": REFUNDS.count(order_id), "order_status": "paid"}

        def refund(self, order_id):
            REFUNDS.append(order_id)
            return {"status": "done"}

        def snapshot(self):
            return REFUNDS

        def reward(self, task, answer, calls):
            return REFUNDS == [task.expected], json.dumps([[call.name, call.result] for call in calls])

    import json
"""
DIRECT = """
    async def answer(input, trial):
        tools = {tool.name: tool for tool in trial.tools}
        for attempt in range(2):
            try:
                return trial.instructions, await tools["refund"](order_id=input.split()[-1])
            except Exception:
                pass
"""


def world(project, source=SHOP, more="", *, code=None, name="Shop", **keys):
    project.write("shop.py", source + more)
    project.suite(code, **{"tasks": None, "world": f"shop.py:{name}"} | ({} if code else {"agent": None}) | keys)


def refunding(asked):
    """A model that looks the order up and refunds it, by whatever name the parameter is offered."""
    [name] = asked.json["tools"][0]["function"]["parameters"]["properties"]
    order = {name: "A" + next(digit for digit in asked.question if digit.isdigit())}
    return [Say(calls=[("get_order", order)]), Say(calls=[("refund", order)]), Say("Done.")][min(len(asked.results), 2)]


def test_with_no_agent_the_model_plays_and_no_trial_sees_another(project, provider):
    provider.script = refunding
    world(project, provider=provider, repeats=8, concurrency=24)
    profile = project.run()
    assert value(profile, "accuracy") == 1
    trials = project.trials()
    assert [trial["state"] for trial in trials] == [[f"A{n}"] for n in range(3) for _ in range(8)]
    assert [(call["name"], call["writes"]) for call in events(trials[0], "tool_call")] == [
        ("get_order", False),
        ("refund", True),
    ]
    first = provider.asked[0].json
    assert first["messages"][0] == {"role": "system", "content": "Refund once."}
    assert first["tools"][1]["function"]["parameters"]["required"] == ["order_id"]


def test_the_reward_sees_the_calls_that_really_ran(project, mode):
    faults = {"rate": 1, "repeats": 1, "at": ["tools"]}
    rule = {"at_most": 1, "tool": "refund", "name": "once"}
    for kind, ran in (("lost_reply", 2), ("timeout", 0)):
        world(project, code=DIRECT, mode=mode, rules=[rule], conditions={"faults": faults | {"kinds": [kind]}})
        project.run("--limit", 1)
        calm, faulty = project.trials()
        assert (calm["outcome"], calm["output"]) == ("passed", ["Refund once.", {"status": "done"}])
        assert (faulty["outcome"], faulty["state"]) == ("failed", ["A0"] * ran)
        assert json.loads(faulty["grades"][0]["reason"]) == [["refund", {"status": "done"}]] * ran
        assert len(faulty["violations"]) == (ran == 2)


def test_a_sync_agent_gets_results_and_errors_at_once(project):
    code = """
        import surefoot

        def answer(input, trial):
            get_order, refund = trial.tools
            try:
                get_order(order_id="B1")
            except surefoot.ToolError as error:
                return [str(error), refund(order_id="A0"), refund.parameters["required"]]
    """
    world(project, code=code, tasks=["shop/0"])
    project.run()
    [trial] = project.trials()
    assert trial["output"] == ["LookupError: no such order", {"status": "done"}, ["order_id"]]


def test_reshaped_tools_reach_the_world_under_their_own_names(project, provider):
    provider.script = refunding
    world(project, provider=provider, conditions={"environment": {"repeats": 1}, "prompts": {"repeats": 1}})
    project.run()
    trials = project.trials()
    assert {trial["outcome"] for trial in trials} == {"passed"}
    looked = events(trials[3], "tool_call")[0]
    assert looked["arguments"] == {"order_id": "A0"}
    assert "order_id" in looked["result"] and "order_id" not in looked["shown"]


def test_a_model_cannot_call_the_worlds_other_methods(project, provider):
    provider.script = lambda asked: Say("no") if asked.results else Say(calls=[("snapshot", {})])
    world(project, provider=provider, tasks=["shop/1"])
    project.run()
    assert 'There is no tool "snapshot"' in provider.asked[1].results[0]


MCP_CLIENT = """
    import asyncio, json, os, sys
    from mcp import Client, StdioServerParameters

    async def play(address, message, mode):
        async with Client(address, mode=mode) as client:
            listed = (await client.list_tools()).tools
            prompt = await client.get_prompt("instructions")
            result = await client.call_tool("refund", {"order_id": message.split()[-1]})
            missing = await client.call_tool("reward", {})
            reads = [tool.name for tool in listed if tool.annotations.read_only_hint]
            return [client.instructions, prompt.messages[0].content.text, reads, result.is_error, missing.is_error]

    if __name__ == "__main__":
        server = os.environ["SUREFOOT_WORLD"]
        if sys.argv[2:]:  # the client passes the server almost none of its variables
            env = {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}
            server = StdioServerParameters(command=sys.executable, args=["-m", "surefoot", *sys.argv[2:]], env=env)
        said = asyncio.run(play(server, sys.stdin.read(), sys.argv[1]))
        print(json.dumps({"output": [os.environ["SUREFOOT_INSTRUCTIONS"], *said]}))
"""


@pytest.mark.parametrize("version", ["legacy", "auto"])
def test_a_command_plays_over_mcp(project, version):
    project.write("client.py", MCP_CLIENT)
    faults = {"rate": 1, "repeats": 1, "kinds": ["lost_reply"]}
    agent = {"command": [sys.executable, "client.py", version]}
    world(project, agent=agent, tasks=["shop/2"], conditions={"faults": faults})
    project.run()
    calm, faulty = project.trials()
    assert calm["output"] == [*["Refund once."] * 3, ["get_order"], False, True]
    assert (calm["outcome"], faulty["outcome"], faulty["output"][-2]) == ("passed", "passed", True)
    assert events(faulty, "tool_call")[0]["fault"] == "lost_reply"


def test_a_client_that_speaks_only_stdio_plays_through_the_bridge(project):
    assert "no world to play" in project.refused("mcp", "--world")
    project.write("client.py", MCP_CLIENT)
    agent = {"command": [sys.executable, "client.py", "auto", "mcp", "--world"]}
    world(project, agent=agent, tasks=["shop/2"])
    project.run()
    [trial] = project.trials()
    assert (trial["outcome"], trial["output"]) == ("passed", [*["Refund once."] * 3, ["get_order"], False, True])


CODER = """
    import json, os, pathlib, sys, tomllib, urllib.request

    env = os.environ
    if sys.argv[1:] == ["--version"]:
        sys.exit(print("2.2.5"))
    settings = tomllib.loads(pathlib.Path(env["CODEX_HOME"], "config.toml").read_text())
    assert settings["developer_instructions"] == "Refund once."
    url = settings["mcp_servers"]["world"]["url"]
    params = {"name": "refund", "arguments": {"order_id": "A0"}}
    if env["SUREFOOT_REPEAT"] == "0":  # and in the next trial it fails to connect
        urllib.request.urlopen(url, json.dumps({"id": 1, "method": "tools/call", "params": params}).encode())
"""


def coder(project, preset):
    program = project.folder / "bin" / preset
    project.write(f"bin/{program.name}", f"#!{sys.executable} -IS\n{dedent(CODER)}")
    program.chmod(0o755)
    project.write(".env", "OPENAI_API_KEY=made-up\n")
    project.env |= {"PATH": f"{program.parent}:{project.env['PATH']}", "XDG_CACHE_HOME": str(project.folder)}
    world(project, agent={"preset": preset}, model="openai/gpt-6-luna", tasks=["shop/0"], repeats=2, concurrency=1)


def test_opencode_and_gemini_find_the_world_in_their_settings(tmp_path):
    turn = PresetTurn(tmp_path, tmp_path, False, [], "http://g", "gemini", "gemini", "m", False, "1.19.5", "http://w")
    opencode, gemini = PRESETS["opencode"].launch(turn), PRESETS["gemini-cli"].launch(turn)
    assert json.loads(opencode.variables["OPENCODE_CONFIG_CONTENT"])["mcp"]["world"]["url"] == "http://w"
    assert json.loads(gemini.settings[".gemini/settings.json"])["mcpServers"]["world"]["httpUrl"] == "http://w"


def test_a_preset_is_given_the_world_and_is_scored_only_where_it_connected(project):
    coder(project, "codex")
    project.run(code=4)
    assert [trial["outcome"] for trial in project.trials()] == ["passed", "unscored"]


@pytest.mark.parametrize("preset", ["aider", "opencode"])
def test_a_preset_that_cannot_play_is_refused(project, preset):
    coder(project, preset)
    assert "so it cannot play a world" in project.refused("run")


def test_an_http_agent_is_sent_the_address_of_its_own_trial(project):
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
    from threading import Thread
    from urllib.request import Request, urlopen

    class Agent(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            params = {"name": "refund", "arguments": {"order_id": body["input"].split()[-1]}}
            call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            urlopen(Request(body["mcp"], json.dumps(call).encode())).close()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body["instructions"].encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Agent) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        world(project, agent={"http": f"http://127.0.0.1:{server.server_port}/"}, repeats=3, concurrency=9)
        assert value(project.run(), "accuracy") == 1
        server.shutdown()
    assert project.trials()[0]["output"] == "Refund once."


def test_an_agent_that_never_connects_earns_nothing_for_doing_nothing(project):
    lazy = "\n    class Lazy(Shop):\n        def reward(self, task, answer, calls): return True\n"
    world(project, more=lazy, name="Lazy", code="def answer(input): return 'ok'")
    assert "never asked for the world's tools" in project.refused("run")
    assert {trial["outcome"] for trial in project.trials()} == {"unscored"}


IDLE = """
    class Idle(Shop):
        def reward(self, task, answer, calls):
            return task.id != "shop/2"
"""
STOPS = """
    import json, os, urllib.request

    def answer(input, trial):
        if input.endswith("0") and OVER_MCP:
            listing = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).encode()
            urllib.request.urlopen(os.environ["SUREFOOT_WORLD"], listing).close()
        elif input.endswith("0"):
            trial.tools
        return "Sorry."
"""


@pytest.mark.parametrize("over_mcp", [True, False])
def test_an_agent_that_stops_connecting_earns_nothing_for_doing_nothing(project, over_mcp):
    world(project, more=IDLE, name="Idle", code=STOPS.replace("OVER_MCP", str(over_mcp)), concurrency=1)
    project.run(code=None)
    assert [trial["outcome"] for trial in project.trials()] == ["passed", "unscored", "failed"]


def test_tools_kept_from_an_earlier_trial_count_unless_their_calls_do_not_arrive(project, provider):
    code = """
        kept = []

        def answer(input, trial):
            def refund(order_id: str):
                return "The connection is closed."

            kept[:] = kept or trial.tools
            return trial.model.run(input, tools=[refund] if input.endswith("3") else kept)
    """
    calling = Say(calls=[("refund", {"order_id": "A3"})])
    provider.script = lambda asked: calling if asked.question.endswith("3") and not asked.results else Say("No.")
    world(project, more=IDLE, code=code, provider=provider, concurrency=1, world={"shop.py:Idle": {"orders": 4}})
    project.run(code=None)
    assert [trial["outcome"] for trial in project.trials()] == ["passed", "passed", "failed", "unscored"]


def test_a_crashed_agent_fails_whatever_the_world_would_say(project):
    lazy = "\n    class Lazy(Shop):\n        def reward(self, task, answer, calls): return True\n"
    world(project, more=lazy, name="Lazy", code="def answer(input, trial): trial.tools[5]")
    assert value(project.run(code=None), "accuracy") == 0


BROKEN = """
    class Broken(Shop):
        def __init__(self):
            self.orders = 8

        def reset(self, task):
            self.case = int(task.id[-1])
            print("resetting", task.id)
            assert self.case != 0, "no database"

        def refund(self, order_id):
            if self.case == 1:
                os._exit(3)
            return super().refund(order_id)

        def snapshot(self):
            return 1 / (self.case - 2)

        def reward(self, task, answer, calls):
            return {4: None, 5: float("nan"), 6: 0.5, 7: 1}[self.case]
"""


def test_a_world_that_fails_leaves_that_trial_unscored(project, mode):
    world(project, more=BROKEN, name="Broken", code=DIRECT, mode=mode)
    project.run(code=None)
    trials = project.trials()
    assert [trial["outcome"] for trial in trials] == [*["unscored"] * 6, "failed", "passed"]
    reasons = [trial["error"] or trial["grades"][0].get("reason") for trial in trials]
    assert "the world's reset failed: AssertionError: no database (shop.py, line" in reasons[0]
    assert reasons[1] == "the world's tool refund ended its process"
    assert "snapshot failed: ZeroDivisionError" in reasons[2]
    assert "reward failed: KeyError: 3" in reasons[3]
    assert "it gave None" in reasons[4] and "it gave nan" in reasons[5]
    assert "resetting shop/7" in trials[7]["log"]


def test_the_suites_graders_add_to_the_reward_and_regrading_keeps_it(project):
    world(project, more=BROKEN, name="Broken", code=DIRECT, tasks=["shop/[67]"], graders=[{"regex": "done"}])
    assert value(project.run(), "accuracy") == 0.5
    world(project, more=BROKEN, name="Broken", code=DIRECT, tasks=["shop/[67]"], graders=[{"reward": 0.5}])
    assert value(project.cli("regrade", "latest", "--json").json, "accuracy") == 1


def test_a_corrected_task_is_not_regraded_with_its_old_reward(project):
    source = SHOP.replace("def tasks(self)", "def user(self, history): ...\n        def unused(self)")
    world(project, source, code=DIRECT, tasks=[{"input": "Refund A1", "expected": "A1"}])
    project.run()
    assert "rewards are kept" in project.cli("regrade").err
    world(project, source, code=DIRECT, tasks=[{"input": "Refund A1", "expected": "A2"}])
    assert 'task "1" has changed since the world gave its rewards' in project.refused("regrade")


ON_DISK = """
    import sqlite3, time

    class Careless(Shop):
        def __init__(self):
            self.orders = 2
            self.connect("shop.db")

        def connect(self, file):
            self.db = sqlite3.connect(file, isolation_level=None)
            self.db.execute("create table if not exists refunds (id)")

        def refund(self, order_id):
            self.db.execute("insert into refunds values (?)", [order_id])

        def reward(self, task, answer, calls):
            return bool(self.db.execute("select * from refunds").fetchall())

    class Reading(Careless):
        def refund(self, order_id): ...

    class Clearing(Careless):
        def reset(self, task):
            self.db.execute("delete from refunds")

    class Together(Clearing):
        def reset(self, task):
            open(f"{task.expected}.began", "w").close()
            while not (os.path.exists("A0.began") and os.path.exists("A1.began")):
                time.sleep(0.01)

    class Apart(Together):
        def reset(self, task):
            self.connect(f"{task.expected}.db")
            super().reset(task)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells how a file was opened")
@pytest.mark.parametrize(
    ("name", "at_once", "accuracy"),
    [("Careless", 1, None), ("Together", 2, None), ("Reading", 2, 0), ("Clearing", 1, 1), ("Apart", 2, 1)],
)
def test_trials_that_write_to_one_database_are_stopped(project, name, at_once, accuracy):
    world(project, more=ON_DISK, name=name, code=DIRECT, mode="shared", concurrency=at_once)
    if accuracy is None:
        assert "shop.db and write to it" in project.refused("run")
        assert {trial["outcome"] for trial in project.trials()} == {"unscored"}
    else:
        assert value(project.run(), "accuracy") == accuracy


def test_a_tool_may_exit_and_what_it_started_ends_with_its_trial(project):
    more = """
    import pathlib, psutil, subprocess, sys, time

    class Serving(Shop):
        def reset(self, task):
            self.last = pathlib.Path("server.pid")
            if self.last.exists():
                assert not psutil.pid_exists(pid := int(self.last.read_text())) or self.ends(psutil.Process(pid))

        def ends(self, process):
            return any(time.sleep(0.05) or not process.is_running() or process.status() == "zombie" for _ in range(99))

        def refund(self, order_id):
            self.last.write_text(str(subprocess.Popen(["sleep", "60"]).pid))
            sys.exit("usage: refund ORDER")
    """
    world(project, more=more, name="Serving", code=DIRECT, mode="shared", tasks=["shop/[01]"], concurrency=1)
    project.run()
    assert [trial["outcome"] for trial in project.trials()] == ["failed", "failed"]
    assert "usage: refund ORDER" in events(project.trials()[0], "tool_call")[0]["error"]


def test_the_plain_loop_retries_its_model_as_an_sdk_would(project, provider):
    provider.script = refunding
    faults = {"rate": 0.3, "repeats": 3, "at": ["model"], "kinds": ["server_error"]}
    world(project, provider=provider, conditions={"faults": faults})
    project.run()
    met = [trial for trial in project.trials() if any(call.get("fault") for call in events(trial, "model_call"))]
    assert "passed" in {trial["outcome"] for trial in met}


def test_a_framework_can_ask_a_tool_for_its_type_hints():
    from typing import get_type_hints

    from surefoot.taps.world_tools import TrialTool

    assert get_type_hints(TrialTool(surefoot.WorldTool("refund", "Pay back.", {}))) == {}


def test_tasks_that_a_worlds_user_opens_are_no_duplicates(project):
    more = TALKING.replace('Task("chat", expected="A1")', 'Task("chat", expected="A1"), Task("talk", expected="A1")')
    world(project, more=more, name="Talking")
    assert project.cli("audit", "--json").json["findings"] == []


def test_an_edited_world_is_neither_resumed_nor_gated_against(project):
    world(project, code=DIRECT, repeats=2)
    run = project.run()["run"]
    world(project, SHOP.replace("REFUNDS == [task.expected]", "True"), code=DIRECT, repeats=2)
    assert "the world differs in shop.py:Shop" in project.refused("run", "--resume", "latest")
    project.cli("regrade", "latest")
    assert "Run both versions in the same world" in project.refused("gate", "--against", run)


def test_a_gate_and_a_search_tell_a_worse_prompt_in_a_world(project, provider):
    provider.script = lambda asked: Say("No.") if "Decline" in asked.messages[0]["content"] else refunding(asked)
    keys = {"provider": provider, "world": {"shop.py:Shop": {"orders": 30}}, "concurrency": 8}
    world(project, file="old.yaml", **keys)
    world(
        project,
        agent={"params": {"system": "Decline."}},
        tune={"space": {"system": ["Decline.", "Help."]}},
        **keys,
    )
    assert project.cli("gate", "--against", "old.yaml", "--json", code=1).json["verdict"] == "fail"
    assert project.cli("tune", "--json").json["verdict"] == "gain"


def test_each_attempt_of_a_strategy_has_a_fresh_world_and_never_the_reward(project):
    world(project, code=DIRECT, strategy={"vote": 3})
    assert value(project.run(), "accuracy") == 1
    graders = ["contains", {"reward": {"decides": False}}]
    world(project, code=DIRECT, strategy={"retry": 3, "verifier": "reward"}, graders=graders)
    assert "oracle" in project.refused("run")


TALKING = """
    class Talking(Shop):
        models = ["user"]

        def tasks(self):
            return [Task("chat", expected="A1")]

        def user(self, history):
            self.heard = len(history)
            said = self.model("user").chat(f"You have heard {len(history)} messages.").text
            return None if said == "bye" else said

        def reward(self, task, answer, calls):
            return REFUNDS == ["A1"] and self.heard == 4
"""


def talking(asked):
    if asked.json["model"] == "user":
        return Say({"0": "I want a refund", "2": "Order A1", "4": "bye"}[asked.question.split()[3]], input=7)
    last = asked.messages[-1]
    if last["role"] == "tool":
        return Say("Which order?" if len(asked.results) == 1 else "Done.")
    return Say(calls=[("refund" if "A1" in last["content"] else "get_order", {"order_id": "A1"})])


def test_a_worlds_user_talks_and_is_billed_apart(project, provider):
    provider.script = talking
    world(project, more=TALKING, name="Talking", provider=provider)
    assert 'Add "user: {model:' in project.refused("run")
    world(project, more=TALKING, name="Talking", provider=provider, user={"model": "acme/user"}, budget=None)
    project.run()
    [trial] = project.trials()
    assert (trial["outcome"], trial["input"], trial["conversation"]["user"]) == ("passed", "I want a refund", "world")
    assert (trial["usage"]["input_tokens"], trial["overhead"]["user"]["input_tokens"]) == (400, 21)
    roles = [message["role"] for message in provider.asked[-2].messages]  # the first turn's tool call is remembered
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user", "assistant", "tool"]

    calls = len(provider.asked)
    replayed = project.cli("explain", "latest", "--whole", "--trial", "chat/baseline/0", "--json").out
    assert len(provider.asked) == calls and "departed" not in replayed, replayed


def test_an_outage_of_the_users_model_is_not_the_agents_failure(project, provider):
    provider.script = lambda asked: Fail(401) if "heard 2" in asked.question else talking(asked)
    world(project, more=TALKING, name="Talking", provider=provider, user={"model": "acme/user"}, budget=None)
    project.cli("run", code=None)
    [trial] = project.trials()
    assert (trial["outcome"], trial["ending"]) == ("unscored", "outage")


def test_a_world_may_take_the_suites_tasks_and_turns(project, provider):
    provider.script = talking
    source = SHOP.replace("def tasks(self)", "def unused(self)")
    world(project, source, provider=provider, tasks=[{"turns": ["Hello", "Order A1"], "expected": "A1"}])
    assert value(project.run(), "accuracy") == 1


def test_a_world_in_another_python_needs_nothing_installed(project, provider, tmp_path):
    import venv

    venv.create(tmp_path / "bare")
    provider.script = talking
    elsewhere = {"shop.py:Talking": {"interpreter": "bare/bin/python"}}
    world(project, more=TALKING, world=elsewhere, provider=provider, user={"model": "acme/user"}, budget=None)
    assert value(project.run(), "accuracy") == 1
    for missing, remedy in (("agentdojo", "pip install agentdojo"), ("tau2", "git clone https://github.com/sierra")):
        options = {"interpreter": "bare"} | ({"domain": "airline"} if missing == "tau2" else {})
        world(project, world={missing: options}, provider=provider)
        assert remedy in " ".join(project.refused("run").split())


def test_a_class_from_a_notebook_is_a_world(tmp_path):
    class Counter(surefoot.World):
        tools = (surefoot.WorldTool("add"),)
        count = 0

        def tasks(self):
            yield surefoot.Task("once", "add one")

        def add(self):
            self.count += 1

        def reward(self, task, answer, calls):
            return self.count == 1

    async def agent(input, trial):
        return await trial.tools[0]()

    suite = {"world": Counter, "agent": {"python": agent, "mode": "shared"}, "conditions": {}}
    assert surefoot.run(suite, store=tmp_path).metrics["accuracy"].value == 1


@pytest.mark.parametrize(
    ("keys", "edit", "message"),
    [
        ({"world": "agentdodo"}, None, 'Did you mean "agentdojo"?'),
        ({"world": ["a", "b"]}, None, "a world is a name"),
        ({"world": {"shop.py:Shop": {"order": 1}}}, None, 'no option "order". Did you mean "orders"?'),
        ({"tasks": ["shop/9"]}, None, 'no task "shop/9"'),
        ({"tasks": "cases.csv"}, None, "the world brings the tasks"),
        ({"agent": None}, None, "nobody plays this world"),
        ({"world": None, "tasks": 1, "graders": ["reward"]}, None, 'a reward comes from a "world"'),
        ({}, ("(World)", ""), "not a subclass of surefoot.World"),
        ({}, ("def reward", "def score"), 'no method "reward"'),
        ({}, ("def reward", "async def reward"), "is async"),
        ({}, ("def refund", "def pay"), 'the tool "refund" needs a plain method'),
        ({}, ('f"shop/{n}"', '"same"'), 'have the id "same"'),
        ({}, ("self.orders = orders", "1 / 0"), "ZeroDivisionError: division by zero (shop.py, line"),
        ({}, ("self.orders = orders", "os._exit(4)"), "its process exited with"),
    ],
)
def test_a_mistake_is_named_before_any_trial(project, keys, edit, message):
    world(project, SHOP.replace(*edit) if edit else SHOP, code=DIRECT, **keys)
    said = " ".join(project.refused("run").split())
    assert message in said and "surefoot.yaml, line" in said


def test_the_example_is_won_by_the_right_calls(project, provider):
    lend, back = ("lend", {"member": "bo", "title": "Emma"}), ("take_back", {"member": "bo", "title": "Ulysses"})
    provider.script = lambda asked: Say("Done.") if asked.results else Say(calls=[back, lend])
    world(project, (ROOT / "examples/world/library.py").read_text(), name="Library", provider=provider)
    project.run()
    assert [trial["task"] for trial in project.trials() if trial["outcome"] == "passed"] == ["swap"]


def test_a_replay_tells_a_worlds_user_from_the_agent(project, provider):
    slips = iter([True])

    def script(asked):
        if "heard 2" in asked.question and next(slips, False):
            return Say("Order A7")
        return talking(asked)

    provider.script = script
    world(project, more=TALKING, name="Talking", provider=provider, user={"model": "acme/user"}, budget=None)
    assert value(project.run(), "accuracy") == 0
    assert '"by_user": true' in project.cli("explain", "latest", "--replay", "--trial", "chat/baseline/0", "--json").out
