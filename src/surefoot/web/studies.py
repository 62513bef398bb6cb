"""The pages of studies that spend nothing: the leaderboard, a comparison, `explain`, and stored results.

- `/compare?old=RUN&new=RUN` compares two runs.
- `/leaderboard?run=RUN&run=RUN` ranks up to 50.
"""

from functools import partial
from urllib.parse import urlencode

import msgspec
from aiohttp import web

import surefoot
from surefoot.api.figures import METRIC, MOST_TASKS, RunFigures
from surefoot.errors import InputError
from surefoot.records import Run, TrialKey
from surefoot.report.html.compare import comparison_values
from surefoot.report.html.leaderboard import leaderboard_values
from surefoot.report.html.stress import stress_values
from surefoot.report.html.transcript import WHOLE, side_by_side_html
from surefoot.report.html.tune import tune_values
from surefoot.store import Store
from surefoot.store.browser import StoreBrowser
from surefoot.studies.stress.earlier import RESULT
from surefoot.studies.stress.result import StressResult
from surefoot.studies.tune.outcome import TuneResult
from surefoot.web.pages import find_run, page, reading, render
from surefoot.web.results import Values, View, worked_out
from surefoot.web.runs import trial_key, whole_or_link

_MOST_RANKED = 50


def add_routes(app: web.Application) -> None:
    app.router.add_get("/runs/{run}/explain", _explain)
    app.router.add_get("/runs/{run}/stress", _stress)
    app.router.add_get("/leaderboard", _leaderboard)
    app.router.add_get("/compare", _compare)
    app.router.add_get("/compare/trials", _side_by_side)
    app.router.add_get("/tunes/{id}", _tune)


def _explained(store: Store, runs: list[Run]) -> Values:
    return {"run": runs[0], "explanation": RunFigures(store, runs[0]).explanation()}


def _ranked(store: Store, runs: list[Run]) -> Values:
    return leaderboard_values(surefoot.leaderboard([RunFigures(store, run).profiled() for run in runs]))


def _compared(metric: str, most: int, store: Store, runs: list[Run]) -> Values:
    old, new = runs
    shown = RunFigures(store, new).against(RunFigures(store, old), metric, most)
    pairs = {key: _pair_link(runs, *pair) for key, pair in shown.pairs.items()}
    return comparison_values(shown.comparison, old, new, most) | {"pairs": pairs, "left_out": False, "runs": runs}


EXPLAIN = View("explain", _explained)
LEADERBOARD = View("leaderboard", _ranked)


async def _explain(request: web.Request) -> web.Response:
    return await worked_out(request, EXPLAIN, [request.match_info["run"]], "run/explain.html")


async def _stress(request: web.Request) -> web.Response:
    run = await reading(request, lambda store: find_run(store, request.match_info["run"]))
    if RESULT not in run.settings:
        raise web.HTTPNotFound(text="this run has no result of `surefoot stress`. If that was cut off, run it again.")
    return page(request, "run/stress.html", **stress_values(msgspec.convert(run.settings[RESULT], StressResult), run))


async def _leaderboard(request: web.Request) -> web.Response:
    names = request.query.getall("run", [])
    if not 2 <= len(names) <= _MOST_RANKED:
        raise InputError(f"a leaderboard is of 2 to {_MOST_RANKED} runs. Tick them in the list of runs.")
    return await worked_out(request, LEADERBOARD, names, "ranking.html")


async def _compare(request: web.Request) -> web.Response:
    if len(ticked := request.query.getall("run", [])) == 2:  # from the list, which has the newest first
        raise web.HTTPSeeOther("/compare?" + urlencode({"old": ticked[1], "new": ticked[0]}))
    metric = request.query.get("metric", METRIC)
    most = WHOLE if "whole" in request.query else MOST_TASKS

    async def show(values: Values) -> web.Response:
        whole_url = str(request.rel_url.update_query(whole=1).with_fragment("tasks"))
        return page(request, "comparison.html", ranked=request.query.get("ranked"), whole_url=whole_url, **values)

    view = View(("compare", metric, most), partial(_compared, metric, most))
    return await worked_out(request, view, _old_and_new(request), show)


def _old_and_new(request: web.Request) -> list[str]:
    if not {"old", "new"} <= request.query.keys():
        raise InputError("a comparison is of two runs. Tick them in the list of runs, or give ?old= and &new=.")
    return [request.query["old"], request.query["new"]]


def _pair_link(runs: list[Run], old: TrialKey, new: TrialKey) -> str:
    query: dict[str, object] = {"task": new.task}
    for side, run, trial in zip(("old", "new"), runs, (old, new), strict=True):
        query |= {side: run.id, f"{side}_condition": trial.condition, f"{side}_repeat": trial.repeat}
    return render("pair_link.html", href="/compare/trials?" + urlencode(query))


async def _side_by_side(request: web.Request) -> web.Response:
    names, keys = _old_and_new(request), [trial_key(request, "old_"), trial_key(request, "new_")]

    def read(store: Store) -> Values:
        old, new = runs = [find_run(store, name) for name in names]
        records = store.record(old, keys[0]), store.record(new, keys[1])
        task = StoreBrowser(store).task(new, keys[1].task)
        sides = side_by_side_html(*records, task, (old.suite, new.suite), **whole_or_link(request))
        return {"runs": runs, "sides": sides}

    return page(request, "pair.html", keys=keys, **await reading(request, read))


async def _tune(request: web.Request) -> web.Response:
    def read(store: Store) -> Values:
        result = StoreBrowser(store).search(request.match_info["id"], TuneResult)
        if result is None:
            raise web.HTTPNotFound(text="there is no such search. The list of runs has them all, at its foot.")
        return tune_values(result)

    return page(request, "tune.html", **await reading(request, read))
