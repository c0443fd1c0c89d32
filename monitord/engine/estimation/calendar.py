"""Local time, and the days on which nobody works."""

import numpy as np
import polars as pl

from monitord.events.batch import SECOND, TIME
from monitord.model import Array, Model
from monitord.units import DAY

_DAY = int(DAY)


class Calendar:
    def __init__(self, model: Model) -> None:
        self._timezone = model.columns.timezone
        self._holidays = np.array(model.calendar.holidays, "datetime64[D]")
        self._working = np.busdaycalendar(list(model.calendar.working_days), self._holidays)

    def local_seconds(self, times: Array) -> Array:
        """Since 1970 began on the local wall clock, from microseconds."""
        if self._timezone != "UTC":
            local = pl.Series(times.copy()).cast(TIME).dt.convert_time_zone(self._timezone)
            times = local.dt.replace_time_zone(None).to_physical().to_numpy()
        return np.asarray(times // SECOND)

    def days_off(self, local_seconds: Array, first: int, last: int) -> Array:
        """How many of the days from `first` to `last` days after today are not worked."""
        days, each = np.unique(local_seconds // _DAY, return_inverse=True)
        today = days.astype("datetime64[D]")
        return np.asarray(
            last - first + 1 - np.busday_count(today + first, today + last + 1, busdaycal=self._working)
        )[each]

    def past_holidays(self, times: Array, waits: Array) -> Array:
        """`waits` in seconds from `times`, longer by the holidays that they reach."""
        if not len(self._holidays):
            return waits
        holidays, now = np.unique(self._holidays.astype(np.int64)), self.local_seconds(times)
        before, longer = np.searchsorted(holidays, now // _DAY), waits
        for _ in range(len(holidays)):
            reached = np.searchsorted(holidays, (now + longer) / DAY, side="right") - before
            if np.array_equal(waits + reached * DAY, longer):
                break
            longer = waits + reached * DAY
        return longer
