"""One worker of a consumer group: runs the partitions that the group gives it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any, NamedTuple

import polars as pl
from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition

from monitord.daemon.control.store import Entries
from monitord.daemon.logs import log
from monitord.daemon.messages.records import Parked, Raw, Records, oversized, park, posted
from monitord.daemon.processing.commit import Commit
from monitord.daemon.retraining.cold_start import train_first
from monitord.daemon.retraining.gathering import decoded
from monitord.daemon.settings import Settings
from monitord.daemon.stores.kafka.access import REFUSALS, survey
from monitord.daemon.stores.kafka.client import connections
from monitord.daemon.stores.kafka.client.cluster import DEADLINE_SECONDS, FAILURES, Cluster
from monitord.daemon.stores.kafka.client.groups import allowed_session
from monitord.daemon.stores.kafka.client.metadata import TopicInfo
from monitord.daemon.stores.kafka.client.writer import SizeLimits
from monitord.daemon.stores.kafka.control import TopicControl
from monitord.daemon.stores.kafka.group_offsets import GroupOffsets
from monitord.daemon.stores.kafka.listing import read_latest, read_parked
from monitord.daemon.stores.kafka.ownership import claim, own_topics
from monitord.daemon.stores.kafka.partition import open_partition
from monitord.daemon.stores.kafka.posting import Poster
from monitord.daemon.stores.kafka.queries import QueryChannel
from monitord.daemon.stores.kafka.repartition import Repartitioner
from monitord.daemon.stores.kafka.routing import Route
from monitord.daemon.stores.kafka.topics import Topics, blueprints, describe_sources, ensure
from monitord.daemon.stores.kafka.topology import Topology
from monitord.daemon.waiting import Unavailable, Unconfirmed, persist, running, uncancelled, until
from monitord.daemon.worker.group import ASK_SECONDS, Answer, Group, Query, query
from monitord.daemon.worker.worker import LEADING, Worker
from monitord.engine.checks import DeviationCheck
from monitord.errors import InputError
from monitord.events.batch import Batch
from monitord.events.messages.envelopes import Record
from monitord.model.model import Model

RETRY_SECONDS = 1.0
REMINDER_SECONDS = 30.0
_PAUSE_SECONDS = 0.04
"""Reading and decoding hold the interpreter's lock, so beside a stream they rest now and then."""


class _Membership(NamedTuple):
    route: Route
    topology: Topology
    poster: Poster


@query
async def reached(group: Group, topic: str, offsets: dict[int, int]) -> None:
    """Answered once the topic's records before these offsets, by partition, are committed."""
    owned = group.worker.processors.items()
    await until(lambda: all(each.input == topic and each.committed >= offsets.get(n, 0) for n, each in owned))


