"""Follows a topic of one partition that every worker reads whole."""

from collections.abc import Callable
from typing import Self

from aiokafka import AIOKafkaConsumer, TopicPartition

from monitord.daemon.kafka.fetched import Fetched
from monitord.daemon.waiting import uncancelled, until

FETCH_MS = 100
"""Short, because a request for the end waits behind the fetch on the same connection."""


class Tail:
    def __init__(self, consumer: AIOKafkaConsumer, partition: TopicPartition, position: int) -> None:
        self._consumer, self._partition, self._position = consumer, partition, position

    @classmethod
    async def of(cls, consumer: AIOKafkaConsumer, topic: str, from_start: bool) -> Self:
        partition = TopicPartition(topic, 0)
        consumer.assign([partition])
        offsets = consumer.beginning_offsets if from_start else consumer.end_offsets
        position = (await offsets([partition]))[partition]
        consumer.seek(partition, position)
        return cls(consumer, partition, position)

    async def follow(self, take: Callable[[list[Fetched]], None]) -> None:
        """Works until cancelled."""
        while uncancelled():
            take((await self._consumer.getmany(timeout_ms=FETCH_MS)).get(self._partition, []))
            self._position = await self._consumer.position(self._partition)

    async def catch_up(self, offset: int = 0) -> None:
        """Returns once all before `offset` is taken: by default, the present end."""
        end = offset or (await self._consumer.end_offsets([self._partition]))[self._partition]
        await until(lambda: self._position >= end)
