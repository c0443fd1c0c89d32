"""A hash table from texts to row numbers. With a million case ids, a dictionary is slower than the filter."""

from typing import NamedTuple

import numpy as np

from monitord.events.texts import Texts, hashes
from monitord.kernels.compiled import inlined, kernel, uncounted
from monitord.kernels.copying import copy_bytes
from monitord.parameters import Array

_ROW = 2**32 - 1
_VACANT = -1


class _Index(NamedTuple):
    text: Array
    spans: Array
    """[row, 2] Where its name starts in `text`, and its length, or `_VACANT`."""
    slots: Array
    """Open addressing. 0, or the upper half of a hash with 1 + a row. Only the row's name proves a match."""
    free: Array
    """A stack of vacant rows."""
    counts: Array
    """The bytes, slots, free rows and rows in use, indexed by the constants below."""


_BYTES, _SLOTS, _FREE, _ROWS = range(4)


class Names:
    def __init__(self) -> None:
        nothing = np.zeros(0, np.int64)
        self._index = _Index(
            np.zeros(0, np.uint8), nothing.reshape(0, 2), nothing, nothing, np.zeros(4, np.int64)
        )
        self._rebuild(0, 0)

    def __len__(self) -> int:
        return self.rows - int(self._index.counts[_FREE])

    @property
    def rows(self) -> int:
        """Rows ever given out, the vacant ones included."""
        return int(self._index.counts[_ROWS])

    def find(self, names: Texts, room: int = 0) -> Array:
        """The row of each name, or -1. Up to `room` new names are given one."""
        if room > 0:
            self._reserve(len(names.bounds), len(names.data))
        rows = np.empty(len(names.bounds) - 1, np.int64)
        _find(self._index, names, hashes(names), room, rows)
        return rows

    def at(self, rows: Array) -> Texts:
        """A vacant row's is empty."""
        return _gather(self._index.text, self._index.spans, rows)

    def release(self, rows: Array) -> None:
        """Distinct, occupied `rows`. Their bytes and slots are won back by the next rebuild."""
        _, spans, _, free, counts = self._index
        spans[rows, 1] = _VACANT
        free[counts[_FREE] : counts[_FREE] + len(rows)] = rows
        counts[_FREE] += len(rows)

    def place(self, rows: Array, names: Texts) -> None:
        """For a restore, which must end with `settle`."""
        self._reserve(max(int(rows.max()) + 1 - self.rows, 0), len(names.data))
        text, spans, _, _, counts = self._index
        text[counts[_BYTES] : counts[_BYTES] + len(names.data)] = names.data
        spans[rows] = np.column_stack([counts[_BYTES] + names.bounds[:-1], np.diff(names.bounds)])
        counts[_BYTES] += len(names.data)
        counts[_ROWS] = max(self.rows, rows.max() + 1)

    def settle(self, vacant: Array) -> None:
        self._index.spans[vacant, 1] = _VACANT
        self._rebuild(0, 0)

    def _reserve(self, names: int, size: int) -> None:
        text, spans, slots, _, counts = self._index
        crowded = 3 * (counts[_SLOTS] + names) > 2 * len(slots)
        if crowded or self.rows + names > len(spans) or counts[_BYTES] + size > len(text):
            self._rebuild(names, size)

    def _rebuild(self, names: int, size: int) -> None:
        """Leaves room for that much more, and for half as much again, so that rebuilds are rare."""
        rows, old = self.rows, self._index.spans
        kept, room = self.at(np.arange(rows)), (rows + names) * 3 // 2 + 256
        occupied, vacant = old[:rows, 1] != _VACANT, np.flatnonzero(old[:rows, 1] == _VACANT)
        self._index = text, spans, slots, free, _ = _Index(
            np.zeros((len(kept.data) + size) * 3 // 2 + 4096, np.uint8),
            np.full((room, 2), _VACANT),
            np.zeros(2 ** (room * 3 // 2).bit_length(), np.int64),
            np.zeros(room, np.int64),
            np.array([len(kept.data), rows - len(vacant), len(vacant), rows]),
        )
        text[: len(kept.data)], free[: len(vacant)] = kept.data, vacant
        spans[:rows] = np.column_stack([kept.bounds[:-1], old[:rows, 1]])
        _enter(slots, hashes(kept), np.flatnonzero(occupied))


@inlined
def _home(value: int, slots: Array) -> int:
    """The first slot to try, by Fibonacci hashing."""
    return np.int64(np.uint64(value) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & (len(slots) - 1)  # type: ignore[return-value]


@kernel
def _enter(slots: Array, values: Array, rows: Array) -> None:
    for row in rows:
        slot = _home(values[row], slots)
        while slots[slot]:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = values[row] << 32 | row + 1


@uncounted
def _find(index: _Index, names: Texts, values: Array, room: int, rows: Array) -> None:
    (text, spans, slots, free, counts), (data, bounds) = index, names
    for name in range(len(rows)):  # these two loops only prefetch, so that cache misses overlap
        rows[name] = slots[_home(values[name], slots)] & _ROW
    for name in range(len(rows)):
        rows[name] = text[max(spans[max(rows[name] - 1, 0), 0], 0)]
    for name in range(len(rows)):
        start, length = bounds[name], bounds[name + 1] - bounds[name]
        slot, row = _home(values[name], slots), -1
        while slots[slot] and row < 0:
            other = (slots[slot] & _ROW) - 1
            if slots[slot] & ~_ROW == values[name] << 32 and spans[other, 1] == length:
                differs, known = 0, np.uint64(spans[other, 0])
                for place in range(np.uint64(length)):  # unsigned, to spare each a test for a negative index
                    differs |= text[known + place] ^ data[np.uint64(start) + place]
                row = -1 if differs else other
            slot = (slot + 1) & (len(slots) - 1)
        if row < 0 and room > 0:
            if counts[_FREE]:
                counts[_FREE] -= 1
                row = free[counts[_FREE]]
            else:
                row = counts[_ROWS]
                counts[_ROWS] += 1
            copy_bytes(text, counts[_BYTES], data, start, length)
            spans[row, 0], spans[row, 1], slots[slot] = counts[_BYTES], length, values[name] << 32 | row + 1
            counts[_BYTES] += length
            counts[_SLOTS] += 1
            room -= 1
        rows[name] = row


@kernel
def _gather(text: Array, spans: Array, rows: Array) -> Texts:
    bounds = np.zeros(len(rows) + 1, np.int64)
    for name, row in enumerate(rows):
        bounds[name + 1] = bounds[name] + max(spans[row, 1], 0)
    data = np.empty(bounds[-1], np.uint8)
    for name, row in enumerate(rows):
        copy_bytes(data, bounds[name], text, spans[row, 0], max(spans[row, 1], 0))
    return Texts(data, bounds)
