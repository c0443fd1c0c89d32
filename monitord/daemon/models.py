"""Models on the board, so that workers need no shared disk. The champion is the one that new cases get."""

import asyncio

from monitord.daemon.board import Board
from monitord.engine.pieces import join, split
from monitord.errors import InputError
from monitord.model.model import Model

_CHAMPION, _MODELS, _PIECES = "champion", "model/", "model-piece/"


def champion(board: Board) -> str | None:
    """Its hash."""
    stored = board.get(_CHAMPION)
    return stored.decode() if stored else None


def holds(board: Board, model_hash: str) -> bool:
    return board.get(_MODELS + model_hash) is not None


def stored(board: Board) -> list[str]:
    """Their hashes."""
    return list(board.under(_MODELS))


async def publish(board: Board, model: Model, as_champion: bool = False) -> None:
    data = await asyncio.to_thread(model.to_bytes)
    for key, piece in split(_PIECES + model.hash, data).items():
        await board.write({key: piece})
    # Last and in one write, so that a crash leaves the model either whole and promoted, or not there.
    promotion = {_CHAMPION: model.hash.encode()} if as_champion else {}
    await board.write({_MODELS + model.hash: model.id.encode(), **promotion})


async def promote(board: Board, model_hash: str) -> None:
    _require(board, model_hash)
    await board.write({_CHAMPION: model_hash.encode()})


async def load(board: Board, model_hash: str) -> Model:
    _require(board, model_hash)
    data, _ = join(
        {_PIECES + key: piece for key, piece in board.under(_PIECES).items()}, _PIECES + model_hash
    )
    return await asyncio.to_thread(Model.from_bytes, data, f"the stored model {model_hash}")


def _require(board: Board, model_hash: str) -> None:
    if not holds(board, model_hash):
        raise InputError(f"there is no stored model with the hash {model_hash}")
