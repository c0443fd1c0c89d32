"""Where reading begins: at a first attach, in the topic of parked records, and for retraining."""

import asyncio
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import accumulate

from aiokafka import AIOKafkaConsumer, TopicPartition

from monitord.daemon.kafka import clients
from monitord.daemon.kafka.topics import source_counts
from monitord.daemon.opening import Open
from monitord.daemon.processor import Parked, Records
from monitord.daemon.settings import KafkaSettings, Start
from monitord.daemon.waiting import Unavailable, uncancelled

AT_ONCE = 2000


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
                    found += [Parked(each.partition, r.offset, r.value or b"") for r in fetched.get(each, ())]
    except clients.FAILURES as error:
        raise Unavailable(f"{topic} cannot be read: {error!r}") from error
    return found


async def read_latest(settings: KafkaSettings, most: int, open_: Open, pause: float = 0) -> Records:
    """The newest records of the sources: an equal share of `most` from each partition.

    They come in the order of Kafka's timestamps, except that each partition keeps its own.
    It rests for `pause` seconds after each `AT_ONCE`.
    """
    written: list[int] = []
    keys: list[bytes | None] = []
    values: list[bytes | None] = []
    try:
        async with clients.admin(settings) as admin, asyncio.timeout(clients.DEADLINE_SECONDS):
            counts = await source_counts(admin, settings.sources)
        partitions = [TopicPartition(topic, n) for topic, count in counts.items() for n in range(count)]
        async with clients.consumer(settings, fetch_max_wait_ms=20) as consumer:
            consumer.assign(partitions)
            firsts, ends = (
                await consumer.beginning_offsets(partitions),
                await consumer.end_offsets(partitions),
            )
            for each in partitions:
                consumer.seek(each, max(firsts[each], ends[each] - max(most // len(partitions), 1)))
            for each in partitions:
                stamps: list[int] = []
                async with asyncio.timeout(4 * clients.DEADLINE_SECONDS) as deadline:
                    while uncancelled() and await consumer.position(each) < ends[each]:
                        fetched = await consumer.getmany(each, timeout_ms=50, max_records=AT_ONCE)
                        wanted = [record for record in fetched.get(each, ()) if record.offset < ends[each]]
                        if wanted:  # a long topic may take any time, so long as records come
                            deadline.reschedule(
                                asyncio.get_running_loop().time() + 4 * clients.DEADLINE_SECONDS
                            )
                        opened = await open_(wanted)
                        stamps += [record.timestamp for record in wanted]
                        keys += opened.keys
                        values += opened.values
                        await asyncio.sleep(pause)  # buffered records come without yielding to the stream
                written += accumulate(stamps, max)
    except clients.FAILURES as error:
        raise Unavailable(f"{', '.join(settings.sources)} cannot be read: {error!r}") from error
    order = sorted(range(len(written)), key=written.__getitem__)
    return Records([keys[row] for row in order], [values[row] for row in order])
