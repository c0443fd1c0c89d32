import asyncio

import pytest

from monitord.daemon import models
from monitord.daemon.board import Board
from monitord.errors import InputError
from tests.models import order_model


class MemoryBoard(Board):
    async def write(self, entries):
        self._apply(entries)

    async def sync(self):
        pass


def test_rollbacks_walk_back_as_far_as_pruning_allows():
    async def scenario():
        board, line = MemoryBoard(), [order_model().replace(name=name) for name in "abcd"]
        for model in line:
            await models.publish(board, model, "a new model file")
        await models.prune(board, 2, None)
        assert models.stored(board) == [each.hash for each in line[1:]]
        assert models.holds(board, line[0].hash)
        for model in line[2], line[1]:
            assert models.predecessor(board) == model.hash
            await board.write(models.promotion(board, model.hash, models.ROLLED_BACK))
        with pytest.raises(InputError, match="no longer stored"):
            await models.load(board, models.predecessor(board))

    asyncio.run(scenario())


def test_a_model_that_reads_fewer_columns_cannot_succeed():
    wider = order_model().model_copy(
        update={"columns": order_model().columns.replace(attributes=("region",))}
    )
    models.require_successor(order_model(), wider, "wider")
    with pytest.raises(InputError, match="does not read every column"):
        models.require_successor(wider, order_model(), "narrower")
