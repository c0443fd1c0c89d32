import asyncio

import pytest
from aiokafka import TopicPartition

from monitord.daemon.settings import KafkaSettings
from monitord.daemon.stores.kafka.client import connections
from monitord.daemon.stores.kafka.client.reader import Reader


@pytest.mark.parametrize("most", [1, 2])
def test_a_quiet_partition_does_not_hold_up_a_busy_one(stream, most):
    stream.create(2)
    busy, quiet = TopicPartition(stream.topic, 0), TopicPartition(stream.topic, 1)

    async def read():
        async with (
            connections.cluster(KafkaSettings(brokers=stream.broker)) as cluster,
            Reader(cluster, {busy: 0, quiet: 0}, wait_ms=600_000) as reader,
        ):
            for end in 2, 4, 6:
                await asyncio.to_thread(stream.send, [b"a", b"b"], keyed=False, place=lambda _: 0)
                while reader.positions[busy] < end:
                    assert await reader.poll(10, most)
            return reader.positions

    assert asyncio.run(read()) == {busy: 6, quiet: 0}
