"""Every connection to Kafka is made here, and every record leaves through `send`."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from aiokafka.partitioner import DefaultPartitioner

from monitord.daemon.processor import Records
from monitord.daemon.settings import KafkaSettings

FAILURES = (KafkaError, OSError)
"""What an absent or unwilling broker raises. TimeoutError is an OSError."""
DEADLINE_SECONDS = 30
"""aiokafka retries without end, so each exchange gets a deadline of ours."""
CLOSING_SECONDS = 2
BATCH_BYTES = 1_000_000
"""Just under what a broker takes by default."""


def admin(settings: KafkaSettings) -> AbstractAsyncContextManager[AIOKafkaAdminClient]:
    client = AIOKafkaAdminClient(**_connection(settings))
    return _started(client, client.close)


def consumer(settings: KafkaSettings, **options: Any) -> AbstractAsyncContextManager[AIOKafkaConsumer]:
    defaults = {
        "enable_auto_commit": False,
        "isolation_level": "read_committed",
        # Any other policy would skip records lost to retention without a word.
        "auto_offset_reset": "none",
        "max_partition_fetch_bytes": 4 * 2**20,
    }
    client = AIOKafkaConsumer(**_connection(settings), **defaults | options)
    return _started(client, client.stop)


def producer(
    settings: KafkaSettings, transactional_id: str | None = None
) -> AbstractAsyncContextManager[AIOKafkaProducer]:
    client = AIOKafkaProducer(
        **_connection(settings),
        enable_idempotence=True,
        transactional_id=transactional_id,
        transaction_timeout_ms=DEADLINE_SECONDS * 1000,
        compression_type=None if settings.compression == "none" else settings.compression,
        max_batch_size=BATCH_BYTES,
    )

    async def stop() -> None:
        try:
            await client.stop()
        finally:
            # `stop` waits for every unsent batch. With no broker, its private sender would retry for ever.
            if (sender := client._sender.sender_task) and not sender.done():
                sender.cancel()  # It answers the first by waiting for its requests.
                await asyncio.sleep(0)
                sender.cancel()
            await client.client.close()

    return _started(client, stop)


async def send(producer: AIOKafkaProducer, topic: str, partition: int, records: Records) -> int:
    """Returns the offset after the last record, once the broker has acknowledged them all.

    aiokafka's own commit does not check that.
    """
    if not records.values:
        return 0
    now = int(time.time() * 1000)
    batches = [producer.create_batch()]
    append = batches[-1].append
    for key, value in zip(*records, strict=True):
        if append(timestamp=now, key=key, value=value) is None:
            batches.append(producer.create_batch())
            append = batches[-1].append
            append(timestamp=now, key=key, value=value)
    deliveries = []
    try:
        for batch in batches:
            deliveries.append(await producer.send_batch(batch, topic, partition=partition))
        # A batch's delivery names the offset of its first record.
        return int((await together(deliveries))[-1].offset + batches[-1].record_count())
    finally:
        for delivery in deliveries:
            delivery.cancel()


async def send_by_key(
    producer: AIOKafkaProducer, topic: str, partitions: int, records: Records
) -> dict[int, int]:
    """Places each key where Java's producer would. Returns the offset after the last, by partition."""
    every = list(range(partitions))
    partitioner = DefaultPartitioner()
    places = {key: partitioner(key, every, every) for key in set(records.keys)}
    shares: dict[int, list[tuple[bytes | None, bytes | None]]] = defaultdict(list)
    for record in zip(*records, strict=True):
        shares[places[record[0]]].append(record)
    ends = await together(
        send(producer, topic, partition, Records(*zip(*share, strict=True)))
        for partition, share in shares.items()
    )
    return dict(zip(shares, ends, strict=True))


async def together(work: Iterable[Awaitable[Any]]) -> list[Any]:
    """Like `gather`, but leaves nothing running behind a failure."""
    results = await asyncio.gather(*work, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


def _connection(settings: KafkaSettings) -> dict[str, Any]:
    return {"bootstrap_servers": settings.brokers, "client_id": "monitord"}


@asynccontextmanager
async def _started(client: Any, stop: Any) -> AsyncIterator[Any]:
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            await client.start()
        yield client
    finally:
        with suppress(*FAILURES):
            async with asyncio.timeout(CLOSING_SECONDS):
                await stop()
