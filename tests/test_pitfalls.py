"""Mistakes that tools of this kind are known to make, where no other test would catch Surefoot making them."""

import json
import subprocess
import sys

from project import KEY, events
from provider import Say, chat_reply

from surefoot.suite import load_suite


def test_repeats_never_share_a_reply(project, provider):
    provider.script = lambda asked: f"reply {len(provider.asked)}"
    code = "async def answer(input, trial): return await trial.model.run(input, temperature=0)"
    project.suite(code, tasks=1, repeats=4, provider=provider, mode="shared", concurrency=1)
    project.run()
    assert len({asked.body for asked in provider.asked}) == 1
    assert [trial["output"] for trial in project.trials()] == ["reply 1", "reply 2", "reply 3", "reply 4"]


def test_malformed_arguments_reach_the_agent_unrepaired(project, provider):
    say = Say(calls=[("refund", "{'amount': 1,")])
    provider.script = lambda asked: say
    project.env |= {"OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": KEY}
    code = """
        import os, urllib.request
        def answer(input):
            url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
            return urllib.request.urlopen(url, b'{"model": "big", "messages": []}').read().decode()
        """
    project.suite(code, tasks=1, concurrency=1)
    project.run()
    [trial] = project.trials()
    assert trial["output"] == json.dumps(chat_reply(say, provider.asked[0], 1))
    assert events(trial, "tool_call")[0]["arguments"] == "{'amount': 1,"


def test_a_suite_that_names_no_limits_has_them(project):
    project.suite("def answer(input): ...")
    settings = load_suite(project.folder).settings
    assert (settings.limits.seconds, settings.limits.model_calls, settings.budget) == (300, 50, 5)


def test_checks_that_pass_cannot_outvote_a_wrong_answer_in_a_gate(project):
    project.write("checks.py", "\n".join(f"def fine{n}(task, record): return True" for n in range(9)))
    graders = ["exact", *({"python": f"checks.py:fine{n}"} for n in range(9))]
    code = "async def answer(input): return 'wrong'"
    project.suite(code, tasks=10, mode="shared", graders=graders, gate={"accuracy": 0.5})
    assert project.cli("gate", "--json", code=1).json["verdict"] == "fail"


def test_a_task_file_with_a_mark_blank_lines_and_a_huge_cell_keeps_its_expected_values(project):
    rows = [{"input": "x" * 200_000, "expected": "no"}, {"input": "y", "expected": "007"}]
    project.write("tasks.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, rows)) + "\n\n")
    project.suite("def answer(input): ...", tasks="tasks.jsonl")
    tasks = load_suite(project.folder).tasks.values()
    assert [{"input": task.input, "expected": task.expected} for task in tasks] == rows


def test_importing_contacts_nobody_starts_nothing_and_leaves_opentelemetry_alone(tmp_path):
    code = """
import logging, os, sys, threading
acts, before = [], dict(os.environ)
watched = ("socket.connect", "socket.send", "socket.bind", "socket.getaddrinfo", "subprocess.", "os.fork")
sys.addaudithook(lambda event, _: acts.append(event) if event.startswith(watched) else None)
from surefoot import *
acts += [name for name in sys.modules if name.startswith("opentelemetry")]
print(acts, threading.active_count(), os.environ == before, logging.root.handlers, os.listdir())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path) == "[] 1 True [] []\n"
