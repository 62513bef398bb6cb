import sqlite3
from contextlib import closing

import pytest

from surefoot.graders.base import NoVerdict
from surefoot.graders.sql import Sql
from surefoot.records import Record, Task


def test_a_locked_database_is_not_held_against_the_answer(tmp_path):
    grader, query = Sql(database=str(tmp_path / "shop.db"), seconds=0.2), "SELECT * FROM sales"
    trial = Task("t", expected=query), Record(task="t", output=query)
    with closing(sqlite3.connect(grader.database)) as writer:
        writer.executescript("CREATE TABLE sales (sold); BEGIN EXCLUSIVE")
        with pytest.raises(NoVerdict, match="the database could not be read"):
            grader.decide(*trial)
    assert grader.decide(*trial).passed
