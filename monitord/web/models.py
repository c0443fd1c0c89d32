"""The stored models, retraining, and changes of champion."""

from typing import Any

import msgspec
from aiohttp import web

from monitord.daemon import models
from monitord.daemon.retraining import records
from monitord.daemon.service import Service
from monitord.errors import InputError
from monitord.model.description import in_process_order
from monitord.web.api import _json, service_of

_DESCRIBED = web.AppKey("described", dict[str, dict[str, Any]])
"""By hash. Loading a model is slow, and its content never changes."""
routes = web.RouteTableDef()


class ModelChoice(msgspec.Struct, forbid_unknown_fields=True):
    model: str | None = None
    """An id, or the beginning of a hash. By default the challenger."""


def install(app: web.Application) -> None:
    app[_DESCRIBED] = {}
    app.add_routes(routes)


@routes.get("/api/v1/models")
async def get_models(request: web.Request) -> web.Response:
    """The stored models, the champion first, with drifts, the state of retraining and the changes of champion."""
    service, described = service_of(request), request.app[_DESCRIBED]
    board, champion, listed = service.board, service.model.hash, []
    status, asked = records.status(board), records.request(board)
    roles = {"champion": champion, "challenger": status.challenger, "previous": models.predecessor(board)}
    for each in dict.fromkeys([champion, *models.stored(board)]):
        described[each] = described.get(each) or await _describe(service, each)
        listed.append(described[each] | {role: each == holder for role, holder in roles.items()})
    changes = [
        {
            "at": each.at,
            "from": models.id_of(board, each.old),
            "to": models.id_of(board, each.new),
            "why": each.why,
        }
        for each in reversed(models.changes(board))
    ]
    retraining = msgspec.structs.asdict(status) | {"requested": asked is not None}
    return _json(
        {"models": listed, "retraining": retraining, "drifts": records.notices(board), "changes": changes}
    )


@routes.post("/api/v1/models/retrain")
async def retrain(request: web.Request) -> web.Response:
    """Have a challenger trained on recent cases."""
    await service_of(request).board.write(records.Request().entry())
    return _json({"requested": True})


@routes.post("/api/v1/models/compare")
async def compare(request: web.Request) -> web.Response:
    """Have a stored model scored against the champion on recent cases."""
    await service_of(request).board.write(records.Request(await _chosen(request)).entry())
    return _json({"requested": True})


@routes.post("/api/v1/models/promote")
async def promote(request: web.Request) -> web.Response:
    """Make a stored model the champion."""
    return await _crown(service_of(request), await _chosen(request), "promoted by hand")


@routes.post("/api/v1/models/rollback")
async def rollback(request: web.Request) -> web.Response:
    """Go back to the model that the champion replaced."""
    service = service_of(request)
    await service.board.sync()
    if not (earlier := models.predecessor(service.board)):
        raise InputError("there is no earlier champion to go back to")
    return await _crown(service, earlier, models.ROLLED_BACK)


async def _crown(service: Service, model_hash: str, why: str) -> web.Response:
    await service.adopt_champion()
    model = await models.load(service.board, model_hash)
    models.require_successor(service.model, model, model.id)
    # Or else a rollback would find the old verdict, and the model just left would be the challenger again.
    await service.board.write({**models.promotion(service.board, model_hash, why), **records.NO_STATUS})
    await service.adopt_champion()
    return _json({"champion": model.id})


async def _chosen(request: web.Request) -> str:
    board = service_of(request).board
    try:
        name = msgspec.json.decode(await request.read() or b"{}", type=ModelChoice).model
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f'send {{"model": ID}}, or {{}} for the challenger: {error}') from error
    await board.sync()
    if not (name := name or records.status(board).challenger):
        raise InputError("there is no challenger; name a model, or run `monitord models retrain`")
    if (found := models.find(board, name)) == models.champion(board):
        raise InputError(f"{name} is the champion already")
    return found


async def _describe(service: Service, model_hash: str) -> dict[str, Any]:
    in_use = service.model.hash == model_hash
    model = service.model if in_use else await models.load(service.board, model_hash)
    shape = {"intentions": in_process_order(model.hmm), "states": len(model.hmm.leaves)}
    return {"id": model.id, "hash": model.hash, **shape, "training": model.training}
