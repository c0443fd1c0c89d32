"""The hashes by which a case's contexts are looked up. Stored models hold them, so they must never change."""

from typing import Any

import numpy as np

from monitord.hmm.filtering import MIDWAY
from monitord.kernels.compiled import inlined, kernel
from monitord.parameters import Array

LEVELS = 4
"""A context is the last activity, the last two, the last three, or how often each has happened."""
IN_ORDER = -2
NOTHING = -2
"""The activity before a case's first."""


@inlined
def _hash(value: int, salt: int) -> int:
    """splitmix64. Each use has a `salt` of its own, below 8."""
    mixed = np.uint64(value * 8 + salt) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(mixed ^ (mixed >> np.uint64(31)))  # type: ignore[return-value]


@inlined
def _set_keys(last: int, second: Any, third: Any, tally: Any, keys: Array, row: int) -> None:
    keys[row, 0] = _hash(last, 1)
    keys[row, 1] = keys[row, 0] + _hash(second, 2)
    keys[row, 2] = keys[row, 1] + _hash(third, 3)
    keys[row, 3] = tally + _hash(0, 4)


@kernel
def context_keys(records: Array, previous: Array, counted: Array, late: Array | None = None) -> Array:
    """[event + 1, level] The contexts after each of the last `len(previous)` records, and then those of a new case.

    `late` [event] is the activity of a late event, and `IN_ORDER` for any other. It counts, but its place is unknown.
    """
    first, keys = len(records) - len(previous), np.empty((len(previous) + 1, LEVELS), np.int64)
    for event in range(len(previous)):
        record = records[first + event]
        if previous[event] >= 0:
            last = records[previous[event]]
            second, third, seen, tally = np.int64(last.symbol), np.int64(last.earlier), last.seen, last.tally
        else:  # the past of a case seen midway matches none in training
            second = third = np.int64(NOTHING - (previous[event] == MIDWAY))
            seen, tally = np.int64(0), np.int64(previous[event] == MIDWAY)
        symbol: Any = np.int64(record.symbol)
        if late is not None and late[event] != IN_ORDER:
            symbol, second, third = late[event], np.int64(NOTHING - 1), np.int64(NOTHING - 1)
        bit = np.int64(1) << (symbol & 63)
        if symbol >= 0 and (counted[symbol] or not seen & bit):
            tally += _hash(symbol, 5)
        record.earlier, record.seen, record.tally = second, seen | bit if symbol >= 0 else seen, tally
        _set_keys(record.symbol, second, third, tally, keys, event)
    _set_keys(NOTHING, NOTHING, NOTHING, 0, keys, len(previous))
    return keys


@kernel
def key_after(symbol: int) -> int:
    """Of the context that consists of the last activity alone."""
    return _hash(symbol, 1)


@kernel
def third_last(key: int, last: int, second: int, activities: int) -> int:
    """The first activity of the context of three with this `key`, or `NOTHING`."""
    for third in range(activities):
        if _hash(last, 1) + _hash(second, 2) + _hash(third, 3) == key:
            return third
    return NOTHING
