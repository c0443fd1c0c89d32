"""Every connection to Kafka is made here, and every record leaves through `send`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

import numpy as np
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaConnectionError, KafkaError, ProducerFenced

from monitord.daemon.kafka import security
from monitord.daemon.kafka.fetched import unwrapped
from monitord.daemon.kafka.partitioners import Partitioner, murmur2
from monitord.daemon.kafka.wire import Packed, RecordBatch, framed
from monitord.daemon.processor import Records
from monitord.daemon.settings import KafkaSettings

FAILURES = (KafkaError, OSError)
"""What an absent or unwilling broker raises. TimeoutError is an OSError."""
DEADLINE_SECONDS = 30
"""aiokafka retries without end, so each exchange gets a deadline of ours."""
CLOSING_SECONDS = 2


def admin(settings: KafkaSettings) -> AbstractAsyncContextManager[AIOKafkaAdminClient]:
    client = AIOKafkaAdminClient(**_connection(settings))
    return _started(settings, client, client.close)


def consumer(settings: KafkaSettings, **options: Any) -> AbstractAsyncContextManager[AIOKafkaConsumer]:
    defaults = {
        "enable_auto_commit": False,
        "isolation_level": "read_committed",
        # Any other policy would skip records lost to retention without a word.
        "auto_offset_reset": "none",
        "max_partition_fetch_bytes": 4 * 2**20,
        "key_deserializer": unwrapped,
    }
    client = AIOKafkaConsumer(**_connection(settings), **defaults | options)
    return _started(settings, client, client.stop)


def producer(
    settings: KafkaSettings, transactional_id: str | None = None
) -> AbstractAsyncContextManager[AIOKafkaProducer]:
    client = AIOKafkaProducer(
        **_connection(settings),
        enable_idempotence=True,
        transactional_id=transactional_id,
        transaction_timeout_ms=DEADLINE_SECONDS * 1000,
        compression_type=None if settings.compression == "none" else settings.compression,
        # The wait when a transaction begins before the broker has finished with the last.
        retry_backoff_ms=20,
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

    return _started(settings, client, stop)


async def send(producer: AIOKafkaProducer, topic: str, partition: int, records: Records) -> int:
    """Returns the offset after the last record, once the broker has acknowledged them all.

    aiokafka's own commit does not check that.
    """
    return await send_parts(
        producer,
        topic,
        partition,
        [(Packed.of(records.keys), Packed.of(records.values))] if records.values else [],
    )


async def send_parts(
    producer: AIOKafkaProducer, topic: str, partition: int, parts: Iterable[tuple[Packed, Packed]]
) -> int:
    deliveries, last, transactional = [], 0, producer._txn_manager.transactional_id is not None
    try:
        for records, last in framed(parts):
            batch = RecordBatch(records, last, producer._compression_type, transactional)
            deliveries.append(await producer.send_batch(batch, topic, partition=partition))
        # A batch's delivery names the offset of its first record.
        return int((await together(deliveries))[-1].offset + last) if deliveries else 0
    finally:
        for delivery in deliveries:
            delivery.cancel()


async def send_by_key(
    producer: AIOKafkaProducer, topic: str, partitions: int, records: Records, place: Partitioner = murmur2
) -> dict[int, int]:
    """Returns the offset after the last, by partition."""
    places = place([key or b"" for key in records.keys], partitions)
    shares = {each: np.flatnonzero(places == each).tolist() for each in np.unique(places).tolist()}
    ends = await together(
        send(producer, topic, partition, Records(*([part[row] for row in rows] for part in records)))
        for partition, rows in shares.items()
    )
    return dict(zip(shares, ends, strict=True))


@asynccontextmanager
async def transaction(producer: AIOKafkaProducer) -> AsyncIterator[None]:
    """After a failure the producer is of no further use: its successor aborts what was begun."""
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            await producer.begin_transaction()
            yield
            await producer.commit_transaction()
    except AssertionError as error:
        # This is how aiokafka refuses a producer that has been fenced in the meantime.
        raise ProducerFenced from error


async def together(work: Iterable[Awaitable[Any]]) -> list[Any]:
    """Like `gather`, but leaves nothing running behind a failure."""
    results = await asyncio.gather(*work, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


def _connection(settings: KafkaSettings) -> dict[str, Any]:
    return {"bootstrap_servers": settings.brokers, "client_id": "monitord"} | security.options(settings)


@asynccontextmanager
async def _started(settings: KafkaSettings, client: Any, stop: Any) -> AsyncIterator[Any]:
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            try:
                await client.start()
            except KafkaConnectionError as error:
                raise KafkaConnectionError(await security.diagnose(settings) or str(error)) from None
        yield client
    finally:
        with suppress(*FAILURES):
            async with asyncio.timeout(CLOSING_SECONDS):
                await stop()
