"""One visit to a page in the browser, which gathers what all the checks need."""

import asyncio
import base64
import contextlib
import json
import mimetypes
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from playwright.async_api import Browser, Download, Error, Page, Route

from surefoot.graders.base import NoVerdict
from surefoot.graders.labelling.items import FILE, Data, Item, items_of
from surefoot.graders.labelling.plan import briefed, with_other_answers
from surefoot.graders.labelling.sentences import TOPICS

_HERE = Path(__file__).parent
_DRIVER = "\n".join((_HERE / f"{name}.js").read_text(encoding="utf-8") for name in ("seeing", "working", "walking"))
_SITE = ".labelling.invalid"  # each pass has a host of its own under it, and so starts with empty storage
_LOOKS = 3
_WALK_TIMES = 6  # how many times the limit for starting a whole visit may take
_MAX_EXPORT_BYTES = 5_000_000

Appearance = list[list[str]]  # for each element, its words and its colours


@dataclass
class Export:
    text: str | None = None
    problem: str = ""


@dataclass
class Findings:
    dead: str = ""  # why the page could not be used at all
    picture: bytes | None = None
    errors: list[str] = field(default_factory=list)  # uncaught, while it started
    missing: list[str] = field(default_factory=list)  # what it asked for in vain
    read_items: bool = False
    walk: dict[str, Any] = field(default_factory=dict)
    export: Export = field(default_factory=Export)
    reloaded: Appearance | None = None  # None if it showed no item after the reload
    export_reloaded: Export = field(default_factory=Export)
    with_other_answers: list[Appearance] = field(default_factory=list)
    with_same_answers: list[Appearance] = field(default_factory=list)  # to tell a leak from a clock on the page


class Visit:
    def __init__(self, files: dict[str, str], data: Data, seconds: float) -> None:
        self._files, self._kind, self._seconds = files, data.items, seconds
        self._items = self._served = items_of(data)
        self._found = Findings()
        self._errors: list[str] = []
        self._downloads: asyncio.Queue[Download] = asyncio.Queue()
        self._crashed = False

    async def make(self, browser: Browser) -> Findings:
        context = await browser.new_context(
            viewport={"width": 1280, "height": 800}, service_workers="block", offline=True, bypass_csp=True
        )
        try:
            await context.route("**/*", self._serve)
            await context.add_init_script(path=_HERE / "prelude.js")
            page = await context.new_page()
            page.set_default_timeout(0)
            page.on("pageerror", lambda error: self._errors.append(f"{error.name}: {error.message}"))
            page.on("dialog", lambda dialog: dialog.accept(dialog.default_value or "tester"))
            page.on("download", lambda download: self._downloads.put_nowait(download))
            page.on("crash", lambda _: setattr(self, "_crashed", True))
            session = await context.new_cdp_session(page)

            async def screenshot(**options: Any) -> str:
                return str((await session.send("Page.captureScreenshot", options | {"optimizeForSpeed": True}))["data"])

            await page.expose_function("surefootScreenshot", screenshot)
            limit, late = self._seconds * 1.25, f"it did not respond within {self._seconds:g} s of opening"
            try:
                async with asyncio.timeout(limit):
                    started = await self._open(page, "first", self._items)
                self._found.errors = self._errors[:]
                limit = self._seconds * _WALK_TIMES
                late = f"it stopped responding: going through the items took more than {limit:g} s"
                async with asyncio.timeout(limit):
                    clip = {"x": 0, "y": await page.evaluate("scrollY"), "width": 1280, "height": 800, "scale": 0.5}
                    self._found.picture = base64.b64decode(await screenshot(format="jpeg", quality=70, clip=clip))
                    if started:
                        await self._use(page)
                    else:
                        self._found.dead = f"it showed no item within {self._seconds:g} s"
            except TimeoutError:
                self._found.dead = late
            except Error as error:
                if self._crashed or "context was destroyed" not in error.message:
                    raise
                raise NoVerdict("the page loaded another document, which the checks cannot follow.") from None
            return self._found
        finally:
            with contextlib.suppress(Error, TimeoutError):
                await asyncio.wait_for(context.close(), 10)

    async def _use(self, page: Page) -> None:
        found = self._found
        found.walk = await self._call(page, "walk", {"looks": _LOOKS, "inspect": True})
        found.export = await self._export(page)
        await page.reload(wait_until="domcontentloaded")
        # A page on which all is labelled may rightly show no item, so it is not waited for long.
        await self._start(page, 1 if len(found.walk["labelled"]) == len(self._items) else self._seconds)
        found.reloaded = await self._call(page, "appearance")
        if found.export.text is not None:
            found.export_reloaded = await self._export(page)
        found.with_other_answers = await self._glance(page, "other", with_other_answers(self._items))
        if found.with_other_answers != found.walk["appearances"]:
            found.with_same_answers = await self._glance(page, "again", self._items)

    async def _glance(self, page: Page, host: str, items: list[Item]) -> list[Appearance]:
        await self._open(page, host, items)
        walk = await self._call(page, "walk", {"looks": _LOOKS, "inspect": False})
        return list(walk["appearances"])

    async def _open(self, page: Page, host: str, items: list[Item]) -> bool:
        self._served = items
        await page.goto(f"https://{host}{_SITE}/index.html", wait_until="domcontentloaded")
        return await self._start(page, self._seconds)

    async def _start(self, page: Page, seconds: float) -> bool:
        # As one text, since Playwright is slow to pass many small values.
        told = json.dumps([self._kind, [briefed(item) for item in self._items], TOPICS])
        install = f"(told) => {{ window.surefoot = ((KIND, ITEMS, TOPICS) => {{{_DRIVER}}})(...JSON.parse(told)); }}"
        await page.evaluate(install, told)
        return bool(await self._call(page, "start", seconds * 1000))

    async def _call(self, page: Page, step: str, given: Any = None) -> Any:
        return json.loads(await page.evaluate(f"async (x) => JSON.stringify(await surefoot.{step}(x))", given))

    async def _export(self, page: Page) -> Export:
        while not self._downloads.empty():
            self._downloads.get_nowait()
        if not await self._call(page, "pressNamed", "export"):
            return Export(problem='no control is named "Export"')
        for seconds in (1, self._seconds / 5):
            with contextlib.suppress(TimeoutError):
                download = await asyncio.wait_for(self._downloads.get(), seconds)
                if failure := await download.failure():
                    return Export(problem=f"the download failed: {failure}")
                with (await download.path()).open("rb") as file:
                    return Export(file.read(_MAX_EXPORT_BYTES).decode("utf-8-sig", errors="replace"))
            await self._call(page, "pressNamed", "download")  # Export may have opened a dialog
        return Export(problem='pressing "Export" downloaded nothing')

    async def _serve(self, route: Route) -> None:
        url = urlsplit(route.request.url)
        path = unquote(url.path).lstrip("/") or "index.html"
        ours = (url.hostname or "").endswith(_SITE)
        with contextlib.suppress(Error):  # the page has gone
            if ours and path.rpartition("/")[2] == FILE:
                self._found.read_items = True
                await route.fulfill(body=json.dumps(self._served), content_type="application/json")
            elif ours and path in self._files:
                kind = "text/javascript" if path.endswith((".js", ".mjs")) else mimetypes.guess_type(path)[0]
                await route.fulfill(body=self._files[path], content_type=f"{kind or 'text/plain'}; charset=utf-8")
            else:
                if path != "favicon.ico":
                    self._found.missing.append(path if ours else route.request.url)
                await (route.fulfill(status=404) if ours else route.abort())
