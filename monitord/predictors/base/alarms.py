"""Alarms are for deadlines. Unlike a timer's silence, their time runs from the date of the case's latest event.

Each is a number of seconds in the state `alarms`: infinite while it is not set, and negative once it has rung.
"""

from typing import Any

import numpy as np

from monitord.events.batch import SECOND
from monitord.kernels.compiled import kernel
from monitord.parameters import Array
from monitord.predictors.base.snapshots import ALARM, CLOSED, Snapshots

AT_ONCE = 1 / SECOND
_SETTLE = 3.0
"""Seconds for which a case that arrives behind the watermark may send its further events, before an alarm rings."""
_LONGEST = 1e12


@kernel
def alarm_time(record: Any, wait: float) -> int:
    """It rings when the watermark passes this."""
    dated = record.latest + round(min(wait, _LONGEST) * SECOND)
    return int(max(dated, record.heard + round(min(wait, _SETTLE) * SECOND)))


@kernel
def rings_between(last: Any, record: Any, wait: float) -> bool:
    """Whether an alarm of the row `last` rings before the next event of its case, whose row is `record`."""
    if wait < 0 or last.status == CLOSED or wait >= _LONGEST:
        return wait < 0
    believed = record.heard >= record.latest  # a leap into the future proves nothing
    by_own_dates = believed and last.latest + round(wait * SECOND) < record.time
    return bool(by_own_dates or alarm_time(last, wait) < record.heard)


def ringing(cases: Snapshots, alarms: Array) -> Array:
    """[row, alarm] Whether it is what gave the row's record."""
    return np.asarray((cases["timer"] == ALARM)[:, None] & (np.abs(alarms) == cases["waited"][:, None]))


def stay_open(cases: Snapshots, rows: Array, seconds: Array) -> None:
    """Silence does not close `rows` until `seconds` [row] after their latest events."""
    ahead = np.maximum(cases["latest"][rows] - cases["heard"][rows], 0) / SECOND
    cases["close_after"][rows] = np.maximum(cases["close_after"][rows], seconds + ahead + 1e-3)
