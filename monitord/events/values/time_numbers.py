"""Times that are plain numbers."""

import numpy as np
import polars as pl

from monitord.events.batch import SECOND
from monitord.events.notation import Notation, TimeUnit

YEAR_1, YEAR_10000 = (int(np.datetime64(year, "us").astype(np.int64)) for year in ("0001", "10000"))
_MICROS: dict[TimeUnit | None, float] = {
    "nanoseconds": 1e-3,
    "microseconds": 1,
    "milliseconds": 1e3,
    "minutes": 60 * SECOND,
    "hours": 3600 * SECOND,
}
_DAY_NUMBER_OF_1970: dict[TimeUnit | None, int] = {"days": 0, "spreadsheet": 25_569}
_LAST_DAY_NUMBER = 2_958_465
_WRITTEN_OUT = np.array([19e10, 21e10, 19e12, 21e12, 19e15, 21e15])
"""Three ranges. 202403311405, 20240331140500 and 20240331140500123 are dates, and lie in neither 1976 nor 2611."""


def counts_days(unit: TimeUnit | None) -> bool:
    return unit in _DAY_NUMBER_OF_1970


def with_points(texts: pl.Series, notation: Notation) -> pl.Series:
    """Numbers without their decimal comma. 1,234 keeps it, unless the notation says what it means."""
    if notation.decimal == "point" or not texts.str.contains(",", literal=True).any():
        return texts
    pointed = texts.str.replace(r"^(-?[0-9]+),([0-9]+)$", "$1.$2")
    if notation.decimal == "comma":
        return pointed
    return texts.zip_with(texts.str.contains(r"^-?[1-9][0-9]{0,2},[0-9]{3}$"), pointed)


def read_instants(texts: pl.Series, unit: TimeUnit | None) -> pl.Series:
    """Microseconds since 1970. A number too large for seconds has the unit that puts it between 1973 and 5138."""
    number = texts.cast(pl.Float64, strict=False).to_numpy()
    size = np.abs(number)
    scale = _MICROS.get(unit) or np.where(size < 1e11, SECOND, np.where(size < 1e14, 1e3, 1))
    with np.errstate(all="ignore"):
        micros = np.rint(number * scale)
    nanos = np.isfinite(size) & (unit == "nanoseconds" if unit in _MICROS else size >= 1e17)
    micros[nanos] = number[nanos] // 1000
    if unit not in _MICROS:
        micros[_WRITTEN_OUT.searchsorted(number, "right") & 1 == 1] = np.nan
    for row in (number == 0).nonzero()[0].tolist():
        if texts[row].startswith("00000000"):  # a zero date
            micros[row] = np.nan
    # A whole second below, as a float would round one microsecond back into range.
    times = pl.Series(micros.clip(YEAR_1 - SECOND, YEAR_10000)).cast(pl.Int64, strict=False)
    if nanos.any():  # a float has too few digits for these
        exact = texts.cast(pl.Int64, strict=False) // 1000
        times = exact.zip_with(pl.Series(nanos) & exact.is_not_null(), times)
    return times


def read_days(texts: pl.Series, unit: TimeUnit | None) -> pl.Series:
    """Microseconds on the wall clock, to the millisecond. Null beyond the calendar, as for seconds since 1970."""
    days = texts.cast(pl.Float64, strict=False)
    millis = ((days - _DAY_NUMBER_OF_1970[unit]) * 86_400_000).round().cast(pl.Int64, strict=False)
    return millis.set((days.abs() > _LAST_DAY_NUMBER).fill_null(False), None) * 1000
