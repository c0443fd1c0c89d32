"""What is kept of a machine and of each of its sensors, and the model in the form that the kernels read."""

from typing import NamedTuple

import numpy as np

from monitord.parameters import Array
from monitord.predictors.health.parameters import CHARTS, Normal

SOUND, MISSING, FROZEN, UNEXPECTED, OUT_OF_RANGE = range(5)
"""A sensor's condition."""
SENSOR = np.dtype(
    [
        ("signals", "f4", CHARTS),
        ("last", "f4"),  # reading, or NaN
        ("expected", "f4"),  # in its place
        ("baseline", "f4"),  # its mode's mean, as far as the sensor has followed it
        ("mode", "f4"),  # that mode
        ("level", "f4"),  # what this machine adds to the baseline
        ("readings", "f4"),  # so far, until it has settled
        ("age", "f4"),  # seconds since the last
        ("steps", "f4"),  # its usual gaps between the last two, or NaN if this event has no reading of it
        ("run", "f4"),  # of equal readings, as a share of the longest
        ("sound", "f4"),  # whether it can be judged with the others
        ("deferred", "f4"),  # whether its last reading may be the first sign of another mode
        ("blame", "f4"),  # readings for which it stays a suspect; below 0, those since it was one
        ("hold", "f4"),  # what `blame` is set to
        ("oddness", "f4"),  # orders the suspects
        ("condition", "f4"),
        ("announced", "f4"),  # the condition for which a deviation was raised
        ("announced_ago", "f4"),  # events
    ]
)
MACHINE = np.dtype(
    [
        ("mode", "f4"),
        ("stay", "f4"),  # seconds in it
        ("scores", "f4", CHARTS),  # as `standardised`
        ("score", "f4"),  # the highest, as a share of its limit
        ("announced", "f4"),  # whether an overstay was
    ]
)
SETTLED, JUDGED = 200, 30
"""Readings over which a new machine finds its levels, and from which it is judged by them."""
GROSS = 3.0
"""A reading is out of range so many times the width of its range beyond that."""


class Watch(NamedTuple):
    """Most fields are those of `Normal`, its `Modes` and its `Sensors`."""

    of_state: Array
    mean: Array
    spread: Array
    precision: Array
    longest_stay: Array
    longest_run: Array
    pace: Array
    response: Array
    lingering: Array
    wandering: Array
    reach: Array
    longest_gap: Array
    limits: Array
    calm: float
    pause: float
    lowest: Array
    highest: Array
    """[sensor] Of the readings that are in range."""
    recent: float
    """Seconds within which a reading still tells of the mode."""
    vagueness: Array
    """[mode, sensor] The log of its spread over the least in any mode."""
    extremes: Array
    """[2, sensor] Its lowest and highest mean."""

    @classmethod
    def of(cls, normal: Normal) -> "Watch":
        modes, each = normal.modes, normal.sensors
        margin = np.maximum(GROSS * (each.high - each.low), np.abs(each.high + each.low) / 4)
        return cls(
            **{name: value for name, value in (*modes, *each, *normal) if name in cls._fields},
            lowest=each.low - margin,
            highest=np.where(each.counts_up, np.inf, each.high + margin),
            recent=1.5 * each.pace.min(),
            vagueness=np.log(modes.spread / modes.spread.min(axis=0)),
            extremes=np.array([modes.mean.min(axis=0), modes.mean.max(axis=0)]),
        )


def unread(levels: Array) -> Array:
    """[case, sensor] Before any reading. Those whose `levels` are NaN have yet to settle."""
    sensors = np.zeros(levels.shape, SENSOR)
    sensors["last"], sensors["level"] = np.nan, np.nan_to_num(levels)
    sensors["readings"] = np.where(np.isnan(levels), 0, SETTLED)
    return sensors
