"""Every connection to Kafka is made here."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiokafka import AIOKafkaClient, AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.errors import KafkaConnectionError

from monitord.daemon.settings import KafkaSettings
from monitord.daemon.stores.kafka.client import security
from monitord.daemon.stores.kafka.client.cluster import DEADLINE_SECONDS, FAILURES, Cluster
from monitord.daemon.stores.kafka.client.writer import SizeLimits, Writer
from monitord.daemon.waiting import running, uncancelled

CLOSING_SECONDS = 2
_TOUCH_SECONDS = 5


@asynccontextmanager
async def cluster(settings: KafkaSettings) -> AsyncIterator[Cluster]:
    client = AIOKafkaClient(**_options(settings))
    async with _started(settings, client, client.bootstrap, client.close):
        yield Cluster(client)


@asynccontextmanager
async def member(settings: KafkaSettings, session_ms: int) -> AsyncIterator[AIOKafkaConsumer]:
    """A consumer that only holds a place in the group."""
    consumer = AIOKafkaConsumer(
        **_options(settings),
        group_id=settings.group,
        enable_auto_commit=False,
        session_timeout_ms=session_ms,
        heartbeat_interval_ms=min(500, session_ms // 3),
        rebalance_timeout_ms=(DEADLINE_SECONDS + 5) * 1000,
    )
    async with _started(settings, consumer._client, consumer.start, consumer.stop):
        yield consumer


@asynccontextmanager
async def writer(
    settings: KafkaSettings,
    limits: SizeLimits,
    transactional_id: str | None = None,
    seconds: int = DEADLINE_SECONDS,
) -> AsyncIterator[Writer]:
    """Starting one fences every earlier one with the same `transactional_id`."""
    compression = None if settings.compression == "none" else settings.compression
    producer = AIOKafkaProducer(
        **_options(settings),
        enable_idempotence=True,
        transactional_id=transactional_id,
        transaction_timeout_ms=seconds * 1000,
        compression_type=compression,
        # The wait when a transaction begins before the broker has finished with the last.
        retry_backoff_ms=20,
    )

    async def stop() -> None:
        try:
            await producer.stop()
        finally:
            # `stop` waits for every unsent batch. With no broker, its private sender would retry for ever.
            if (sender := producer._sender.sender_task) and not sender.done():
                sender.cancel()  # It answers the first by waiting for its requests.
                await asyncio.sleep(0)
                sender.cancel()
            await producer.client.close()

    async with _started(settings, producer.client, producer.start, stop):
        yield Writer(producer, limits, compression, transactional_id is not None, seconds)


def _options(settings: KafkaSettings) -> dict[str, Any]:
    return {"bootstrap_servers": settings.brokers, "client_id": "monitord"} | security.options(settings)


@asynccontextmanager
async def _started(
    settings: KafkaSettings,
    client: AIOKafkaClient,
    start: Callable[[], Awaitable[None]],
    stop: Callable[[], Awaitable[None]],
) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            try:
                await start()
            except KafkaConnectionError as error:
                raise KafkaConnectionError(await security.diagnose(settings) or str(error)) from None
        async with running(_keep_in_touch(client)):
            yield
    finally:
        with suppress(*FAILURES):
            async with asyncio.timeout(CLOSING_SECONDS):
                # In a task of its own, since aiokafka's `stop` can leak the cancellation of a task within it.
                await asyncio.gather(stop(), return_exceptions=True)


async def _keep_in_touch(client: AIOKafkaClient) -> None:
    """aiokafka asks only the brokers that it last heard of, which after a restart may be one that then goes away."""
    while uncancelled():
        await asyncio.sleep(_TOUCH_SECONDS)
        if any(each.connected() for each in client._conns.values()):
            continue
        with suppress(*FAILURES):
            for broker in client.cluster.brokers():
                if await client.ready(broker.nodeId):
                    break
            else:
                await client.bootstrap()
