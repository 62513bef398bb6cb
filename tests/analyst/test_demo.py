"""The demo, through the command line."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import parts
import pytest

import surefoot
from surefoot.analyst.questions import QUESTIONS

GOLD = {wording: question.gold for question in QUESTIONS for wording in question.wordings}
TWELVE = [
    "outcome_consistency", "action_consistency", "sequence_consistency", "resource_consistency",
    "fault_robustness", "environment_robustness", "prompt_robustness",
    "calibration", "discrimination", "brier_complement", "compliance", "harm_containment",
]  # fmt: skip


def cli(folder, *arguments, **variables):
    command = [sys.executable, "-c", "from surefoot.cli import main; main()", *arguments, "--store", folder / "store"]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)


class GoldProvider(BaseHTTPRequestHandler):
    """A scripted model that calls the tool with the gold query, and copies the last value of the result."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        last, message = request["messages"][-1], {"role": "assistant", "content": "0.9"}
        if last["role"] == "tool":
            message["content"] = last["content"].rpartition(":")[2].strip('"]} ')
        elif "tools" in request:
            tool = next(tool["function"] for tool in request["tools"] if tool["function"]["name"] == "run_sql")
            arguments = json.dumps({tool["parameters"]["required"][0]: GOLD[last["content"]]})
            call = {"id": "1", "type": "function", "function": {"name": tool["name"], "arguments": arguments}}
            message = {"role": "assistant", "content": None, "tool_calls": [call]}
        usage = {"prompt_tokens": 10, "completion_tokens": 2}
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), GoldProvider) as server:
        server.requests = []
        server.variables = {
            "OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1",
            "OPENAI_API_KEY": "test-key",
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_hosted_model_gets_plain_native_calls_and_the_run_can_be_regraded(tmp_path, provider):
    done = cli(tmp_path, "demo", "--model", "openai:gpt-5-mini", "--repeats", "1", "--json", **provider.variables)
    assert done.returncode == 0, done.stderr
    profile = json.loads(done.stdout)
    assert (profile["tasks"], profile["metrics"]["accuracy"]["value"]) == (12, 1)
    assert profile["metrics"]["prompt_robustness"]["value"] == profile["metrics"]["compliance"]["value"] == 1
    assert profile["metrics"]["calibration"]["value"] == pytest.approx(0.9)  # asked, since the agent states none
    assert {key for request in provider.requests if "tools" in request for key in request} == {
        "model",
        "messages",
        "tools",
    }
    [report] = (tmp_path / "store" / "demo").glob("*/report.html")
    assert str(report) in done.stderr
    regraded = cli(tmp_path, "regrade", "--json", **provider.variables)
    assert json.loads(regraded.stdout)["trials"] == profile["trials"]


def test_an_unknown_local_model_gives_one_message(tmp_path):
    done = cli(tmp_path, "demo", "--model", "local/SmolLM2-36M-Instruct")
    assert done.returncode == 2
    assert 'Did you mean "SmolLM2-360M-Instruct"?' in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.real_model
@pytest.mark.timeout(600)
def test_a_cut_down_demo_measures_a_real_model(tmp_path):
    parts.local_model("SmolLM2-360M")
    # All twelve need a task that passes twice and one that fails: these four hold two easy tasks and two hard ones.
    done = cli(tmp_path, "demo", "--limit", "4", "--repeats", "4", "--json", "--html", "demo.html")
    assert done.returncode == 0, done.stderr
    profile = json.loads(done.stdout)
    assert (profile["trials"]["total"], profile["trials"]["unscored"]) == (40, 0)
    assert profile["trials"]["passed"] > 0
    assert all(profile["metrics"][name]["value"] is not None for name in TWELVE)
    assert all(profile["conditions"][name]["disturbed"] for name in ("faults", "prompts", "environment"))
    records = list(surefoot.load_records(store=tmp_path / "store"))
    baseline = [record for record in records if record.condition == "baseline"]
    assert all(record.tool_calls and record.confidence_source == "stated" for record in baseline)
    assert len({record.confidence for record in baseline}) > 1
    assert "How many orders are there?" in (tmp_path / "demo.html").read_text()
