"""A process for a suite's Python graders and rules, which can be killed when one of them does not return.

A thread cannot be stopped, and one that is inside `re` holds the GIL, so that neither a timer nor Ctrl-C is served.
All of a suite's functions share the one process, each call on a thread, so their modules' variables work as usual.
"""

import asyncio
import fcntl
import os
import pickle
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from surefoot.errors import SurefootError, describe
from surefoot.graders.base import NoVerdict
from surefoot.sandbox.processes import exit_reason, kill_family

_IMPORT_SECONDS = 300
_EXIT_SECONDS = 1
_LONGEST_SECONDS = 2e6  # that a socket can wait
_MAIN = f"import sys; sys.path[:] = sys.argv[3:]; from {__name__} import main; main()"
_alone = threading.Semaphore(8)  # processes for calls that are made again


class CannotIsolate(Exception):
    """The function cannot be loaded in another process, as when its module opens a port."""


class _Interrupted(Exception):
    pass


class GraderProcess:
    """A process that runs pickled coroutine functions. `setup` runs first, and is not timed as a grader's call."""

    def __init__(self, setup: bytes) -> None:
        self.killed = False
        self._calls: set[socket.socket] = set()
        self._control, control = socket.socketpair()
        self._lifeline, lifeline = socket.socketpair()
        with control, lifeline:
            ends = [control.fileno(), lifeline.fileno()]
            command = [sys.executable, "-u", "-c", _MAIN, *map(str, [*ends, *sys.path])]
            self.child = subprocess.Popen(command, pass_fds=ends, start_new_session=True)
        weakref.finalize(self, _close, self.child, self._control, self._lifeline)
        self._killing = threading.Lock()
        self.run(setup, _IMPORT_SECONDS)

    def run(self, work: bytes, seconds: float) -> Any:
        """A call that fails or times out has the process killed. It raises _Interrupted if another may be to blame."""
        ours, theirs = socket.socketpair()
        self._calls.add(ours)
        try:
            with theirs:
                socket.send_fds(self._control, [b"."], [theirs.fileno()])
            ours.settimeout(min(seconds, _LONGEST_SECONDS))
            ours.sendall(work)
            ours.shutdown(socket.SHUT_WR)
            with ours.makefile("rb") as reply:
                result = pickle.load(reply)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            with self._killing:
                alone = not self.killed and len(self._calls) == 1
                if not self.killed:
                    self.killed = True
                    kill_family(self.child.pid)
            if not alone:
                raise _Interrupted from None
            if isinstance(error, TimeoutError):
                raise
            raise NoVerdict(f"the function's process {exit_reason(self.child.wait())}") from None
        finally:
            self._calls.remove(ours)
            ours.close()
        if isinstance(result, Exception):
            raise result
        return result


def _close(child: "subprocess.Popen[bytes]", control: socket.socket, lifeline: socket.socket) -> None:
    control.close()
    with suppress(subprocess.TimeoutExpired):
        child.wait(_EXIT_SECONDS)  # to flush its files
    child.kill()
    child.wait()
    lifeline.close()


class Isolation:
    """Restarts a suite's grader process when needed, so that only a call that is at fault goes without a verdict."""

    def __init__(self, setup: Callable[[], bytes]) -> None:
        self._setup = setup
        self._process: GraderProcess | None = None
        self._starting = threading.Lock()
        self._unusable = False

    def run(self, work: bytes, seconds: float) -> Any:
        with self._starting:
            if self._process is None or self._process.killed:
                self._process = self._start()
            process = self._process
        with suppress(_Interrupted):
            return process.run(work, seconds)
        with _alone:
            return self._start().run(work, seconds)

    def _start(self) -> GraderProcess:
        if not self._unusable:
            with suppress(OSError, SurefootError, CannotIsolate):
                return GraderProcess(self._setup())
        self._unusable = self._process is None
        raise CannotIsolate if self._unusable else NoVerdict("the graders' process could not be started again")


def main() -> None:
    control, lifeline = socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2])
    # When the runner's end closes, even by kill -9, Linux sends SIGIO, which ends this process with no need of the GIL.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    loop, calls = asyncio.new_event_loop(), set[asyncio.Task[None]]()

    def take() -> None:
        if ends := socket.recv_fds(control, 1, 1)[1]:
            calls.add(call := loop.create_task(_serve(socket.socket(fileno=ends[0]))))
            call.add_done_callback(calls.discard)
        else:
            loop.stop()

    loop.add_reader(control, take)
    loop.run_forever()


async def _serve(call: socket.socket) -> None:
    with call, call.makefile("rb") as request:
        try:
            work = pickle.loads(request.read())
        except Exception:
            call.sendall(pickle.dumps(CannotIsolate()))
            return
        try:
            reply = pickle.dumps(await work())
        except Exception as error:
            reply = pickle.dumps(NoVerdict(str(error) if isinstance(error, SurefootError) else describe(error)))
        call.sendall(reply)
