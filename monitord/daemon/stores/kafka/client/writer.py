"""Every record leaves through a `Writer`, in batches that its topic takes."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

import numpy as np
from aiokafka import AIOKafkaProducer
from aiokafka.errors import MessageSizeTooLargeError, ProducerFenced

from monitord.daemon.messages.records import Records
from monitord.daemon.stores.kafka.client.chunks import Changes, Chunks
from monitord.daemon.stores.kafka.client.cluster import Cluster
from monitord.daemon.stores.kafka.client.partitioners import Partitioner, murmur2
from monitord.daemon.stores.kafka.client.wire import Packed, RecordBatch, framed
from monitord.daemon.waiting import together

SMALLEST_LIMIT, _DEFAULT_LIMIT = 16 * 2**10, 2**20 + 12
"""Of `max.message.bytes`: the least that we can work with, and a broker's default."""
_LARGEST_BATCH = 1_000_000


class SizeLimits:
    """How many bytes each topic takes at once."""

    def __init__(self) -> None:
        self._limits: dict[str, int] = {}

    async def refresh(self, cluster: Cluster, topics: Iterable[str]) -> None:
        for topic, config in (await cluster.configs(topics)).items():
            if limit := config.get("max.message.bytes"):
                self._limits[topic] = int(limit)

    def lower(self, topic: str) -> None:
        """After a refusal. It finds the limit of a topic whose settings we may not see."""
        self._limits[topic] = self.record(topic) // 2

    def record(self, topic: str) -> int:
        """The most in one key and value. It leaves room for the framing, and for a broker that compresses anew."""
        limit = max(self._limits.get(topic, _DEFAULT_LIMIT), SMALLEST_LIMIT)
        return limit - 256 - limit // 1000

    def batch(self, topic: str) -> int:
        return min(self.record(topic), _LARGEST_BATCH)


@dataclass
class Writer:
    producer: AIOKafkaProducer
    limits: SizeLimits
    compression: str | None
    transactional: bool
    seconds: float
    """The time that a transaction may take."""

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        """After a failure the writer is of no further use: its successor aborts what was begun."""
        try:
            async with asyncio.timeout(self.seconds):
                await self.producer.begin_transaction()
                yield
                await self.producer.commit_transaction()
        except AssertionError as error:
            # This is how aiokafka refuses a producer that has been fenced in the meantime.
            raise ProducerFenced from error

    async def send(self, topic: str, partition: int, records: Records) -> int:
        """Returns the offset after the last record, once the broker has acknowledged them all.

        aiokafka's own commit does not check that.
        """
        parts = [(Packed.of(records.keys), Packed.of(records.values))] if records.values else []
        return await self.send_parts(topic, partition, parts)

    async def send_changes(self, topic: str, chunks: Chunks, changes: Changes) -> int:
        """Values of any size, to a topic of one partition."""
        records = chunks.split(changes, self.limits.batch(topic))
        return await self.send(topic, 0, Records(list(records), list(records.values())))

    async def send_parts(self, topic: str, partition: int, parts: Iterable[tuple[Packed, Packed]]) -> int:
        deliveries, last = [], 0
        try:
            for records, last in framed(parts, self.limits.batch(topic)):
                batch = RecordBatch(records, last, self.compression, self.transactional)
                deliveries.append(await self.producer.send_batch(batch, topic, partition=partition))
            # A batch's delivery names the offset of its first record.
            return int((await together(deliveries))[-1].offset + last) if deliveries else 0
        except MessageSizeTooLargeError as error:
            self.limits.lower(topic)
            raise MessageSizeTooLargeError(
                f"{topic} refused a batch; its max.message.bytes must be at least {SMALLEST_LIMIT}"
            ) from error
        finally:
            for delivery in deliveries:
                delivery.cancel()

    async def send_by_key(
        self, topic: str, partitions: int, records: Records, place: Partitioner = murmur2
    ) -> dict[int, int]:
        """Returns the offset after the last, by partition."""
        if not records.values:
            return {}
        places = place([key or b"" for key in records.keys], partitions)
        shares = {each: np.flatnonzero(places == each).tolist() for each in np.unique(places).tolist()}
        ends = await together(
            self.send(topic, partition, records.at(rows)) for partition, rows in shares.items()
        )
        return dict(zip(shares, ends, strict=True))
