"""The board as a compacted topic."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaProducer

from monitord.daemon.board import Board, Entries
from monitord.daemon.kafka import clients
from monitord.daemon.kafka.fetched import Fetched
from monitord.daemon.kafka.tail import FETCH_MS, Tail
from monitord.daemon.processor import Records
from monitord.daemon.settings import KafkaSettings
from monitord.daemon.waiting import Unavailable, running


class TopicBoard(Board):
    def __init__(self, settings: KafkaSettings, topic: str) -> None:
        super().__init__()
        self._settings, self._topic = settings, topic
        self._link: tuple[AIOKafkaProducer, Tail] | None = None

    @asynccontextmanager
    async def connected(self, producer: AIOKafkaProducer) -> AsyncIterator[asyncio.Task[None]]:
        """Reads the topic to its end, and yields the task that goes on reading."""
        async with clients.consumer(self._settings, fetch_max_wait_ms=FETCH_MS) as consumer:
            tail = await Tail.of(consumer, self._topic, from_start=True)
            self._entries.clear()
            async with running(tail.follow(self._take)) as task:
                async with asyncio.timeout(clients.DEADLINE_SECONDS):
                    await tail.catch_up()
                self._link = producer, tail
                try:
                    yield task
                finally:
                    self._link = None

    async def write(self, entries: Entries) -> None:
        async with self._linked() as (producer, tail):
            await tail.catch_up(await clients.send(producer, self._topic, 0, as_records(entries)))

    async def sync(self, offset: int = 0) -> None:
        async with self._linked() as (_, tail):
            await tail.catch_up(offset)

    @asynccontextmanager
    async def _linked(self) -> AsyncIterator[tuple[AIOKafkaProducer, Tail]]:
        if self._link is None:
            raise Unavailable("the daemon is waiting for Kafka")
        try:
            async with asyncio.timeout(clients.DEADLINE_SECONDS):
                yield self._link
        except clients.FAILURES as error:
            raise Unavailable(f"{self._topic} cannot be used: {error!r}") from error

    def _take(self, records: list[Fetched]) -> None:
        self._apply({each.key.decode(errors="replace"): each.value for each in records if each.key})


def as_records(entries: Entries) -> Records:
    return Records([key.encode() for key in entries], list(entries.values()))
