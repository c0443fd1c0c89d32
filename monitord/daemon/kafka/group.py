"""One worker of a consumer group: runs a `Partition` for each partition that the group gives it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any

import polars as pl
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRebalanceListener, TopicPartition

from monitord.daemon import questions, revisions
from monitord.daemon.board import Entries
from monitord.daemon.kafka import clients
from monitord.daemon.kafka.board import TopicBoard
from monitord.daemon.kafka.clients import DEADLINE_SECONDS, FAILURES, send, send_by_key
from monitord.daemon.kafka.forum import Forum
from monitord.daemon.kafka.partition import Partition
from monitord.daemon.kafka.positions import read_parked
from monitord.daemon.kafka.repartition import Repartitioner
from monitord.daemon.kafka.routing import Placement, choose_input
from monitord.daemon.kafka.topics import METADATA_MS, Topics, prepare, prepare_board, source_counts
from monitord.daemon.logs import log
from monitord.daemon.processor import Change, Commit, Parked, Processor, Raw, Records, park
from monitord.daemon.retraining.cold_start import train_first
from monitord.daemon.service import ASK_SECONDS, Answer, Service, posted
from monitord.daemon.settings import Settings
from monitord.daemon.waiting import Unavailable, Unconfirmed, persist, running, uncancelled
from monitord.engine.checks import DeviationCheck
from monitord.events.messages.envelopes import Record
from monitord.model.model import Model

RETRY_SECONDS = 1.0
REMINDER_SECONDS = 30.0


class KafkaService(Service):
    board: TopicBoard

    def __init__(
        self, settings: Settings, model: Model | None, checks: Sequence[DeviationCheck] = ()
    ) -> None:
        super().__init__(settings, model, checks)
        self._kafka = settings.kafka
        self._topics = Topics.of(settings.kafka)
        self.board = TopicBoard(settings.kafka, self._topics.control)
        self._forum = Forum(self, self._topics.questions)
        self._running: dict[int, tuple[Partition, asyncio.Task[None]]] = {}
        self._settled = asyncio.Event()
        """Clear during a rebalance."""
        self._inlet: tuple[AIOKafkaProducer, Placement] | None = None
        """The producer for events posted over HTTP, and where they belong."""

    @property
    def ready(self) -> bool:
        return self._settled.is_set() and len(self.engines) == len(self._running)

    @property
    def processors(self) -> dict[int, Processor]:
        return {number: each.processor for number, (each, _) in self._running.items() if each.processor}

    async def run(self, stop: asyncio.Event) -> None:
        works = persist(self._attend), persist(lambda: revisions.lead(self)), stop.wait()
        tasks = [asyncio.create_task(work) for work in works]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        for task in done:
            task.result()

    async def submit(self, lines: Sequence[bytes]) -> Commit:
        if self._inlet is None:
            raise Unavailable("the daemon is waiting for Kafka")
        producer, placement = self._inlet
        # Opened now, or their reader would take the key and timestamp that we give them for the sender's.
        values: Raw = lines
        if self.settings.messages.outside:
            _, values = await self.opener.open([Record(None, line) for line in lines])
        decoded = self.decoder.decode(values)
        keys = decoded.batch["case"].cast(pl.Binary).to_list()
        events = Records(keys, [values[position] for position in decoded.accepted])
        began = time.monotonic()
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                ends = await send_by_key(
                    producer, self._topics.events, placement.partitions, events, placement.partitioner
                )
                await send(producer, self._topics.parked, 0, park(decoded.rejected, lines, None, posted))
        except FAILURES as error:
            self._inlet = None
            raise Unavailable(f"Kafka did not confirm the events, and may hold some: {error!r}") from error
        # The accepted events are counted by whichever worker applies them.
        self.metrics.committed(0, Commit(rejections=decoded.rejected), time.monotonic() - began)
        try:
            await self._ask(questions.reached, {"offsets": ends}, set(ends), DEADLINE_SECONDS)
        except Unavailable as error:
            raise Unconfirmed(f"Kafka holds the events, but they are not applied yet: {error}") from error
        return Commit(accepted=len(keys), rejections=decoded.rejected)

    async def ask(
        self, question: Callable[..., Awaitable[Answer]], within: float = ASK_SECONDS, **arguments: Any
    ) -> list[Answer]:
        if self._inlet is None:
            raise Unavailable("the daemon is waiting for Kafka")
        return await self._ask(question, arguments, set(range(self._inlet[1].partitions)), within)

    async def decree(self, entries: Entries) -> None:
        await self.board.sync(await self._leader.decree(entries))

    async def readmit(self, events: Records, marks: Entries) -> None:
        await self.board.sync(await self._leader.readmit(events, marks))

    async def amend(self, change: Change) -> None:
        await clients.together([each.amend(change) for each, _ in self._running.values() if each.processor])

    async def parked(self, after: Mapping[int, int], limit: int) -> list[Parked]:
        if self._inlet is None:
            raise Unavailable("the daemon is waiting for Kafka")
        return await read_parked(self._kafka, self._topics.parked, self._inlet[1].partitions, after, limit)

    @property
    def _leader(self) -> Partition:
        if not self.leading:
            raise Unavailable("this worker no longer leads")
        return self._running[0][0]

    async def _ask(
        self, question: questions.Question, arguments: dict[str, Any], partitions: set[int], seconds: float
    ) -> list[Any]:
        if partitions <= (owned := self.processors).keys():
            try:
                async with asyncio.timeout(seconds):
                    answer = await question(self, **arguments)
            except TimeoutError as error:
                raise Unavailable(f"no answer in time for partitions {sorted(partitions)}") from error
            if owned == self.processors:
                return [answer]
        return await self._forum.ask(question, arguments, partitions, seconds)

    async def _attend(self) -> None:
        said, said_at = "", 0.0
        while uncancelled():
            try:
                await self._be_member()
            except (*FAILURES, Unavailable) as error:
                if repr(error) != said or time.monotonic() > said_at + REMINDER_SECONDS:
                    said, said_at = repr(error), time.monotonic()
                    log.warning("waiting for Kafka", brokers=self._kafka.brokers, error=said)
            await asyncio.sleep(RETRY_SECONDS)

    async def _be_member(self) -> None:
        topics = Topics.of(self._kafka)
        async with clients.admin(self._kafka) as admin, asyncio.timeout(DEADLINE_SECONDS):
            widest = max((await source_counts(admin, self._kafka.sources)).values())
            await prepare_board(admin, topics)
        async with AsyncExitStack() as stack:
            producer = await stack.enter_async_context(clients.producer(self._kafka))
            reading = await stack.enter_async_context(self.board.connected(producer))
            await self._await_model(reading)
            chosen = await choose_input(self._kafka, self.board, topics, widest, self.open, self.decoder)
            self._topics = topics = topics._replace(events=chosen)
            async with clients.admin(self._kafka) as admin, asyncio.timeout(DEADLINE_SECONDS):
                partitions = await prepare(admin, topics, widest, self._kafka.retention_seconds)
            tasks = [reading, await stack.enter_async_context(self._forum.connected(producer))]
            if chosen == topics.by_case:
                repartitioner = Repartitioner(self, topics, partitions)
                tasks.append(await stack.enter_async_context(running(repartitioner.run())))
            await self._take_part(producer, partitions, tasks)

    async def _await_model(self, reading: asyncio.Task[None]) -> None:
        await self.adopt_champion()
        if self.has_model:
            return
        async with running(train_first(self)) as training:
            while uncancelled() and not self.has_model:
                for task in (await asyncio.wait([reading, training], timeout=0.1))[0]:
                    task.result()
                await self.adopt_champion()

    async def _take_part(
        self, producer: AIOKafkaProducer, partitions: int, tasks: list[asyncio.Task[None]]
    ) -> None:
        session_ms = round(self._kafka.session_seconds * 1000)
        # This consumer only holds our place in the group. Each partition fetches through its own, so that
        # a slow restore or commit holds up no other partition, and a rebalance loses no position.
        membership = clients.consumer(
            self._kafka,
            group_id=self._kafka.group,
            auto_offset_reset="latest",
            metadata_max_age_ms=METADATA_MS,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(500, session_ms // 3),
            rebalance_timeout_ms=(DEADLINE_SECONDS + 5) * 1000,
        )
        async with membership as member:
            self._inlet = producer, Placement(self.board, self._topics, partitions)
            member.subscribe([self._topics.events], listener=_Listener(self, member))
            try:
                await self._watch(member, partitions, *tasks)
            finally:
                self._inlet = None
                await self.hold()
                await self._release(set(self._running))

    async def _watch(self, member: AIOKafkaConsumer, partitions: int, *tails: asyncio.Task[None]) -> None:
        """Returns when the membership has to be set up anew."""
        while (
            uncancelled()
            and self._inlet
            and len(member.partitions_for_topic(self._topics.events) or ()) <= partitions
        ):
            # A member that does not poll is dropped. Polling also raises the coordinator's errors.
            await member.getmany()
            for task in (*tails, *(task for _, task in self._running.values())):
                if task.done():
                    task.result()
            await asyncio.sleep(0.2)

    async def hold(self) -> None:
        """Lets each partition finish its commit, and keeps it from beginning another."""
        self._settled.clear()
        for partition, _ in list(self._running.values()):
            async with partition.committing:
                pass

    async def settle(self, assigned: set[int]) -> None:
        """A partition that stays keeps its producer, and so its state: if another worker has had it in the
        meantime, its next commit is fenced."""
        await self._release(self._running.keys() - assigned)
        if self._inlet is None:
            return
        for number in assigned - self._running.keys():
            partition = Partition(number, self, self._topics, self._settled, self._inlet[1])
            self._running[number] = partition, asyncio.create_task(partition.run())
        self._settled.set()
        log.info("assigned", topic=self._topics.events, partitions=sorted(assigned))

    async def _release(self, numbers: set[int]) -> None:
        tasks = [self._running.pop(number)[1] for number in numbers]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, service: KafkaService, member: AIOKafkaConsumer) -> None:
        self._service = service
        self._member = member

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        await self._service.hold()

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._member.pause(*assigned)
        await self._service.settle({each.partition for each in assigned})
