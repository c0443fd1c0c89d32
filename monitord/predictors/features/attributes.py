"""Attributes as features. A case keeps one number for each attribute, and all its features are read from that."""

from typing import Literal, Self

import numpy as np
import polars as pl
from pydantic import model_validator

from monitord.events.batch import SECOND
from monitord.events.column_spec import Columns
from monitord.events.values.times import parse_times
from monitord.hmm.filtering import UNKNOWN
from monitord.hmm.observations import Vocabulary
from monitord.parameters import Array, Floats, Part, require, require_shape
from monitord.predictors.features.feature import Feature

AttributeKind = Literal["number", "category", "date"]
_COMPACT_DATE = r"^((?:19|20)\d\d)(\d\d)(\d\d)(?:\.0)?$"


class Attribute(Part):
    """What training found out about one column."""

    kind: AttributeKind
    usual: float = 0.0
    """Stands in for a missing number, or for the seconds from a case's start to a missing date."""
    day_first: bool | None = None
    values: tuple[str, ...] = ()
    """Of a category, the commonest first."""
    flagged: int = 0
    """So many of them are common enough for a feature of their own."""
    statistics: dict[str, Floats] = {}  # noqa: RUF012 - pydantic copies defaults
    """[value] By name, how cases with that value differed from others. 0 is no difference."""
    sent_with: tuple[str, ...] | None = None
    """The activities whose events usually have it. None for all."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require(len(set(self.values)) == len(self.values), "an attribute lists a value twice")
        require(0 <= self.flagged <= len(self.values), "an attribute flags more values than it has")
        for statistic in self.statistics.values():
            require_shape("a statistic of an attribute", statistic, len(self.values))
        return self

    def features(self, source: str) -> list[Feature]:
        found = [Feature("known", source)]
        if self.kind != "category":
            found.append(Feature("value", source))
        if self.kind == "date":
            found.append(Feature("until", source))
        found += [Feature("is", source, value) for value in self.values[: self.flagged]]
        return found + [Feature("statistic", source, name) for name in self.statistics]


def read_dates(column: pl.Series, columns: Columns, day_first: bool | None) -> Array:
    """[row] Seconds since 1970, or NaN. `day_first` is the order that this column showed in training."""
    notation = columns.notation if day_first is None else columns.notation.replace(day_first=day_first)
    texts = column.cast(pl.String).str.replace(_COMPACT_DATE, "$1-$2-$3")
    given, seconds = texts.is_not_null().to_numpy(), np.full(len(texts), np.nan)
    if given.any():
        times = parse_times(texts.drop_nulls(), columns.timezone, notation).values
        seconds[given] = times.to_physical().to_numpy() / SECOND
    return seconds


def as_categories(column: pl.Series) -> pl.Series:
    """Numbers may be codes, such as those of resources."""
    return column.fill_nan(None).cast(pl.String) if column.dtype.is_float() else column


def as_text(column: pl.Series) -> pl.Series:
    """A whole number as it was written, without decimals."""
    return as_categories(column).str.strip_suffix(".0") if column.dtype.is_float() else column


class AttributeReader:
    """An `Attribute` at work."""

    def __init__(self, attribute: Attribute, columns: Columns) -> None:
        self.attribute, self._columns = attribute, columns
        self._vocabulary = Vocabulary(attribute.values)
        self._statistics = {name: np.append(each, 0) for name, each in attribute.statistics.items()}
        """[value + 1] `UNKNOWN` picks the last."""

    def read(self, column: pl.Series) -> Array:
        """[event] A number, a date in seconds, or a value's index or `UNKNOWN`. NaN where there is none."""
        match self.attribute.kind:
            case "number":
                return np.asarray(np.maximum(np.minimum(column.to_numpy(), 1e29), -1e29))
            case "date":
                return read_dates(column, self._columns, self.attribute.day_first)
        return self._vocabulary.codes(as_categories(column), missing=np.nan)

    def signal(self, column: pl.Series, began: Array) -> Array:
        """[event] What its case is to keep. A date is counted from the case's start, so that a float32 holds it."""
        values = self.read(column)
        return np.asarray(values - began / SECOND) if self.attribute.kind == "date" else values

    def value(self, feature: Feature, kept: Array, elapsed: Array) -> Array:
        """[row] A new value gives what a missing one does."""
        if self.attribute.kind != "category":
            if feature.kind == "known":
                return np.asarray(~np.isnan(kept))
            value = np.where(np.isnan(kept), np.float32(self.attribute.usual), kept)
            return value - elapsed if feature.kind == "until" else value
        if feature.kind == "known":
            return kept >= 0
        if feature.kind == "is":
            return np.asarray(kept == self.attribute.values.index(str(feature.symbol)))
        return np.asarray(self._statistics[str(feature.symbol)][_codes(kept)])

    def carried(self, old: "AttributeReader | None", kept: Array) -> Array | float:
        """What `old` has `kept` [row], as this one would keep it. A model of format 1 has only plain numbers."""
        if self.attribute.kind != (old.attribute.kind if old else "number"):
            return np.nan
        if not old or self.attribute.kind != "category":
            return kept
        renumbered = self._vocabulary.codes(pl.Series(old.attribute.values, dtype=pl.String))
        return np.append(renumbered, UNKNOWN)[_codes(kept)]


def _codes(kept: Array) -> Array:
    return np.asarray(np.fmax(kept, UNKNOWN).astype(np.int64))
