import io
from types import SimpleNamespace

import pytest
from rich.console import Console

from surefoot.records import Record, Run
from surefoot.report import progress
from surefoot.runner.progress import Plan


@pytest.mark.parametrize(("trials", "left"), [(3, "40 s"), (91, "30 min"), (3000, "17 h")])
def test_the_time_left_is_in_a_unit_that_suits_it(monkeypatch, trials, left):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=iter([0, 20]).__next__))
    bar = progress.ProgressBar(Console(file=(shown := io.StringIO()), force_terminal=False))
    bar.planned(Plan(name="slow", tasks=1, repeats={}, trials=trials))
    bar.started(Run(id="r", name="slow", created=0), trials)
    bar.finished(Record(task="t", outcome="passed"), 0)
    assert shown.getvalue().splitlines()[-1] == f"1/{trials:,}: 1 passed, about {left} left"
