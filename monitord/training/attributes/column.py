"""A column as numbers, whatever it holds."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from monitord.events.cases import Cases
from monitord.events.values.time_columns import shown_day_first
from monitord.parameters import Array
from monitord.predictors.features.attributes import AttributeKind, read_dates
from monitord.units import DAY

_BINS = 16
_TRIED_AS_DATES = 50
_DATE = re.compile(r"\d[-/.]\d+[-/. ]\d|[a-zA-Z]{3}.*\d{4}")
_NEAR = 3650 * DAY
"""Numbers are dates only if, read as such, they lie this near their events."""
_SMALLEST_DATE = 19_000_101


@dataclass(frozen=True)
class Column:
    cases: Cases
    name: str
    kind: AttributeKind
    given: Array
    """[event] The number, the date in seconds or the text's hash. NaN where the event has none."""
    day_first: bool | None = None

    @classmethod
    def of(cls, cases: Cases, name: str, values: pl.Series) -> Self:
        """`values` [event] are as in a batch."""
        if cases.is_dated and _may_be_dates(values):
            day_first = shown_day_first(values.cast(pl.String))
            if _are_dates(cases, values, day_first):
                dates = read_dates(values, cases.columns, day_first)
                return cls(cases, name, "date", dates, day_first)
        if values.dtype.is_float():
            return cls(cases, name, "number", values.to_numpy().clip(-1e29, 1e29))
        hashes = values.hash().to_numpy() >> 12  # as many bits as a float holds
        return cls(cases, name, "category", np.where(values.is_null().to_numpy(), np.nan, hashes))

    @property
    def words(self) -> str:
        """Its name in lower case, with single spaces."""
        return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", self.name)).lower()

    @cached_property
    def present(self) -> Array:
        """[event]"""
        return np.asarray(~np.isnan(self.given))

    @cached_property
    def source(self) -> Array:
        """[event] The latest of its case to have a value, or else its case's first."""
        events = np.arange(len(self.given))
        return np.maximum.accumulate(np.where(self.present, events, self.cases.bounds[self.cases.case]))

    @cached_property
    def held(self) -> Array:
        """[event] The last value so far."""
        return np.asarray(self.given[self.source])

    @cached_property
    def amounts(self) -> Array:
        """[event] `held`, with a date as the seconds from its case's start."""
        if self.kind != "date":
            return self.held
        return np.asarray(self.held - self.cases.seconds + self.cases.elapsed)

    @cached_property
    def is_whole(self) -> bool:
        return self.kind == "number" and bool((self.given[self.present] % 1 == 0).all())

    @cached_property
    def changes(self) -> Array:
        """[event] Whether it gives its case a value that the case did not have just before."""
        is_first = np.roll(self.cases.is_last, 1)
        return np.asarray(self.present & (is_first | (self.held != np.roll(self.held, 1))))

    @cached_property
    def is_of_cases(self) -> bool:
        """Whether nearly all cases keep the first value that they get."""
        changes = np.bincount(self.cases.case[self.changes])
        return bool((changes > 1).sum() <= 0.05 * (changes > 0).sum())

    def groups(self) -> Array:
        """[event] Its category, or the range in which its number lies."""
        if self.kind == "category":
            return numbered(self.held)
        return binned(
            self.held - self.cases.seconds if self.kind == "date" and not self.is_of_cases else self.amounts
        )

    def readings(self) -> list[Self]:
        """Whole numbers may be codes, whose order means nothing."""
        may_be_codes = self.is_whole and len(np.unique(self.given[self.changes])) > _BINS
        return [self, replace(self, kind="category")] if may_be_codes else [self]


def numbered(values: Array) -> Array:
    """Equal values get the same number from 0, and so do all NaNs."""
    return np.unique(values, return_inverse=True)[1]


def binned(values: Array, bins: int = _BINS) -> Array:
    """Numbers in ranges of about equal shares. NaN has a bin of its own, and so has each of a few distinct values."""
    known = np.sort(values[~np.isnan(values)])
    edges = known[np.diff(known, append=np.inf) > 0]
    if len(edges) > bins:
        edges = np.unique(known[np.linspace(0, len(known) - 1, bins + 1).astype(int)[1:]])
    return np.searchsorted(edges, values)


def _may_be_dates(values: pl.Series) -> bool:
    first = values.drop_nulls().head(5).to_list()
    if values.dtype.is_float():
        return bool(first) and all(each >= _SMALLEST_DATE for each in first)
    return any(_DATE.search(each) for each in first)


def _are_dates(cases: Cases, values: pl.Series, day_first: bool | None) -> bool:
    rows = np.flatnonzero(values.is_not_null().to_numpy())
    rows = rows[:: len(rows) // _TRIED_AS_DATES + 1]
    apart = np.abs(read_dates(values.gather(rows), cases.columns, day_first) - cases.seconds[rows])
    return bool((apart < (_NEAR if values.dtype.is_float() else np.inf)).mean() >= 0.9)
