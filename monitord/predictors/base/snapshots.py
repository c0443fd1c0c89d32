"""What is known of a case just after one of its events. It has a fixed size, however long the case."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from monitord.kernels.compiled import uncounted
from monitord.parameters import Array

FREE, OPEN, STALLED, CLOSED = range(4)
"""A row's status."""
EVENT, CLOSE, PROJECTION, ALARM = range(4)
"""A row's `timer`: what gave its last record. The predictors' own timers are numbered after these."""
NO_DEVIATION = -1
PROBABLY = 0.5
"""The chance of having finished from which a case no longer counts as work to come."""


@dataclass(slots=True)
class Snapshots:
    records: Array
    """[row] A structured array of every `State` that has a fixed size."""
    arrays: dict[str, Array]
    """[row, column] Each `State` whose width depends on the model."""
    unused: Mapping[str, str] = field(default_factory=dict)
    """The dtypes of those whose width is 0. Most are, and keeping them apart spares each copy from handling them."""

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, name: str) -> Array:
        """A view of one field."""
        if name in self.unused:
            return np.zeros((len(self), 0), self.unused[name])
        return self.arrays[name] if name in self.arrays else self.records[name]

    @property
    def beliefs(self) -> Array:
        """[row, state] float32"""
        return self.arrays["belief"]

    def blank(self, rows: int) -> Self:
        """`rows` free rows of the same widths."""
        arrays = {name: np.zeros((rows, each.shape[1]), each.dtype) for name, each in self.arrays.items()}
        # numpy would look through all the fields to zero a structured array.
        records = np.ndarray(rows, self.records.dtype, np.zeros(rows * self.records.itemsize, np.uint8))
        return type(self)(records, arrays, self.unused)

    def take(self, rows: Array, spare: int = 0) -> Self:
        """A copy of `rows`, followed by `spare` free ones."""
        if not spare:
            arrays = {name: each.take(rows, axis=0) for name, each in self.arrays.items()}
            return type(self)(self.records.take(rows), arrays, self.unused)
        taken = self.blank(len(rows) + spare)
        taken.put(np.arange(len(rows)), self, rows)
        return taken

    def put(self, rows: Array, values: "Snapshots", chosen: Array | None = None) -> None:
        """Overwrites `rows` with `values`, or with the `chosen` of them."""
        chosen = np.arange(len(rows)) if chosen is None else chosen
        _copy_rows(words_of(values.records), chosen, words_of(self.records), rows)
        for name, target in self.arrays.items():
            _copy_rows(values.arrays[name], chosen, target, rows)

    def tail(self, count: int) -> Self:
        """A view of the last `count` rows."""
        first = len(self.records) - count
        arrays = {name: each[first:] for name, each in self.arrays.items()}
        return type(self)(self.records[first:], arrays, self.unused)


def words_of(records: Array) -> Array:
    """[row, word] A view of `records` as float64, for kernels that find a field by its offset."""
    return np.ndarray((len(records), records.itemsize // 8), np.float64, records)


@uncounted
def _copy_rows(source: Array, chosen: Array, target: Array, rows: Array) -> None:
    for place in range(len(rows)):
        old, new = np.uint64(chosen[place]), np.uint64(rows[place])
        for column in range(
            np.uint64(source.shape[1])
        ):  # unsigned, to spare each a test for a negative index
            target[new, column] = source[old, column]
