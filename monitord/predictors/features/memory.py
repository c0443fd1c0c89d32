"""A case's running summaries of its signals, updated along the same links as the belief."""

from typing import NamedTuple

import numpy as np

from monitord.kernels.compiled import kernel
from monitord.parameters import Array

KINDS = ("last", "count", "steps", "ago", "first", "fast", "slow", "long", "early", "rise", "trend")
_LAST, _COUNT, _STEPS, _AGO, _FIRST, _FAST, _SLOW, _LONG, _EARLY = range(9)
DIFFERENCES = {"rise": ("fast", "early"), "trend": ("fast", "slow")}

# Stored models were trained with these.
_NEVER = np.float32(1e30)
_FAST_EVENTS, _SLOW_EVENTS, _LONG_EVENTS, _EARLY_EVENTS = 8, 30, 1000, 20


class Slots(NamedTuple):
    """The slots of the memory, in the order of `KINDS`."""

    bounds: Array
    """[kind + 1]"""
    source: Array
    """[slot] The column of the signals that it reads. For a difference, the slot to subtract from."""
    other: Array
    """[slot] The value at which the signal is on, or -1 for the signal as it is. Or the slot to subtract."""


@kernel
def blank_memory(slots: Slots) -> Array:
    """[slot] Before a case's first event."""
    blank = np.full(len(slots.source), np.nan, np.float32)
    blank[slots.bounds[_COUNT] : slots.bounds[_STEPS]] = 0
    blank[slots.bounds[_STEPS] : slots.bounds[_FAST]] = _NEVER
    return blank


@kernel
def remember(slots: Slots, signals: Array, previous: Array, gaps: Array, index: Array, memory: Array) -> None:
    """Fills the last rows of `memory` [row, slot] from `signals` [event, column], where NaN is missing.

    `index` [event] counts the case's events from 1.
    """
    bounds, source, other = slots
    first, direct = len(memory) - len(previous), bounds[_EARLY + 1]
    blank = blank_memory(slots)
    now, old = np.empty(direct, np.float32), np.empty(direct, np.float32)
    for event in range(len(previous)):
        row, before, gap = first + event, previous[event], np.float32(gaps[event])
        for slot in range(direct):
            value = signals[event, source[slot]]
            now[slot] = value if other[slot] < 0 or np.isnan(value) else np.float32(value == other[slot])
            old[slot] = memory[before, slot] if before >= 0 else blank[slot]
        for slot in range(bounds[_LAST], bounds[_COUNT]):
            memory[row, slot] = old[slot] if np.isnan(now[slot]) else now[slot]
        for slot in range(bounds[_COUNT], bounds[_STEPS]):
            memory[row, slot] = old[slot] + np.float32(now[slot] > 0)
        for slot in range(bounds[_STEPS], bounds[_AGO]):
            memory[row, slot] = np.float32(0) if now[slot] > 0 else old[slot] + np.float32(1)
        for slot in range(bounds[_AGO], bounds[_FIRST]):
            memory[row, slot] = np.float32(0) if now[slot] > 0 else old[slot] + gap
        for slot in range(bounds[_FIRST], bounds[_FAST]):
            memory[row, slot] = np.float32(0) if now[slot] > 0 and old[slot] == _NEVER else old[slot] + gap
        for slot in range(bounds[_FAST], direct):
            # Each average starts as a plain mean, so that the first reading does not linger.
            span = (
                _FAST_EVENTS
                if slot < bounds[_SLOW]
                else _SLOW_EVENTS
                if slot < bounds[_LONG]
                else _LONG_EVENTS
            )
            rate = (
                0.0
                if slot >= bounds[_EARLY] and index[event] > _EARLY_EVENTS
                else 1 / min(index[event], span)
            )
            if np.isnan(old[slot]) or np.isnan(now[slot]):
                memory[row, slot] = now[slot] if np.isnan(old[slot]) else old[slot]
            else:
                memory[row, slot] = old[slot] + rate * (now[slot] - old[slot])
        for slot in range(direct, memory.shape[1]):
            memory[row, slot] = memory[row, source[slot]] - memory[row, other[slot]]
