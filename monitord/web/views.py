"""The read-only routes behind the page. Each answers for the whole group."""

from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web

from monitord import forecasting
from monitord.daemon.queries import machines, views
from monitord.daemon.worker.group import Group
from monitord.errors import InputError
from monitord.model import Hmm
from monitord.model.description import in_process_order, typical_in_words
from monitord.web.api import GROUPS, _json, group_of

_COUNTS = ("open", "stalled", "at_risk", "finished")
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


@routes.get("/api/v1/overview")
async def get_overview(request: web.Request) -> web.Response:
    """The hierarchy in process order, with the cases now open, stalled, at risk and finished in each intention."""
    group = group_of(request)
    model = group.worker.champion.model
    counted = [each for answer in await group.ask(views.occupancy) for each in answer]
    # Cases under an earlier model may be in intentions that the champion lacks.
    names = dict.fromkeys([*in_process_order(model.hmm), *(each.intention for each in counted if each.open)])
    intentions = [
        {"name": name, "states": _states(model.hmm, name)}
        | {key: sum(getattr(each, key) for each in counted if each.intention == name) for key in _COUNTS}
        for name in names
    ]
    totals = {key: sum(getattr(each, key) for each in counted) for key in _COUNTS}
    return _json({"model": model.id, **totals, "intentions": intentions})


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


def _states(hmm: Hmm, intention: str) -> list[dict[str, Any]]:
    return [
        {"path": leaf[1:], "typical": typical_in_words(hmm, hmm.leaf_of == number, most=3)}
        for number, leaf in enumerate(hmm.leaves)
        if leaf[0] == intention
    ]
