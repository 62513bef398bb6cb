"""A program from each release, which uses what the pins only name."""

import subprocess
import sys
from pathlib import Path

import pytest

import surefoot

PROGRAMS = Path(__file__).parent / "programs"


@pytest.mark.parametrize("version", sorted({surefoot.__version__, *(file.stem for file in PROGRAMS.glob("*.py"))}))
def test_the_program_of_each_release_still_works(project, version):
    program = project.write("program.py", (PROGRAMS / f"{version}.py").read_text())
    done = subprocess.run(
        [sys.executable, program], cwd=project.folder, env=project.env, capture_output=True, text=True
    )
    assert done.stdout == "It still works.\n", done.stderr
