"""Carries queries and answers between workers over a topic, so that they need no way to reach each other."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import msgspec

from monitord.daemon.logs import log
from monitord.daemon.stores.kafka.client.chunks import Changes, Chunks
from monitord.daemon.stores.kafka.client.cluster import FAILURES, LATEST, Cluster
from monitord.daemon.stores.kafka.client.writer import Writer
from monitord.daemon.stores.kafka.tail import Tail
from monitord.daemon.waiting import Unavailable, running, until
from monitord.daemon.worker.group import QUERIES, Group, Query
from monitord.errors import InputError

REPEAT_SECONDS = 1.0
"""A partition that was between owners missed the query, so it is put again."""


class _Asked(msgspec.Struct, tag="asked"):
    id: str
    name: str
    arguments: dict[str, msgspec.Raw]
    partitions: set[int]
    """Those not answered for yet."""
    seconds: float


class _Answered(msgspec.Struct, tag="answered"):
    id: str
    partitions: set[int]
    answer: msgspec.Raw
    refusal: str | None = None


_decode = msgspec.json.Decoder(_Asked | _Answered).decode


class QueryChannel:
    def __init__(self, group: Group) -> None:
        self._group, self._chunks = group, Chunks()
        self._link: tuple[Writer, str] | None = None
        self._heard: dict[str, list[_Answered]] = {}
        """By the id of each open query of ours."""
        self._answering: dict[str, asyncio.Task[None]] = {}

    @asynccontextmanager
    async def connected(
        self, cluster: Cluster, writer: Writer, topic: str
    ) -> AsyncIterator[asyncio.Task[None]]:
        """Yields the task that listens."""
        tail = Tail(cluster, topic, self._chunks)
        async with running(tail.follow(await tail.offset(LATEST), self._take)) as task:
            self._link = writer, topic
            try:
                yield task
            finally:
                self._link = None
                for answering in self._answering.values():
                    answering.cancel()
                await asyncio.gather(*self._answering.values(), return_exceptions=True)

    async def ask(
        self, query: Query, arguments: dict[str, Any], partitions: set[int], seconds: float
    ) -> list[Any]:
        name, encoded = uuid.uuid4().hex, {key: _raw(value) for key, value in arguments.items()}
        heard = self._heard[name] = []

        def missing() -> set[int]:
            return partitions.difference(*(each.partitions for each in heard))

        try:
            async with asyncio.timeout(seconds):
                while missing():
                    await self._say(_Asked(name, query.__name__, encoded, missing(), seconds))
                    with suppress(TimeoutError):
                        async with asyncio.timeout(REPEAT_SECONDS):
                            await until(lambda: not missing())
        except FAILURES as error:
            raise Unavailable(f"no worker answered for partitions {sorted(missing())}") from error
        finally:
            del self._heard[name]
        if refusal := next((each.refusal for each in heard if each.refusal), None):
            raise InputError(refusal)
        return [msgspec.json.decode(each.answer, type=query.__annotations__["return"]) for each in heard]

    def _take(self, changes: Changes) -> None:
        for key, value in changes.items():
            self._chunks.join(key, None)  # nothing replaces a message, so its chunks need no remembering
            try:
                message = _decode(value or b"")
            except (msgspec.DecodeError, UnicodeDecodeError):
                log.warning("passed over a foreign record among the queries")
                continue
            if isinstance(message, _Asked):
                self._consider(message)
            elif (heard := self._heard.get(message.id)) is not None:
                # A partition that has moved must not count twice.
                heard[:] = [*(each for each in heard if not each.partitions & message.partitions), message]

    def _consider(self, asked: _Asked) -> None:
        if asked.id not in self._answering and asked.partitions & self._group.worker.processors.keys():
            task = self._answering[asked.id] = asyncio.create_task(self._answer(asked))
            task.add_done_callback(lambda _: self._answering.pop(asked.id))

    async def _answer(self, asked: _Asked) -> None:
        try:
            query, owned = QUERIES[asked.name], dict(self._group.worker.processors)
            arguments = {
                key: msgspec.json.decode(value, type=query.__annotations__[key])
                for key, value in asked.arguments.items()
            }
            async with asyncio.timeout(asked.seconds):
                try:
                    answer, refusal = await query(self._group, **arguments), None
                except InputError as error:
                    answer, refusal = None, str(error)
                if owned and owned == self._group.worker.processors:
                    await self._say(_Answered(asked.id, set(owned), _raw(answer), refusal))
        except Exception as error:
            log.warning("could not answer", query=asked.name, error=repr(error))

    async def _say(self, message: _Asked | _Answered) -> None:
        if self._link is None:
            raise Unavailable("the daemon is waiting for Kafka")
        writer, topic = self._link
        await writer.send_changes(topic, Chunks(), {uuid.uuid4().hex.encode(): msgspec.json.encode(message)})


def _raw(value: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(value))
