"""Sensors' readings. One that cannot be read is missing, since the event is worth having without it."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np
import polars as pl

from monitord.events.values.numbers import parse_numbers
from monitord.parameters import Array

UNAVAILABLE = "unavailable"
_NO_READING = [UNAVAILABLE, "nan"]
"""What gateways send in place of any reading, even one that is text."""
_NO_NUMBER = [*_NO_READING, "unknown", "bad", "error"]
_MOST_CODES, _STRAY_SHARE = 10, 0.01


def by_sensor(
    names: pl.Series, values: pl.Series, sensors: tuple[str, ...]
) -> Iterator[tuple[str, pl.Series]]:
    """From long form: each sensor with the `values` that are its own, and nulls in the other rows."""
    codes = sensor_codes(names, sensors)
    return zip(sensors, split(values, (codes == code for code in range(len(sensors)))), strict=True)


def sensor_codes(names: pl.Series, sensors: tuple[str, ...]) -> Array:
    """[row] The place of its name among `sensors`, or NaN."""
    return names.cast(_enum(sensors), strict=False).to_physical().to_numpy()


@lru_cache(maxsize=64)
def _enum(sensors: tuple[str, ...]) -> pl.Enum:
    return pl.Enum(sensors)


def split(values: pl.Series, masks: Iterable[Array]) -> Iterator[pl.Series]:
    """For each mask [row], `values` where it is set and nulls elsewhere."""
    # `values.clear` takes ten times as long.
    blank = pl.Series([None], dtype=values.dtype).new_from_index(0, len(values))
    return (values.zip_with(pl.Series(mask), blank) if np.count_nonzero(mask) else blank for mask in masks)


def are_numbers(texts: pl.Series) -> bool:
    """Whether they are measurements with some words in between, and not codes such as 1, 2 and `off`."""
    numbers, problems = parse_numbers(texts)
    words = texts.gather(pl.Series(values=list(problems), dtype=pl.Int64))
    if words.is_empty() or not numbers.count():
        return words.is_empty()
    words = words.filter(~words.str.strip_chars().str.to_lowercase().is_in(_NO_NUMBER))
    most_codes = 0 if (numbers % 1 != 0).any() else _MOST_CODES  # codes are whole numbers
    is_measured = numbers.drop_nulls().n_unique() > max(most_codes, words.n_unique())
    return is_measured or len(words) <= _STRAY_SHARE * texts.count()


def without_placeholders(texts: pl.Series) -> pl.Series:
    is_placeholder = texts.str.to_lowercase().is_in(_NO_READING).fill_null(False)
    return texts.set(is_placeholder, None) if is_placeholder.any() else texts
