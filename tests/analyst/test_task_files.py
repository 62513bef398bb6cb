import json

import pytest

import surefoot
from surefoot.analyst.task_files import append_task

TASK = {"input": "How many\u2028cafés?", "expected": "3"}
ROW = b'{"id": "how-many-caf\xc3\xa9s", "input": "a", "expected": "b"}'


@pytest.mark.parametrize("held", [ROW, ROW + b"\n\n", b"\xef\xbb\xbf" + ROW + b"\r\n"])
def test_a_task_is_added_after_what_the_file_held(tmp_path, held):
    path = tmp_path / "tasks.jsonl"
    path.write_bytes(held)
    assert append_task(path, TASK) == "how-many-cafés-2"
    now = path.read_bytes()
    assert now.startswith(held) and now.endswith(b"\r\n") == held.endswith(b"\r\n")
    assert json.loads(now.splitlines()[-1]) == {"id": "how-many-cafés-2", **TASK}
    with pytest.raises(surefoot.InputError, match="already has"):
        append_task(path, TASK)


@pytest.mark.parametrize(
    ("name", "held", "cause"),
    [
        ("tasks.csv", b"input,expected\n", "ends in .jsonl"),
        ("tasks.jsonl", ROW + b'\n{"input": ', "line 2"),
        ("tasks.jsonl", b'{"question": "a", "answer": "b"}\n', "line 1"),
        ("tasks.jsonl", ROW.decode().encode("utf-16"), "UTF-8"),
    ],
)
def test_a_file_that_a_line_would_damage_is_left_alone(tmp_path, name, held, cause):
    (tmp_path / name).write_bytes(held)
    with pytest.raises(surefoot.InputError, match=cause):
        append_task(tmp_path / name, TASK)
    assert (tmp_path / name).read_bytes() == held
