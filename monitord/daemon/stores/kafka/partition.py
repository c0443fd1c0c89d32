"""Kafka as a partition's store: one transaction holds the results, the changelog's records and the input offset.

aiokafka cannot have the group fence a stale worker, hence a producer for each partition, whose transactional id names
the partition and nothing else.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, replace

from aiokafka import TopicPartition

from monitord.daemon.control.store import Entries
from monitord.daemon.processing.commit import Checkpoint, Commit, InputBatch
from monitord.daemon.processing.processor import Processor
from monitord.daemon.stores.kafka.changelog import Changelog
from monitord.daemon.stores.kafka.checkpoint import Input, as_changes, read_checkpoint
from monitord.daemon.stores.kafka.client import connections
from monitord.daemon.stores.kafka.client.cluster import EARLIEST, FAILURES, LATEST, Cluster
from monitord.daemon.stores.kafka.client.reader import Reader, read_range
from monitord.daemon.stores.kafka.client.wire import by_case
from monitord.daemon.stores.kafka.client.writer import Writer
from monitord.daemon.stores.kafka.control import TopicControl
from monitord.daemon.stores.kafka.fetching import Fetcher
from monitord.daemon.stores.kafka.group_offsets import GroupOffsets
from monitord.daemon.stores.kafka.history_rebuild import rebuild
from monitord.daemon.stores.kafka.positions import first_offsets, resume
from monitord.daemon.stores.kafka.routing import Route
from monitord.daemon.stores.kafka.topology import Topology
from monitord.daemon.waiting import Unavailable, together
from monitord.daemon.worker.store import PartitionStore
from monitord.daemon.worker.worker import Worker
from monitord.events.batch import Batch

_PAST_CHUNK = 50_000
"""Offsets that are read back at once."""


@asynccontextmanager
async def open_partition(
    number: int,
    worker: Worker,
    control: TopicControl,
    route: Route,
    topology: Topology,
    offsets: GroupOffsets,
) -> AsyncIterator[PartitionStore]:
    settings = worker.settings.kafka
    with _failures_as_unavailable():
        async with (
            connections.writer(settings, topology.limits, route.transactional_id(number)) as writer,
            connections.cluster(settings) as cluster,
            Reader(cluster, {}) as reader,
        ):
            yield KafkaPartition(
                TopicPartition(route.input, number),
                worker,
                control,
                route,
                topology,
                offsets,
                cluster,
                reader,
                writer,
            )


@dataclass
class KafkaPartition(PartitionStore):
    source: TopicPartition
    worker: Worker
    control: TopicControl
    route: Route
    topology: Topology
    offsets: GroupOffsets
    cluster: Cluster
    reader: Reader
    writer: Writer

    def __post_init__(self) -> None:
        self._settings, self._number = self.worker.settings.kafka, self.source.partition
        self._changelog = Changelog(self.route.topics.changelog, self._number)
        self._fetcher = Fetcher(self.worker, self.reader, self.source)
        self._handover: Entries = {}
        """To go with the next commit."""

    async def restore(self) -> Checkpoint:
        route, source = self.route, self.source
        before, stored, state = await read_checkpoint(
            self.cluster, self._changelog, route, self._settings.group
        )
        await self.control.sync()
        route.require_current()
        skipped, is_new = 0, True
        if not route.direct and (stored is None or before.topic != route.input):
            offset = (await self.cluster.offsets([source], LATEST, committed=False))[source]
            self._handover = route.handover(self._number, None if stored is None else before.at(stored))
        elif stored is None:
            offset = (await first_offsets(self.cluster, [source], self._settings.start))[source]
        else:
            offset, is_new, skipped = (
                await resume(self.cluster, {source: before.at(stored)}, self.topology.ids)
            )[source]
        self.worker.metrics.skipped_offsets.inc(skipped)
        base = before.base + (stored or 0) * is_new
        self._stored_input: Input = before
        self._input = replace(before, topic=route.input, topic_id=self.topology.ids[route.input], base=base)
        self.reader.positions[source] = self.reader.ends[source] = offset
        if not (moved := (self._input, offset) != (before, stored)):
            self.offsets.note(source, offset)
        return Checkpoint(
            state,
            offset,
            route.input,
            f"{route.topics.stem}-{self._number}",
            base,
            moved=moved,
            after_gap=bool(skipped) or (stored is None and route.direct and offset > 0),
            live=False,
        )

    async def maintain(self, processor: Processor) -> None:
        await rebuild(processor, self._settings, self.source, self._input.base, self.worker.open)

    async def past(self, processor: Processor) -> AsyncGenerator[Batch, None]:
        """From the topic and not the history, since the new settings may read further fields."""
        with _failures_as_unavailable():
            first = (await self.cluster.offsets([self.source], EARLIEST))[self.source]
            for end in range(processor.committed, first, -_PAST_CHUNK):
                parts = read_range(self.cluster, self.source, max(end - _PAST_CHUNK, first), end)
                keys, values = await self.worker.open([each async for some in parts for each in some])
                yield processor.decoder.decode(values, keys).batch

    async def fetch(self) -> InputBatch:
        batch = await self._fetcher.fetch(self.topology.limits.record(self.route.topics.parked))
        if batch.records.values and self._input.gap != self.route.latest_gap:
            self._input = replace(self._input, gap=self.route.latest_gap)
            return replace(batch, after_gap=True)
        return batch

    async def commit(self, commit: Commit) -> None:
        with _failures_as_unavailable():
            if self.route.direct and self.route.partitions > 1:
                await self.route.verify(self._number, _new_cases(commit))
            async with self.writer.transaction():
                entries = {**commit.control, **self._handover}
                written = await self.control.send(self.writer, entries) if entries else 0
                await together([self.topology.confirm([self.source.topic]), *self._writes(commit)])
            if written:
                await self.control.sync(written)
        self._stored_input, self._handover = self._input, {}
        self._fetcher.committed(commit.offset)
        self.offsets.note(self.source, commit.offset)

    def _writes(self, commit: Commit) -> Iterator[Awaitable[object]]:
        writer, route = self.writer, self.route
        new_input = self._input if self._input != self._stored_input else None
        # An output topic may have been made with fewer partitions than the input.
        estimates, deviations, parked = (
            (name, self._number % self.topology.topics[name].partitions) for name in route.topics.outputs
        )
        if commit.estimates:
            yield writer.send_parts(*estimates, by_case(commit.estimates))
        if commit.deviations:
            yield writer.send_parts(*deviations, by_case(commit.deviations))
        if commit.parked.values:
            yield writer.send(*parked, commit.parked)
        if commit.readmitted.values:
            yield writer.send_by_key(route.input, route.partitions, commit.readmitted, route.partitioner)
        yield self._changelog.write(writer, as_changes(commit.state, commit.offset, new_input))


def _new_cases(commit: Commit) -> list[bytes]:
    """A case needs proof of its place once, at its first event here."""
    firsts = commit.estimates.take(commit.estimates["index"] == 1).values("case")
    return list(map(str.encode, [*firsts, *commit.waiting]))


@contextmanager
def _failures_as_unavailable() -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        raise Unavailable(f"Kafka failed: {error!r}") from error
