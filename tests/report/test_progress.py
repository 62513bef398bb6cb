import io
from types import SimpleNamespace

import pytest
from rich.console import Console

from surefoot.records import Record, Run
from surefoot.report import progress
from surefoot.runner.progress import Plan


@pytest.mark.parametrize(
    ("trials", "is_cap", "time"),
    [
        (3, False, "about 40 s left"),
        (91, False, "about 30 min left"),
        (3000, False, "about 17 h left"),
        (91, True, "at most 30 min left"),
        (3000, True, "20 s so far"),
    ],
)
def test_the_time_left_is_given_in_a_way_that_a_person_can_use(monkeypatch, trials, is_cap, time):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=iter([0, 20]).__next__))
    bar = progress.ProgressBar(Console(file=(shown := io.StringIO()), force_terminal=False))
    bar.planned(Plan(name="slow", tasks=1, repeats={}, trials=trials, at_most=is_cap))
    bar.started(Run(id="r", name="slow", created=0), trials)
    bar.finished(Record(task="t", outcome="passed"), 0)
    assert shown.getvalue().splitlines()[-1] == f"1/{trials:,}: 1 passed, {time}"
