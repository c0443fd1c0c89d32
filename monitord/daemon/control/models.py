"""Models on the control store, so that workers need no shared disk. The champion is the one that new cases get."""

import asyncio
from datetime import UTC, datetime
from itertools import groupby

import msgspec

from monitord.daemon.control.store import ControlStore, Entries
from monitord.engine.partition import inputs
from monitord.engine.state.pieces import join, split
from monitord.errors import InputError
from monitord.model.model import Model

_CHAMPION, _MODELS, _PIECES, _CHANGES = "champion", "model/", "model-piece/", "model-change/"
_DATES = "model-date/"
_KEPT_CHANGES = 100
ROLLED_BACK = "rolled back"


class Promotion(msgspec.Struct):
    """Of champion, from one hash to another."""

    at: datetime
    old: str | None
    new: str
    why: str


def champion(control: ControlStore) -> str | None:
    """Its hash."""
    stored = control.get(_CHAMPION)
    return stored.decode() if stored else None


def holds(control: ControlStore, model_hash: str) -> bool:
    """True also once it is pruned, so that a restart with an old file undoes no promotion."""
    return control.get(_MODELS + model_hash) is not None


def stored(control: ControlStore) -> list[str]:
    """The hashes of those that can be loaded."""
    return [each for each in control.under(_MODELS) if control.get(f"{_PIECES}{each}/0")]


def id_of(control: ControlStore, model_hash: str | None) -> str | None:
    return (control.get(f"{_MODELS}{model_hash}") or b"").decode() or None


def stored_at(control: ControlStore, model_hash: str) -> datetime | None:
    """State format 1 kept no such date, so there it is when the model first became champion."""
    if stored := control.get(_DATES + model_hash):
        return datetime.fromisoformat(stored.decode())
    return next((each.at for each in changes(control) if each.new == model_hash), None)


def find(control: ControlStore, name: str) -> str:
    """The hash of the stored model that has this id, or whose hash begins so."""
    found = [each for each in stored(control) if each.startswith(name) or id_of(control, each) == name]
    if len(found) != 1:
        raise InputError(f"{name!r} names {len(found)} stored models; see `monitord models list`")
    return found[0]


def changes(control: ControlStore) -> list[Promotion]:
    """Oldest first. Workers that start together each record their model, which counts once."""
    recorded = (msgspec.json.decode(each, type=Promotion) for each in control.under(_CHANGES).values())
    return [next(same) for _, same in groupby(recorded, lambda change: change.new)]


def predecessor(control: ControlStore) -> str | None:
    """The model that the champion replaced. Rolling back twice goes back two."""
    for change in reversed(changes(control)):
        if change.new == champion(control) and change.why != ROLLED_BACK and change.old:
            return change.old
    return None


def require_successor(old: Model, new: Model, name: object) -> None:
    """Any worker may have open cases, and would have to stop."""
    if not inputs(old) <= inputs(new):
        raise InputError(f"{name} does not read every column that {old.id} reads")


def promotion(control: ControlStore, model_hash: str, why: str) -> Entries:
    """What to write to make a model the champion, and to record that."""
    change = Promotion(datetime.now(UTC), champion(control), model_hash, why)
    expired = {_CHANGES + key: None for key in list(control.under(_CHANGES))[: 1 - _KEPT_CHANGES]}
    record = {_CHANGES + change.at.isoformat(): msgspec.json.encode(change)}
    return {_CHAMPION: model_hash.encode(), **record, **expired}


async def publish(control: ControlStore, model: Model, why: str | None = None) -> None:
    """With a reason `why`, as the champion."""
    data = await asyncio.to_thread(model.to_bytes)
    for key, piece in split(_PIECES + model.hash, data).items():
        await control.write({key: piece})
    # Last and in one write, so that a crash leaves the model either whole and promoted, or not there.
    promoted = promotion(control, model.hash, why) if why else {}
    date = (stored_at(control, model.hash) or datetime.now(UTC)).isoformat()
    await control.write(
        {_MODELS + model.hash: model.id.encode(), _DATES + model.hash: date.encode(), **promoted}
    )


async def prune(control: ControlStore, earlier: int, challenger: str | None) -> None:
    """Keeps the champion, the challenger and so many `earlier` champions."""
    replaced = dict.fromkeys(each.old for each in reversed(changes(control)) if each.old != champion(control))
    gone = set(stored(control)) - {champion(control), challenger, *list(replaced)[:earlier]}
    if pieces := {_PIECES + key: None for key in control.under(_PIECES) if key.rpartition("/")[0] in gone}:
        await control.write(pieces)


async def load(control: ControlStore, model_hash: str) -> Model:
    if model_hash not in stored(control):
        raise InputError(f"the model {id_of(control, model_hash) or model_hash} is no longer stored")
    data, _ = join(
        {_PIECES + key: piece for key, piece in control.under(_PIECES).items()}, _PIECES + model_hash
    )
    return await asyncio.to_thread(Model.from_bytes, data, f"the stored model {model_hash}")
