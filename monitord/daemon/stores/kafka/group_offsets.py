"""The consumer group's offsets, for tools that show lag. They can expire, so a restore trusts the changelog's.

They follow the transactions rather than join them, which would cost every commit two more round trips.
"""

import asyncio
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, TopicPartition

from monitord.daemon.stores.kafka.client.cluster import FAILURES
from monitord.daemon.waiting import uncancelled

_EVERY_SECONDS, _PATIENCE_SECONDS = 0.2, 1.0


class GroupOffsets:
    def __init__(self, member: AIOKafkaConsumer) -> None:
        self._member = member
        self._unsent: dict[TopicPartition, int] = {}

    def note(self, partition: TopicPartition, offset: int) -> None:
        """The changelog has committed it."""
        self._unsent[partition] = offset

    async def run(self) -> None:
        while uncancelled():
            await asyncio.sleep(_EVERY_SECONDS)
            await self.send()

    async def send(self) -> None:
        """What fails is left for the next time, or for the partition's next owner."""
        owned = self._member.assignment()
        self._unsent = {partition: offset for partition, offset in self._unsent.items() if partition in owned}
        if offsets := dict(self._unsent):
            with suppress(*FAILURES):
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    await self._member.commit(offsets)
                self._unsent = dict(self._unsent.items() - offsets.items())
