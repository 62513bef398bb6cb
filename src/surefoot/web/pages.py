"""Helpers for every area of the app: rendering templates, reading the store, and making URLs."""

import asyncio
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from aiohttp import web
from jinja2 import ChoiceLoader, Environment, PackageLoader

from surefoot.errors import InputError
from surefoot.records import Run, TrialKey
from surefoot.report.html.pages import shared_environment
from surefoot.store import Store
from surefoot.web.access import store_of
from surefoot.web.people import VISITOR

T = TypeVar("T")
PAGE = 50  # runs, tasks or trials
_LARGEST = 10**9
SHARED_VALUES = web.RequestKey[dict[str, Any]]("values")  # what a middleware gives to a request's template


def page(request: web.Request, template: str, *, status: int = 200, **values: Any) -> web.Response:
    frame = {"path": request.path, "address": request.rel_url.raw_path_qs, "visitor": request.get(VISITOR)}
    return html(render(template, **frame, **request.get(SHARED_VALUES, {}), **values), status)


def html(text: str, status: int = 200) -> web.Response:
    return web.Response(body=text.encode(errors="replace"), status=status, content_type="text/html", charset="utf-8")


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


async def reading(request: web.Request, read: Callable[[Store], T]) -> T:
    """Run `read` off the loop, with a connection of its own, which hides what the person may not read.

    With tokens, that is the whole run "ask". What reads a person's own conversations opens a plain `Store`.
    """

    def work() -> T:
        with store_of(request) as store:
            return read(store)

    return await asyncio.to_thread(work)


def find_run(store: Store, name: str) -> Run:
    try:
        return store.find(name)
    except InputError as error:
        text = str(error).replace(str(store.folder), "the store", 1).removesuffix(" `surefoot runs` lists them.")
        raise web.HTTPNotFound(text=text) from None


def find_runs(store: Store, names: Sequence[str]) -> list[Run]:
    runs = [find_run(store, name) for name in names]
    if twice := next((run for run in runs if runs.count(run) > 1), None):
        raise InputError(f'run "{twice.name}" ({twice.id}) is named twice. Choose different runs.')
    return runs


def whole_number(request: web.Request, name: str, default: int, least: int = 0) -> int:
    text = request.query.get(name, str(default))
    if not (text.isascii() and text.isdigit() and len(text) <= 10 and least <= int(text) <= _LARGEST):
        raise InputError(f'"{name}" in the address must be a whole number from {least} to {_LARGEST:,}.')
    return int(text)


def paging(request: web.Request, number: int, total: int) -> dict[str, Any]:
    last = max(1, math.ceil(total / PAGE))
    if number > last:
        raise web.HTTPNotFound(text=f"there is no page {number:,}. The last is {last:,}.")
    steps = {"First": 1, "Previous": number - 1, "Next": number + 1, "Last": last}
    links = {
        name: str(request.rel_url.update_query(page=to)) if 1 <= to <= last and to != number else None
        for name, to in steps.items()
    }
    return {"first": (number - 1) * PAGE + 1, "last": min(number * PAGE, total), "total": total, "links": links}


def run_url(run: str, view: str = "", **query: object) -> str:
    """`run` is an id. Values that are None are left out."""
    given = urlencode({name: value for name, value in query.items() if value is not None})
    return f"/runs/{quote(run, safe='')}" + (f"/{view}" if view else "") + (f"?{given}" if given else "")


def trial_url(run: str, key: TrialKey | tuple[str, str, int]) -> str:
    return run_url(run, "trial", task=key[0], condition=key[1], repeat=key[2])


@cache
def _environment() -> Environment:
    """Our base.html hides the report's, which puts the report's own pages in the app's frame."""
    shared = shared_environment()
    assert shared.loader is not None
    environment = shared.overlay(loader=ChoiceLoader([PackageLoader(__package__), shared.loader]), auto_reload=False)
    environment.globals = {**shared.globals, "run_url": run_url, "trial_url": trial_url, "path": "/"}
    return environment
