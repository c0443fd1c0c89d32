import asyncio
import time

from monitord.daemon.worker import turns
from monitord.daemon.worker.turns import Turns


def test_turns_come_in_order_and_after_the_work_that_is_ready(monkeypatch):
    for name, seconds in ("_TURN_SECONDS", 60), ("_PATIENCE_SECONDS", 60), ("_EMPTY_ROUND_SECONDS", 0.005):
        monkeypatch.setattr(turns, name, seconds)
    queue, done = Turns(), []

    async def partition(number):
        async with queue.take():
            await asyncio.sleep(0.001)
            done.append(f"fetch {number}")
        for _ in range(5):
            await asyncio.sleep(0)
            time.sleep(0.006)  # noqa: ASYNC251 - a step of the commit
        done.append(f"commit {number}")

    async def all_three():
        await asyncio.gather(*map(partition, range(3)))

    asyncio.run(all_three())
    assert done == [f"{step} {number}" for number in range(3) for step in ("fetch", "commit")]


def test_neither_a_stuck_partition_nor_a_busy_loop_nor_a_cancelled_one_holds_up_the_rest():
    queue = Turns()

    async def stuck():
        async with queue.take():
            await asyncio.Event().wait()

    async def busy():
        while True:
            time.sleep(0.001)  # noqa: ASYNC251
            await asyncio.sleep(0)

    async def is_still_stuck():
        first, cancelled, _ = (asyncio.create_task(each()) for each in (stuck, stuck, busy))
        await asyncio.sleep(0)
        cancelled.cancel()
        async with asyncio.timeout(30), queue.take():
            return not first.done()

    assert asyncio.run(is_still_stuck())
