"""Words and numbers that stand for no value."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import polars as pl

from monitord.events.values.column import Column
from monitord.events.values.numbers import parse_numbers

_SENTINELS = (
    -999, -999.25, -999.9, -999.99, -9999, -9999.9, -9999.99, -99999, -999999, -32767, -32768, -2147483648,
    999.9, 9999, 9999.9, 99999, 999999, 32767, 65535, 2147483647, 4294967295, 9.9e37, -9.9e37,
)  # fmt: skip
"""What loggers and archives commonly write for no reading."""
_FAR = 3
"""A sentinel lies this many times the range of the other values away from them."""


class Missing:
    """What `--missing` names. A word holds in any column, and a number only among measurements."""

    def __init__(self, given: Sequence[str]) -> None:
        self._texts = [text.strip() for text in given]
        numbers = parse_numbers(pl.Series(values=self._texts, dtype=pl.String))[0]
        self._numbers = numbers.drop_nulls().to_list()
        self._words = [text for text, number in zip(self._texts, numbers, strict=True) if number is None]

    def without_words(self, values: pl.Series) -> pl.Series:
        return _without(values, self._words)

    def without_texts(self, values: pl.Series) -> pl.Series:
        return _without(values, self._texts)

    def without_numbers(self, numbers: pl.Series) -> pl.Series:
        """However they were spelt."""
        return numbers.set(numbers.is_in(self._numbers).fill_null(False), None) if self._numbers else numbers


@lru_cache(maxsize=64)
def missing_of(given: tuple[str, ...] | None) -> Missing | None:
    return Missing(given) if given else None


def _without(values: pl.Series, texts: list[str]) -> pl.Series:
    if not texts or values.dtype != pl.String:
        return values
    return values.set(values.str.strip_chars().is_in(texts).fill_null(False), None)


def sentinels_among(numbers: Column) -> list[str]:
    """The usual stand-ins for no reading that lie far from all other values."""
    values = numbers.map(_telling).whole().to_numpy()
    if not len(values) or not (values.min() in _SENTINELS or values.max() in _SENTINELS):
        return []
    if (usual := np.isin(values, _SENTINELS)).all():
        return []
    low, high = values[~usual].min(), values[~usual].max()
    margin = _FAR * (high - low)
    floor = 0 if low >= 0 else low - margin
    return [f"{each:.12g}" for each in np.unique(values[usual]) if not floor <= each <= high + margin]


def _telling(numbers: pl.Series) -> pl.Series:
    """The sentinels among them, and the least and greatest of the others."""
    values = numbers.drop_nulls().drop_nans().to_numpy()
    usual = np.isin(values, _SENTINELS)
    others = values[~usual]
    return pl.Series(np.append(np.unique(values[usual]), [others.min(), others.max()] if len(others) else []))
