import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import msgspec
import psutil
import pytest

from surefoot.errors import InputError, Unfinished
from surefoot.records import Message, ModelCall, Record, Run, Summary, Task
from surefoot.store import Store
from surefoot.store.serialise import sharing

RUN, TASK = Run(id="r1", name="first", created=0.0), Task("t")


def test_a_record_comes_back_whole(tmp_path):
    messages = (Message("system", "long " * 500), Message("user", "\0looks like a pointer"))
    record = Record(task="t", output={"a": [1, 2.5, 10**30, None]}, events=(ModelCall(model="m", messages=messages),))
    with Store(tmp_path) as store:
        store.save_run(RUN, [TASK])
        store.save_trial(RUN, record, TASK)
    with Store(tmp_path) as store:
        assert list(store.records(store.find("first"))) == [record]


def test_summaries_share_every_tuple_so_that_a_million_fit_in_memory():
    filled = {field.name: ("a", "b") for field in msgspec.structs.fields(Summary) if "tuple" in str(field.type)}
    one, other = sharing(
        Summary("t", "passed", **{name: (*value, "c") for name, value in filled.items()}) for _ in "12"
    )
    assert "writers" in filled
    assert [name for name in filled if getattr(one, name) is not getattr(other, name)] == []


def test_a_store_from_a_newer_release_is_refused_untouched(tmp_path):
    with Store(tmp_path) as store:
        store.save_run(RUN)
    database = sqlite3.connect(tmp_path / "surefoot.db")
    database.execute("PRAGMA user_version = 999")
    database.close()
    before = (tmp_path / "surefoot.db").read_bytes()
    with pytest.raises(InputError, match="newer release"):
        Store(tmp_path)
    assert (tmp_path / "surefoot.db").read_bytes() == before


def test_a_file_that_is_no_store_is_refused(tmp_path):
    (tmp_path / "surefoot.db").write_text("not a database " * 100)
    with pytest.raises(InputError, match="is damaged"):
        Store(tmp_path)


@pytest.mark.parametrize("damage", ["overwritten", "cut", "zeroed", "DROP TABLE trials", "DELETE FROM texts"])
def test_damage_is_not_blamed_on_permissions(project, provider, damage):
    code = "async def answer(input, trial): return await trial.model.run(input * 50)"
    project.suite(code, mode="shared", provider=provider)
    project.run()
    file = project.folder / ".surefoot" / "surefoot.db"
    whole = file.read_bytes()
    harmed = {"overwritten": b"text" * 999, "cut": whole[:9000], "zeroed": whole[:4096].ljust(len(whole), b"\0")}
    if damage in harmed:
        file.write_bytes(harmed[damage])
    else:
        with closing(sqlite3.connect(file, isolation_level=None)) as database:
            database.execute(damage)
    for command in ["regrade"] if "texts" in damage else ["regrade", "report", "run"]:
        message = project.refused(command)
        assert "the store is damaged" in message and "write" not in message


def test_a_store_in_a_folder_that_cannot_be_written_is_read_and_never_changed(tmp_path):
    code = """if True:
        import os, sys
        from surefoot.errors import SurefootError
        from surefoot.store import Store
        if os.getuid() == 0:  # whom no permission stops
            os.setuid(65534)
        with Store(sys.argv[1], create=False) as store:
            print(run := store.find("first"), list(store.tasks(run)))
            try:
                store.save_run(run)
            except SurefootError as error:
                print(error)
    """
    with tempfile.TemporaryDirectory(suffix=" 100% ?#") as folder:
        with Store(folder) as store:
            store.save_run(RUN, [TASK])
        Path(folder).chmod(0o555)
        done = subprocess.run([sys.executable, "-c", code, folder], capture_output=True, text=True, cwd=tmp_path)
    assert done.stdout.startswith(f"{RUN} ['t']\n") and "cannot write to the store" in done.stdout, done.stderr


@pytest.mark.parametrize(("kind", "journal"), [("nfs4", "delete"), ("fuse.sshfs", "delete"), ("ext4", "wal")])
def test_a_store_made_in_a_network_folder_uses_no_shared_memory(tmp_path, monkeypatch, kind, journal):
    mounts = [SimpleNamespace(mountpoint="/", fstype="nfs"), SimpleNamespace(mountpoint=str(tmp_path), fstype=kind)]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    with Store(tmp_path / "store"), closing(sqlite3.connect(tmp_path / "store/surefoot.db")) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == (journal,)


def test_an_old_sqlite_is_refused_by_its_version(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 7, 17))
    with pytest.raises(InputError, match=r"needs SQLite 3\.24"):
        Store(tmp_path)


def test_a_locked_store_and_a_damaged_record_each_get_their_own_message(tmp_path, monkeypatch):
    monkeypatch.setattr("surefoot.store.database.BUSY_SECONDS", 0.01)
    with Store(tmp_path) as store, closing(sqlite3.connect(tmp_path / "surefoot.db")) as other:
        store.save_run(RUN, [TASK])
        store.save_trial(RUN, Record(task="t"), TASK)
        other.execute("UPDATE trials SET record = x'7b'")
        with pytest.raises(Unfinished, match="another program kept the store locked"):
            store.save_run(RUN)
        other.commit()
        with pytest.raises(InputError, match="damaged"):
            list(store.records(RUN))


def test_a_run_whose_first_write_failed_does_not_write_into_the_next_run(tmp_path):
    second = Run(id="r2", name="second", created=0)
    with Store(tmp_path) as store:
        with pytest.raises(ZeroDivisionError):
            store.save_run(RUN, (1 / 0 for _ in "x"))
        store.save_run(second)
        store.save_run(RUN, [TASK])
        assert (store.tasks(RUN), store.tasks(second)) == ({"t": TASK}, {})
