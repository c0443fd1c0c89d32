"""The read-only routes behind the page. Each answers for the whole group."""

from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web

from monitord import forecasting
from monitord.daemon.queries import machines, views
from monitord.daemon.worker.group import Group
from monitord.errors import InputError
from monitord.web.api import GROUPS, _json, group_of

routes = web.RouteTableDef()


def install(app: web.Application) -> None:
    """Call before adding the route of a case, whose id would swallow `/timeline`."""
    app.add_routes(routes)


@routes.get("/api/v1/processes")
async def get_processes(request: web.Request) -> web.Response:
    """The processes that this daemon monitors."""
    listed = [
        {
            "process": each.worker.metrics.process,
            "ready": each.partitions.ready,
            "machines": _has_machines(each),
        }
        for each in request.app[GROUPS]
    ]
    return _json({"processes": listed})


@routes.get("/api/v1/forecast")
async def get_forecast(request: web.Request) -> web.Response:
    """How many open cases will finish `within` a time, miss their deadline, and be in each intention."""
    group = group_of(request)
    model = group.worker.champion.model
    within = forecasting.horizon(model, request.query.get("within", "7d"))
    answers = await group.ask(views.forecast, horizon=within)
    at = max((each.at for each in answers if each.at is not None), default=None)
    return _json(forecasting.report(model, [each.totals for each in answers], at, within))


@routes.get("/api/v1/cases/{id:[^/]+}/timeline")
async def get_timeline(request: web.Request) -> web.Response:
    """A case's events with their estimates and beliefs, its likeliest path, and its deviations."""
    return await _of_case(request, views.timeline)


@routes.get("/api/v1/cases/{id:[^/]+}/explanation")
async def get_explanation(request: web.Request) -> web.Response:
    """A case's likeliest next steps and way to the end, and what moves its time left and its outcome, as of now."""
    if request.query.get("at", "now") != "now":
        raise InputError("an explanation is as of now; `monitord explain --at` gives one for another time")
    return await _of_case(request, views.explanation)


async def _of_case(request: web.Request, query: Callable[..., Awaitable[Any]]) -> web.Response:
    case = request.match_info["id"]
    for answer in await group_of(request).ask(query, case=case):
        if answer:
            return _json(answer)
    raise web.HTTPNotFound(text=f"there is no case {case!r}")


def _has_machines(group: Group) -> bool:
    return group.worker.champion.known and machines.has_machines(group.worker.champion.model)
