"""The control store as a compacted topic."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

from aiokafka.errors import UnknownTopicOrPartitionError

from monitord.daemon.control.store import ControlStore, Entries
from monitord.daemon.stores.kafka.client.chunks import Changes, Chunks
from monitord.daemon.stores.kafka.client.cluster import DEADLINE_SECONDS, EARLIEST, FAILURES, Cluster, require
from monitord.daemon.stores.kafka.client.writer import Writer
from monitord.daemon.stores.kafka.tail import Tail
from monitord.daemon.waiting import Unavailable, running


class TopicControl(ControlStore):
    def __init__(self) -> None:
        super().__init__()
        self._topic, self._chunks = "", Chunks()
        self._link: tuple[Writer, Tail] | None = None

    @classmethod
    async def snapshot(cls, cluster: Cluster, topic: str) -> Self:
        """The entries as they are now; none if there is no such topic."""
        control = cls()
        if (code := (await cluster.describe([topic]))[topic].error) != UnknownTopicOrPartitionError.errno:
            require(code, topic)
            async with control._following(cluster, topic):
                pass
        return control

    @asynccontextmanager
    async def connected(
        self, cluster: Cluster, writer: Writer, topic: str
    ) -> AsyncIterator[asyncio.Task[None]]:
        """Reads the topic to its end, and yields the task that goes on reading."""
        async with self._following(cluster, topic) as (tail, task):
            self._link = writer, tail
            try:
                yield task
            finally:
                self._link = None

    async def write(self, entries: Entries) -> None:
        async with self._linked() as (writer, tail):
            await tail.catch_up(await self.send(writer, entries))

    async def send(self, writer: Writer, entries: Entries) -> int:
        """Writes through `writer`, perhaps within its transaction. Returns the offset to `sync` to."""
        changes = {key.encode(): value for key, value in entries.items()}
        return await writer.send_changes(self._topic, self._chunks, changes)

    async def sync(self, offset: int = 0) -> None:
        async with self._linked() as (_, tail):
            await tail.catch_up(offset)

    @asynccontextmanager
    async def _following(
        self, cluster: Cluster, topic: str
    ) -> AsyncIterator[tuple[Tail, asyncio.Task[None]]]:
        self._topic, self._chunks = topic, Chunks()
        tail = Tail(cluster, topic, self._chunks)
        start = await tail.offset(EARLIEST)
        self._entries.clear()
        async with running(tail.follow(start, self._take)) as task, running(tail.catch_up()) as caught_up:
            async with asyncio.timeout(DEADLINE_SECONDS):
                for done in (await asyncio.wait([task, caught_up], return_when=asyncio.FIRST_COMPLETED))[0]:
                    done.result()
            yield tail, task

    @asynccontextmanager
    async def _linked(self) -> AsyncIterator[tuple[Writer, Tail]]:
        if self._link is None:
            raise Unavailable("the daemon is waiting for Kafka")
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                yield self._link
        except FAILURES as error:
            raise Unavailable(f"{self._topic} cannot be used: {error!r}") from error

    def _take(self, changes: Changes) -> None:
        self.apply({key.decode(errors="replace"): value for key, value in changes.items() if key})
