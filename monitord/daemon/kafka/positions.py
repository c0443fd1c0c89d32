"""Where reading begins: at a first attach, and in the topic of parked records."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import datetime

from aiokafka import AIOKafkaConsumer, TopicPartition

from monitord.daemon.kafka import clients
from monitord.daemon.processor import Parked
from monitord.daemon.settings import KafkaSettings, Start
from monitord.daemon.waiting import Unavailable, uncancelled


async def first_offsets(
    consumer: AIOKafkaConsumer, partitions: Sequence[TopicPartition], start: Start
) -> dict[TopicPartition, int]:
    if start == "earliest":
        return dict(await consumer.beginning_offsets(partitions))
    # Asked first, so that a record written between the two questions is not skipped.
    offsets = dict(await consumer.end_offsets(partitions))
    if isinstance(start, datetime):
        # Kafka gives negative times meanings of their own.
        times = dict.fromkeys(partitions, max(round(start.timestamp() * 1000), 0))
        found = await consumer.offsets_for_times(times)
        offsets |= {each: first.offset for each, first in found.items() if first}
    return offsets


async def read_parked(
    settings: KafkaSettings, topic: str, count: int, after: Mapping[int, int], limit: int
) -> list[Parked]:
    partitions = [TopicPartition(topic, number) for number in range(count)]
    found: list[Parked] = []
    try:
        async with (
            asyncio.timeout(clients.DEADLINE_SECONDS),
            clients.consumer(settings, fetch_max_wait_ms=20) as consumer,
        ):
            consumer.assign(partitions)
            ends = await consumer.end_offsets(partitions)
            for each, first in (await consumer.beginning_offsets(partitions)).items():
                consumer.seek(each, min(max(first, after.get(each.partition, -1) + 1), ends[each]))
            for each in partitions:
                while uncancelled() and len(found) < limit and await consumer.position(each) < ends[each]:
                    fetched = await consumer.getmany(each, timeout_ms=50, max_records=limit - len(found))
                    found += [Parked(r.partition, r.offset, r.value or b"") for r in fetched.get(each, ())]
    except clients.FAILURES as error:
        raise Unavailable(f"{topic} cannot be read: {error!r}") from error
    return found
