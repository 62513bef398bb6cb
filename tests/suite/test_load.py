"""Bad input gets one clear message and exit 2, before anything is spent."""

import jsonschema
import pytest
from parts import ROOT

from surefoot.files.yaml import read_yaml
from surefoot.suite import load_suite
from surefoot.suite.settings import json_schema

GOOD = "tasks: tasks.jsonl\nagent: {python: agent.py:answer}\n"
TASK = '{"id": "a", "input": "q", "expected": "x"}\n'


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"surefoot.yaml": GOOD + "\nrepeets: 3"}, ["surefoot.yaml, line 4", '"repeets"', 'mean "repeats"']),
        ({"surefoot.yaml": GOOD + "conditions:\n  faults:\n    rat: 1"}, ["line 5", 'mean "rate"']),
        ({"surefoot.yaml": GOOD + "conditions: {faults: {rate: 20}}"}, ["line 3", "conditions.faults.rate", "<= 1"]),
        ({"surefoot.yaml": GOOD + "conditions: {faults: {kinds: [time_out]}}"}, ['mean "timeout"']),
        ({"surefoot.yaml": GOOD + "prices: {a/b: {input: 1, ouput: 2}}"}, ['mean "output"']),
        ({"surefoot.yaml": GOOD + "graders:\n  - exact\n  - contain"}, ["line 5", 'mean "contains"']),
        ({"surefoot.yaml": GOOD + "graders: []"}, ["line 3", "graders"]),
        ({"surefoot.yaml": GOOD + "graders: [{judge: Polite.}]"}, ["judge: openai/"]),
        ({"surefoot.yaml": GOOD + "repeats: many"}, ["line 3", "whole number"]),
        ({"surefoot.yaml": GOOD + "seed: 1\nseed: 2"}, ["line 4", "twice"]),
        ({"surefoot.yaml": GOOD + "limits:\n\tseconds: 1"}, ["line 4", "tabs"]),
        ({"surefoot.yaml": "tasks: tasks.jsonl"}, ['"agent" is missing']),
        ({"surefoot.yaml": ""}, ["surefoot init"]),
        ({"surefoot.yaml": GOOD + "model: gpt-5"}, ["line 3", "provider/model"]),
        ({"surefoot.yaml": GOOD + "model: opnai/gpt-5"}, ["line 3", 'mean "openai"']),
        ({"surefoot.yaml": GOOD + "model: openai/gpt-5"}, ["line 3", "OPENAI_API_KEY is not set"]),
        ({"tasks.jsonl": TASK + "\n" + TASK}, ["tasks.jsonl, line 3", '"a" is already used (line 1)']),
        ({"tasks.jsonl": "\n"}, ["tasks.jsonl", "no tasks"]),
        ({"tasks.jsonl": TASK + '{"input": "q"}'}, ["tasks.jsonl, line 2", 'no value for "expected"']),
        ({"tasks.jsonl": TASK + '{"input": "q", '}, ["tasks.jsonl, line 2", "JSON"]),
        ({"tasks.jsonl": '{"input": ' + "[" * 100_000 + "]" * 100_000 + "}"}, ["nested"]),
        ({"agent.py": "x = 1\nimport nothing_like_it"}, ["agent.py, line 2", "nothing_like_it", "Install"]),
        ({"agent.py": "def answer(:"}, ["SyntaxError", "line 1"]),
        ({"agent.py": "import os; os._exit(7)"}, ["exited with code 7"]),
        ({"agent.py": "def anser(input): ..."}, ['mean "anser"']),
        ({"agent.py": "def answer(): ..."}, ["takes the input"]),
        ({"surefoot.yaml": GOOD.replace("}", ", params: {k: 1}}")}, ['no parameter "k"']),
        ({"surefoot.yaml": GOOD.replace("}", ", mode: shared}")}, ["async def"]),
        ({"surefoot.yaml": GOOD + "state: shop.py:shop"}, ["line 3", "no file shop.py"]),
    ],
    ids=lambda case: case[-1] if isinstance(case, list) else "",
)
def test_bad_input_is_refused_with_its_place_and_remedy(project, files, words):
    agent = "def answer(input): open('ran', 'w')"
    for name, text in ({"surefoot.yaml": GOOD, "tasks.jsonl": TASK, "agent.py": agent} | files).items():
        project.write(name, text)
    message = project.refused("run", "--json")
    assert [word for word in words if word not in message] == [], message
    assert message.count("\n") == 1
    assert not (project.folder / "ran").exists()


def test_addresses_that_disagree_are_refused_so_that_no_key_goes_astray(project, provider):
    project.suite("def answer(input, trial): return trial.model.chat(input).text", model="openai/x")
    project.write(".env", f"OPENAI_BASE_URL={provider.url}\nOPENAI_API_KEY=from-dotenv")
    assert project.run()["trials"]["passed"] == 3
    assert provider.asked[0].headers["Authorization"] == "Bearer from-dotenv"
    project.env["OPENAI_BASE_URL"] = provider.url + "/other"
    assert "unclear where model calls should go" in project.refused("run")
    assert len(provider.asked) == 3


def test_using_a_model_that_the_suite_does_not_name_is_bad_input(project):
    project.suite("def answer(input, trial): return trial.model.chat(input).text")
    assert "names no model" in project.refused("run")


def test_columns_can_be_renamed_and_the_rest_is_metadata(project):
    project.write("cases.jsonl", '{"q": "Why?", "gold": 0, "level": 2}')
    project.suite(tasks={"file": "cases.jsonl", "columns": {"input": "q", "expected": "gold"}})
    [task] = load_suite(project.folder).tasks.values()
    assert (task.id, task.input, task.expected, task.metadata) == ("1", "Why?", 0, {"level": 2})


def test_the_schema_accepts_the_shipped_suites_and_refuses_a_misspelt_key():
    validator = jsonschema.Draft202012Validator(json_schema())
    suites = [
        read_yaml(path).value for folder in ("examples", "src") for path in (ROOT / folder).rglob("surefoot.yaml")
    ]
    assert len(suites) >= 2
    for suite in suites:
        validator.validate(suite)
        assert not validator.is_valid(suite | {"repeets": 3})
