"""Which event follows which, and what time it is."""

from typing import NamedTuple

import numpy as np

from monitord.engine.state.snapshots import FREE, OPEN
from monitord.events.batch import SECOND
from monitord.inference.compiled import kernel
from monitord.inference.filtering import BEGINS
from monitord.model import Array

NEVER = 2**62
"""Later than any time, with room to add to it."""


class Links(NamedTuple):
    """The working set of a batch: first the stored row of each case involved, then a row for each event."""

    stored: Array
    """[case] Its row in the table of cases."""
    before: Array
    """[event] The working row that it follows."""
    last: Array
    """[case] Its last working row."""


@kernel
def link(rows: Array, waking: Array, scratch: Array) -> Links:
    """Links events, given their table `rows`; the cases at `waking` come first. `scratch` [row] is all -1."""
    stored, count = np.empty(len(waking) + len(rows), np.int64), 0
    for row in np.concatenate((waking, rows)):
        if scratch[row] < 0:
            scratch[row], stored[count] = count, row
            count += 1
    stored = stored[:count]
    before = np.empty(len(rows), np.int64)
    for event, row in enumerate(rows):
        before[event], scratch[row] = scratch[row], count + event
    last = scratch[stored]
    scratch[stored] = -1
    return Links(stored, before, last)


class Order(NamedTuple):
    previous: Array
    """[event] The working row of the same case's last event, or `BEGINS`."""
    gaps: Array
    """[event] Seconds since that event."""
    origin: Array
    """[event] The case's first working row."""


@kernel
def order(records: Array, before: Array, times: Array, final: Array, retention: float) -> Order:
    """Starts the last `len(times)` records. A late event applies in order of arrival, with no time passing."""
    first = len(records) - len(times)
    previous, gaps, origin = before.copy(), np.zeros(len(times)), np.arange(first, len(records))
    for event in range(len(times)):
        record, last = records[first + event], records[max(before[event], 0)]
        gap = max(times[event] - last.latest, 0) / SECOND
        if before[event] < 0 or last.status == FREE or last.final or gap > retention:
            previous[event] = BEGINS
            record.began, record.latest, record.index = times[event], times[event], 1
        else:
            gaps[event] = gap
            origin[event] = before[event] if before[event] < first else origin[before[event] - first]
            record.began, record.latest, record.index = (
                last.began,
                max(times[event], last.latest),
                last.index + 1,
            )
        record.time, record.status, record.final = times[event], OPEN, final[event]
    return Order(previous, gaps, origin)
