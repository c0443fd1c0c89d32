"""One partition of a compacted topic as a store, read back without the part that is dead.

Compaction lags far behind, so each write ends with the offset before which no record is live. A restore finds
that in the last few records and begins there. It is kept in the log itself, where it can neither expire nor
outlive the topic.
"""

from aiokafka import TopicPartition

from monitord.daemon.stores.kafka.client.chunks import Changes, Chunks
from monitord.daemon.stores.kafka.client.cluster import EARLIEST, LATEST, Cluster
from monitord.daemon.stores.kafka.client.reader import read_range
from monitord.daemon.stores.kafka.client.wire import Packed
from monitord.daemon.stores.kafka.client.writer import Writer

START_KEY = b"start"
ROLLING = b"state/cases/"
"""The engine retires these itself, oldest first. Any other key might hold the start back for ever."""
RENEWAL_BYTES, RENEWAL_RECORDS = 4 * 2**20, 5000
"""After this much, the other keys are written again."""
RENEWAL_SHARE = 0.1
"""The most that doing so may add to what is written."""
_PACKED = 8
"""Records copied at once. Each may fill a batch."""


class Changelog:
    """Of no further use after a transaction that failed."""

    def __init__(self, topic: str, partition: int) -> None:
        self._partition, self._chunks = TopicPartition(topic, partition), Chunks()
        self._offsets: dict[bytes, int] = {}
        """For the key of each live record, an offset at or before it. Oldest first."""
        self._lasting: dict[bytes, bytes] = {}
        self._end = self._renewed_at = self._bytes_since = 0
        self.skipped = 0

    async def read(self, cluster: Cluster) -> dict[bytes, bytes]:
        """The live values. Fence the previous writer first."""
        partition = self._partition
        # The end that a read_committed reader is told may hide committed records behind an open transaction.
        self._end = (await cluster.offsets([partition], LATEST, committed=False))[partition]
        first = (await cluster.offsets([partition], EARLIEST))[partition]
        start, reach = self._end, 2
        stored: dict[bytes, bytes] = {}
        while START_KEY not in stored and start > first:  # An aborted transaction may come last.
            start, reach = max(first, self._end - reach), reach * 8
            stored = await self._read_from(cluster, start)
        if START_KEY in stored:
            start = max(first, int(stored[START_KEY]))
            stored.clear()
            stored = await self._read_from(cluster, start)
            del stored[START_KEY], self._offsets[START_KEY]
        self._lasting = {key: value for key, value in stored.items() if not key.startswith(ROLLING)}
        self._renewed_at, self.skipped = start, start - first
        return stored

    async def write(self, writer: Writer, changes: Changes) -> None:
        """Call it within a transaction."""
        if self._renewal_is_due():
            changes = {**self._lasting, **changes}
            self._renewed_at, self._bytes_since = self._end, 0
        for key, value in changes.items():
            self._lasting.pop(key, None)
            if value is not None:
                self._bytes_since += len(value)
                if not key.startswith(ROLLING):
                    self._lasting[key] = value
        topic, number = self._partition
        records = self._chunks.split(changes, writer.limits.batch(topic))
        for key, value in records.items():
            self._note(key, value, self._end)
        records[START_KEY] = b"%d" % next(iter(self._offsets.values()), self._end)
        keys, values = list(records), list(records.values())
        parts = (
            (Packed.of(keys[first : first + _PACKED]), Packed.of(values[first : first + _PACKED]))
            for first in range(0, len(keys), _PACKED)
        )
        self._end = await writer.send_parts(topic, number, parts)

    def _note(self, key: bytes, value: bytes | None, offset: int) -> None:
        self._offsets.pop(key, None)
        if value is not None:
            self._offsets[key] = offset

    def _renewal_is_due(self) -> bool:
        if self._bytes_since < RENEWAL_BYTES and self._end - self._renewed_at < RENEWAL_RECORDS:
            return False
        return sum(map(len, self._lasting.values())) < RENEWAL_SHARE * self._bytes_since

    async def _read_from(self, cluster: Cluster, start: int) -> dict[bytes, bytes]:
        stored: dict[bytes, bytes] = {}
        self._offsets, self._chunks = {}, Chunks()
        async for records in read_range(cluster, self._partition, start, self._end):
            for record in records:
                self._note(record.key or b"", record.value, record.offset)
                for key, value in self._chunks.join(record.key or b"", record.value).items():
                    stored.pop(key, None)
                    if value is not None:
                        stored[key] = value
        return stored
