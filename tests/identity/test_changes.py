"""What has changed, as resume, compare and import report it."""

import pytest

import surefoot

AGENT = """
from limits import LEAST
import words

async def answer(input):
    return words.WORD

def right(task, record):
    return len(record.output) >= LEAST and record.output in open("answers.txt").read()
"""


@pytest.fixture
def edited(project):
    project.write("limits.py", "LEAST = 3\nUNUSED = 1")
    project.write("words.py", "WORD = 'ok'")
    project.write("answers.txt", "ok fine")
    project.suite(AGENT, mode="shared", tasks=8, graders=[{"python": "agent.py:right"}])
    project.run("--name", "old")

    def edit(file, old, new):
        text = (project.folder / file).read_text()
        assert old in text
        project.write(file, text.replace(old, new))

    return edit


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (("agent.py", ">= LEAST", ">= 0"), "agent.py:right"),
        (("limits.py", "LEAST = 3", "LEAST = 1  "), "limits.py"),
        (("answers.txt", "fine", "good"), "answers.txt"),
    ],
    ids=["function", "module", "file"],
)
def test_an_edited_grader_is_not_a_better_agent(project, edited, edit, named):
    edited(*edit)
    project.run("--name", "new")
    compared = project.cli("compare", "old", "new", "--json").json
    assert (compared["verdict"], compared["also_differ"]) == ("undecided", {})
    assert "graded differently" in compared["summary"] and "regrade" in compared["to_settle"]["advice"]
    [difference] = compared["configuration"]
    assert difference.startswith(f"the graders' code differs: {named}")
    project.cli("regrade", "old")
    assert project.cli("compare", "old", "new", "--json").json["metrics"]["accuracy"]["value"] == 0


def test_resuming_grades_every_trial_with_the_edited_grader_unless_a_judge_would_be_paid(project, edited, provider):
    edited("agent.py", ">= LEAST", ">= 0")
    resumed = project.run("--resume", "old", "--repeats", 4)
    assert resumed["trials"] == {"total": 32, "passed": 32, "failed": 0, "unscored": 0}
    assert not any("mix" in warning for warning in resumed["warnings"])

    provider.script = lambda asked: "VERDICT: PASS"
    project.suite(provider=provider, mode="shared", judge="acme/big", graders=[{"python": "agent.py:right"}, "judge"])
    project.run()
    edited("agent.py", ">= 0", ">= 1")
    assert "agent.py:right changed. First run `surefoot regrade" in project.refused("run", "--resume", "--repeats", 2)


def test_an_edit_to_the_agent_is_not_laid_to_the_grader_beside_it(project, edited):
    edited("words.py", "'ok'", "'fine'")
    edited("agent.py", "return words.WORD", "return words.WORD.strip()  # tidier")
    project.run("--name", "new")
    compared = project.cli("compare", "old", "new", "--json").json
    assert compared["verdict"] == "better"
    assert compared["configuration"] == ["the agent's code differs: agent.py, words.py"]
    [warning] = [each for each in project.run("--resume", "old", "--repeats", 9)["warnings"] if "mix two" in each]
    assert "words.py" in warning
    assert "edited part of the way" in project.cli("gate", "--run", "old", "--require", "accuracy=0.5", code=3).out


def test_comments_and_files_that_the_trials_write_are_no_change(project, edited):
    edited(
        "agent.py",
        "def right(task, record):",
        "LOG = 'log.txt'\ndef right(task, record):\n    print(1, file=open(LOG, 'a'))",
    )
    project.run("--name", "first")
    project.run("--name", "second")
    edited("agent.py", "def right(task, record):", "def right(task,   record):  # the grader")
    assert not any("mix" in warning for warning in project.run("--resume", "second", "--repeats", 2)["warnings"])
    assert project.cli("compare", "first", "second", "--json").json["configuration"] == ["repeats: 1 is now 2"]


def test_a_commands_imports_the_state_and_the_tasks_files_are_followed(project):
    project.write("main.sh", '. "$(dirname "$0")/lib.sh"\n')
    project.write("lib.sh", "echo ok")
    project.write("state.py", "def fresh(task, trial): return {'stock': 1}")
    project.write("data.txt", "1")
    tasks = [
        {"id": "a", "input": "?", "expected": "ok", "files": ["data.txt"]},
        {"id": "b", "input": "!", "expected": "ok"},
    ]
    project.suite(tasks=tasks, agent={"command": ["sh", "main.sh"]}, state="state.py:fresh")
    project.run("--name", "old")
    project.write("lib.sh", "echo 'ok'")
    project.write("state.py", "def fresh(task, trial): return {'stock': 2}")
    project.write("data.txt", "2")
    assert "file data.txt changed" in project.refused("run", "--resume", "old")
    project.run("--name", "new")
    compared = project.cli("compare", "old", "new", "--json").json
    assert compared["configuration"] == ["the agent's code differs: lib.sh", "the state's code differs: state.py:fresh"]
    assert compared["tasks"] == 1


def test_a_function_given_from_python_is_known_by_its_code(tmp_path):
    async def agent(input):
        return "ok"

    def suite(wanted):
        tasks = [{"input": "?"}]
        graders = [lambda task, record: record.output == wanted]
        return {"agent": {"python": agent, "mode": "shared"}, "tasks": tasks, "graders": graders, "conditions": {}}

    surefoot.run(suite("ok"), repeats=1, store=tmp_path, progress=False)
    surefoot.run(suite("ok"), repeats=2, resume=True, store=tmp_path, progress=False)
    assert surefoot.run(suite("no"), repeats=3, resume=True, store=tmp_path, progress=False).trials.failed == 3


def test_importing_a_file_again_gives_its_own_verdicts_after_a_regrade(project):
    def accuracy(*arguments):
        found = project.cli(*arguments, "--json").json
        return found.get("runs", [found])[0]["metrics"]["accuracy"]["value"]

    project.write("log.csv", "task,passed,output\na,1,yes\nb,1,no\nc,1,no\nd,0,no\n")
    project.write("strict.yaml", "graders: [{regex: 'yes'}]")
    assert accuracy("import", "log.csv") == 0.75
    assert accuracy("regrade", "--suite", "strict.yaml") == 0.25
    assert accuracy("import", "log.csv") == accuracy("import", "log.csv") == accuracy("report") == 0.75
    assert len(project.cli("runs", "--json").json["runs"]) == 2


def test_a_file_that_the_agent_uses_too_is_no_part_of_the_grader(project):
    code = "async def answer(input): return open('world.txt').read()[:2]\n"
    code += "def right(task, record): return record.output in open('world.txt').read()"
    project.write("world.txt", "ok")
    project.suite(code, mode="shared", graders=[{"python": "agent.py:right"}])
    project.run("--name", "old")
    project.write("world.txt", "ok, and more")
    project.run("--name", "new")
    assert "graded differently" not in project.cli("compare", "old", "new").out
