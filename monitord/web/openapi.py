"""Describes the app in OpenAPI 3.1. Paths come from its routes, and summaries from their docstrings."""

import inspect
import re
from importlib.metadata import version
from typing import Any, get_args

import msgspec
from aiohttp import web

from monitord.daemon.alerts.queries import ListedAlert
from monitord.engine.listing import Sort, Status
from monitord.engine.state.layout import OUTPUTS
from monitord.events.output.estimate_batch import COUNT, DECIMAL, MOMENT, TEXT
from monitord.web.alerts import Acknowledgement, AlertList
from monitord.web.api import Decision, _json
from monitord.web.models import ModelChoice, Renaming
from monitord.web.operator import Resend

routes = web.RouteTableDef()

_TYPES = {TEXT: "string", MOMENT: "string", COUNT: "integer", DECIMAL: "number"}
_PARAMETERS = {
    "process": ("string", "Needed when the daemon has several processes."),
    "at": ("string", "A past or future time, or `now` for the partition's present moment."),
    "within": ("string", "How far to look ahead; by default 7d."),
    "after": ("string", "The cursor of the previous reply."),
    "limit": ("integer", "The most entries in the reply."),
    "search": ("string", "Text that the case id holds. The case with that whole id comes first."),
    "offset": ("integer", "How many entries to skip."),
    "step": ("string", "Only the cases whose last activity this is."),
    "level": ("string", "Only the cases for which this service level's clock runs."),
    "intention": ("string", "Only the cases now in this intention."),
    "status": ("string", "One of " + ", ".join(get_args(Status))),
    "sort": ("string", "One of " + ", ".join(get_args(Sort))),
    "condition": ("string", "Only the machines that have a condition of this kind."),
    "revision": ("integer", "By default the current one."),
}
_CASE_FILTERS = ["search", "intention", "step", "level", "status", "sort"]
_QUERIES = {
    "get /api/v1/cases/{id}": ["at"],
    "get /api/v1/cases": [*_CASE_FILTERS, "offset", "limit"],
    "get /api/v1/cases.csv": _CASE_FILTERS,
    "get /api/v1/forecast": ["within"],
    "get /api/v1/machines": ["search", "condition", "limit"],
    "get /api/v1/estimates": ["after", "limit"],
    "get /api/v1/parked": ["after", "limit"],
    "get /api/v1/updates": ["revision"],
}
_BODIES = {
    "post /api/v1/alerts/acknowledge": Acknowledgement,
    "post /api/v1/patterns/verdict": Decision,
    "post /api/v1/models/rollback": ModelChoice,
    "post /api/v1/models/rename": Renaming,
    "post /api/v1/parked/resend": Resend,
    "post /api/v1/models/compare": ModelChoice,
    "post /api/v1/models/promote": ModelChoice,
}
_REPLIES = {
    "get /api/v1/cases/{id}": "Estimate",
    "post /api/v1/cases/{id}/close": "Estimate",
    "get /api/v1/alerts": AlertList.__name__,
    "post /api/v1/alerts/acknowledge": ListedAlert.__name__,
}
_SCHEMAS = "#/components/schemas/"


@routes.get("/api/v1/openapi.json")
async def get_openapi(request: web.Request) -> web.Response:
    """This description."""
    return _json(describe(request.app))


def describe(app: web.Application) -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = {}
    for route in app.router.routes():
        if route.resource and route.method != "HEAD" and not isinstance(route.resource, web.StaticResource):
            path, method = route.resource.canonical, route.method.lower()
            summary = inspect.getdoc(route.handler) or route.handler.__name__.replace("_", " ").capitalize()
            paths.setdefault(path, {})[method] = _operation(method, path, summary.splitlines()[0])
    _, schemas = msgspec.json.schema_components(
        [*_BODIES.values(), AlertList], ref_template=_SCHEMAS + "{name}"
    )
    fields = {
        each.name: {
            "type": _TYPES[each.kind] if each.required else [_TYPES[each.kind], "null"],
            "description": each.doc,
        }
        for each in OUTPUTS
    }
    required = [each.name for each in OUTPUTS if each.required]
    schemas["Estimate"] = {"type": "object", "properties": fields, "required": required}
    schemas["Error"] = {"type": "object", "properties": {"error": {"type": "string"}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "monitord", "version": version("monitord")},
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(method: str, path: str, summary: str) -> dict[str, Any]:
    responses: dict[str, Any] = {"200": {"description": "Success."}}
    operation: dict[str, Any] = {"summary": summary, "responses": responses}
    if not path.startswith("/api/"):
        return operation
    key = f"{method} {path}"
    responses["200"] |= (
        {"content": {"text/csv": {}}} if path.endswith(".csv") else _content(_REPLIES.get(key))
    )
    responses["default"] = {"description": "A refusal. After 503, try again.", **_content("Error")}
    operation["security"] = [{"token": []}, {}]
    operation["parameters"] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"{(\w+)}", path)
    ] + [
        {"name": name, "in": "query", "schema": {"type": kind}, "description": meaning}
        for name in [*_QUERIES.get(key, ()), "process"]
        for kind, meaning in [_PARAMETERS[name]]
    ]
    if key in _BODIES:
        operation["requestBody"] = {"required": True, **_content(_BODIES[key].__name__)}
    elif key == "post /api/v1/events":
        operation["requestBody"] = {"content": {"application/x-ndjson": {"schema": {"type": "string"}}}}
    return operation


def _content(schema: str | None) -> dict[str, Any]:
    described = {"$ref": _SCHEMAS + schema} if schema else {"type": "object"}
    return {"content": {"application/json": {"schema": described}}}
