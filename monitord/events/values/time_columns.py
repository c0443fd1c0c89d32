"""What a whole column of times settles that one value cannot."""

import re

import polars as pl

from monitord.errors import InputError
from monitord.events.batch import SECOND
from monitord.events.notation import TimeUnit
from monitord.events.values.numbers import parse_numbers, settle_commas

_DAY_NUMBER_OF_1970 = 25_569
_LIKELY_DAY_NUMBERS = (32_874, 54_789)
"""The years 1990 to 2049."""


def settle_column(times: pl.Series, unit: TimeUnit | None) -> tuple[pl.Series, str | None]:
    """Text in which each value can be read on its own, and what the user should be told about it."""
    first = next(iter(times.drop_nulls().head(1)), "").strip()
    if unit is None and re.fullmatch(r"(19|20)\d{6}", first):
        dates = times.str.to_date("%Y%m%d", strict=False)
        if dates.null_count() == times.null_count():
            return dates.cast(pl.String), None
    if re.fullmatch(r"-?\d+(,\d+)?", first) and times.str.contains(",", literal=True).any():
        times = parse_numbers(settle_commas(times))[0].cast(pl.String).fill_null(times)
    numbers = times.cast(pl.Float64, strict=False)
    if unit == "seconds" or not numbers.count():
        return times, None
    if unit == "spreadsheet":
        return _wall_clocks(numbers).fill_null(times), None

    example = times.filter(numbers.is_not_null())[0]
    if numbers.is_between(*_LIKELY_DAY_NUMBERS).all():
        beside_dates = times.str.contains(r"\d[-/:]\w").any()
        if beside_dates or (numbers % 1 != 0).any():
            raise InputError(
                f"{times.name!r} holds numbers such as {example}, which look like a spreadsheet's days; "
                "pass --time-unit spreadsheet, or --time-unit seconds"
            )
    if not (numbers.abs() < 1e8).all():
        return times, None
    return times, (
        f"{times.name!r} holds plain numbers such as {example}, which are read as seconds; "
        "--time-unit spreadsheet reads them as day numbers"
    )


def _wall_clocks(days: pl.Series) -> pl.Series:
    """To the millisecond, as spreadsheets count. Null outside their calendar, as for seconds since 1970."""
    millis = ((pl.first() - _DAY_NUMBER_OF_1970) * 86_400_000).round().cast(pl.Int64, strict=False)
    valid = pl.first().is_between(1, 2_958_465)
    clocks = (pl.when(valid).then(millis) * (SECOND // 1000)).cast(pl.Datetime("us")).cast(pl.String)
    return days.to_frame().select(clocks).to_series()
