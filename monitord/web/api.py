"""The JSON API under /api/v1."""

from collections import Counter
from typing import Any, cast

import msgspec
import polars as pl
from aiohttp import web
from aiohttp.typedefs import Handler

from monitord.daemon.local import LocalService
from monitord.daemon.service import Service, Unavailable
from monitord.daemon.sqlite import Journal
from monitord.errors import InputError
from monitord.events.times import parse_time
from monitord.events.writers import json_lines

SERVICE = web.AppKey("service", Service)
MAX_LINES = 200_000
"""A request is one batch, and holds up everything else while it is processed."""
ERRORS_SHOWN = 100
routes = web.RouteTableDef()


@routes.post("/api/v1/events")
async def post_events(request: web.Request) -> web.Response:
    body = await request.read()
    if body.count(b"\n") > MAX_LINES:
        raise web.HTTPRequestEntityTooLarge(0, 0, text=f"send at most {MAX_LINES} lines in a request")
    commit = await request.app[SERVICE].submit([line for line in body.split(b"\n") if line.strip()])
    errors = [
        {"line": each.position + 1, "reason": each.reason, "detail": each.detail}
        for each in commit.rejections[:ERRORS_SHOWN]
    ]
    return _json(
        {
            "accepted": commit.events,
            "duplicates": commit.duplicates,
            "rejected": len(commit.rejections),
            "reasons": Counter(each.reason for each in commit.rejections),
            "errors": errors,
        }
    )


@routes.get("/api/v1/cases/{id:.+}")
async def get_case(request: web.Request) -> web.Response:
    service, case = request.app[SERVICE], request.match_info["id"]
    at = parse_time(request.query["at"], service.model.columns.timezone) if "at" in request.query else None
    if (estimate := service.latest(case, at)) is not None:
        return _json(_records(estimate)[0])
    if not service.ready:
        raise Unavailable("the state is not restored yet")
    raise web.HTTPNotFound(text=f"this worker has no case {case!r}")


@routes.get("/api/v1/cases")
async def get_cases(request: web.Request) -> web.Response:
    limit = _number(request, "limit", default=50, least=1, most=1000)
    return _json({"cases": _records(request.app[SERVICE].busiest(limit))})


@routes.get("/api/v1/status")
async def get_status(request: web.Request) -> web.Response:
    service = request.app[SERVICE]
    return _json(
        {
            "process": service.metrics.process,
            "model": service.model.id,
            "ready": service.ready,
            "events": service.metrics.events,
            "open_cases": service.metrics.open_cases,
        }
    )


@routes.get("/api/v1/{journal:estimates|parked}")
async def get_journal(request: web.Request) -> web.Response:
    service, journal = request.app[SERVICE], cast(Journal, request.match_info["journal"])
    if not isinstance(service, LocalService):
        raise web.HTTPNotFound(text=f"with Kafka, read the {journal} topic")
    after = _number(request, "after", default=0, least=0, most=2**62)
    limit = _number(request, "limit", default=1000, least=1, most=100_000)
    lines, cursor = await service.read(journal, after, limit)
    missed = cursor - after - len(lines)
    return _json({journal: [msgspec.Raw(line) for line in lines], "cursor": cursor, "missed": missed})


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except InputError as error:
        return _json({"error": str(error)}, 400)
    except Unavailable as error:
        return _json({"error": str(error)}, 503, {"Retry-After": "1"})
    except web.HTTPError as error:
        headers = {
            name: error.headers[name] for name in ("Allow", "WWW-Authenticate") if name in error.headers
        }
        return _json({"error": error.text}, error.status, headers)


def _number(request: web.Request, name: str, default: int, least: int, most: int) -> int:
    text = request.query.get(name, str(default))
    if not (text.isdecimal() and len(text) < 20 and least <= int(text) <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most}")
    return int(text)


def _records(estimates: pl.DataFrame) -> list[msgspec.Raw]:
    """Encoded by the writer that the topic and `replay` use, so that the three cannot differ."""
    return [msgspec.Raw(line) for line in json_lines(estimates).splitlines()] if estimates.height else []


def _json(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    body = msgspec.json.encode(content)
    return web.Response(body=body, status=status, headers=headers, content_type="application/json")
