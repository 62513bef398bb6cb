"""One visit to a page in the browser, which gathers what all the checks need."""

import asyncio
import base64
import contextlib
import itertools
import json
import mimetypes
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from playwright.async_api import BrowserContext, Dialog, Download, Error, Page, Route

from surefoot.graders.base import NoVerdict
from surefoot.labelling.items import FILE, Data, Item, items_of
from surefoot.labelling.plan import briefed, with_other_answers
from surefoot.labelling.sentences import TOPICS

_STATIC = Path(__file__).with_name("static")
_DRIVER = "\n".join((_STATIC / f"{name}.js").read_text(encoding="utf-8") for name in ("seeing", "working", "walking"))
_SITES = (f".visit-{n}.invalid" for n in itertools.count())  # each pass has a host of its own, and so empty storage
_LOOKS = 4
_SPARE_SECONDS = 3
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
    reloaded: Appearance = field(default_factory=list)
    export_reloaded: Export = field(default_factory=Export)
    # The first steps again: with other answers and, if that changed anything, with each once more, to rule out chance.
    glances: list[list[Appearance]] = field(default_factory=list)


class Visit:
    def __init__(self, files: dict[str, str], data: Data, seconds: float) -> None:
        self._files, self._kind, self._seconds = files, data.items, seconds
        self._items = self._served = items_of(data)
        self._found = Findings()
        self._errors: list[str] = []
        self._downloads: asyncio.Queue[Download] = asyncio.Queue()
        self._site = next(_SITES)

    async def make(self, window: BrowserContext) -> Findings:
        page = await window.new_page()
        try:
            await self._prepare(page)
            await self._look(page)
        except Error as error:
            if "context was destroyed" not in error.message:
                raise
            raise NoVerdict("the page loaded another document, which the checks cannot follow.") from None
        finally:
            for tab in window.pages[1:]:
                with contextlib.suppress(Error, TimeoutError):
                    await asyncio.wait_for(tab.close(), 10)
        return self._found

    async def _prepare(self, page: Page) -> None:
        await page.route("**/*", self._serve)
        await page.add_init_script(path=_STATIC / "prelude.js")
        page.set_default_timeout(0)
        page.on("pageerror", lambda error: self._errors.append(f"{error.name}: {error.message}"))
        page.on("dialog", _accept)
        page.on("download", lambda download: self._downloads.put_nowait(download))
        self._session = await page.context.new_cdp_session(page)
        await page.expose_function("surefootScreenshot", lambda: self._screenshot())

    async def _screenshot(self, **options: Any) -> str:
        return str((await self._session.send("Page.captureScreenshot", options | {"optimizeForSpeed": True}))["data"])

    async def _look(self, page: Page) -> None:
        late = f"it did not respond within {self._seconds:g} s of opening"
        try:
            async with asyncio.timeout(self._seconds + _SPARE_SECONDS):
                started = await self._open(page, "first", self._items)
            self._found.errors = self._errors[:]
            limit = self._seconds * _WALK_TIMES
            late = f"it stopped responding: going through the items took more than {limit:g} s"
            async with asyncio.timeout(limit):
                clip = {"x": 0, "y": await page.evaluate("scrollY"), "width": 1280, "height": 800, "scale": 0.5}
                self._found.picture = base64.b64decode(await self._screenshot(format="jpeg", quality=70, clip=clip))
                if started:
                    await self._use(page)
                else:
                    self._found.dead = f"it showed no item within {self._seconds:g} s"
        except TimeoutError:
            self._found.dead = late

    async def _use(self, page: Page) -> None:
        found = self._found
        found.walk = await self._call(page, "walk", {"looks": _LOOKS, "inspect": True})
        found.export = await self._export(page)
        await page.reload(wait_until="domcontentloaded")
        # A page on which all is labelled may rightly show no item, so it is not waited for long.
        await self._start(page, 1 if len(found.walk["labelled"]) == len(self._items) else self._seconds)
        await asyncio.sleep(0.05)  # for a page that shows its items before it has read what it kept
        found.reloaded = await self._call(page, "appearance")
        if found.export.text is not None:
            found.export_reloaded = await self._export(page)
        others = with_other_answers(self._items)
        found.glances.append(await self._appearances(page, "other", others))
        if found.glances[0] != found.walk["appearances"]:
            found.glances.append(await self._appearances(page, "first-again", self._items))
            found.glances.append(await self._appearances(page, "other-again", others))

    async def _appearances(self, page: Page, host: str, items: list[Item]) -> list[Appearance]:
        await self._open(page, host, items)
        walk = await self._call(page, "walk", {"looks": _LOOKS, "inspect": False})
        return list(walk["appearances"])

    async def _open(self, page: Page, host: str, items: list[Item]) -> bool:
        self._served = items
        await page.goto(f"https://{host}{self._site}/index.html", wait_until="domcontentloaded")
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
        ours = (url.hostname or "").endswith(self._site)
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


async def _accept(dialog: Dialog) -> None:
    with contextlib.suppress(Error):
        await dialog.accept(dialog.default_value or "tester")
