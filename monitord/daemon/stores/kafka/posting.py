"""Writes events that were posted over HTTP to the input. A request is stored whole or not at all."""

import asyncio
import uuid
from contextlib import suppress
from typing import NamedTuple

from monitord.daemon.messages.records import Records
from monitord.daemon.settings import KafkaSettings
from monitord.daemon.stores.kafka.client import connections
from monitord.daemon.stores.kafka.client.cluster import FAILURES
from monitord.daemon.stores.kafka.client.writer import SizeLimits, Writer
from monitord.daemon.stores.kafka.routing import Route
from monitord.daemon.waiting import Unavailable, Unconfirmed, uncancelled

TRANSACTION_SECONDS = 15
"""Short, since a transaction that a crash leaves open holds up every reader of the input for that long."""
_RETRY_SECONDS = 1.0


class _Post(NamedTuple):
    events: Records
    parked: Records
    ends: asyncio.Future[dict[int, int]]


def transactional_id(settings: KafkaSettings) -> str:
    return f"{settings.group}-{settings.topic}-post-{uuid.uuid4().hex}"


class Poster:
    """Requests that come during one transaction share the next."""

    def __init__(self, settings: KafkaSettings, route: Route, limits: SizeLimits) -> None:
        self.committing = asyncio.Lock()
        self._settings, self._route, self._limits = settings, route, limits
        self._waiting: list[_Post] = []
        self._wanted = asyncio.Event()

    async def write(self, events: Records, parked: Records) -> dict[int, int]:
        """Returns the input's offset after the events, by partition."""
        self._waiting.append(post := _Post(events, parked, asyncio.get_running_loop().create_future()))
        self._wanted.set()
        return await post.ends

    async def run(self) -> None:
        """Works until cancelled. It connects at the first post, so a group that takes none needs no right to."""
        identity = transactional_id(self._settings)
        try:
            await self._wanted.wait()
            while uncancelled():
                try:
                    async with connections.writer(
                        self._settings, self._limits, identity, TRANSACTION_SECONDS
                    ) as writer:
                        await self._serve(writer)
                except FAILURES as error:
                    _fail(self._take(), Unavailable(f"Kafka takes no events now: {error!r}"))
                await asyncio.sleep(_RETRY_SECONDS)
        finally:
            _fail(self._take(), Unavailable("the daemon is waiting for Kafka"))

    async def _serve(self, writer: Writer) -> None:
        """Until a transaction fails. Its own posts have been told, and the others wait for the next writer."""
        with suppress(*FAILURES):
            while await self._wanted.wait():
                async with self.committing:
                    await self._commit(writer, self._take())

    def _take(self) -> list[_Post]:
        posts, self._waiting = self._waiting, []
        self._wanted.clear()
        return posts

    async def _commit(self, writer: Writer, posts: list[_Post]) -> None:
        route, sent = self._route, False
        events = Records.joined([each.events for each in posts])
        parked = Records.joined([each.parked for each in posts])
        try:
            async with writer.transaction():
                ends = await writer.send_by_key(route.input, route.partitions, events, route.partitioner)
                await writer.send(route.topics.parked, 0, parked)
                sent = True
        except BaseException as error:
            unknown = Unconfirmed(f"Kafka holds either all of the events or none: {error!r}")
            _fail(posts, unknown if sent else Unavailable(f"Kafka took none of the events: {error!r}"))
            raise
        for post in posts:
            if not post.ends.done():  # its sender may have hung up
                post.ends.set_result(ends)


def _fail(posts: list[_Post], error: Exception) -> None:
    for post in posts:
        if not post.ends.done():
            post.ends.set_exception(error)
