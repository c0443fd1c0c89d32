"""With Kafka the history is a cache. This fills its gaps from the input topic, newest first."""

import asyncio
import time

from aiokafka import AIOKafkaConsumer, TopicPartition

from monitord.daemon.history.store import History
from monitord.daemon.kafka import clients
from monitord.daemon.kafka.fetched import Fetched
from monitord.daemon.logs import log
from monitord.daemon.opening import Open
from monitord.daemon.processor import Processor
from monitord.daemon.settings import KafkaSettings
from monitord.daemon.waiting import uncancelled

_CHUNK = 10_000
"""Offsets read at once. Decoding them holds up the stream for a few milliseconds."""
_PAUSE_SECONDS, _LOOK_SECONDS = 0.02, 30


async def rebuild(processor: Processor, settings: KafkaSettings, source: TopicPartition, open_: Open) -> None:
    """Works until cancelled."""
    history, floor = processor.history, 0
    while history.settings.enabled and uncancelled():
        try:
            if await asyncio.to_thread(history.newest_gap, floor, processor.committed):
                async with clients.consumer(settings) as consumer:
                    consumer.assign([source])
                    floor = await _first_kept(consumer, source, history, processor.committed)
                    await _fill(consumer, source, processor, floor, open_)
        except clients.FAILURES as error:
            log.warning("history is not rebuilt yet", partition=source.partition, error=repr(error))
        await asyncio.sleep(_LOOK_SECONDS)


async def _first_kept(consumer: AIOKafkaConsumer, source: TopicPartition, history: History, end: int) -> int:
    """The first offset that is still in the topic and within the retention."""
    oldest = max(time.time() - history.settings.keep_seconds, 0)
    found = (await consumer.offsets_for_times({source: round(oldest * 1000)}))[source]
    return int(found.offset) if found else end


async def _fill(
    consumer: AIOKafkaConsumer, source: TopicPartition, processor: Processor, floor: int, open_: Open
) -> None:
    history, end = processor.history, processor.committed
    while uncancelled() and (gap := await asyncio.to_thread(history.newest_gap, floor, end)):
        start, end = max(gap[0], gap[1] - _CHUNK), gap[1]
        records = await _between(consumer, source, start, end)
        keys, values = await open_(records)
        events = processor.decoder.decode(values, keys)
        arrived = max((each.timestamp / 1000 for each in records), default=None)
        history.append(events.batch, start, end, arrived)
        end = start
        await asyncio.sleep(_PAUSE_SECONDS)
        if history.trouble:
            return


async def _between(consumer: AIOKafkaConsumer, source: TopicPartition, start: int, end: int) -> list[Fetched]:
    records: list[Fetched] = []
    consumer.seek(source, start)
    while uncancelled() and await consumer.position(source) < end:
        records += (await consumer.getmany(timeout_ms=1000, max_records=_CHUNK)).get(source, [])
    return [each for each in records if each.offset < end]
