"""Kafka's record batch, version 2, written by a kernel. aiokafka's builder needs a call and two objects a record.

The format: https://kafka.apache.org/documentation/#recordbatch
"""

import struct
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, cast

import numpy as np
import polars as pl
from aiokafka import codec
from aiokafka.record.util import calc_crc32c

from monitord.events.output.estimate_batch import EstimateBatch
from monitord.events.output.estimate_json import estimate_lines
from monitord.events.texts import Texts
from monitord.kernels.compiled import inlined, uncounted
from monitord.kernels.copying import copy_bytes
from monitord.model import Array

_CODECS: dict[str | None, Callable[[memoryview], bytes]] = {  # in the order of their numbers
    None: bytes,
    "gzip": partial(codec.gzip_encode, compresslevel=1),
    "snappy": partial(codec.snappy_encode, xerial_compatible=False),  # as librdkafka writes it
    "lz4": lambda records: codec.lz4_encode(bytes(records), level=0),
    "zstd": partial(codec.zstd_encode, level=1),
}
_TRANSACTIONAL = 0x10
_UNCHECKED, _CHECKED = struct.Struct(">qiibI"), struct.Struct(">hiqqqhii")
_LONGEST_FRAME = 24
"""Bytes of a record beside its key and value."""
_SEQUENCES = 2**31
"""Kafka's sequence numbers go on at 0 from here, where aiokafka's turn negative."""


class Packed(NamedTuple):
    """Keys or values."""

    data: Array
    starts: Array
    lengths: Array
    """-1 for null."""

    @classmethod
    def of(cls, raw: Sequence[bytes | None]) -> "Packed":
        lengths = np.array([-1 if each is None else len(each) for each in raw], np.int64)
        data = np.frombuffer(bytearray().join(filter(None, raw)), np.uint8)
        return cls(data, np.append(0, lengths.clip(min=0).cumsum()), lengths)


class RecordBatch:
    """Answers what `AIOKafkaProducer.send_batch` asks of a `BatchBuilder`."""

    def __init__(self, records: Array, count: int, compression: str | None, transactional: bool) -> None:
        self._body, self._count = bytes(_CODECS[compression](records.data)), count
        if len(self._body) > len(records):  # it could outgrow the topic's limit
            self._body, compression = bytes(records.data), None
        self._attributes = list(_CODECS).index(compression) | _TRANSACTIONAL * transactional
        self._timestamp, self._producer = int(time.time() * 1000), (-1, -1, -1)

    def record_count(self) -> int:
        return self._count

    def size(self) -> int:
        return _UNCHECKED.size + _CHECKED.size + len(self._body)

    def append(self, **_: object) -> None:
        """Refuses the record, as a full batch does."""

    def close(self) -> None:
        """Nothing to do: the records were complete from the start."""

    def closed(self) -> bool:
        return True

    def _set_producer_state(self, producer_id: int, epoch: int, sequence: int) -> None:
        self._producer = producer_id, epoch, sequence % _SEQUENCES

    def _build(self) -> bytes:
        stamps = self._timestamp, self._timestamp
        checked = (
            _CHECKED.pack(self._attributes, self._count - 1, *stamps, *self._producer, self._count)
            + self._body
        )
        after_length = self.size() - struct.calcsize(">qi")
        return _UNCHECKED.pack(0, after_length, -1, 2, calc_crc32c(checked)) + checked


def by_case(estimates: EstimateBatch) -> Iterator[tuple[Packed, Packed]]:
    """Keys and values, some at a time."""
    if not estimates:
        return
    cases, codes = Texts.of(cast(Sequence[str] | pl.Series, estimates.words["case"])), estimates["case"]
    starts, lengths, first = cases.bounds[codes], np.diff(cases.bounds)[codes], 0
    for lines, bounds in estimate_lines(estimates):
        some = slice(first, first := first + len(bounds) - 1)
        yield Packed(cases.data, starts[some], lengths[some]), Packed(lines, bounds, np.diff(bounds) - 1)


def framed(parts: Iterable[tuple[Packed, Packed]], limit: int) -> Iterator[tuple[Array, int]]:
    """Each batch's records, in at most `limit` bytes, and how many. The next overwrites them."""
    out, size, count = np.empty(limit, np.uint8), 0, 0
    for keys, values in parts:
        row = 0
        while True:
            taken, size = _frame(keys, values, row, count, out, size, limit)
            row, count = row + taken, count + taken
            if row == len(values.lengths):
                break
            if count:
                yield out[:size], count
                size = count = 0
            else:  # One record outgrows a batch. The broker may still take it.
                out = np.empty(2 * len(out), np.uint8)
    if count:
        yield out[:size], count


@uncounted
def _frame(
    keys: Packed, values: Packed, first: int, count: int, out: Array, at: int, limit: int
) -> tuple[int, int]:
    """Appends records from `first` on to the `count` before `at`, while they fit. Returns how many, and their end."""
    row = first
    while row < len(values.lengths):
        key, value, number = keys.lengths[row], values.lengths[row], count + row - first
        content = max(key, 0) + max(value, 0)
        if at + content + _LONGEST_FRAME > (limit if number else len(out)):
            break
        at = _varint(out, at, 3 + _width(number) + _width(key) + _width(value) + content)
        out[at] = out[at + 1] = 0  # no attributes, and the batch's timestamp
        at = _varint(out, _varint(out, at + 2, number), key)
        copy_bytes(out, at, keys.data, keys.starts[row], max(key, 0))
        at = _varint(out, at + max(key, 0), value)
        copy_bytes(out, at, values.data, values.starts[row], max(value, 0))
        out[at + max(value, 0)] = 0  # no headers
        row, at = row + 1, at + max(value, 0) + 1
    return row - first, at


@inlined
def _width(value: int) -> int:
    return 1 + (value >= 2**6) + (value >= 2**13) + (value >= 2**20) + (value >= 2**27)


@inlined
def _varint(out: Array, at: int, value: int) -> int:
    rest = value << 1 ^ value >> 63
    while rest > 127:
        out[at], rest, at = rest & 127 | 128, rest >> 7, at + 1
    out[at] = rest
    return at + 1
