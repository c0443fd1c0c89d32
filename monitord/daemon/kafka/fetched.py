"""Has aiokafka hand over the records of its compiled parser as they are.

Its own wrapper around each costs as much as the filter does. Only consumers that ask are affected.
"""

from collections.abc import Iterator
from typing import Any, Protocol

from aiokafka.consumer import fetcher

from monitord.events.messages.envelopes import Envelope


class Fetched(Envelope, Protocol):
    @property
    def timestamp(self) -> int: ...
    @property
    def offset(self) -> int: ...


def unwrapped(key: bytes | None) -> bytes | None:
    """The `key_deserializer` by which a consumer asks."""
    return key


class _PartitionRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    def __iter__(self) -> Iterator[Any]:
        return self._records_iterator if self._key_deserializer is unwrapped else self

    def _consumer_record(self, partition: Any, record: Fetched) -> Any:
        return record if self._key_deserializer is unwrapped else super()._consumer_record(partition, record)


fetcher.PartitionRecords = _PartitionRecords
