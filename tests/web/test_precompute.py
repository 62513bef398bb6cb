"""Large runs: what is worked out ahead or kept must be what a fresh reading gives."""

import re

from msgspec.structs import replace
from stored_runs import save

from surefoot.records import Record, Task, Violation
from surefoot.report.html.grid import build_row, ranked_tasks
from surefoot.store import Store
from surefoot.store.browser import StoreBrowser
from surefoot.store.labels import Labels
from surefoot.studies.align.queue import Queue
from surefoot.studies.align.runs import JudgedRun
from surefoot.web import precompute, runs
from surefoot.web.label_service import LabelService, LabelTopic
from surefoot.web.results import Reader


def mixed(tasks, repeats, every=3):
    return [
        Record(task=f"t{n}", repeat=k, outcome="passed" if (n * k + n // 2) % every else "failed", output="ok")
        for n in range(tasks)
        for k in range(repeats)
    ]


def test_finished_large_runs_are_worked_out_ahead_and_read_as_they_do_when_asked_for(project, served, tmp_path):
    folder, large = tmp_path / "store", precompute.LARGE // 20
    with Store(folder) as store:
        old, new = (save(store, f"v{n}", mixed(large, 20, n), planned=precompute.LARGE + 1).run for n in (3, 4))
        save(store, "traffic", mixed(large, 20), source="monitor")
        save(store, "small", mixed(5, 2))
        assert StoreBrowser(store).finished(precompute.LARGE, 3) == []
        paths = [f"/runs/v4{view}" for view in ("", "/trials", "/explain", "/label", "/criteria")]
        paths += ["/compare?old=v3&new=v4", "/leaderboard?run=v4&run=v3"]
        server = served("--store", folder)
        for run in (old, new):
            with store.transaction():
                store.save_run(replace(run, planned=precompute.LARGE))
        done = 0
        while done < 11:  # each run's three views, a comparison, a leaderboard both ways round, and two desks
            line = server.process.stderr.readline()
            assert line
            done += sum(map(int, re.findall(r"Worked out (\d+) page", line)))
        early = [server.request(path) for path in paths]
        store.save_run(replace(new, planned=precompute.LARGE))  # the same run, at a version that nothing was kept for
    for path, reply in zip(paths, early, strict=True):
        while (again := server.request(path)).status == 202 or "stale" in again.text:
            pass
        assert (reply.status, reply.text) == (200, again.text), path


def test_the_grid_ranks_and_filters_from_an_outline_as_it_would_from_every_trial(tmp_path):
    records = [*mixed(12, 6), *(Record(task="long", repeat=k, outcome="passed") for k in range(101))]
    records += [Record(task="t2", condition="faults", outcome="failed"), Record(task="none", outcome="unscored")]
    for at, severity in ((9, "low"), (22, "low"), (23, "high")):
        records[at] = replace(records[at], violations=(Violation(rule="r", severity=severity, detail=""),))
    with Store(tmp_path) as store:
        stored = save(store, "run", records[::-1][:50] + records[:-50])
        found, tasks = runs.GRID.of([stored.run], Reader(store)), ranked_tasks(stored.trials)
        rows = [runs._row(StoreBrowser(store), stored.run, task) for task in found["filters"]["all"]]
    assert found["filters"] == {name: [t[0].task for t in tasks if fits(t)] for name, fits in runs._FILTERS.items()}
    assert found["filters"]["rule-breaking"] == ["t3", "t1"]
    assert rows == [build_row(own) for own in tasks] and list(found["long"]) == ["long"]


def test_a_desk_reads_a_run_again_only_if_it_changed_and_follows_labels_made_elsewhere(tmp_path):
    with Store(tmp_path) as store:
        run = save(store, "run", mixed(6, 1)).run
        service, topic = LabelService(tmp_path, "me", None), LabelTopic(run, "", grading=False)
        first = service.progress(topic, afresh=True)
        order = list(first.pending.waiting)
        assert first.carry_out("pass", order[0]) and service.progress(topic, afresh=True).pending is first.pending
        assert service.alignment(run, "").pairs == 1
        Queue(JudgedRun(store, run, ""), "me", 6).answer(False)
        assert list(service.progress(topic).pending.waiting) == order[2:]
        assert service.alignment(run, "").pairs == len(Labels(store).current(run)) == 2
        store.save_trial(run, Record(task="late", outcome="passed"), Task("late"))
        assert len(service.progress(topic).pending.waiting) == 4
        assert len(service.progress(topic, afresh=True).pending.waiting) == 7
