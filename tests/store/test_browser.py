import random
from types import SimpleNamespace

from msgspec.structs import replace
from stored_runs import save, trials

from surefoot.records import Record, Spend, Task
from surefoot.store import Store, schema
from surefoot.store.browser import StoreBrowser


def test_tallies_follow_every_write_to_their_own_run_alone(tmp_path):
    fault_seed = random.Random(0)
    with Store(tmp_path) as store:
        run, other = (save(store, name, trials(2, tasks=3)).run for name in "ab")
        browsing = StoreBrowser(store)
        untouched, seen = browsing.version(other), {browsing.version(run)}

        def trial(task):
            outcome = fault_seed.choice(["passed", "failed", "unscored"])
            store.save_trial(run, Record(task=task, repeat=fault_seed.randrange(3), outcome=outcome), Task(task))

        writes = [
            *[lambda: trial(f"t{fault_seed.randrange(4)}")] * 50,
            lambda: store.save_spend(run, Spend(), "in flight"),
            lambda: store.save_spend(run, Spend(task="t0"), "in flight"),
            lambda: store.save_tasks(run, [Task("t0", "changed")]),
            lambda: store.save_run(replace(run, planned=9)),
            lambda: store._db.execute("DELETE FROM trials WHERE run = 1 AND task = 't1'"),
        ]
        for write in writes:
            write()
            assert browsing.tally(run)[:3] == tuple(store.outcomes(run).values())
            seen.add(browsing.version(run))
        assert len(seen) == len(writes) + 1
        assert browsing.version(other) == untouched and browsing.tally(other)[:3] == (2, 1, 0)


def test_a_store_from_before_tallies_gets_them(tmp_path, monkeypatch):
    before = next(n for n, statements in enumerate(schema.MIGRATIONS) if "tallies" in statements[0])
    with monkeypatch.context() as patch:
        patch.setattr("surefoot.store.database.MIGRATIONS", schema.MIGRATIONS[:before])
        patch.setattr("stored_runs.read_run", lambda store, run: SimpleNamespace(run=run))  # it reads later tables
        with Store(tmp_path) as store:
            runs = [save(store, "full", trials(2, tasks=5)).run, save(store, "empty", []).run]
    with Store(tmp_path) as store:
        assert [repr(StoreBrowser(store).tally(run)[:]) for run in runs] == ["(2, 3, 0, None)", "(0, 0, 0, None)"]
