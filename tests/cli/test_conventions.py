"""What every command does alike."""

import os
import pty
import re
import shlex
import subprocess
import sys
from contextlib import suppress

import pytest
from typer.main import get_command

from surefoot.cli import build_app

SUREFOOT = [sys.executable, "-P", "-m", "surefoot"]
RESULTS = "agent,task,passed\n" + "".join(f"{agent},t{n},{n % 2}\n" for agent in ("é", "old") for n in range(40))


def test_every_command_has_the_shared_flags_plain_help_and_an_example_that_parses(capsys):
    app, metavars = get_command(build_app()), {}
    for name, command in app.commands.items():
        app.main([name, "--help"], "surefoot", standalone_mode=False)
        page = capsys.readouterr().out
        assert "  --json " in page and "  --store PATH" in page, name
        assert not re.search(r"[<{]|\[\[|\[x|\[default|None", page), page
        [example] = re.findall(rf"^  Example: surefoot {name} ([^>\n]*)", page, re.M)
        command.make_context(name, shlex.split(example))
        for param in command.params:
            metavars.setdefault(max(param.opts, key=len), set()).add(param.metavar)
    assert not {flag: names for flag, names in metavars.items() if flag.startswith("--") and len(names) > 1}


def test_a_usage_error_is_one_line_and_leaves_stdout_empty(project):
    for arguments, message in {
        "run --json --repeats x": "--repeats N: it must be a valid integer. See `surefoot run --help`.",
        "run --budget inf": "--budget DOLLARS: it must be less than",
        "rn": "Did you mean 'run'",
        "--json runs": "write --json and --store after the command.",
        "compare --json": "missing argument 'OLD'.",
    }.items():
        [line] = project.refused(*arguments.split()).splitlines()
        assert message in line


def test_a_closed_pipe_changes_neither_the_exit_code_nor_the_files(project):
    project.cli("import", project.write("results.csv", RESULTS), "--html", "board.html", "--markdown", "board.md")
    assert "é" in "".join(project.lines("board.md")) and project.lines("board.html")
    reader, writer = os.pipe()
    os.close(reader)
    gate = [*SUREFOOT, "gate", "--run", "old", "--require", "accuracy=0.1", "--junit", "gate.xml"]
    done = subprocess.run(gate, cwd=project.folder, env=project.env, stdout=writer, stderr=writer)
    os.close(writer)
    assert done.returncode == 0 and project.lines("gate.xml")


@pytest.mark.parametrize("plain", [{}, {"NO_COLOR": "1", "PYTHONIOENCODING": "ascii", "COLUMNS": "40"}])
def test_a_terminal_gets_what_it_can_show(project, plain):
    project.cli("import", project.write("results.csv", RESULTS))
    ours, theirs = pty.openpty()
    env = {name: value for name, value in project.env.items() if name != "NO_COLOR"} | {"TERM": "xterm"} | plain
    gate = [*SUREFOOT, "gate", "--run", "é", "--require", "accuracy=0.99"]
    process = subprocess.Popen(gate, cwd=project.folder, env=env, stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while piece := terminal.read(4096):
            shown += piece
    assert process.wait() == 1 and b"50%" in shown
    assert bool(re.search(rb"\x1b\[(\d+;)*3\dm", shown)) == (not plain)
    assert shown.isascii() or not plain


def test_the_shell_completes_commands_flags_and_runs_but_no_name_that_it_would_evaluate(project):
    project.cli("import", project.write("results.csv", "agent,task,passed\nold,1,1\no$(date),1,0\n"))
    for line, words in {"expl": ["explain"], "gate --ju": ["--junit"], "compare latest o": ["old"]}.items():
        project.env |= {"COMP_WORDS": f"surefoot {line}", "COMP_CWORD": str(len(line.split()))}
        project.env["_SUREFOOT_COMPLETE"] = "complete_bash"
        assert project.cli().out.split() == words


def test_the_seed_of_a_run_reaches_its_agent_and_is_kept_when_it_resumes(project):
    project.suite("async def answer(input, trial): return trial.seed", tasks=1, mode="shared")
    project.run("--name", "usual")
    project.run("--name", "other", "--seed", 7, "--markdown", "other.md")
    assert project.run("--resume", "other", "--repeats", 2)["trials"]["total"] == 2
    assert project.trials("usual")[0]["output"] != project.trials("other")[0]["output"]
    assert "accuracy" in "".join(project.lines("other.md"))
