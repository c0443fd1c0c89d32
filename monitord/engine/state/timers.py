"""When silent cases' timers fire: those that predictors declare, their alarms, and the one that closes a case."""

from typing import Any, NamedTuple

import numpy as np

from monitord.engine.state.layout import FIRST_TIMER, TIMERS, offset_of
from monitord.engine.state.ordering import NEVER
from monitord.events.batch import SECOND
from monitord.kernels.compiled import kernel
from monitord.model import Array
from monitord.predictors.base import CLOSE
from monitord.predictors.base.alarms import alarm_time, rings_between
from monitord.predictors.base.snapshots import ALARM, CLOSED, FREE, STALLED

BLOCK = 512
"""Rows that share one entry of the index of earliest wakes."""
_AFTER = np.array([offset_of(timer.after) // 8 for timer in TIMERS])
_GROWTH = np.array([timer.growth for timer in TIMERS])
_STALLS = np.array([False] * FIRST_TIMER + [timer.stalls for timer in TIMERS])


class Fired(NamedTuple):
    """The timers that fell due."""

    rows: Array
    timer: Array
    position: Array
    """The event that the timer's record comes just before."""
    alarm: Array
    waited: Array
    """The seconds of silence that it was set to."""
    allowed: Array
    """Seconds by which lateness put it off."""


class Allowance(NamedTuple):
    """The further silence that late activities explain."""

    seconds: Array
    """[period, last activity] The last column is for an unknown one."""
    starts: Array
    """[period] The position from which it holds."""
    skips: Array
    """[event] Whether late activities may lie between it and its case's last event."""


@kernel
def _after(time: int, seconds: float) -> int:
    return time + int(seconds * SECOND) if seconds * SECOND < NEVER / 2 else NEVER


@kernel
def _next_timer(record: Any, words: Array, row: int) -> tuple[int, float]:
    """Of an open case, with its seconds of silence. `words` is `words_of` its array, in which it is `row`."""
    timer, soonest = CLOSE, record.close_after
    for number in range(len(_AFTER)):
        wait = words[row, _AFTER[number]]
        while _GROWTH[number] > 1 and 0 < wait <= record.waited:
            wait *= _GROWTH[number]
        if record.waited < wait < soonest:
            timer, soonest = FIRST_TIMER + number, wait
    return timer, soonest


@kernel
def _next_alarm(alarms: Array, row: int) -> float:
    soonest = np.inf
    for column in range(alarms.shape[1]):
        if 0 < alarms[row, column] < soonest:
            soonest = alarms[row, column]
    return soonest


@kernel
def _ringing(records: Array, alarms: Array, row: int, following: int, now: int) -> tuple[float, int]:
    """The row's next alarm; and its time, if it rings before the row `following`, or without one before `now`."""
    wait = _next_alarm(alarms, row)
    if wait == np.inf:
        return wait, NEVER
    time = alarm_time(records[row], wait)
    rings = rings_between(records[row], records[following], wait) if following >= 0 else time < now
    return wait, time if rings else NEVER


@kernel
def _mark_rung(alarms: Array, row: int, wait: float) -> None:
    for column in range(alarms.shape[1]):
        if alarms[row, column] == wait:
            alarms[row, column] = -wait


@kernel
def _first_after(watermark: Array, low: int, high: int, time: int) -> int:
    """numba takes seconds to compile `searchsorted`."""
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if watermark[middle] > time else (middle + 1, high)
    return low


@kernel
def fire(
    records: Array,
    words: Array,
    alarms: Array,
    before: Array,
    late: Array,
    positions: Array,
    watermark: Array,
    now: int,
    wall: int,
    allowance: Allowance,
) -> Fired:
    """Fires the timers of a working set as if its events had come one at a time, and updates their records.

    `positions` [event] places the events in the whole batch, `watermark` [position] is the watermark there,
    and `now` is the watermark at the end.
    """
    first, (seconds, starts, skips) = len(records) - len(before), allowance
    successor = np.full(len(records), -1)
    for event, row in enumerate(before):
        successor[row] = event
    found = []
    for row in range(len(records)):
        record, event = records[row], successor[row]
        latest = positions[event] if event >= 0 else len(watermark)
        earliest = positions[row - first] + 1 if row >= first else 0
        if row >= first and late[row - first] and records[before[row - first]].status == CLOSED:
            record.status, record.timer, record.waited = CLOSED, CLOSE, record.close_after
        while record.status != FREE and record.status != CLOSED:
            timer, wait = _next_timer(record, words, row)
            due, alarm, extra, low, high = wait == 0, -NEVER, 0.0, earliest, earliest
            for period in range(0 if due else len(starts)):
                end = starts[period + 1] - 1 if period + 1 < len(starts) else len(watermark)
                if max(earliest, starts[period]) <= min(latest, end):
                    low, high = max(earliest, starts[period]), min(latest, end)
                    extra = seconds[period, record.symbol]
                    alarm = _after(record.heard, wait + extra)
                    due = alarm < (watermark[high] if high < len(watermark) else now)
                    if due:
                        break
            if not due and event >= 0:  # the case's own gap counts too, unless it is a leap into the future
                extra, time = extra * skips[event], records[first + event].time
                due = (time <= wall or record.latest > wall) and _after(record.latest, wait + extra) < time
            dated, rings_at = _ringing(records, alarms, row, first + event if event >= 0 else -1, now)
            in_turn = True
            if rings_at < NEVER and not (due and alarm < rings_at):
                # Out of turn, it must not make the row pass over a timer, or repeat one.
                in_turn, low, high = record.waited < dated < wait, earliest, latest
                due, timer, wait, alarm, extra = True, ALARM, dated, rings_at, 0.0
                _mark_rung(alarms, row, dated)
            if not due:
                break
            earliest = _first_after(watermark, low, high, alarm)
            found.append((row, timer, earliest, alarm, wait, extra))
            if in_turn:
                record.timer, record.waited = timer, wait
                record.status = CLOSED if timer == CLOSE else STALLED if _STALLS[timer] else record.status
    whole, real = np.empty((4, len(found)), np.int64), np.empty((2, len(found)))
    for at, each in enumerate(found):
        whole[0, at], whole[1, at], whole[2, at], whole[3, at], real[0, at], real[1, at] = each
    return Fired(whole[0], whole[1], whole[2], whole[3], real[0], real[1])


@kernel
def set_wakes(
    records: Array,
    words: Array,
    alarms: Array,
    rows: Array,
    retention: float,
    allowance: Array,
    wakes: Array,
    earliest: Array,
) -> None:
    """Notes when each of the table's `rows` next needs attention: for a timer or an alarm, or to be forgotten."""
    for row in rows:
        record = records[row]
        if record.status == FREE:
            wakes[row] = NEVER
        elif record.status == CLOSED:
            wakes[row] = _after(record.heard, max(record.close_after, retention))
        else:
            wakes[row] = _after(record.heard, _next_timer(record, words, row)[1] + allowance[record.symbol])
            wait = _next_alarm(alarms, row)
            if wait < np.inf:
                wakes[row] = min(wakes[row], alarm_time(record, wait))
        earliest[row // BLOCK] = min(earliest[row // BLOCK], wakes[row])


@kernel
def due_rows(wakes: Array, earliest: Array, now: int) -> Array:
    """The rows that need attention. Only blocks that may hold one are read."""
    rows = []
    for block in range(len(earliest)):
        if earliest[block] >= now:
            continue
        earliest[block] = NEVER
        for row in range(block * BLOCK, (block + 1) * BLOCK):
            if wakes[row] < now:
                rows.append(row)
            else:
                earliest[block] = min(earliest[block], wakes[row])
    return np.array(rows, np.int64)