class KafkaGroup(Group):
    control: TopicControl

    def __init__(
        self, settings: Settings, model: Model | None, checks: Sequence[DeviationCheck] = ()
    ) -> None:
        super().__init__(Worker(settings, TopicControl(), model, checks))
        Topics.of(settings.kafka)  # Clashing names are refused before any broker is needed.
        self._kafka, self._queries, self._limits = settings.kafka, QueryChannel(self), SizeLimits()
        self._membership: _Membership | None = None

    async def run(self, stop: asyncio.Event) -> None:
        async with running(persist(self._attend)) as attending, running(stop.wait()) as stopping:
            for task in (await asyncio.wait([attending, stopping], return_when=asyncio.FIRST_COMPLETED))[0]:
                task.result()

    async def post(self, lines: Sequence[bytes]) -> Commit:
        route, _, poster = self._joined
        # Opened now, or their reader would take the key and timestamp that we give them for the sender's.
        values: Raw = lines
        if self.worker.settings.messages.outside:
            _, values = await self.worker.opener.open([Record(None, line) for line in lines])
        batch, accepted, rejected, _ = self.worker.decoder.decode(values)
        keyed = Records(batch["case"].cast(pl.Binary).to_list(), [values[position] for position in accepted])
        events, refused = oversized(keyed, self._limits.record(route.input), route.input)
        rejected = sorted(
            [*rejected, *(each._replace(position=int(accepted[each.position])) for each in refused)]
        )
        parked = park(rejected, lines, None, posted, self._limits.record(route.topics.parked))
        await self._await_opening(route)
        ends = await poster.write(events, parked)
        # The accepted events are counted by whichever worker applies them.
        self.worker.metrics.rejected(rejected)
        try:
            await self._ask(reached, {"topic": route.input, "offsets": ends}, set(ends), DEADLINE_SECONDS)
        except Unavailable as error:
            raise Unconfirmed(f"Kafka holds the events, but they are not applied yet: {error}") from error
        return Commit(accepted=len(events.values), rejections=rejected)

    async def ask(
        self, query: Callable[..., Awaitable[Answer]], within: float = ASK_SECONDS, **arguments: Any
    ) -> list[Answer]:
        return await self._ask(query, arguments, set(range(self._joined.route.partitions)), within)

    async def readmit(self, events: Records, marks: Entries) -> None:
        route = self._joined.route
        if refused := oversized(events, self._limits.record(route.input), route.input)[1]:
            raise InputError(f"not all were sent: {refused[0].detail}")
        await self._await_opening(route)
        await self.partitions.commit_as_leader(marks, events)

    async def recent_events(self, most: int) -> Batch:
        if (processor := self.worker.processors.get(LEADING)) is None:
            raise Unavailable("this worker no longer leads")
        records, fields = await self._newest(most, _PAUSE_SECONDS), self.worker.settings.messages.fields
        return await asyncio.to_thread(decoded, records, processor.decoder.columns, fields, _PAUSE_SECONDS)

    async def parked(self, after: Mapping[int, int], limit: int) -> list[Parked]:
        return await read_parked(self._kafka, self._joined.route.topics.parked, after, limit)

    @property
    def _joined(self) -> _Membership:
        if self._membership is None:
            raise Unavailable("the daemon is waiting for Kafka")
        return self._membership

    async def _await_opening(self, route: Route) -> None:
        try:
            async with asyncio.timeout(ASK_SECONDS):
                await until(lambda: route.is_open)
        except TimeoutError:
            raise Unavailable(f"the group is switching to {route.input}") from None
        if route is not self._joined.route:
            raise Unavailable("the daemon has just joined its group anew")

    async def _newest(self, most: int, pause: float = 0) -> Records:
        return await read_latest(
            self._kafka, most, self.worker.opener.open, self.worker.plugin_decoder, pause
        )

    async def _ask(
        self, query: Query, arguments: dict[str, Any], partitions: set[int], seconds: float
    ) -> list[Any]:
        if partitions <= (owned := dict(self.worker.processors)).keys():
            try:
                async with asyncio.timeout(seconds):
                    answer = await query(self, **arguments)
            except TimeoutError as error:
                raise Unavailable(f"no answer in time for partitions {sorted(partitions)}") from error
            if owned == self.worker.processors:
                return [answer]
        return await self._queries.ask(query, arguments, partitions, seconds)

    async def _attend(self) -> None:
        said, said_at = "", 0.0
        while uncancelled():
            try:
                await self._be_member()
            except (*FAILURES, Unavailable) as error:
                if repr(error) != said or time.monotonic() > said_at + REMINDER_SECONDS:
                    said, said_at = repr(error), time.monotonic()
                    log.warning("waiting for Kafka", brokers=self._kafka.brokers, error=said)
                    if isinstance(error, REFUSALS):
                        await self._name_missing_rights()
            await asyncio.sleep(RETRY_SECONDS)

    async def _name_missing_rights(self) -> None:
        with suppress(*FAILURES, InputError):
            async with connections.cluster(self._kafka) as cluster:
                if needed := (await survey(cluster, self._kafka))[-1].needed:
                    log.error("the cluster denies rights that a worker needs", grant=needed)

    async def _be_member(self) -> None:
        """Raises when the membership has to be set up anew."""
        kafka = self._kafka
        async with AsyncExitStack() as stack:
            cluster = await stack.enter_async_context(connections.cluster(kafka))
            await describe_sources(cluster, kafka)
            session_ms, topics = await self._session_ms(cluster), await own_topics(cluster, kafka)
            await self._prepare(cluster, topics, 1, topics.control, topics.questions)
            writer = await stack.enter_async_context(connections.writer(kafka, self._limits))
            reading = await stack.enter_async_context(self.control.connected(cluster, writer, topics.control))
            await claim(self.control, kafka, topics)
            await self._await_model(reading)

            # Described before the route is chosen, so that a change in between is noticed.
            sources = await describe_sources(cluster, kafka)
            route = await Route.choose(
                cluster, self.control, kafka, topics, self.worker.open, self.worker.decoder
            )
            own = await self._prepare(cluster, topics, route.partitions, *route.topics_in_use)
            topology = Topology(cluster, sources | own, self._limits)
            await self._limits.refresh(cluster, kafka.sources)
            poster = Poster(kafka, route, self._limits)

            # The queries' fetches wait for news, so they get a connection apart from the control store's.
            listener = await stack.enter_async_context(connections.cluster(kafka))
            tasks = [
                reading,
                await stack.enter_async_context(self._queries.connected(listener, writer, topics.questions)),
            ]
            chores = [topology.watch(), poster.run(), self._name_missing_rights()]
            if not route.direct:
                chores.append(Repartitioner(self.worker, self.control, route, topology).run())
            tasks += [await stack.enter_async_context(running(chore)) for chore in chores]
            await self._take_part(session_ms, _Membership(route, topology, poster), tasks)

    async def _prepare(
        self, cluster: Cluster, topics: Topics, partitions: int, *names: str
    ) -> dict[str, TopicInfo]:
        planned = await blueprints(cluster, self._kafka, topics, partitions)
        found = await ensure(cluster, {name: planned[name] for name in names})
        for name in found.keys() & {topics.changelog, topics.by_case}:
            if found[name].partitions < partitions:
                raise InputError(
                    f"topic {name} has {found[name].partitions} partitions; give it {partitions}"
                )
        await self._limits.refresh(cluster, names)
        return found

    async def _await_model(self, reading: asyncio.Task[None]) -> None:
        champion = self.worker.champion
        await champion.adopt()
        if champion.known:
            return
        newest = partial(self._newest, self.worker.settings.retrain.most_events)
        async with running(train_first(self.worker, newest)) as training:
            while uncancelled() and not champion.known:
                for task in (await asyncio.wait([reading, training], timeout=0.1))[0]:
                    task.result()
                await champion.adopt()

    async def _session_ms(self, cluster: Cluster) -> int:
        wanted_ms = round(self._kafka.session_seconds * 1000)
        if (session_ms := await allowed_session(cluster, self._kafka.group, wanted_ms)) != wanted_ms:
            log.warning("the broker allows no kafka.session_seconds so short", using=session_ms / 1000)
        return session_ms

    async def _take_part(
        self, session_ms: int, membership: _Membership, tasks: list[asyncio.Task[None]]
    ) -> None:
        # Each partition fetches by itself, so that a slow restore or commit holds up no other partition,
        # and a rebalance loses no position.
        async with connections.member(self._kafka, session_ms) as member:
            self._membership, offsets = membership, GroupOffsets(member)
            member.subscribe([membership.route.input], listener=_Listener(self, member, offsets))
            try:
                async with running(offsets.run()) as reporting:
                    await self._watch(member, membership, reporting, *tasks)
            finally:
                self._membership = None
                async with membership.poster.committing:
                    await self.partitions.release()
                await offsets.send()

    async def _watch(
        self, member: AIOKafkaConsumer, membership: _Membership, *chores: asyncio.Task[None]
    ) -> None:
        while uncancelled():
            # A member that does not poll is dropped. Polling also raises the coordinator's errors.
            await member.getmany()
            membership.route.require_current()
            membership.topology.require_current()
            self.partitions.raise_failure()
            for task in chores:
                if task.done():
                    task.result()
            await asyncio.sleep(0.2)

    async def settle(self, assigned: set[int], offsets: GroupOffsets) -> None:
        if self._membership:
            route, topology, _ = self._membership
            numbers = sorted(assigned & set(range(route.partitions)))  # any that were added hold no state
            await self.partitions.assign(
                {
                    each: partial(open_partition, each, self.worker, self.control, route, topology, offsets)
                    for each in numbers
                }
            )
            log.info("assigned", topic=route.input, partitions=numbers)


class _Listener(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, group: KafkaGroup, member: AIOKafkaConsumer, offsets: GroupOffsets) -> None:
        self._group, self._member, self._offsets = group, member, offsets

    async def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        await self._group.partitions.hold()

    async def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        self._member.pause(*assigned)
        await self._group.settle({each.partition for each in assigned}, self._offsets)
