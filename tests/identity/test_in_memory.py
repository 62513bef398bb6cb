"""Agents that are written in a notebook, where an edit changes no file."""

import subprocess
import sys

import pytest

START = """
import functools, os, surefoot
from langgraph.graph import StateGraph

def gate(agent, **options):
    tasks = [{"input": f"q{n}", "expected": "ok"} for n in range(8)]
    suite = {"agent": agent, "tasks": tasks, "conditions": {}, "concurrency": 1, "repeats": 3}
    if "against" in options:
        options["against"] = suite | {"name": "old", "agent": options["against"]}
    elif "resume" in options:
        return surefoot.run(suite, progress=False, **options)
    return surefoot.gate(suite, require={"accuracy": 0.6}, seed=1, progress=False, **options)

def graph_of(node):
    graph = StateGraph(dict)
    graph.add_node("only", node)
    graph.set_entry_point("only")
    return graph.compile()

class Bot:
    word = "ok"
    def __init__(self, suffix=""): self.suffix = suffix
    def __call__(self, input): return self.word + self.suffix

@functools.lru_cache
def cached(): return WORD

WORD = os.environ["WORD"] = "ok"
def helper(): return "ok"
bot, graph = Bot(), graph_of(lambda state: {"out": WORD})
"""
EDITS = {
    "a graph's node": ("graph.invoke({})['out']", "graph = graph_of(lambda state: {'out': 'no'})"),
    "a global that a node uses": ("graph.invoke({})['out']", "WORD = 'no'"),
    "an instance": ("bot(input)", "bot = Bot('!')"),
    "a class attribute": ("bot(input)", "Bot.word = 'no'"),
    "the environment": ("os.environ['WORD']", "os.environ['WORD'] = 'no'"),
    "a cached helper's global": ("cached()", "WORD = 'no'"),
}


def printed(project, code):
    project.write("cells.py", START + code)
    done = subprocess.run(
        [sys.executable, "cells.py"], cwd=project.folder, env=project.env, capture_output=True, text=True
    )
    return done.stdout + done.stderr.strip().rpartition("\n")[2]


def test_no_edit_is_hidden_from_a_gate_or_a_resumed_run(project):
    cells = "".join(
        f"""
exec({START[START.index("WORD = os") :]!r}); Bot.word = "ok"
def agent(input): return {answer}
gate(agent, resume=False)
before = gate(agent).verdict, gate(agent, resume=True).warnings
{edit}
mixed = [any("mix two versions" in each for each in own) for own in (before[1], gate(agent, resume=True).warnings)]
print({name!r}, before[0], gate(agent).verdict, mixed)
"""
        for name, (answer, edit) in EDITS.items()
    )
    assert printed(project, cells).splitlines() == [f"{name} pass fail [False, True]" for name in EDITS]


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        ("gate(old, against=old)", "both versions are the same function"),
        ("gate(old, resume=False)\ndef helper(): return 'no'\ngate(new, against=old)", "no longer as it was in run"),
        ("print(gate(new, against=old, max_trials=20).warnings)", "A change to those is in both versions"),
        (
            "import words\nwords.WORD = 'no'\ngate(lambda input: words.WORD)",
            "words.WORD is not here as it is in its file",
        ),
        ("print('taken for a pass:', bool(gate(new, dry_run=True)))", "taken for a pass: False"),
        (
            "import surefoot.extend\nclass Mine(surefoot.extend.GraderPlugin): pass\n"
            "surefoot.run({'agent': new, 'tasks': [{'input': 1}], 'graders': [Mine]})",
            "Put a plugin in a file",
        ),
    ],
)
def test_a_version_that_is_not_what_it_seems_is_named(project, cells, said):
    project.write("words.py", "WORD = 'ok'")
    assert said in printed(project, f"def old(input): return helper()\ndef new(input): return helper() + ''\n{cells}")
