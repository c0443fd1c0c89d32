"""The list of cases, by the page or whole as CSV."""

import asyncio
import io
from typing import Any, get_args

import polars as pl
from aiohttp import web

from monitord.daemon.queries import lists
from monitord.engine.listing import Selection, Sort, Status
from monitord.errors import InputError
from monitord.events.output.writers import write_csv
from monitord.web.api import _json, _number, group_of

MOST_LISTED = 50_000
"""How far pages go, and how long a CSV may be."""
_LONGEST_PAGE = 1000
routes = web.RouteTableDef()


@routes.get("/api/v1/cases")
async def get_cases(request: web.Request) -> web.Response:
    """A page of the open cases that match the filters, as of now."""
    group, selection = group_of(request), _selection(request)
    limit = _number(request, "limit", default=50, least=1, most=_LONGEST_PAGE)
    offset = _number(request, "offset", default=0, least=0, most=MOST_LISTED - limit)
    places, matches = await lists.ranked(group, selection, offset + limit)
    cases, rules = await lists.estimates(group, selection, places[offset:]), group.worker.settings.cases
    return _json(
        {
            "cases": cases,
            "matches": matches - len(places[offset:]) + len(cases),
            "most_listed": MOST_LISTED,
            "levels": [each.name for each in rules.service_levels],
            "labels": list(rules.labels),
        }
    )


@routes.get("/api/v1/cases.csv")
async def get_cases_as_csv(request: web.Request) -> web.Response:
    """All open cases that match the filters, as of now and as CSV."""
    group, selection = group_of(request), _selection(request)
    places, matches = await lists.ranked(group, selection, MOST_LISTED)
    if matches > MOST_LISTED:
        raise InputError(f"{matches:,} cases match, and a CSV holds at most {MOST_LISTED:,}; narrow the list")
    frames, file = [], io.BytesIO()
    for first in range(0, len(places), _LONGEST_PAGE):
        if cases := await lists.estimates(group, selection, places[first : first + _LONGEST_PAGE]):
            frames.append(pl.DataFrame(cases, infer_schema_length=None))
        await asyncio.sleep(0)  # the stream goes on meanwhile
    whole = pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame(schema=["case"])
    await asyncio.to_thread(write_csv, [whole], file)
    headers = {"Content-Disposition": 'attachment; filename="cases.csv"'}
    return web.Response(body=file.getvalue(), content_type="text/csv", charset="utf-8", headers=headers)


def _selection(request: web.Request) -> Selection:
    return Selection(
        text=request.query.get("search", ""),
        intention=request.query.get("intention") or None,
        step=request.query.get("step") or None,
        level=request.query.get("level") or None,
        status=_choice(request, "status", get_args(Status), "open"),
        sort=_choice(request, "sort", get_args(Sort), "recent"),
    )


def _choice(request: web.Request, name: str, options: tuple[str, ...], default: str) -> Any:
    if (chosen := request.query.get(name, default)) not in options:
        raise InputError(f"{name} must be one of {', '.join(options)}")
    return chosen
