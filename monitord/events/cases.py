"""A log arranged for learning: whole cases, one after another."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from monitord.events.batch import SECOND, Batch
from monitord.events.column_spec import Columns
from monitord.parameters import Array

STRAY_DATES = 9
"""So many of the latest events may be misdated, and say nothing of where a log ends."""
FIRST_DATE = 1e8
"""Seconds since 1970. Smaller times are counts, such as cycles."""


@dataclass(frozen=True)
class Cases:
    columns: Columns
    events: Batch
    """Grouped by case, with the cases in order of start."""
    bounds: Array
    """[case + 1] Case c is `events[bounds[c]:bounds[c + 1]]`."""
    ended: Array
    """[case] False where the log stops before the case does."""
    doubt: Array | None = None
    """[case] The chance that `ended` is wrong, where it was inferred."""

    @classmethod
    def of(cls, events: Batch, columns: Columns) -> Self:
        """Groups events that are in time order. Cases that begin together go by name, whatever the source's order."""
        if "time" in events.columns:
            moment = pl.col(
                "time"
            ).rle_id()  # Simulated runs each have a clock of their own, and keep their order.
            events = events.sort(moment, pl.col("case").str.len_bytes(), "case", maintain_order=True)
        first_row = (
            events.with_row_index().select(pl.col("index").first().over("case")).to_series().to_numpy()
        )
        order = np.argsort(first_row, kind="stable")
        bounds = np.append(np.flatnonzero(np.diff(first_row[order].astype(np.int64), prepend=-1)), len(order))
        # One case alone is a stream: the log stops, and the stream does not.
        ends = len(bounds) > 2 and not columns.endless
        return cls(columns, events[order], bounds, np.full(len(bounds) - 1, ends))

    def __len__(self) -> int:
        return len(self.ended)

    def select(self, chosen: Array) -> Self:
        """The cases where the mask `chosen` is true."""
        bounds = np.append(0, np.cumsum(self.lengths[chosen]))
        doubt = None if self.doubt is None else self.doubt[chosen]
        return type(self)(
            self.columns, self.events.filter(chosen[self.case]), bounds, self.ended[chosen], doubt
        )

    @property
    def open_chance(self) -> Array:
        """[case] Of going on after the log ends."""
        return np.asarray(np.abs(~self.ended - (0.0 if self.doubt is None else self.doubt)))

    @cached_property
    def lengths(self) -> Array:
        return np.diff(self.bounds)

    @cached_property
    def case(self) -> Array:
        """[event] The number of its case."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def is_last(self) -> Array:
        """[event]"""
        return np.diff(self.case, append=-1).astype(bool)

    @cached_property
    def seconds(self) -> Array:
        """[event] Since 1970. Only for logs with times."""
        return np.asarray(self.events["time"].to_physical().to_numpy() / SECOND)

    @cached_property
    def gaps(self) -> Array:
        """[event] Seconds to its case's next event; 0 at the last."""
        return np.where(self.is_last, 0, np.diff(self.seconds, append=0))

    @property
    def is_dated(self) -> bool:
        """False for no times, and for counts such as cycles, whose hour and weekday mean nothing."""
        return self.columns.time is not None and bool(self.seconds.max() > FIRST_DATE)

    @cached_property
    def elapsed(self) -> Array:
        """[event] Seconds since its case began. A simulation states them in the column `elapsed`."""
        if "elapsed" in self.events.columns:
            return self.events["elapsed"].to_numpy()
        return np.asarray(self.seconds - self.seconds[self.bounds[:-1]][self.case])

    @property
    def lead(self) -> Array:
        """[case] Seconds that it ran before its first event."""
        return np.asarray(self.elapsed[self.bounds[:-1]])

    @cached_property
    def remaining(self) -> Array:
        """[event] Seconds to its case's end, or the column `remaining`. NaN at the end, and where it is not known."""
        if "remaining" in self.events.columns and not self.columns.endless:
            return self.events["remaining"].to_numpy()
        left = self.seconds[self.bounds[1:] - 1][self.case] - self.seconds
        return np.where(self.ended[self.case] & ~self.is_last, left, np.nan)

    @cached_property
    def activities(self) -> tuple[str, ...]:
        """The distinct activities, sorted. Only for activity logs."""
        return tuple(self.events["activity"].unique().sort())

    @cached_property
    def symbols(self) -> Array:
        """[event] Index into `activities`."""
        return (
            self.events["activity"].cast(pl.Enum(self.activities)).to_physical().to_numpy().astype(np.int64)
        )

    def silence_after(self, events: Array) -> Array:
        """Seconds from each of `events` to the log's end, which a few dates far beyond all others do not move."""
        seconds, strays = np.sort(self.seconds), min(STRAY_DATES, len(self.seconds) // 100)
        first, last = seconds[strays], seconds[-1 - strays]
        return np.asarray(seconds[seconds <= 2 * last - first][-1] - self.seconds[events]).clip(min=0)
