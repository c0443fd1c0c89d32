import asyncio

import pytest

from monitord.daemon.waiting import persist, running, until


def test_work_outlives_a_stray_cancellation_but_not_its_callers():
    begun, ended = [], []

    async def work():
        begun.append(future := asyncio.get_running_loop().create_future())
        try:
            await future
        finally:
            ended.append(future)

    async def main():
        async with asyncio.timeout(30), running(persist(work)) as task:
            await until(lambda: begun)
            begun[0].cancel()
            await until(lambda: len(begun) == 2)
        return task

    assert asyncio.run(main()).cancelled()
    assert ended == begun


def test_a_failure_is_not_retried():
    async def work():
        raise KeyError

    with pytest.raises(KeyError):
        asyncio.run(persist(work))
