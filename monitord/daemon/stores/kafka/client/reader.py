"""Reads committed records from given offsets. It joins no group, and never moves an offset by itself."""

import asyncio
import math
import sys
import time
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import suppress
from typing import Self

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError
from aiokafka.protocol.fetch import FetchRequest

from monitord.daemon.stores.kafka.client.batches import Fetched, committed
from monitord.daemon.stores.kafka.client.cluster import (
    BACKOFF_SECONDS,
    DEADLINE_SECONDS,
    Cluster,
    by_topic,
    is_transient,
    require,
)

_PARTITION_BYTES, _FETCH_BYTES = 4 * 2**20, 50 * 2**20
_READ_COMMITTED = 1


class _Buffer:
    """What is left of one partition's fetch. Records become objects only as they are taken."""

    def __init__(self, batches: Iterator[tuple[list[Fetched], int]], position: int) -> None:
        self._batches, self._after, self.exhausted = batches, position, False
        self._records: list[Fetched] = []

    @property
    def position(self) -> int:
        return self._records[0].offset if self._records else self._after

    def take(self, most: int) -> list[Fetched]:
        records = self._records
        if len(records) <= most:
            for batch, after in self._batches:
                if batch and batch[0].offset < self._after:  # a fetch begins with a whole batch
                    batch = [each for each in batch if each.offset >= self._after]
                records += batch
                self._after = max(after, self._after)
                if len(records) > most:
                    break
            else:
                self.exhausted = True
        self._records = records[most:]
        return records[:most]


class Reader:
    """A context manager. While behind it fetches ahead, so records travel while the caller works on the last."""

    def __init__(self, cluster: Cluster, positions: Mapping[TopicPartition, int], wait_ms: int = 500) -> None:
        self.positions = dict(positions)
        """The offset after all that was taken, transaction markers and aborted records included."""
        self.ends = dict(positions)
        """The last stable offsets, as last heard."""
        self.heard_at = -math.inf
        """When a broker last answered, on the monotonic clock."""
        self._cluster, self._wait_ms = cluster, wait_ms
        self._buffers: dict[TopicPartition, _Buffer] = {}
        self._fetches: dict[int | None, asyncio.Task[None]] = {}
        """By broker. The one under None looks for leaders."""
        self._awaited: set[TopicPartition] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for fetch in self._fetches.values():
            fetch.cancel()
        await asyncio.gather(*self._fetches.values(), return_exceptions=True)

    async def poll(
        self, seconds: float = 0, most: int = sys.maxsize, only: Collection[TopicPartition] | None = None
    ) -> dict[TopicPartition, list[Fetched]]:
        """Up to `most` records of each partition. Waits up to `seconds` for any position to move.

        Raises `OffsetOutOfRangeError` if a partition does not have its offset.
        """
        wanted, deadline = self.positions.keys() if only is None else only, time.monotonic() + seconds
        self._request(wanted)
        while self._buffers.keys().isdisjoint(wanted) and (left := deadline - time.monotonic()) > 0:
            await asyncio.wait(self._fetches.values(), timeout=left, return_when=asyncio.FIRST_COMPLETED)
            self._request(wanted if self._buffers.keys().isdisjoint(wanted) else ())
        taken = {}
        for partition in self._buffers.keys() & wanted:
            buffer = self._buffers[partition]
            taken[partition], self.positions[partition] = buffer.take(most), buffer.position
            if buffer.exhausted:
                del self._buffers[partition]
        self._request([each for each in wanted if self.positions[each] < self.ends[each]])
        return taken

    def _request(self, wanted: Collection[TopicPartition]) -> None:
        for node in [node for node, fetch in self._fetches.items() if fetch.done()]:
            self._fetches.pop(node).result()
        due = [each for each in wanted if each not in self._buffers and each not in self._awaited]
        # A broker has one fetch at a time. One that leaves out a wanted partition must not linger.
        wait_ms = self._wait_ms if self._buffers.keys().isdisjoint(wanted) else 0
        for node in set(map(self._cluster.leader, due)) - self._fetches.keys():
            led = [each for each in due if self._cluster.leader(each) == node]
            self._awaited.update(led)
            self._fetches[node] = asyncio.create_task(self._refill(node, led, wait_ms))

    async def _refill(self, node: int | None, partitions: list[TopicPartition], wait_ms: int) -> None:
        try:
            if node is None or not await self._fetch(node, partitions, wait_ms):
                with suppress(KafkaError):
                    await self._cluster.describe({each.topic for each in partitions})
                if any(self._cluster.leader(each) in (node, None) for each in partitions):
                    await asyncio.sleep(BACKOFF_SECONDS)
        finally:
            self._awaited.difference_update(partitions)

    async def _fetch(self, node: int, partitions: list[TopicPartition], wait_ms: int) -> bool:
        """False if the broker may no longer lead them all."""
        asked = by_topic({each: (self.positions[each], _PARTITION_BYTES) for each in partitions})
        request = FetchRequest(wait_ms, 1, _FETCH_BYTES, _READ_COMMITTED, asked)
        try:
            answers = [
                (TopicPartition(topic, number), *rest)
                for topic, listed in (await self._cluster.client.send(node, request)).topics
                for number, *rest in listed
            ]
            for partition, code, _, stable, _, aborted, *_, data in answers:
                if not code:
                    self.ends[partition], self.heard_at = stable, time.monotonic()
                    if data:
                        batches = committed(data, aborted or ())
                        self._buffers[partition] = _Buffer(batches, self.positions[partition])
            for partition, code, *_ in answers:
                require(code, f"{partition.topic} partition {partition.partition}")
        except KafkaError as error:
            if not is_transient(error):
                raise
            return False
        return True


async def read_range(
    cluster: Cluster, partition: TopicPartition, start: int, end: int, most: int = sys.maxsize
) -> AsyncIterator[list[Fetched]]:
    """The records from `start` to before `end`, at most `most` at once. It may take any time, while records come."""
    async with Reader(cluster, {partition: start}, wait_ms=20) as reader:
        while (position := reader.positions[partition]) < end:
            records = (await reader.poll(2 * DEADLINE_SECONDS, most)).get(partition, [])
            if not records and reader.positions[partition] == position:
                raise TimeoutError(f"{partition.topic} gave nothing at offset {position}")
            yield records if reader.positions[partition] <= end else [r for r in records if r.offset < end]
