"""Local time, and the days on which a process is worked on."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import date
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from pydantic import Field, field_serializer, field_validator

from monitord.events.batch import SECOND, TIME
from monitord.events.cases import Cases
from monitord.kernels.compiled import kernel
from monitord.parameters import Array, Part, require
from monitord.units import DAY

if TYPE_CHECKING:
    from monitord.model import Model

_DAY, _DAYS_KNOWN = int(DAY), 130 * 365
_VARIES = _DAY * 2
"""No offset from UTC is so large."""


class Calendar(Part):
    """In the time zone of the model's columns. Without holidays, the read-out learns the week by itself."""

    holidays: tuple[date, ...] = ()
    working_days: tuple[bool, ...] = Field(default=(True,) * 7, min_length=7, max_length=7)
    """From Monday."""

    @field_validator("working_days")
    @classmethod
    def _some(cls, days: tuple[bool, ...]) -> tuple[bool, ...]:
        require(any(days), "no day is a working day")
        return days

    @field_serializer("holidays")
    def _as_text(self, holidays: tuple[date, ...]) -> list[str]:
        return [day.isoformat() for day in holidays]


class LocalTime:
    """A model's calendar and time zone at work."""

    def __init__(self, model: Model) -> None:
        self._timezone = model.columns.timezone
        self._holidays = np.unique(np.array(model.calendar.holidays, "datetime64[D]").astype(np.int64))
        self._working = np.array(model.calendar.working_days)

    def local_seconds(self, times: Array) -> Array:
        """Since 1970 began on the local wall clock, from microseconds."""
        seconds = times // SECOND
        if self._timezone == "UTC":
            return np.asarray(seconds)
        offsets = _daily_offsets(self._timezone).take(seconds // _DAY, mode="clip")
        return (
            _converted(times, self._timezone) if np.count_nonzero(offsets == _VARIES) else seconds + offsets
        )

    def days_off(self, local_seconds: Array, first: int, last: int) -> Array:
        """How many of the days from `first` to `last` days after today are not worked."""
        return _days_off(self._working, self._holidays, local_seconds, first, last)

    def past_holidays(self, times: Array, waits: Array) -> Array:
        """`waits` in seconds from `times`, longer by the holidays that they reach."""
        if not len(self._holidays):
            return waits
        holidays, now = self._holidays, self.local_seconds(times)
        before, longer = holidays.searchsorted(now // _DAY), waits
        for _ in range(len(holidays)):
            reached = holidays.searchsorted((now + longer) / DAY, side="right") - before
            if np.array_equal(waits + reached * DAY, longer):
                break
            longer = waits + reached * DAY
        return longer


def _converted(times: Array, timezone: str) -> Array:
    local = pl.Series(times.copy()).cast(TIME).dt.convert_time_zone(timezone)
    return np.asarray(local.dt.replace_time_zone(None).to_physical().to_numpy() // SECOND)


@cache
def _daily_offsets(timezone: str) -> Array:
    """[day since 1970] The seconds ahead of UTC, since polars takes long over a few times.

    They are `_VARIES` on a day that changes them, and on the first and last, which stand for all beyond.
    """
    midnights = np.arange(_DAYS_KNOWN + 1) * _DAY
    offsets = _converted(midnights * SECOND, timezone) - midnights
    steady = np.where(offsets[:-1] == offsets[1:], offsets[1:], _VARIES)
    steady[[0, -1]] = _VARIES
    return steady


@kernel
def _days_off(working: Array, holidays: Array, local_seconds: Array, first: int, last: int) -> Array:
    counts = np.zeros(len(local_seconds), np.int64)
    for row, seconds in enumerate(local_seconds):
        today = seconds // _DAY
        if row and today == local_seconds[row - 1] // _DAY:
            counts[row] = counts[row - 1]
            continue
        for day in range(today + first, today + last + 1):
            is_off = not working[(day + 3) % 7]  # 1970 began on a Thursday
            for holiday in holidays:
                is_off |= holiday == day
            counts[row] += is_off
    return counts


def fit_calendar(cases: Cases, holidays: Iterable[date]) -> Calendar:
    """A weekday is a working day if it has at least a third of the busiest one's events."""
    if not cases.is_dated:
        return Calendar()
    weekdays = cases.events["time"].dt.convert_time_zone(cases.columns.timezone).dt.weekday().to_numpy()
    counts = np.bincount(weekdays - 1, minlength=7)
    return Calendar(
        holidays=tuple(sorted(set(holidays))), working_days=tuple((3 * counts >= counts.max()).tolist())
    )
