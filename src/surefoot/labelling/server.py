"""The server of `surefoot try`. The tool is untrusted, so this is apart from the app, and serves nothing stored.

Our frame and the tool each have a host name that is new for this try. So the tool starts with empty storage, shares no
cookies with anything else on this machine, and can speak to the frame only by messages. The frame is there because a
page's own content policy cannot stop it from navigating to another host, but its parent's can.
"""

import asyncio
import logging
import mimetypes
import re
import secrets
import signal
from collections.abc import Callable
from importlib.resources import files
from typing import Annotated

import msgspec
from aiohttp import web

from surefoot.errors import SurefootError
from surefoot.labelling.tool import PAGE, BuiltTool
from surefoot.labelling.tracker import UnreadableExport, UseTracker
from surefoot.report.html.pages import shared_environment
from surefoot.report.text import one_line

_SANDBOX = "allow-scripts allow-same-origin allow-forms allow-modals allow-downloads"
_WATCHER = "/.surefoot/watch.js"
_PROLOGUE = re.compile(r"\ufeff?(?:\s|<!--.*?-->)*+(?:<!doctype[^>]*>)?", re.IGNORECASE | re.DOTALL)
_MAX_EXPORT_BYTES = 2**23
_QUIET = logging.Logger("surefoot.try", logging.CRITICAL)


class ExportReport(msgspec.Struct, forbid_unknown_fields=True):
    """What Export gave, or why it gave nothing."""

    export: str | None = None
    problem: str = "pressing it downloaded nothing"
    at: Annotated[float, msgspec.Meta(ge=0)] | None = None


class TryServer:
    def __init__(self, tool: BuiltTool, tracker: UseTracker, say: Callable[[str], None]) -> None:
        self.problem: str | None = None  # with the latest export
        self.failure: SurefootError | None = None
        self._tool, self._tracker, self._say = tool, tracker, say
        self._host = ""
        self._said: set[str] = set()
        self._finished = asyncio.Event()

    async def serve(self, listening: Callable[[str], None]) -> None:
        """Until Finish is pressed, or an interrupt."""
        app = web.Application(client_max_size=_MAX_EXPORT_BYTES)
        app.router.add_route("*", "/{path:.*}", self._answer)
        runner = web.AppRunner(app, access_log=None, logger=_QUIET, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self._host = f"{secrets.token_hex(8)}.localhost:{runner.addresses[0][1]}"
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, self._finished.set)
            listening(f"http://{self._host}/")
            await self._finished.wait()
        finally:
            await runner.cleanup()
        if self.failure:
            raise self.failure

    async def _answer(self, request: web.Request) -> web.Response:
        host, ours = request.headers.get("Host", "").lower(), f"http://{self._host}"
        if host == f"tool.{self._host}" and request.method == "GET" and "Service-Worker" not in request.headers:
            response = self._tool_file(request.path)
            policy = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; form-action 'self'; "
            policy += f"frame-ancestors 'self' {ours}; sandbox {_SANDBOX}"
        elif host == self._host and (request.method == "GET" or request.headers.get("Origin") == ours):
            response = self._frame_file(request.path) if request.method == "GET" else await self._receive(request)
            policy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
            policy += f"frame-src http://tool.{self._host} blob: data:; frame-ancestors 'none'"
        else:
            return web.Response(status=403, text="Open the address that `surefoot try` printed.")
        response.headers.update(
            {"Content-Security-Policy": policy, "Cache-Control": "no-store", "X-DNS-Prefetch-Control": "off"}
        )
        return response

    def _tool_file(self, path: str) -> web.Response:
        if path == _WATCHER:
            return _file(path, _static("try-watch.js"))
        name = path[1:] + (PAGE if path.endswith("/") else "")
        if (text := self._tool.text(name)) is None:
            return web.Response(status=404, text="The trial kept no such file.")
        if name.endswith((".html", ".htm")):  # before any script of its own, but after the doctype, which must lead
            start = found.end() if (found := _PROLOGUE.match(text)) else 0
            text = f'{text[:start]}<script src="{_WATCHER}"></script>{text[start:]}'
        return _file(name, text)

    def _frame_file(self, path: str) -> web.Response:
        if path == "/":
            values = {"tool": f"http://tool.{self._host}", "sandbox": _SANDBOX, "tracker": self._tracker}
            return _file(PAGE, shared_environment().from_string(_static("try.html")).render(values))
        if path == "/try.css":
            app_style = _static("app.css", "surefoot.web")
            return _file(path, str(shared_environment().globals["stylesheet"]) + app_style + _static("try.css"))
        return _file(path, _static("try.js")) if path == "/try.js" else web.Response(status=404)

    async def _receive(self, request: web.Request) -> web.Response:
        if request.path == "/finish":
            self._finished.set()
            return web.json_response({})
        try:
            report = msgspec.json.decode(await request.read(), type=ExportReport)
        except (ValueError, web.HTTPRequestEntityTooLarge):
            report = ExportReport(problem=f"it is not text of under {_MAX_EXPORT_BYTES >> 20} MiB", at=0)
        try:
            if report.export is None:
                raise UnreadableExport(report.problem)
            self._tracker.observe(report.export, report.at)
            self.problem = None
        except UnreadableExport as error:
            self.problem = f"The tool's export cannot be read: {one_line(str(error))}."
        except SurefootError as error:
            self.failure = error
            self._finished.set()
            return web.Response(status=503)
        # Many tools have nothing to export until there is a label.
        problem = None if report.at is None else self.problem
        if problem and problem not in self._said and len(self._said) < 5:
            self._said.add(problem)
            self._say(problem)
        return web.json_response({"labelled": len(self._tracker.tried.items), "problem": problem})


def _static(name: str, package: str = "surefoot.labelling") -> str:
    return (files(package) / "static" / name).read_text(encoding="utf-8")


def _file(name: str, text: str) -> web.Response:
    kind = mimetypes.guess_type(name)[0] or "text/plain"
    return web.Response(body=text.encode(errors="replace"), content_type=kind, charset="utf-8")
