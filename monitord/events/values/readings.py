"""Sensors' readings. One that cannot be read is missing, since the event is worth having without it."""

from collections.abc import Iterator

import polars as pl

from monitord.events.values.numbers import parse_numbers

UNAVAILABLE = "unavailable"
_NO_READING = [UNAVAILABLE, "nan"]
"""What gateways send in place of any reading, even one that is text."""
_NO_NUMBER = [*_NO_READING, "unknown", "bad", "error"]
_MOST_CODES, _STRAY_SHARE = 10, 0.01


def by_sensor(
    names: pl.Series, values: pl.Series, sensors: tuple[str, ...]
) -> Iterator[tuple[str, pl.Series]]:
    """From long form: each sensor with the `values` that are its own, and nulls in the other rows."""
    codes = names.cast(pl.Enum(sensors), strict=False).to_physical().to_numpy()
    blank = values.clear(len(values))
    for code, sensor in enumerate(sensors):
        yield sensor, values.zip_with(pl.Series(codes == code), blank)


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
