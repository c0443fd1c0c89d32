"""What silence does to a case: it stalls, then it closes."""

from typing import NamedTuple

import numpy as np

from monitord.engine.ordering import NEVER
from monitord.engine.snapshots import CLOSED, FREE, OPEN, STALLED
from monitord.events.batch import SECOND
from monitord.inference.compiled import kernel
from monitord.model import Array

BLOCK = 512
"""Rows that share one entry of the index of earliest alarms."""


class Rung(NamedTuple):
    """The timers that fell due."""

    rows: Array
    status: Array
    """`STALLED` or `CLOSED`"""
    position: Array
    """The event that the timer's record comes just before."""
    alarm: Array


@kernel
def _after(time: int, seconds: float) -> int:
    return time + int(seconds * SECOND) if seconds * SECOND < NEVER / 2 else NEVER


@kernel
def ring(records: Array, before: Array, positions: Array, clock: Array, now: int) -> Rung:
    """Fires the timers of a working set as if its events had come one at a time, and updates `status`.

    `positions` [event] places the events in the whole batch, `clock` [position] is the partition's clock there,
    and `now` is the clock at the end.
    """
    first = len(records) - len(before)
    successor = np.full(len(records), -1)
    successor[before] = np.arange(len(before))
    found, count = np.empty((4, 2 * len(records)), np.int64), 0
    for row in range(len(records)):
        record, event = records[row], successor[row]
        for status, wait in ((STALLED, record.stall_after), (CLOSED, record.close_after)):
            if record.status == FREE or record.status >= status or wait > record.close_after:
                continue
            alarm = -NEVER if wait == 0 else _after(record.heard, wait)
            if event < 0:
                latest, due = len(clock), alarm < now or wait == 0
            else:
                latest = positions[event]
                due = (
                    alarm < clock[latest]
                    or _after(record.latest, wait) < records[first + event].time
                    or wait == 0
                )
            if due:
                earliest = positions[row - first] + 1 if row >= first else 0
                position = earliest + np.searchsorted(clock[earliest:latest], alarm, side="right")
                found[0, count], found[1, count], found[2, count], found[3, count] = (
                    row,
                    status,
                    position,
                    alarm,
                )
                record.status = status
                count += 1
    return Rung(found[0, :count], found[1, :count], found[2, :count], found[3, :count])


@kernel
def set_alarms(records: Array, rows: Array, retention: float, alarms: Array, earliest: Array) -> None:
    """Notes when each of the table's `rows` next needs attention: to stall, to close, or to be forgotten."""
    for row in rows:
        record = records[row]
        if record.status == FREE:
            wait = np.inf
        elif record.status == CLOSED:
            wait = max(record.close_after, retention)
        else:
            wait = (
                min(record.stall_after, record.close_after) if record.status == OPEN else record.close_after
            )
        alarms[row] = _after(record.heard, wait)
        earliest[row // BLOCK] = min(earliest[row // BLOCK], alarms[row])


@kernel
def due_rows(alarms: Array, earliest: Array, now: int) -> Array:
    """The rows whose alarm has passed. Only blocks that may hold one are read."""
    rows = []
    for block in np.flatnonzero(earliest < now):
        earliest[block] = NEVER
        for row in range(block * BLOCK, (block + 1) * BLOCK):
            if alarms[row] < now:
                rows.append(row)
            else:
                earliest[block] = min(earliest[block], alarms[row])
    return np.array(rows, np.int64)
