"""Time that passes only in business hours. Like all times, it is in microseconds."""

from functools import lru_cache

import numpy as np
import polars as pl

from monitord.events.batch import SECOND
from monitord.parameters import Array
from monitord.predictors.base.hours import Hours
from monitord.units import DAY

_MONDAYS = np.arange("1969-12-29", "2200-01-01", 7, dtype="datetime64[D]")
"""No business time passes before or after these weeks."""


class BusinessTime:
    def __init__(self, hours: Hours) -> None:
        spans = (np.array(hours.spans) * SECOND).astype("timedelta64[us]")
        local = (_MONDAYS[:, None, None] + spans).reshape(-1, 2)
        local = local[
            ~np.isin(local[:, 0].astype("datetime64[D]"), np.array(hours.holidays, "datetime64[D]"))
        ]
        self._opens, closes = (_universal(each, hours.timezone) for each in local.T)
        self._lengths = (closes - self._opens).clip(min=0)
        self._before = self._lengths.cumsum() - self._lengths

    def of(self, times: Array) -> Array:
        span = (np.searchsorted(self._opens, times, side="right") - 1).clip(min=0)
        return np.asarray(self._before[span] + (times - self._opens[span]).clip(0, self._lengths[span]))

    def reached(self, business: Array) -> Array:
        """The first moments at which so much has passed: a day's closing, rather than the next day's opening."""
        span = (np.searchsorted(self._before, business) - 1).clip(min=0)
        return np.asarray(self._opens[span] + business - self._before[span])


def business_time(hours: Hours) -> BusinessTime:
    """Partitions share one."""
    return _built(hours.model_dump_json())


@lru_cache(maxsize=32)
def _built(hours: str) -> BusinessTime:
    return BusinessTime(Hours.model_validate_json(hours))


def _universal(local: Array, timezone: str) -> Array:
    """A time that the change to summer time skips goes by the offset of the day before."""

    def offsets(times: Array) -> pl.Series:
        zoned = pl.Series(times).dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null")
        return zoned.dt.base_utc_offset() + zoned.dt.dst_offset()

    offset = offsets(local.copy()).fill_null(offsets(local - np.timedelta64(int(DAY), "s")))
    return np.asarray((local - offset.fill_null(strategy="forward").to_numpy()).astype(np.int64))
