"""With Kafka the history is a cache. This fills its gaps from the input topic, newest first."""

import asyncio
import time

import numpy as np
from aiokafka import TopicPartition

from monitord.daemon.history.store import OFFSET, History
from monitord.daemon.logs import log
from monitord.daemon.messages.opening import Open
from monitord.daemon.processing.processor import Processor
from monitord.daemon.settings import KafkaSettings
from monitord.daemon.stores.kafka.client import connections
from monitord.daemon.stores.kafka.client.cluster import FAILURES, Cluster
from monitord.daemon.stores.kafka.client.reader import read_range
from monitord.daemon.waiting import uncancelled

_CHUNK = 10_000
"""Offsets read at once. Decoding them holds up the stream for a few milliseconds."""
_PAUSE_SECONDS, _LOOK_SECONDS = 0.02, 30


async def rebuild(
    processor: Processor, settings: KafkaSettings, source: TopicPartition, base: int, open_: Open
) -> None:
    """Works until cancelled. The history has the topic's first offset at `base`."""
    history, floor = processor.history, 0
    while history.settings.enabled and uncancelled():
        try:
            if await _newest_gap(history, base, floor, processor.committed):
                async with connections.cluster(settings) as cluster:
                    oldest_ms = round(max(time.time() - history.settings.keep_seconds, 0) * 1000)
                    found = (await cluster.offsets([source], oldest_ms))[source]
                    floor = found if found >= 0 else processor.committed
                    await _fill(cluster, source, processor, base, floor, open_)
        except FAILURES as error:
            log.warning("history is not rebuilt yet", partition=source.partition, error=repr(error))
        await asyncio.sleep(_LOOK_SECONDS)


async def _newest_gap(history: History, base: int, start: int, end: int) -> tuple[int, int] | None:
    gap = await asyncio.to_thread(history.newest_gap, base + start, base + end)
    return gap and (gap[0] - base, gap[1] - base)


async def _fill(
    cluster: Cluster, source: TopicPartition, processor: Processor, base: int, floor: int, open_: Open
) -> None:
    history, end = processor.history, processor.committed
    while uncancelled() and (gap := await _newest_gap(history, base, floor, end)):
        start, end = max(gap[0], gap[1] - _CHUNK), gap[1]
        records = [each async for some in read_range(cluster, source, start, end, _CHUNK) for each in some]
        keys, values = await open_(records)
        decoded = processor.decoder.decode(values, keys)
        offsets = base + np.array([each.offset for each in records], np.int64)[decoded.accepted]
        events = decoded.batch.with_columns(**{OFFSET: offsets})
        arrived = max((each.timestamp / 1000 for each in records), default=None)
        # A sender chooses the timestamp, and may choose one that no file can have.
        history.append(events, base + start, base + end, arrived and min(arrived, time.time()))
        end = start
        await asyncio.sleep(_PAUSE_SECONDS)
        if history.trouble:
            return
