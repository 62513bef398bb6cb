"""A command's crash is put down to the line that names its error."""

import shutil
import sys

import pytest
from parts import missing

from surefoot.sandbox.causes import crash_cause

PYTHON = {
    "import atexit; atexit.register(lambda: 1 / 0); raise KeyError('order')": "KeyError: 'order'",
    "import atexit, os; atexit.register(os.write, 2, b'ERROR: no telemetry'); raise OSError('a\\nb')": "OSError: a",
    "import atexit, logging\ndef flush():\n try: {}[1]\n except KeyError: logging.exception('export')\n"
    "atexit.register(flush); 1 / 0": "ZeroDivisionError: division by zero",
    "try: 1 / 0\nexcept Exception as error: raise RuntimeError('outer') from error": "RuntimeError: outer",
    "raise ExceptionGroup('tasks', [ValueError('first'), KeyError('second')])": "ValueError: first",
    "import os, warnings; os.write(2, b'no config\\n'); warnings.warn('old'); exit(1)": "no config",
    "import os; os.write(2, b'error: retrying\\n' + b'step\\n' * 20); exit('out of credit')": "out of credit",
    "print('said on stdout'); exit(1)": "said on stdout",
}
NODE = {
    "null.total": "TypeError: Cannot read properties of null (reading 'total')",
    "throw new Error('outer', {cause: new RangeError('inner')})": "Error: outer",
    "require('fs').readFileSync('absent')": "Error: ENOENT: no such file or directory, open 'absent'",
    "Promise.reject(new Error('rejected'))": "Error: rejected",
    "throw 'only text'": "only text",
    "console.error(new Error('caught')); console.error('bye'); process.exit(1)": "Error: caught",
}
JAVA = {  # its stack is longer than the log that is stored
    """(echo 'Exception in thread "main" java.lang.IllegalStateException: deep'; yes '\tat A.down(A.java:2)' | """
    "head -500; echo 'Caused by: java.io.IOException: root'; echo '\t... 3 more') >&2; exit 1": (
        "java.lang.IllegalStateException: deep"
    )
}


@pytest.mark.parametrize(
    ("program", "flag", "cases"), [(sys.executable, "-c", PYTHON), ("node", "-e", NODE), ("sh", "-c", JAVA)]
)
def test_a_commands_cause_names_its_error(project, program, flag, cases):
    if not shutil.which(program):
        missing(program)
    tasks = [{"id": str(n), "input": code, "expected": "ok"} for n, code in enumerate(cases)]
    project.suite(tasks=tasks, agent={"command": ["sh", "-c", f'exec "{program}" {flag} "$(cat)"']})
    project.run()
    assert [trial["error"].partition("code 1: ")[2] for trial in project.trials()] == list(cases.values())


@pytest.mark.parametrize(
    ("stderr", "cause"),
    [
        ("panic: no order\n\ngoroutine 1 [running]:\nmain.main()\n\t/a.go:4 +0x25\nexit status 2\n", "panic: no order"),
        ("thread 'main' panicked at a.rs:1:9:\nno order\nnote: run with `RUST_BACKTRACE=1`\n", "no order"),
        ("no order\nnpm error code 1\nnpm error A complete log of this run can be found in: a.log\n", "no order"),
        ('npm ERR! Missing script: "go"\nnpm ERR!\nnpm ERR! A complete log of this run: a\n', 'Missing script: "go"'),
        ("\x1b[31mTypeError\x1b[0m: no order\r\n    at main (a.js:1:1)\r\n", "TypeError: no order"),
        ("a.py:1: UserWarning: old\n", "a.py:1: UserWarning: old"),
        ("", ""),
    ],
)
def test_other_runtimes(stderr, cause):
    assert crash_cause(stderr) == cause
