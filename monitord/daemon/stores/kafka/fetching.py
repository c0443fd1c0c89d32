"""Gathers a partition's records into batches, which grow with the load."""

import asyncio
import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cache
from itertools import chain

from aiokafka import TopicPartition

from monitord.daemon.messages.records import Records
from monitord.daemon.processing.commit import InputBatch
from monitord.daemon.stores.kafka.client.batches import Fetched
from monitord.daemon.stores.kafka.client.reader import Reader
from monitord.daemon.worker.store import TICK_SECONDS
from monitord.daemon.worker.worker import Worker

_AT_ONCE = 1024
"""Only keys and values are kept, so the next few records reuse memory that is still in the processor's cache."""
_MOST_BYTES = 256 * 2**20
"""Of values in a worker's batches."""
_TOP_UP_SECONDS = 0.005
"""The wait for what was written since a fetch that is no longer fresh."""
_LIVE_SECONDS = 2.0
"""A partition that reached the end of its input this recently is keeping up."""


class Fetcher:
    def __init__(self, worker: Worker, reader: Reader, source: TopicPartition) -> None:
        self._worker, self._reader, self._source = worker, reader, source
        self._due = self._caught_up_at = -math.inf
        self._first: tuple[int, int] | None = None
        """The offset and the timestamp of the first record that is not committed."""
        self._sample: list[bytes | None] = []
        """Python unmaps each arena of objects once it is empty. These few keep the last batch's for the next."""

    async def fetch(self, parked_bytes: int) -> InputBatch:
        reader, source, settings = self._reader, self._source, self._worker.settings.kafka
        # A worker with many partitions holds no more records, and keeps its loop no longer, than with one.
        partitions = max(len(self._worker.processors), 1)
        most, room = max(settings.batch_records // partitions, 1), _MOST_BYTES // partitions
        since, has_backlog = time.monotonic(), reader.ends[source] - reader.positions[source] >= most
        await asyncio.sleep(0 if has_backlog else self._due - since)
        is_busy = bool(self._sample) and partitions > 1 and not has_backlog
        async with self._worker.turns.take() if is_busy else nullcontext():
            return await self._gather(most, room, since, parked_bytes)

    async def _gather(self, most: int, room: int, since: float, parked_bytes: int) -> InputBatch:
        """Up to `most` records and about `room` bytes. The partition has been waiting `since` that moment."""
        reader, source, settings = self._reader, self._source, self._worker.settings.kafka
        keys: list[bytes | None] = []
        values: list[bytes | None] = []
        enveloped: dict[int, list[Fetched]] = {}
        runs: list[Sequence[int]] = []
        began, patience = time.monotonic(), TICK_SECONDS
        while len(keys) < most and room > 0:
            before = reader.positions[source]
            records = (await reader.poll(patience, min(most - len(keys), _AT_ONCE))).get(source, [])
            if records:
                runs.append(_offsets_of(records))
                if not keys:
                    self._first = records[0].offset, records[0].timestamp
                if not self._worker.opener.is_plain(records):
                    enveloped[len(keys)] = records
            keys += [each.key for each in records]
            values += (taken := [each.value for each in records])
            room -= sum(map(len, filter(None, taken)))
            is_behind = reader.positions[source] < reader.ends[source]
            if reader.positions[source] == before or (not is_behind and reader.heard_at >= began):
                break
            patience = TICK_SECONDS / 10 if is_behind else _TOP_UP_SECONDS

        now, end = time.monotonic(), reader.positions[source]
        # The last stable offset counts as the end, since a producer may always have a transaction open.
        # An empty fetch is not enough: a broker that is out of reach gives one too.
        if caught_up := end >= reader.ends[source] and now < reader.heard_at + 2 * TICK_SECONDS:
            self._caught_up_at = now
        self._due = now + settings.commit_seconds
        for first, records in enveloped.items():  # It may wait for the schema registry.
            values[first : first + len(records)] = (await self._worker.open(records)).values
        self._sample = values[::_AT_ONCE]
        offsets = cache(lambda: list(chain.from_iterable(runs)))
        return InputBatch(
            Records(keys, values),
            runs[0][0] if runs else end,
            end,
            lambda position: {
                "topic": source.topic,
                "partition": source.partition,
                "offset": offsets()[position],
            },
            quiet=now - since if caught_up else None,
            lag=reader.ends[source] - end,
            live=now < self._caught_up_at + _LIVE_SECONDS,
            parked_bytes=parked_bytes,
        )

    def committed(self, offset: int) -> None:
        if self._first and offset > self._first[0]:
            (_, timestamp), self._first = self._first, None
            if timestamp > 0:
                self._worker.metrics.latency.observe(max(time.time() - timestamp / 1000, 0))


def _offsets_of(records: list[Fetched]) -> Sequence[int]:
    run = range(records[0].offset, records[-1].offset + 1)
    return run if len(run) == len(records) else [each.offset for each in records]
