"""Listing alerts, and acknowledging one."""

from typing import Annotated

import msgspec
from aiohttp import web

from monitord.daemon.alerts import queries
from monitord.errors import InputError
from monitord.web.api import _json, group_of

routes = web.RouteTableDef()


class AlertList(msgspec.Struct):
    alerts: list[queries.ListedAlert]


class Acknowledgement(msgspec.Struct, forbid_unknown_fields=True):
    id: Annotated[str, msgspec.Meta(min_length=1, max_length=100)]


@routes.get("/api/v1/alerts")
async def get_alerts(request: web.Request) -> web.Response:
    """The group's alerts, the gravest first."""
    return _json(AlertList(await queries.all_alerts(group_of(request))))


@routes.post("/api/v1/alerts/acknowledge")
async def acknowledge_alert(request: web.Request) -> web.Response:
    """Acknowledge one alert, so that it stops firing."""
    try:
        asked = msgspec.json.decode(await request.read(), type=Acknowledgement)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f'send {{"id": ID}}: {error}') from error
    if alert := await queries.acknowledge(group_of(request), asked.id):
        return _json(alert)
    raise web.HTTPNotFound(
        text=f"no alert has the id {asked.id!r}; it has ended, or a newer one has taken its place"
    )
