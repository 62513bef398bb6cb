"""/static: serves the styles and scripts that ship in `static/`, from memory, and no other file."""

import hashlib
from importlib.resources import files

from aiohttp import web

from surefoot.report.html.pages import shared_environment

_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def add_routes(app: web.Application) -> None:
    shipped = (files(__package__) / "static").iterdir()
    bodies = {file.name: file.read_bytes() for file in shipped if file.name.rpartition(".")[2] in _TYPES}
    bodies["report.css"] = str(shared_environment().globals["stylesheet"]).encode()

    async def asset(request: web.Request) -> web.Response:
        name = request.match_info["name"]
        if name not in bodies:
            raise web.HTTPNotFound
        headers = {"ETag": f'"{hashlib.sha256(bodies[name]).hexdigest()[:16]}"', "Cache-Control": "no-cache"}
        if request.headers.get("If-None-Match") == headers["ETag"]:
            return web.Response(status=304, headers=headers)
        kind = _TYPES[name.rpartition(".")[2]]
        return web.Response(body=bodies[name], content_type=kind, charset="utf-8", headers=headers)

    app.router.add_get("/static/{name}", asset)
