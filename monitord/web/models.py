"""The stored models, retraining, and changes of champion."""

import asyncio
from typing import Annotated, Any, TypeVar

import msgspec
from aiohttp import web

from monitord.daemon.control import models
from monitord.daemon.retraining import entries
from monitord.daemon.worker.group import Group
from monitord.errors import InputError, unknown
from monitord.model.description import in_process_order
from monitord.training import naming
from monitord.web.api import _json, group_of

_DESCRIBED = web.AppKey("described", dict[str, dict[str, Any]])
"""By hash. Loading a model is slow, and its content never changes."""
routes = web.RouteTableDef()


class ModelChoice(msgspec.Struct, forbid_unknown_fields=True):
    model: str | None = None
    """An id, or the beginning of a hash. By default the challenger, or for a rollback the previous champion."""
    champion: str | None = None
    """Likewise. If it is given and another is champion by now, nothing is done."""


class Renaming(msgspec.Struct, forbid_unknown_fields=True):
    names: Annotated[dict[str, Annotated[str, msgspec.Meta(max_length=200)]], msgspec.Meta(min_length=1)]
    """New names of the champion's intentions, by the old."""
    champion: str | None = None
    """An id, or the beginning of a hash. If another is champion by now, nothing is done."""


Body = TypeVar("Body", ModelChoice, Renaming)


def install(app: web.Application) -> None:
    app[_DESCRIBED] = {}
    app.add_routes(routes)


@routes.get("/api/v1/models")
async def get_models(request: web.Request) -> web.Response:
    """The stored models, the champion first, with drifts, the state of retraining and the changes of champion."""
    group, described = group_of(request), request.app[_DESCRIBED]
    control, champion, listed = group.control, group.worker.champion.model.hash, []
    status, asked = entries.status(control), entries.request(control)
    roles = {"champion": champion, "challenger": status.challenger, "previous": models.predecessor(control)}
    for each in dict.fromkeys([champion, *models.stored(control)]):
        described[each] = described.get(each) or await _describe(group, each)
        held = {role: each == holder for role, holder in roles.items()}
        listed.append(described[each] | held | {"stored": models.stored_at(control, each)})
    changes = [
        {
            "at": each.at,
            "from": models.id_of(control, each.old),
            "to": models.id_of(control, each.new),
            "why": each.why,
        }
        for each in reversed(models.changes(control))
    ]
    retraining = msgspec.structs.asdict(status) | {"requested": asked is not None}
    return _json(
        {"models": listed, "retraining": retraining, "drifts": entries.notices(control), "changes": changes}
    )


@routes.post("/api/v1/models/retrain")
async def retrain(request: web.Request) -> web.Response:
    """Have a challenger trained on recent cases."""
    await group_of(request).control.write(entries.Request().entry())
    return _json({"requested": True})


@routes.post("/api/v1/models/compare")
async def compare(request: web.Request) -> web.Response:
    """Have a stored model scored against the champion on recent cases."""
    await group_of(request).control.write(entries.Request(await _chosen(request)).entry())
    return _json({"requested": True})


@routes.post("/api/v1/models/promote")
async def promote(request: web.Request) -> web.Response:
    """Make a stored model the champion."""
    return await _crown(group_of(request), await _chosen(request), "promoted by hand")


@routes.post("/api/v1/models/rollback")
async def rollback(request: web.Request) -> web.Response:
    """Go back to the model that the champion replaced."""
    group, asked = group_of(request), await _body(request, ModelChoice, '{}, or {"model": ID}')
    if not (earlier := models.predecessor(group.control)):
        raise InputError("there is no earlier champion to go back to")
    if asked.model and models.find(group.control, asked.model) != earlier:
        raise web.HTTPConflict(text=f"a rollback would now go to {models.id_of(group.control, earlier)}")
    return await _crown(group, earlier, models.ROLLED_BACK)


@routes.post("/api/v1/models/rename")
async def rename(request: web.Request) -> web.Response:
    """Give the champion's intentions new names. Open cases take them too."""
    group, asked = group_of(request), await _body(request, Renaming, '{"names": {OLD: NEW}}')
    await group.worker.champion.adopt()
    old = group.worker.champion.model
    names = {name: name for name in old.hmm.intentions} | {
        was: new.strip() for was, new in asked.names.items()
    }
    if missing := asked.names.keys() - old.hmm.intentions:
        raise InputError(unknown("intention", min(missing), old.hmm.intentions))
    if len(set(names.values())) < len(names):
        raise InputError("two intentions would have one name; to merge them, use `monitord label`")
    new = await asyncio.to_thread(naming.rename, old, {(was,): name for was, name in names.items()})
    if new.hmm.intentions == old.hmm.intentions:
        return _json({"champion": old.id})
    await models.publish(group.control, new)
    return await _crown(group, new.hash, "intentions renamed")


async def _crown(group: Group, model_hash: str, why: str) -> web.Response:
    await group.worker.champion.adopt()
    model = await models.load(group.control, model_hash)
    models.require_successor(group.worker.champion.model, model, model.id)
    # Or else a rollback would find the old verdict, and the model just left would be the challenger again.
    await group.control.write({**models.promotion(group.control, model_hash, why), **entries.NO_STATUS})
    await group.worker.champion.adopt()
    return _json({"champion": model.id})


async def _body(request: web.Request, kind: type[Body], usage: str) -> Body:
    """It also brings the control store up to date."""
    control = group_of(request).control
    try:
        body = msgspec.json.decode(await request.read() or b"{}", type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"send {usage}: {error}") from error
    await control.sync()
    if body.champion and models.find(control, body.champion) != (champion := models.champion(control)):
        raise web.HTTPConflict(
            text=f"the champion has changed meanwhile, to {models.id_of(control, champion)}"
        )
    return body


async def _chosen(request: web.Request) -> str:
    control = group_of(request).control
    name = (await _body(request, ModelChoice, '{"model": ID}, or {} for the challenger')).model
    if not (name := name or entries.status(control).challenger):
        raise InputError("there is no challenger; name a model, or run `monitord models retrain`")
    if (found := models.find(control, name)) == models.champion(control):
        raise InputError(f"{name} is the champion already")
    return found


async def _describe(group: Group, model_hash: str) -> dict[str, Any]:
    in_use = group.worker.champion.model.hash == model_hash
    model = group.worker.champion.model if in_use else await models.load(group.control, model_hash)
    shape = {"intentions": in_process_order(model.hmm), "states": len(model.hmm.leaves)}
    return {"id": model.id, "hash": model.hash, **shape, "training": model.training}
