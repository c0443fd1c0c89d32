"""A batch of estimates held as one matrix of integers, in which text is an index into its column's words.

A polars call costs as much as a hundred events do, and a string as much as filtering one. So results travel
in this form, and become a frame, dictionaries or JSON only where they leave.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import chain, repeat
from operator import indexOf
from typing import Any

import numpy as np
import polars as pl

from monitord.events.batch import TIME
from monitord.parameters import Array

TEXT, COUNT, DECIMAL, MOMENT = range(4)
"""What a column's cells are: indices of words, themselves, millionths, or microseconds since 1970."""
NULL = np.iinfo(np.int64).min
"""In a column of text, null is a word."""
MILLION = 1_000_000
LAST_MOMENT = int(np.datetime64("10000", "us").astype(np.int64)) - 1
"""RFC 3339 has no later one, and a timer may fall due after it."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)

Words = Sequence[str | None] | pl.Series
"""A series holds the many case ids of a large batch, which then never become Python objects. It has no null."""


@dataclass(frozen=True)
class EstimateBatch:
    kinds: Mapping[str, int]
    cells: Array
    """[column, row] int64"""
    words: Mapping[str, Words]

    def __len__(self) -> int:
        return int(self.cells.shape[1])

    def __getitem__(self, name: str) -> Array:
        """A view of a column's cells."""
        return self.cells[indexOf(self.kinds, name)]  # type: ignore[no-any-return]

    def holds(self, name: str, *wanted: str | None) -> Array:
        """[row] Whether its text is one of `wanted`."""
        words = listed(self.words[name])
        return np.asarray(np.fromiter(map(set(wanted).__contains__, words), bool, len(words))[self[name]])

    def numbers(self, name: str) -> Array:
        """A decimal column, with NaN for null."""
        return np.where(self[name] == NULL, np.nan, self[name] / MILLION)

    def values(self, name: str) -> list[Any]:
        return _values(self.kinds[name], self[name].tolist(), self.words.get(name, ()))

    def dicts(self) -> list[dict[str, Any]]:
        if not len(self):
            return []
        words = map(self.words.get, self.kinds, repeat(()))
        columns = map(_values, self.kinds.values(), self.cells.tolist(), words)
        return [dict(zip(self.kinds, row, strict=True)) for row in zip(*columns, strict=True)]

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame({name: self._series(name) for name in self.kinds})

    def take(self, rows: Array) -> "EstimateBatch":
        """`rows` are positions, or a mask."""
        positions = rows.nonzero()[0] if rows.dtype == bool else rows
        taken = EstimateBatch(self.kinds, self.cells.take(positions, axis=1), words := dict(self.words))
        for name, known in self.words.items():
            if isinstance(known, pl.Series) and len(positions) < len(
                known
            ):  # or all would be encoded for a few
                words[name], taken[name][:] = known.gather(taken[name]), np.arange(len(positions))
        return taken

    def select(self, *names: str) -> "EstimateBatch":
        words = {name: self.words[name] for name in names if name in self.words}
        return EstimateBatch(
            {name: self.kinds[name] for name in names}, np.array([self[n] for n in names]), words
        )

    def _series(self, name: str) -> pl.Series:
        cells, kind = self[name], self.kinds[name]
        if kind == TEXT:
            return pl.Series(values=self.words[name], dtype=pl.String).gather(cells.astype(np.uint32))
        if kind == DECIMAL:
            return pl.Series(self.numbers(name), nan_to_null=True)
        if kind == MOMENT:
            return pl.Series(cells.copy()).scatter(np.flatnonzero(cells == NULL), None).cast(TIME)
        return pl.Series(cells.copy())


def _values(kind: int, cells: list[int], words: Words) -> list[Any]:
    if kind == TEXT:
        texts = listed(words)
        return [texts[cell] for cell in cells]
    if kind == DECIMAL:
        return [None if cell == NULL else cell / MILLION for cell in cells]
    return list(map(moment, cells)) if kind == MOMENT else cells


def listed(words: Words) -> Sequence[str | None]:
    return words.to_list() if isinstance(words, pl.Series) else words


def moment(cell: int) -> datetime | None:
    return None if cell == NULL else _EPOCH + cell * _MICROSECOND


def joined(batches: Sequence[EstimateBatch]) -> EstimateBatch:
    """One after another. There is at least one, and all that have rows have the columns of the last."""
    first, *others = [each for each in batches if len(each)] or batches[-1:]
    if not others:
        return first
    words = dict(first.words)
    whole = EstimateBatch(
        first.kinds, np.concatenate([each.cells for each in (first, *others)], axis=1), words
    )
    for name, known in first.words.items():
        if any(each.words[name] is not known for each in others):
            words[name] = _chained([each.words[name] for each in (first, *others)])
            start, count, codes = len(first), len(known), whole[name]
            for each in others:
                codes[start : start + len(each)] += count
                start, count = start + len(each), count + len(each.words[name])
    return whole


def _chained(parts: Sequence[Words]) -> Words:
    if any(isinstance(each, pl.Series) for each in parts):
        return pl.concat([pl.Series("", each, pl.String) for each in parts])
    return list(chain.from_iterable(parts))
