"""What each open case would be told now, kept beside the table so that counts and sorts need not work it out.

It is never stored, and no record depends on it.
"""

from typing import Any

import numpy as np

from monitord.events.batch import SECOND
from monitord.kernels.compiled import kernel
from monitord.model import Array
from monitord.predictors.base.snapshots import OPEN, STALLED

_ENTRY = np.dtype(
    [
        ("event", "i8"),  # 1 more than the serial of the case's last event, or 0 for no entry
        ("waited", "f8"),  # the seconds of silence at which the rest was true
        ("span", "f4"),  # seconds over which the rest may change markedly
        ("left", "f4"),  # the median
        ("finished", "f4"),
        ("at_risk", "u4"),  # a bit for each deadline
        ("overdue", "u4"),
        ("intention", "i4"),
    ],
    align=True,
)
_TOLERANCE, _LARGE = 0.05, 100_000
"""An entry serves for this share of its span in a table of so many rows, and for less in a smaller one."""


class PresentCache:
    def __init__(self, timed: bool, ends: bool) -> None:
        """`timed`: silence tells the model something. `ends`: its cases can finish."""
        self._entries, self._timed, self._ends = np.zeros(0, _ENTRY), timed, ends

    def entries(self, records: Array) -> Array:
        """[row] One that has not been refreshed since its case's last event is as of that event."""
        if len(records) > len(self._entries):
            grown = np.zeros(2 * len(records), _ENTRY)
            grown[: len(self._entries)] = self._entries
            self._entries = grown
        _follow_events(self._entries, records, self._ends)
        return self._entries[: len(records)]

    def stale(self, records: Array, now: int) -> Array:
        """The open rows whose silence has outgrown their entries."""
        tolerance = _TOLERANCE * min(len(records) / _LARGE, 1) if self._timed else np.inf
        return _stale(self.entries(records), records, now, tolerance)

    def store(self, rows: Array, advanced: Array) -> None:
        """`advanced` holds the records of `rows` as of now. `entries` must have seen those rows."""
        _store(self._entries, rows, advanced, self._ends)

    def clear(self) -> None:
        self._entries["event"] = 0


@kernel
def is_open(record: Any) -> bool:
    return bool(record.status == OPEN or record.status == STALLED)


@kernel
def seconds_left(entry: Any, record: Any, now: int) -> float:
    """The median end stays where it is between refreshes. NaN if the model cannot tell."""
    left = np.float64(entry.left) - (_silence(record, now) - entry.waited)
    return 0.0 if left < 0 else left


@kernel
def _silence(record: Any, now: int) -> float:
    return float((max(now, record.latest) - record.latest) / SECOND)


@kernel
def _fill(entry: Any, record: Any, waited: float, ends: bool) -> None:
    entry.event, entry.waited, entry.intention = record.serial + 1, waited, record.intention
    entry.left, entry.finished = record.remaining[1], record.finished if ends else 0
    entry.at_risk, entry.overdue = record.at_risk, record.overdue
    # Estimates change with the wait so far, and faster where the end or the deadline is close.
    span = np.fmin(waited + np.fmax(record.remaining[0], 0), record.remaining[1])
    if record.due > record.latest:
        span = min(span, (record.due - record.latest) / SECOND)
    entry.span = max(span, waited / 20)


@kernel
def _follow_events(entries: Array, records: Array, ends: bool) -> None:
    for row, record in enumerate(records):
        if is_open(record) and entries[row].event != record.serial + 1:
            _fill(entries[row], record, 0.0, ends)


@kernel
def _store(entries: Array, rows: Array, advanced: Array, ends: bool) -> None:
    for place, row in enumerate(rows):
        _fill(entries[row], advanced[place], advanced[place].waited, ends)


@kernel
def _stale(entries: Array, records: Array, now: int, tolerance: float) -> Array:
    rows, found = np.empty(len(records), np.int64), 0
    for row, record in enumerate(records):
        if (
            is_open(record)
            and abs(_silence(record, now) - entries[row].waited) > tolerance * entries[row].span
        ):
            rows[found] = row
            found += 1
    return rows[:found]
