import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

import surefoot
from surefoot.analyst.databases import connect
from surefoot.analyst.memory import Memory
from surefoot.analyst.session import with_memory
from surefoot.analyst.task_files import append_task


def test_writers_at_once_lose_nothing_and_users_stay_apart(tmp_path):
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: Memory(tmp_path, "a").add(f"db{n % 2}", f"note {n % 20}"), range(40)))
    memory = Memory(tmp_path, "a")
    assert sorted(note.text for note in memory.notes("db0")) == sorted(f"note {n}" for n in range(0, 20, 2))
    theirs, mine = Memory(tmp_path, "b").add("db0", "theirs"), memory.notes()[0]
    with pytest.raises(surefoot.InputError, match=f"no note {theirs.id}"):
        memory.forget([mine.id, theirs.id])
    assert len(memory.notes()) == 20
    assert memory.forget([mine.id]) == [mine] and mine not in memory.notes()


def test_a_suite_starts_with_no_example_of_a_task_that_rewording_would_disguise(tmp_path):
    sqlite3.connect(tmp_path / "shop.db").executescript("CREATE TABLE orders (id)").connection.close()
    database, memory, tasks = connect(str(tmp_path / "shop.db")), Memory(tmp_path, "a"), tmp_path / "tasks.jsonl"
    memory.learn(database.label, "How many orders?", "SELECT COUNT(*) FROM orders")
    memory.learn(database.label, "The last order?", "SELECT MAX(id) FROM orders")
    append_task(tasks, {"input": "How many orders?", "expected": "0"})
    assert [each["question"] for each in with_memory({}, memory, database, tasks)["confirmed"]] == ["The last order?"]
