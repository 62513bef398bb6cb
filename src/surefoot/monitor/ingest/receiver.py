"""Accepts spans in the server: redacts them, writes them to the inbox, and keeps the assembler running."""

import asyncio
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from surefoot.errors import Unfinished
from surefoot.importers.otel import Span
from surefoot.monitor.ingest.encodings import ENCODINGS, OWN
from surefoot.monitor.ingest.inbox import Inbox
from surefoot.monitor.ingest.outcomes import identified
from surefoot.monitor.ingest.redactor import Redactor
from surefoot.monitor.options import MonitorOptions

T = TypeVar("T")
_ASSEMBLER = "surefoot.monitor.ingest.assembler"
_QUICK_BYTES = 2**20  # decoding more would hold up other requests
_START_SECONDS, _RESTART_SECONDS, _FINISH_SECONDS = 4, 5, 3


class Receiver:
    def __init__(self, store: Path, options: MonitorOptions) -> None:
        self.options = options
        self._inbox = Inbox(store)
        self._redactor = Redactor(options.redact)
        self._keeper: asyncio.Task[None] | None = None
        self._assembler: asyncio.subprocess.Process | None = None
        self._ready = asyncio.Event()

    @property
    def overloaded(self) -> bool:
        return self._inbox.backlog() >= self.options.backlog * 2**20

    def resume(self) -> None:
        """A server that never receives anything starts no assembler, and makes no store."""
        if self._inbox.waiting() or (self.options.retention is not None and self._inbox.folder.exists()):
            self._start()

    async def close(self) -> None:
        """What the assembler cannot finish soon stays in the inbox for the next server."""
        if self._keeper is not None:
            self._keeper.cancel()
        if (assembler := self._assembler) is not None and assembler.stdin is not None:
            assembler.stdin.close()
            try:
                await asyncio.wait_for(assembler.wait(), _FINISH_SECONDS)
            except TimeoutError:
                assembler.kill()
                await assembler.wait()

    async def export(self, form: str, body: bytes) -> int:
        """Keep an OTLP request, and say how many of its spans were rejected."""
        encoding = ENCODINGS[form]

        def prepare() -> tuple[int, str, bytes]:
            kept = (OWN, self._encode(encoding.spans(encoding.decode(body)))) if self._redactor else (form, body)
            return encoding.rejected(body), *kept

        rejected, kept_as, kept = await _in_thread_if_slow(prepare, bool(self._redactor) or len(body) > _QUICK_BYTES)
        await self._put(kept_as, kept)
        return rejected

    async def add(self, spans: Iterable[Span]) -> None:
        await self._put(OWN, await _in_thread_if_slow(lambda: self._encode(spans), bool(self._redactor)))

    def _encode(self, spans: Iterable[Span]) -> bytes:
        return msgspec.json.encode([identified(self._redactor.span(span)) for span in spans])

    async def _put(self, form: str, body: bytes) -> None:
        try:
            self._start()
            self._inbox.put(form, body)
        except OSError as error:
            raise Unfinished(f"the inbox cannot be written to ({error.strerror}). Check the disk.") from None
        if self._assembler and (wake := self._assembler.stdin) and not wake.is_closing():
            wake.write(b".")
        if not self._ready.is_set():  # so that the first trace, too, can be read just after its acknowledgement
            with suppress(TimeoutError):
                await asyncio.wait_for(self._ready.wait(), _START_SECONDS)
            self._ready.set()

    def _start(self) -> None:
        if self._keeper is None:
            self._inbox.open()
            self._keeper = asyncio.create_task(self._keep_assembling())

    async def _keep_assembling(self) -> None:
        pipe = asyncio.subprocess.PIPE
        while True:
            # In a process group of its own, Ctrl-C reaches it only as the end of its input. A session of its own would
            # undo its low priority, since Linux can share the processor evenly between sessions.
            assembler = await asyncio.create_subprocess_exec(
                sys.executable, "-P", "-m", _ASSEMBLER, self._inbox.store,
                stdin=pipe, stdout=pipe, process_group=0,
            )  # fmt: skip
            assert assembler.stdin is not None and assembler.stdout is not None
            assembler.stdin.write(msgspec.json.encode(self.options) + b"\n")
            self._assembler = assembler
            await assembler.stdout.readline()
            self._ready.set()
            await assembler.wait()
            await asyncio.sleep(_RESTART_SECONDS)


async def _in_thread_if_slow(work: Callable[[], T], slow: bool) -> T:
    return await asyncio.to_thread(work) if slow else work()
