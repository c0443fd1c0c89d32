"""Exactly-once processing of one input partition.

The invariant: the changelog holds the state after exactly the input before its stored offset, and the output
topics hold the results of exactly that input. One transaction moves them all.

1. Fence. Start a producer whose transactional id names the partition and nothing else. That ends the
   previous owner's open transaction and refuses its later ones, so it comes before any read.
2. Restore. Read the changelog up to its true end, and the board.
3. Seek to the input offset stored there. A first attach chooses one, and commits it.
4. Process a batch, under the revision now on the board, and verify that its cases belong here.
5. Commit the results, the changed state and the next offset in one transaction.
6. After any failure, memory may be ahead of Kafka: discard it all and return to step 1.

aiokafka cannot have the group fence a stale worker, hence a producer for each partition. Safety rests on
these steps alone: the group only keeps workers from fencing one another in turn.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from monitord.daemon import revisions
from monitord.daemon.board import Entries
from monitord.daemon.kafka import clients
from monitord.daemon.kafka.board import as_records
from monitord.daemon.kafka.changelog import Changelog
from monitord.daemon.kafka.clients import FAILURES, send, send_by_key, send_parts, together
from monitord.daemon.kafka.history_rebuild import rebuild
from monitord.daemon.kafka.intake import Intake
from monitord.daemon.kafka.positions import first_offsets
from monitord.daemon.kafka.routing import Placement
from monitord.daemon.kafka.topics import Topics
from monitord.daemon.kafka.wire import by_case
from monitord.daemon.logs import log
from monitord.daemon.processor import TICK_SECONDS, Change, Commit, Processor, Records
from monitord.daemon.service import Service
from monitord.daemon.waiting import Unavailable, running, uncancelled
from monitord.errors import InputError

OFFSET_KEY = b"offset"
STATE_PREFIX = b"state/"
RETRY_SECONDS = 1.0
POLL_SECONDS = 0.005
LIVE_SECONDS = 2.0
"""A partition that reached the end of its input this recently is keeping up."""


class Partition:
    def __init__(
        self, number: int, service: Service, topics: Topics, owned: asyncio.Event, placement: Placement
    ) -> None:
        """`owned` is clear while the group is deciding who gets this partition."""
        self.processor: Processor | None = None
        """None until restored."""
        self.committing = asyncio.Lock()
        self._producer: AIOKafkaProducer | None = None
        """None unless restored, and fit for another transaction."""
        self._number = number
        self._service = service
        self._settings = service.settings.kafka
        self._topics = topics
        self._owned = owned
        self._placement = placement
        self._changelog = Changelog(self._settings, topics.changelog, number)
        self._input = TopicPartition(topics.events, number)
        self._log = log.bind(topic=topics.events, partition=number)

    async def run(self) -> None:
        """Works until cancelled. Holding `committing` while cancelling leaves no transaction open."""
        while uncancelled():
            await self._owned.wait()
            try:
                await self._own()
            except OffsetOutOfRangeError as error:
                raise InputError(
                    f"{self._topics.events} partition {self._number} no longer has the offset at which work "
                    "stopped: retention deleted unread events, or the topic was made anew. To start afresh, "
                    f"delete {self._topics.changelog}"
                ) from error
            except (*FAILURES, Unavailable) as error:
                self._service.metrics.failures.inc()
                self._log.warning("Kafka failed or fenced this worker; will restore", error=repr(error))
            await asyncio.sleep(RETRY_SECONDS)

    async def decree(self, entries: Entries) -> int:
        """Writes to the board through a producer that a later owner fences. Returns the offset after."""
        async with self._between_batches() as (producer, _), clients.transaction(producer):
            return await send(producer, self._topics.control, 0, as_records(entries))

    async def readmit(self, events: Records, marks: Entries) -> int:
        """Like `decree`, with events for the input in the same transaction."""
        count, place = self._placement.partitions, self._placement.partitioner
        async with self._between_batches() as (producer, _), clients.transaction(producer):
            await send_by_key(producer, self._topics.events, count, events, place)
            return await send(producer, self._topics.control, 0, as_records(marks))

    async def amend(self, change: Change) -> None:
        async with self._between_batches() as (producer, processor):
            if commit := change(processor):
                await self._commit(producer, commit, processor.committed)
                processor.watch.confirm()

    @asynccontextmanager
    async def _between_batches(self) -> AsyncIterator[tuple[AIOKafkaProducer, Processor]]:
        """Unless the block succeeds, the partition is left without a producer, and so is restored."""
        async with self.committing:
            if (producer := self._producer) is None or self.processor is None:
                raise Unavailable(f"this worker no longer has partition {self._number}")
            self._producer = None
            try:
                yield producer, self.processor
            except FAILURES as error:
                raise Unavailable(f"Kafka did not confirm the write: {error!r}") from error
            self._producer = producer

    async def _own(self) -> None:
        identity = f"{self._settings.group}-{self._topics.events}-{self._number}"
        async with (
            clients.producer(self._settings, identity) as producer,  # 1. Fence.
            clients.consumer(self._settings) as consumer,
        ):
            try:
                processor, offset = await self._restore(consumer)  # 2. Restore.
                consumer.assign([self._input])
                if offset is None:
                    offset = await self._attach(consumer, producer, processor)
                consumer.seek(self._input, offset)  # 3. Seek.
                open_cases = processor.engine.open_cases()
                processor.committed, processor.live = offset, False
                processor.open_history(self._number)
                self.processor, self._producer = processor, producer
                self._service.metrics.restored(self._number, open_cases)
                self._log.info(
                    "restored",
                    offset=offset,
                    open_cases=sum(open_cases.values()),
                    skipped=self._changelog.skipped,
                )
                async with running(rebuild(processor, self._settings, self._input, self._service.open)):
                    await self._follow(consumer, producer, processor)
            finally:  # 6. Discard.
                self.processor = self._producer = None
                self._service.metrics.released(self._number)

    async def _attach(
        self, consumer: AIOKafkaConsumer, producer: AIOKafkaProducer, processor: Processor
    ) -> int:
        """Commits at once: "latest" would mean a later offset after a restart."""
        start = self._settings.start
        copied = self._topics.events == self._topics.by_case  # then `start` is the repartitioner's to apply
        offset = (await first_offsets(consumer, [self._input], "earliest" if copied else start))[self._input]
        if offset > 0 or (copied and start != "earliest"):
            processor.attach_midway()
        await self._commit(producer, processor.checkpoint(), offset)
        return offset

    async def _restore(self, consumer: AIOKafkaConsumer) -> tuple[Processor, int | None]:
        self._changelog = Changelog(self._settings, self._topics.changelog, self._number)
        stored = await self._changelog.read(consumer)
        await self._service.board.sync()
        offset = stored.pop(OFFSET_KEY, None)
        state = {key.removeprefix(STATE_PREFIX).decode(): value for key, value in stored.items()}
        processor = await self._service.processor_from(state)
        return processor, None if offset is None else int(offset)

    async def _follow(
        self, consumer: AIOKafkaConsumer, producer: AIOKafkaProducer, processor: Processor
    ) -> None:
        intake, caught_up_at = Intake(self._service), -LIVE_SECONDS
        while uncancelled():
            began = time.monotonic()
            if not intake:
                await intake.fetch(consumer, self._input, TICK_SECONDS)
            quiet = time.monotonic() - began
            opened = await intake.opened()  # It may wait, so not while `committing`.
            await self._owned.wait()
            async with self.committing:
                if self._producer is None:
                    raise Unavailable("a write between batches failed")
                if processor.outdated(self._service.settings):
                    return
                due = time.monotonic() + self._settings.commit_seconds
                offset = await consumer.position(self._input)
                if caught_up := self._caught_up(consumer, offset):
                    caught_up_at = time.monotonic()
                processor.end = consumer.highwater(self._input) or 0
                stamped = intake.first_timestamp
                processor.live = time.monotonic() < caught_up_at + LIVE_SECONDS
                processor.revise(
                    revisions.current(self._service.board), intake.offsets[0] if intake else offset
                )
                if intake:
                    commit: Commit | None = self._process(processor, intake, opened)  # 4. Process.
                else:
                    commit = processor.idle(quiet) if caught_up else None
                if commit:
                    await self._placement.verify(self._number, commit.estimates)
                    transaction = asyncio.create_task(self._commit(producer, commit, offset))  # 5. Commit.
                    try:
                        intake = await self._fetch_during(consumer, transaction, due)
                    finally:
                        await transaction
                    processor.reach(offset)
                    processor.watch.confirm()
                    if stamped and stamped > 0:
                        self._service.metrics.latency.observe(max(time.time() - stamped / 1000, 0))

    def _process(self, processor: Processor, intake: Intake, opened: Records) -> Commit:
        def origin(position: int) -> dict[str, Any]:
            return {
                "topic": self._topics.events,
                "partition": self._number,
                "offset": intake.offsets[position],
            }

        return processor.process(opened.values, opened.keys, origin)

    async def _commit(self, producer: AIOKafkaProducer, commit: Commit, offset: int) -> None:
        changes = {STATE_PREFIX + key.encode(): value for key, value in commit.state.items()}
        changes[OFFSET_KEY] = b"%d" % offset
        began = time.monotonic()
        async with clients.transaction(producer):
            await together(
                [
                    send_parts(producer, self._topics.estimates, self._number, by_case(commit.estimates)),
                    send_parts(producer, self._topics.deviations, self._number, by_case(commit.deviations)),
                    send(producer, self._topics.parked, self._number, commit.parked),
                    self._changelog.write(producer, changes),
                    # For tools that show lag. These offsets expire, so we trust the changelog's.
                    producer.send_offsets_to_transaction({self._input: offset}, self._settings.group),
                ]
            )
        self._service.metrics.committed(self._number, commit, time.monotonic() - began)

    async def _fetch_during(
        self, consumer: AIOKafkaConsumer, transaction: asyncio.Task[None], due: float
    ) -> Intake:
        """Gathers the next batch while the last one commits, so batches grow with the load."""
        intake = Intake(self._service)
        while intake.room and (not transaction.done() or time.monotonic() < due):
            await asyncio.sleep(POLL_SECONDS)
            await intake.fetch(consumer, self._input)
        return intake

    def _caught_up(self, consumer: AIOKafkaConsumer, offset: int) -> bool:
        """An empty fetch is not enough: a broker that is out of reach gives one too."""
        heard = consumer.last_poll_timestamp(self._input)
        recent = heard is not None and time.time() - heard / 1000 < 2 * TICK_SECONDS
        return recent and bool(offset >= consumer.highwater(self._input))
