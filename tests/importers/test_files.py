"""What holds for every format: runs, repeats, importing twice, and bad files."""

import gzip
import json
from types import SimpleNamespace

from project import value
from provider import Fail, Say

from surefoot.importers.base import ImportedTrial, ImportOptions
from surefoot.importers.files import import_files
from surefoot.importers.formats import FORMATS
from surefoot.records import Record, Task

AGENT = """
import surefoot

@surefoot.tool(writes=False)
def look(order_id):
    return {"order_id": order_id}

async def answer(input, trial):
    for _ in range(1 + trial.seed % 2):
        look("7")
    reply = await trial.model.chat(input)
    return surefoot.Answer("=no" if trial.seed % 3 == 0 else reply.text, trial.seed % 10 / 10)
"""


def table(*verdicts):
    return "task,passed\n" + "".join(f"t{n},{verdict}\n" for n, verdict in enumerate(verdicts))


def imported(project, *arguments):
    return project.cli("import", *arguments, "--json").json["runs"]


def test_export_and_then_import_gives_the_same_profile(project, provider):
    provider.script = lambda asked: Fail(503) if "case 0" in asked.question else Say("ok", input=len(provider.asked))
    calls = [{"name": "look", "arguments": {"order_id": "7"}}]
    tasks = [
        {"id": f"00{n}", "input": f"Please handle case {n}", "expected": "ok", "expected_calls": calls}
        for n in range(4)
    ]
    rules = [{"at_most": 1, "tool": "look"}]
    project.suite(
        AGENT, tasks=tasks, provider=provider, mode="shared", repeats=3, conditions=None, rules=rules, concurrency=1
    )
    project.run(code=4)
    original = project.run("--resume", code=4)
    assert original["replaced_attempts"] and original["broken_rules"] and original["faults"]["delivered"]
    transcripts = [trial["events"] for trial in project.trials()]

    project.write("all.json", project.cli("export", "--json").out)
    for file in ("trials.csv", "trials.jsonl"):
        project.cli("export", original["run"], "-o", file)
    for file in ("all.json", "trials.csv", "trials.jsonl"):
        [again] = imported(project, file)
        assert again | {"run": original["run"]} == original, file
    assert [trial["events"] for trial in project.trials()] == transcripts


def test_files_of_one_agent_are_repeats_and_importing_twice_adds_nothing(project):
    project.write("logs/a.csv", table("yes", "yes"))
    project.write("logs/b.csv", table("yes", "no"))
    [profile] = imported(project, "logs/a.csv", "logs/b.csv", "logs/a.csv", "--name", "mine")
    assert (profile["name"], profile["trials"]["total"], value(profile, "pass^2")) == ("mine", 4, 0.5)
    imported(project, "logs/a.csv")
    assert imported(project, "logs", "--name", "mine") == [profile]
    assert len(project.cli("runs", "--json").json["runs"]) == 2
    assert project.cli("report", "--json").json == profile


def test_trials_with_no_outcome_can_be_graded_afterwards(project):
    rows = [{"task": "a", "output": "Paris"}, {"task": "b", "output": "Rome, I promise"}]
    project.write("log.jsonl", "\n".join(map(json.dumps, rows)))
    assert imported(project, "log.jsonl")[0]["trials"]["unscored"] == 2
    tasks = [{"id": "a", "input": "France?", "expected": "Paris"}, {"id": "b", "input": "Spain?", "expected": "Madrid"}]
    project.suite(tasks=tasks, rules=[{"never_output": "promise"}], agent=None)
    profile = project.cli("regrade", "--json").json
    assert (value(profile, "accuracy"), value(profile, "compliance")) == (0.5, 0.5)
    project.write("rules.yaml", "rules: [{never_output: '[PR]'}]")
    profile = project.cli("regrade", "--suite", "rules.yaml", "--json").json
    assert (value(profile, "accuracy"), value(profile, "compliance")) == (0.5, 0)


def test_regrading_never_fails_trials_for_outputs_that_the_log_lacks(project):
    project.write("log.csv", "task,passed,expected,seconds\na,1,x,0:01:35\nb,1,y,95\n")
    [profile] = imported(project, "log.csv")
    assert value(profile, "seconds_median") == value(profile, "seconds_max") == 95
    for checks in ("graders: [exact]", "rules: [{never_output: secret}]"):
        project.write("checks.yaml", checks)
        assert "without outputs" in project.refused("regrade", "--suite", "checks.yaml")
    assert project.cli("report", "--json").json == profile


ROWS = "".join(json.dumps({"task": f"t{n}", "passed": True}) + "\n" for n in range(2000)).encode()


def test_a_bad_file_is_refused_with_its_place_and_leaves_the_store_unchanged(project):
    project.write("good.csv", table("yes"))
    imported(project, "good.csv")
    project.write("other.csv", table("no"))
    before = project.stored_bytes()
    bad = {
        "empty.json": (b"", "empty"),
        "cut.jsonl": (ROWS[:-9], "line 2000"),
        "cut.jsonl.gz": (gzip.compress(ROWS)[:-99], "cut short"),
        "bomb.jsonl.gz": (gzip.compress(ROWS + b" " * 2**27), "expands"),
        "deep.json": (b"[" * 10**6, "nested"),
        "picture.png": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "picture.png"),
        "settings.json": (b'{"theme": "dark"}', "settings.json"),
    }
    for name, (content, words) in bad.items():
        (project.folder / name).write_bytes(content)
        message = project.refused("import", "other.csv", name)
        assert name in message and words in message, message
    assert "missing.csv" in project.refused("import", "missing.csv")
    assert project.stored_bytes() == before


def test_a_binary_format_with_its_own_ending_needs_only_its_line_in_the_table(tmp_path, monkeypatch):
    def read(source, options):
        yield ImportedTrial(None, Task("a"), Record(task="a", outcome="passed"))

    packed = SimpleNamespace(ENDINGS=(".pack",), detect=lambda source: source.magic.startswith(b"PACK"), read=read)
    monkeypatch.setitem(FORMATS, "packed", packed)
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/one.pack").write_bytes(b"PACK" + bytes(100))
    assert [run.name for run in import_files([tmp_path / "logs"], tmp_path / "store", ImportOptions()).runs] == ["logs"]
