"""One partition of a compacted topic as a store, read back without the part that is dead.

Compaction lags far behind, so each write ends with the offset before which no record is live. A restore finds
that in the last few records and begins there. It is kept in the log itself, where it can neither expire nor
outlive the topic.
"""

from collections.abc import Mapping

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from monitord.daemon.kafka import clients
from monitord.daemon.kafka.wire import Packed
from monitord.daemon.settings import KafkaSettings
from monitord.daemon.waiting import uncancelled

START_KEY = b"start"
ROLLING = b"state/cases/"
"""The engine retires these itself, oldest first. Any other key might hold the start back for ever."""
RENEWAL_BYTES, RENEWAL_RECORDS = 4 * 2**20, 5000
"""After this much, the other keys are written again."""
RENEWAL_SHARE = 0.1
"""The most that doing so may add to what is written."""


class Changelog:
    """Of no further use after a transaction that failed."""

    def __init__(self, settings: KafkaSettings, topic: str, partition: int) -> None:
        self._settings, self._partition = settings, TopicPartition(topic, partition)
        self._offsets: dict[bytes, int] = {}
        """For each live key, an offset at or before its record. Oldest first."""
        self._lasting: dict[bytes, bytes] = {}
        self._end = self._renewed_at = self._bytes_since = 0
        self.skipped = 0

    async def read(self, consumer: AIOKafkaConsumer) -> dict[bytes, bytes]:
        """The live records. Fence the previous writer first."""
        partition = self._partition
        # The end that a read_committed reader is told may hide committed records behind an open transaction.
        async with clients.consumer(self._settings, isolation_level="read_uncommitted") as uncommitted:
            self._end = (await uncommitted.end_offsets([partition]))[partition]
        consumer.assign([partition])
        first = (await consumer.beginning_offsets([partition]))[partition]
        start, reach = self._end, 2
        stored: dict[bytes, bytes] = {}
        while START_KEY not in stored and start > first:  # An aborted transaction may come last.
            start, reach = max(first, self._end - reach), reach * 8
            stored = await self._read_from(consumer, start)
        if START_KEY in stored:
            start = max(first, int(stored[START_KEY]))
            stored.clear()
            stored = await self._read_from(consumer, start)
            del stored[START_KEY], self._offsets[START_KEY]
        self._lasting = {key: value for key, value in stored.items() if not key.startswith(ROLLING)}
        self._renewed_at, self.skipped = start, start - first
        return stored

    async def write(self, producer: AIOKafkaProducer, changes: Mapping[bytes, bytes | None]) -> None:
        """Call it within a transaction."""
        if self._renewal_is_due():
            changes = {**self._lasting, **changes}
            self._renewed_at, self._bytes_since = self._end, 0
        for key, value in changes.items():
            self._offsets.pop(key, None)
            self._lasting.pop(key, None)
            if value is not None:
                self._offsets[key] = self._end
                self._bytes_since += len(value)
                if not key.startswith(ROLLING):
                    self._lasting[key] = value
        start = next(iter(self._offsets.values()), self._end)
        records = [*changes.items(), (START_KEY, b"%d" % start)]
        parts = ((Packed.of([key]), Packed.of([value])) for key, value in records)  # most fill a batch
        self._end = await clients.send_parts(
            producer, self._partition.topic, self._partition.partition, parts
        )

    def _renewal_is_due(self) -> bool:
        if self._bytes_since < RENEWAL_BYTES and self._end - self._renewed_at < RENEWAL_RECORDS:
            return False
        return sum(map(len, self._lasting.values())) < RENEWAL_SHARE * self._bytes_since

    async def _read_from(self, consumer: AIOKafkaConsumer, start: int) -> dict[bytes, bytes]:
        consumer.seek(self._partition, start)
        stored: dict[bytes, bytes] = {}
        self._offsets.clear()
        # Transaction markers take offsets too, so it is the position that reaches the end, and no record.
        while uncancelled() and await consumer.position(self._partition) < self._end:
            for record in (await consumer.getmany(timeout_ms=50)).get(self._partition, ()):
                stored.pop(record.key, None)
                self._offsets.pop(record.key, None)
                if record.value is not None:
                    stored[record.key], self._offsets[record.key] = record.value, record.offset
        return stored
