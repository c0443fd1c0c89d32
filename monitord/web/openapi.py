"""Describes the app in OpenAPI 3.1. Paths come from its routes, and summaries from their docstrings."""

import inspect
import re
from importlib.metadata import version
from typing import Any, get_args

import msgspec
from aiohttp import web

from monitord.engine.census import Sort, Status
from monitord.web.api import Decision, _json
from monitord.web.models import ModelChoice
from monitord.web.operator import Resend

routes = web.RouteTableDef()

_ESTIMATE = {
    "case": ("string", "The case id."),
    "time": ("string", "Event time in RFC 3339, UTC."),
    "trigger": ("string", "event, silence or close."),
    "index": ("integer", "Events of this case so far, from 1."),
    "model": ("string", "Name and content hash of the model."),
    "observed": ("string", "The activity seen."),
    "next": ("string", "The likeliest next activity."),
    "intention": ("string", "The top-level intention or hidden activity."),
    "confidence": ("number", "The probability of that intention."),
    "state": ("string", "The path from that intention to the likeliest leaf, joined by /."),
    "elapsed_seconds": ("number", "Since the case began."),
    "remaining_seconds": ("number", "The median time to the case's end."),
    "remaining_seconds_p10": ("number", "The lower end of its 80% interval."),
    "remaining_seconds_p90": ("number", "The upper end of its 80% interval."),
    "deviation_score": ("number", "How unusual the case has been so far; higher is odder."),
    "deviation": ("string", "The kind of deviation that this record raises."),
    "reason": ("string", "That deviation in a sentence."),
    "pattern": ("string", "The name under which such deviations are counted."),
    "deadline_risk": ("number", "The chance of missing the deadline."),
    "revision": ("integer", "The revision of the online updates that applied."),
    "finished_probability": ("number", "The chance that the case has finished. Only from the API."),
}
_ALWAYS = ["case", "trigger", "index", "model"]
_PARAMETERS = {
    "process": ("string", "Needed when the daemon has several processes."),
    "at": ("string", "A time to which the estimate is projected."),
    "after": ("string", "The cursor of the previous reply."),
    "limit": ("integer", "The most entries in the reply."),
    "search": ("string", "Text that the case id holds."),
    "intention": ("string", "Only the cases now in this intention."),
    "status": ("string", "One of " + ", ".join(get_args(Status))),
    "sort": ("string", "One of " + ", ".join(get_args(Sort))),
    "revision": ("integer", "By default the current one."),
}
_QUERIES = {
    "get /api/v1/cases/{id}": ["at"],
    "get /api/v1/cases": ["search", "intention", "status", "sort", "limit"],
    "get /api/v1/estimates": ["after", "limit"],
    "get /api/v1/parked": ["after", "limit"],
    "get /api/v1/updates": ["revision"],
}
_BODIES = {
    "post /api/v1/patterns/verdict": Decision,
    "post /api/v1/parked/resend": Resend,
    "post /api/v1/models/compare": ModelChoice,
    "post /api/v1/models/promote": ModelChoice,
}
_GIVE_AN_ESTIMATE = {"get /api/v1/cases/{id}", "post /api/v1/cases/{id}/close"}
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
    _, schemas = msgspec.json.schema_components(_BODIES.values(), ref_template=_SCHEMAS + "{name}")
    fields = {
        name: {"type": kind if name in _ALWAYS else [kind, "null"], "description": meaning}
        for name, (kind, meaning) in _ESTIMATE.items()
    }
    schemas["Estimate"] = {"type": "object", "properties": fields, "required": _ALWAYS}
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
    responses["200"] |= _content("Estimate" if key in _GIVE_AN_ESTIMATE else None)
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
