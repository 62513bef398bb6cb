"""A real Dask scheduler with two worker processes, on loopback."""

import importlib.util
import json
import subprocess
import sys
from contextlib import contextmanager

from parts import missing
from project import Project, until


@contextmanager
def dask_cluster(folder, variables):
    """Its address, and the workers' processes."""
    if importlib.util.find_spec("distributed") is None:
        missing("the cluster extra")
    env = Project(folder).env | variables
    common = [
        "--scheduler-file",
        "scheduler.json",
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    roles = [["scheduler", "--port", "0"], *[["worker", "--no-nanny", "--nthreads", "1"]] * 2]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", f"distributed.cli.dask_{role}", *options, *common],
            cwd=folder,
            env=env,
            stderr=(folder / f"{n}.log").open("w"),
        )
        for n, (role, *options) in enumerate(roles)
    ]
    try:
        until(lambda: all("Registered to" in (folder / f"{n}.log").read_text() for n in (1, 2)))
        yield json.loads((folder / "scheduler.json").read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()
