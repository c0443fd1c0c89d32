"""Copies the source topics into one that is keyed by case, exactly once, by the steps of partition.py.

Only a reader of every source partition can merge them by time, so one worker does it all: the leader.
"""

import asyncio

import msgspec
import polars as pl
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from monitord.daemon.kafka import clients
from monitord.daemon.kafka.changelog import Changelog
from monitord.daemon.kafka.merge import Merge
from monitord.daemon.kafka.positions import first_offsets
from monitord.daemon.kafka.topics import METADATA_MS, Topics, source_counts
from monitord.daemon.logs import log
from monitord.daemon.processor import Records
from monitord.daemon.service import Service
from monitord.daemon.waiting import uncancelled, until
from monitord.errors import InputError

OFFSETS_KEY = b"offsets"
RETRY_SECONDS = 1.0
FETCH_MS = 25
"""Short, because a request for the ends waits behind the fetch on the same connection."""


class Repartitioner:
    def __init__(self, service: Service, topics: Topics, partitions: int) -> None:
        self._service, self._settings = service, service.settings.kafka
        self._topics, self._partitions = topics, partitions

    async def run(self) -> None:
        """Works whenever this worker leads, until cancelled."""
        while uncancelled():
            await until(lambda: self._service.leading)
            try:
                await self._own()
            except OffsetOutOfRangeError as error:
                raise InputError(
                    f"{' or '.join(self._settings.sources)} no longer has the offset at which work stopped: "
                    "retention deleted unread events, or the topic was made anew. To start afresh, delete "
                    f"{self._topics.by_case}, {self._topics.source_offsets} and {self._topics.changelog}"
                ) from error
            except clients.FAILURES as error:
                self._service.metrics.failures.inc()
                log.warning("repartitioning failed or was fenced; will resume", error=repr(error))
                await asyncio.sleep(RETRY_SECONDS)

    async def _own(self) -> None:
        settings = self._settings
        async with (
            clients.producer(settings, f"{settings.group}-{self._topics.source_offsets}") as producer,
            clients.consumer(
                settings, fetch_max_wait_ms=FETCH_MS, metadata_max_age_ms=METADATA_MS
            ) as consumer,
        ):
            changelog = Changelog(settings, self._topics.source_offsets, 0)
            stored = (await changelog.read(consumer)).get(OFFSETS_KEY, b"{}")
            async with clients.admin(settings) as admin:
                counts = await source_counts(admin, settings.sources)
            sources = [TopicPartition(topic, number) for topic in counts for number in range(counts[topic])]
            offsets = msgspec.json.decode(stored, type=dict[str, int])
            consumer.assign(sources)
            if not offsets:
                firsts = await first_offsets(consumer, sources, settings.start)
                offsets = {_name(source): first for source, first in firsts.items()}
                async with clients.transaction(producer):
                    await changelog.write(producer, {OFFSETS_KEY: msgspec.json.encode(offsets)})
            for source, first in (await consumer.beginning_offsets(sources)).items():
                consumer.seek(source, offsets.get(_name(source), first))
            log.info("repartitioning", sources=settings.sources, into=self._topics.by_case)
            merge = Merge(len(sources))
            # A partition added to a source is taken up by beginning again.
            while (
                uncancelled()
                and self._service.leading
                and all(len(consumer.partitions_for_topic(each) or ()) <= counts[each] for each in counts)
            ):
                if (ready := await self._next(consumer, sources, merge)).height:
                    for index, last in ready.group_by("source").agg(pl.col("offset").max()).rows():
                        offsets[_name(sources[index])] = last + 1
                    await self._commit(producer, changelog, ready, offsets)

    async def _next(
        self, consumer: AIOKafkaConsumer, sources: list[TopicPartition], merge: Merge
    ) -> pl.DataFrame:
        most = self._settings.batch_records
        if wanted := [each for index, each in enumerate(sources) if merge.held(index) <= most]:
            for source, records in (await consumer.getmany(*wanted, timeout_ms=FETCH_MS)).items():
                opened = await self._service.open(records)
                merge.add(sources.index(source), records, opened, self._service.decoder)
        if not any(map(merge.held, range(len(sources)))):
            return pl.DataFrame()
        # Asked after the fetch, so the ends cover all that was written before any record in hand.
        ends = await consumer.end_offsets(sources)
        unread = [index for index, each in enumerate(sources) if await consumer.position(each) < ends[each]]
        return merge.take(unread, most)

    async def _commit(
        self, producer: AIOKafkaProducer, changelog: Changelog, ready: pl.DataFrame, offsets: dict[str, int]
    ) -> None:
        records = Records(ready["key"].to_list(), ready["value"].to_list())
        async with clients.transaction(producer):
            await clients.together(
                [
                    clients.send_by_key(producer, self._topics.by_case, self._partitions, records),
                    changelog.write(producer, {OFFSETS_KEY: msgspec.json.encode(offsets)}),
                ]
            )


def _name(source: TopicPartition) -> str:
    return f"{source.topic}/{source.partition}"
