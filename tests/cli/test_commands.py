import csv
import io
import subprocess
import sys

from project import value


def test_the_starter_runs_at_once_and_every_command_reads_it(project):
    project.forks = False  # so that each command has only what it imports itself
    project.write("agent.py", "mine = True")
    assert len(project.cli("init", "--json").json["files"]) == 4
    assert project.lines("agent.py") == ["mine = True"]
    assert "already there" in project.refused("init")

    shown = project.cli("run", "--name", "first", "--concurrency", 2).out
    assert "Passes 83% of trials" in shown
    [listed] = project.cli("runs", "--json").json["runs"]
    assert (listed["name"], listed["trials"]["total"]) == ("first", 66)
    assert listed["run"] in project.cli("runs").out
    assert project.cli("report", listed["run"], "--html", "out/r.html", "--markdown", "r.md").out == shown
    assert "lower-case" in (project.folder / "out/r.html").read_text() and project.lines("r.md")
    assert len(project.cli("export", "first", "--json").json["trials"]) == 66
    assert 'mean "first"' in project.refused("report", "frist")


def test_reading_an_empty_store_creates_nothing(project):
    assert project.cli("runs", "--json").json == {"runs": []}
    assert "no runs yet" in project.refused("report")
    assert list(project.folder.iterdir()) == []


def test_the_store_can_be_anywhere(project):
    project.suite("def answer(input): return 'ok'")
    project.run("--store", "elsewhere")
    project.env["SUREFOOT_STORE"] = "elsewhere"
    assert value(project.cli("report", "--json").json, "accuracy") == 1


def test_an_agents_words_stay_text_in_spreadsheets_and_terminals(project):
    code = (
        "def answer(input, trial):\n    if trial.repeat: raise ValueError('\\x1b[2J[red]x')\n    return '=HYPERLINK(1)'"
    )
    project.suite(code, tasks=1, repeats=2, concurrency=1)
    shown = project.cli("run").out
    assert "\x1b" not in shown and "[red]x" in shown
    rows = list(csv.DictReader(io.StringIO(project.cli("export", "--format", "csv").out)))
    assert rows[0]["output"] == "'=HYPERLINK(1)"


def test_importing_and_help_load_nothing_heavy():
    code = (
        "import sys, surefoot.cli; surefoot.cli.build_app(); print({'numpy', 'aiohttp', 'msgspec'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
