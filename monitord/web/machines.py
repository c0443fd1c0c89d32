"""The routes of one machine and of the fleet. Each answers for the whole group."""

import msgspec
from aiohttp import web

from monitord.daemon.queries import machines
from monitord.engine.state.layout import CONDITIONS
from monitord.errors import InputError
from monitord.model.description import in_process_order
from monitord.web.api import _json, _number, group_of

routes = web.RouteTableDef()


@routes.get("/api/v1/machines")
async def get_machines(request: web.Request) -> web.Response:
    """Open machines as of now, the worst first, chosen by `search` and `condition`, up to `limit`."""
    limit = _number(request, "limit", default=50, least=1, most=1000)
    text, kind = request.query.get("search", "").strip(), request.query.get("condition") or None
    if kind and kind not in CONDITIONS:
        raise InputError(f"condition must be one of {', '.join(CONDITIONS)}")
    group = group_of(request)
    fleet = machines.joined(await group.ask(machines.fleet, text=text, kind=kind, limit=limit), limit)
    # Machines under an earlier model may be in modes that the champion lacks.
    counts = dict.fromkeys(in_process_order(group.worker.champion.model.hmm), 0) | fleet.modes
    modes = [{"name": name, "machines": count} for name, count in counts.items()]
    return _json(msgspec.structs.asdict(fleet) | {"modes": modes})


@routes.get("/api/v1/machines/{id:.+}")
async def get_machine(request: web.Request) -> web.Response:
    """A machine's conditions, and its newest readings beside what was expected. Null for a case of activities."""
    case = request.match_info["id"]
    for answer in await group_of(request).ask(machines.machine, case=case):
        if answer:
            return _json(None if answer is True else answer)
    raise web.HTTPNotFound(text=f"there is no case {case!r}")
