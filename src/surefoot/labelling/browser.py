"""One Chromium for the whole process, on a thread of its own, so that any event loop can use it."""

import asyncio
import atexit
import contextlib
import functools
import importlib.util
import shutil
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from surefoot.errors import OptionError, missing_extra
from surefoot.graders.base import NoVerdict

if TYPE_CHECKING:
    from playwright.async_api import Browser, BrowserContext, Playwright

T = TypeVar("T")
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
# Requests are answered from the record. Whatever is not a request finds no address.
_FLAGS = ["--disable-gpu", "--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]


@functools.cache
def find_chromium() -> str:
    """The one on PATH, or else Playwright's own. Raises OptionError if there is none."""
    if importlib.util.find_spec("playwright") is None:
        raise OptionError(str(missing_extra("browser", "checking a page")))
    if found := next(filter(None, map(shutil.which, _PROGRAMS)), None):
        return found
    with ThreadPoolExecutor(1) as thread:  # Playwright's blocking form refuses a thread that has an event loop
        own = thread.submit(_playwright_chromium).result()
    if not Path(own).exists():
        raise OptionError('checking a page needs Chromium. Put "chromium" on PATH, or run: playwright install chromium')
    return own


def _playwright_chromium() -> str:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        return playwright.chromium.executable_path


class SharedBrowser:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._turn = asyncio.Lock()  # one page at a time, so that none is slowed into a time limit by another
        self._playwright: Playwright | None = None
        self._window: BrowserContext | None = None
        threading.Thread(target=self._loop.run_forever, name="browser", daemon=True).start()
        atexit.register(self._close)

    def submit(self, work: "Callable[[BrowserContext], Awaitable[T]]") -> Future[T]:
        return asyncio.run_coroutine_threadsafe(self._run(work), self._loop)

    async def _run(self, work: "Callable[[BrowserContext], Awaitable[T]]") -> T:
        from playwright.async_api import Error

        async with self._turn:
            try:
                if self._window is None or not self._window.pages:
                    self._window = await _window_in(await self._launch())
                return await work(self._window)
            except Error as error:
                raise NoVerdict(f"the browser failed: {error.message.splitlines()[0]}") from None

    async def _launch(self) -> "Browser":
        from playwright.async_api import Error, async_playwright

        self._playwright = self._playwright or await async_playwright().start()
        launch = functools.partial(
            self._playwright.chromium.launch, executable_path=find_chromium(), args=_FLAGS, handle_sigint=False
        )
        try:
            return await launch(chromium_sandbox=True)
        except Error as error:
            if "sandbox" not in error.message.lower():
                raise
        return await launch(chromium_sandbox=False)  # it cannot run as root, nor in many containers

    def _close(self) -> None:
        if self._playwright is not None:  # which closes the browser, and removes its temporary folders
            with contextlib.suppress(Exception):
                asyncio.run_coroutine_threadsafe(self._playwright.stop(), self._loop).result(10)


async def _window_in(browser: "Browser") -> "BrowserContext":
    """Visits are tabs of one window, since opening a window costs more than most visits."""
    window = await browser.new_context(
        viewport={"width": 1280, "height": 800}, service_workers="block", offline=True, bypass_csp=True
    )
    await window.new_page()  # keeps it open
    return window


shared = functools.cache(SharedBrowser)
