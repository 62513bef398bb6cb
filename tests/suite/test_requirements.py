"""Reading the keys of a conversation."""

import csv
import json

import pytest

import surefoot
from surefoot.errors import InputError
from surefoot.records.conversation import Persona, Requirement
from surefoot.suite import load_suite

SUITE = """\
agent: {command: [cat]}
tasks:
  - input: Build it.
    max_turns: 6
    requirements:
      - {name: saves, check: {command: [python, checks/saves.py]}, follow_up: "My labels vanish on reload."}
      - {name: counts, check: number, expected: 3, follow_up: Count again.}
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("follow_up: Count", "followup: Count", r'line 7 \(requirements 2.followup\).*Did you mean "follow_up"'),
        (", follow_up: Count again.", "", r'line 7 .*"follow_up" is missing'),
        ("check: number", "check: numbr", r'line 7 \(requirements 2.check\): unknown grader.*"number"'),
        ("expected: 3, ", "", r'line 7 .*no value for "expected"'),
        ("name: counts", "name: saves", r'line 7 .*two requirements are named "saves"'),
        ("check: number", "check: {judge: Neat.}", r"line 7 .*needs a model to judge"),
        ("check: number", "check: {number: {step: sum}}", r'line 7 .*Leave out "step"'),
        ("max_turns: 6", "max_turns: 0", r"line 4 \(max_turns\): expected a whole number from 1"),
        ("max_turns: 6", "persona: pirate", r'line 4 \(persona\): expected a goal.*put it under "metadata"'),
        ("requirements:", "requirement:", r'Did you mean "requirements"'),
        ("tasks:", "tasks:\n  - {input: Hi, expected: a, persona: {goal: Chat.}}", r'line 3 .*needs "requirements"'),
        ("tasks:", "user: person\ntasks:", r'line 2 .*the user is "script", or a model'),
        ("tasks:", "rubric: [Neat.]\ntasks:", r"line 2 .*a rubric needs a model"),
        ("tasks:", "keep: [../*]\ntasks:", r"line 2 .*inside the scratch folder"),
        ("tasks:", "strategy: {retry: 2}\ntasks:", r"line 2 .*a conversation cannot"),
        ("[cat]", "[cat], continue: [--again]", r"line 1 .*Begin it with the program"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_remedy(project, old, new, message):
    with pytest.raises(InputError, match=message):
        load_suite(project.write("surefoot.yaml", SUITE.replace(old, new)))


def test_task_files_hold_the_same_keys_and_a_table_holds_them_as_json(project):
    requirements = [{"name": "polite", "check": {"contains": "please"}, "follow_up": "Say please.", "stated": True}]
    rows = [
        {"input": "Ask.", "requirements": requirements, "max_turns": 3, "persona": {"goal": "Tea."}, "person": "Ada"},
        {"input": "Add.", "expected": "4"},
    ]
    project.write("tasks.jsonl", "\n".join(map(json.dumps, rows)))
    with (project.folder / "tasks.csv").open("w") as file:
        table = csv.DictWriter(file, [*rows[0], "expected"])
        table.writeheader()
        table.writerows({k: v if isinstance(v, str) else json.dumps(v) for k, v in row.items()} for row in rows)
    for name in ("tasks.jsonl", "tasks.csv"):
        project.suite(tasks=name)
        suite = load_suite(project.folder)
        talk, single = suite.tasks.values()
        assert talk.requirements == (Requirement(**requirements[0]),)
        assert (talk.max_turns, talk.persona, talk.metadata) == (3, Persona("Tea."), {"person": "Ada"})
        assert (suite.graders_for(talk), suite.graders_for(single)) == ([], suite.graders)
    project.write("tasks.csv", 'input,requirements\nAsk.,"[{""name"": ""polite""}]"\n')
    with pytest.raises(InputError, match=r'tasks.csv, line 2 \(requirements 1\): "check" is missing'):
        load_suite(project.folder)


def test_from_python_a_check_may_be_a_function(tmp_path):
    async def agent(message, trial):
        return trial.turn

    requirement = {"name": "second", "check": lambda task, record: record.output == 2, "follow_up": "Again."}
    suite = {
        "agent": {"python": agent, "mode": "shared"},
        "tasks": [{"input": "Go.", "requirements": [requirement]}],
        "repeats": 1,
        "conditions": {},
    }
    surefoot.run(suite, store=tmp_path)
    [record] = surefoot.load_records(store=tmp_path)
    assert (record.outcome, [turn.reply for turn in record.turns]) == ("passed", [1, 2])
