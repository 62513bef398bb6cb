"""A user's program, written for 0.1.0 and run on it. Never edit it: every later release must run it as it is."""

import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import surefoot


@surefoot.tool(writes=False)
def get_order(order_id: str) -> dict:
    """Look up an order."""
    if order_id == "A4":
        raise surefoot.ToolError("no such order")
    return {"status": "shipped"}


@contextmanager
def desk(task, trial):
    yield {"asked": [task.input]}


def answer(input, trial, sure=0.5):
    with surefoot.step("reply"):
        return surefoot.Answer(trial.model.run(input, tools=[get_order], retries=2).output, confidence=sure)


def was_asked(task, record):
    return record.state == {"asked": [task.input]}


class Provider(BaseHTTPRequestHandler):
    """A scripted model, which looks the order up and repeats the result."""

    def do_POST(self):
        last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]
        function = {"name": "get_order", "arguments": json.dumps({"order_id": last["content"]})}
        call = {"content": None, "tool_calls": [{"id": "1", "type": "function", "function": function}]}
        message = {"role": "assistant"} | ({"content": last["content"]} if last["role"] == "tool" else call)
        choice = {"message": message, "finish_reason": "stop" if last["role"] == "tool" else "tool_calls"}
        usage = {"prompt_tokens": 10, "completion_tokens": 5}
        body = json.dumps({"model": "gpt-5-mini", "choices": [choice], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def command(line, code=0):
    done = subprocess.run([sys.executable, "-m", "surefoot", *line.split(), "--json"], capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)


def main():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ |= {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1", "OPENAI_API_KEY": "none"}
    suite = {
        "agent": {"python": f"{__file__}:answer", "params": {"sure": 0.75}},
        "state": f"{__file__}:desk",
        "model": "openai/gpt-5-mini",
        "tasks": [{"id": f"t{n}", "input": f"A{n}", "expected": "shipped"} for n in range(1, 5)],
        "graders": ["contains", {"python": f"{__file__}:was_asked"}],
        "rules": [{"name": "once", "at_most": 1, "tool": "get_order"}],
        "conditions": {},
        "concurrency": 1,
    }
    Path("surefoot.yaml").write_text(json.dumps(suite))

    profile = surefoot.run("surefoot.yaml", repeats=3, name="first")
    assert (profile.trials.passed, profile.trials.failed) == (9, 3)
    assert [profile.metrics[key].value for key in ("accuracy", "pass^3", "compliance")] == [0.75, 0.75, 1]
    assert (profile.usage.model_calls, profile.usage.input_tokens, profile.usage.output_tokens) == (24, 240, 120)
    failed = [record for record in surefoot.load_records(profile.run) if record.outcome == "failed"]
    assert [(call.name, call.arguments) for call in failed[0].tool_calls] == [("get_order", {"order_id": "A4"})]
    assert surefoot.load_profile("first").metrics["accuracy"] == profile.metrics["accuracy"]
    assert surefoot.regrade("first").trials.passed == 9
    assert "<html" in surefoot.html_report(profile.run)

    assert command("run --repeats 3 --name second")["metrics"]["accuracy"]["value"] == 0.75
    assert command("compare first second")["verdict"] != "better"
    assert command("gate --run second --require accuracy=0.2")["verdict"] == "pass"
    assert command("gate --run second --require accuracy=0.99", code=1)["verdict"] == "fail"

    recording = surefoot.Recording("support", model="openai/gpt-5-mini", budget=0.50)
    with recording.turn("A1") as turn:
        turn.reply = turn.model.run("A1", tools=[get_order])
    recording.grade(True)
    assert recording.record.outcome == "passed" and len(recording.record.tool_calls) == 1
    assert surefoot.Model("openai/gpt-5-mini").chat("A2").tool_requests[0].name == "get_order"
    try:
        surefoot.load_profile("no such run")
    except surefoot.SurefootError:
        print("It still works.")


if __name__ == "__main__":
    main()
