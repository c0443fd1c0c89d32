"""The cases that a partition remembers under one model, as rows of arrays."""

import numpy as np

from monitord.engine.state.ordering import NEVER
from monitord.engine.state.retries import CASE_IDS
from monitord.engine.state.timers import BLOCK, due_rows, set_wakes
from monitord.events.text_index import Names
from monitord.events.texts import FEW, Texts
from monitord.kernels.compiled import kernel
from monitord.model import Array
from monitord.predictors.base import Note, Snapshots
from monitord.predictors.base.snapshots import CLOSED, OPEN, STALLED, words_of


class CaseTable:
    def __init__(self, empty: Snapshots, intentions: int, activities: int, retention: float) -> None:
        self.snapshots = empty
        self.event_ids = np.zeros((0, 0), np.int64)
        self.names = Names()
        self.notes: dict[int, Note] = {}
        self.counts = np.zeros((CLOSED + 1, intentions), np.int64)
        """[status, intention]"""
        self.open_count = 0
        self.changed: list[Array] = []
        """Rows written since the last checkpoint, once `checkpointed`."""
        self.checkpointed = False
        self.scratch = np.zeros(0, np.int64)
        self._wakes = np.zeros(0, np.int64)
        self._earliest = np.zeros(0, np.int64)
        self._retention = retention
        self.allowance = np.zeros(activities + 1)
        """[last activity] The further seconds of silence that late activities explain."""
        self.reserve(BLOCK)

    @property
    def open(self) -> Array:
        """[intention] Cases that have not closed."""
        return np.asarray(self.counts[OPEN] + self.counts[STALLED])

    def admit(self, names: Texts, room: int) -> Array:
        """The row of each name, or -1. Up to `room` new names are given one."""
        rows = self.names.find(names, room)
        self.reserve(self.names.rows)
        return rows

    def store(self, rows: Array, snapshots: Snapshots, chosen: Array | None = None) -> None:
        """Replaces distinct `rows` by `snapshots`, or by the `chosen` of them."""
        records = self.snapshots.records
        self.open_count += _tally(records, rows, -1, self.counts)
        self.snapshots.put(rows, snapshots, chosen)
        self.open_count += _tally(records, rows, 1, self.counts)
        self._set_wakes(rows)
        if self.checkpointed and len(rows):
            self.changed.append(rows)

    def forget(self, rows: Array) -> None:
        self.store(rows, self.snapshots.blank(len(rows)))
        self.event_ids[rows] = 0
        self.names.release(rows)
        self.drop_notes(rows)

    def noted(self, rows: Array) -> list[int]:
        """The positions in `rows` that have a note."""
        if len(rows) < max(len(self.notes), FEW):
            return [place for place, row in enumerate(rows.tolist()) if row in self.notes]
        having = np.fromiter(self.notes, np.int64, len(self.notes))
        self.scratch[having] = 0
        found = np.flatnonzero(self.scratch[rows] == 0)
        self.scratch[having] = -1
        return found.tolist()

    def with_notes(self, rows: Array) -> list[int]:
        """Those of `rows` that have a note."""
        return rows[noted].tolist() if self.notes and (noted := self.noted(rows)) else []

    def drop_notes(self, rows: Array) -> None:
        for row in self.with_notes(rows):
            self.notes.pop(row, None)

    def keep_ids(self) -> None:
        """Makes room for event ids, which most streams never send."""
        if not self.event_ids.shape[1]:
            self.event_ids = np.zeros((len(self.snapshots), CASE_IDS), np.int64)

    @property
    def next_alarm(self) -> int:
        """No alarm is earlier."""
        return int(self._earliest.min())

    def allow(self, allowance: Array) -> None:
        """Puts off all timers, for `allowance` [last activity] further seconds of silence."""
        self.allowance = allowance
        self._set_wakes(np.arange(self.names.rows))

    def set_back(self, time: int) -> None:
        """No case's silence counts from later than `time`."""
        rows = self.having(OPEN, STALLED, CLOSED)
        rows = rows[self.snapshots.records["heard"][rows] > time]
        ahead = self.snapshots.take(rows)
        ahead.records["heard"] = time
        self.store(rows, ahead)

    def due(self, now: int) -> Array:
        """The rows that need attention before `now`. The caller must store or forget each of them."""
        return due_rows(self._wakes, self._earliest, now)

    def expired(self, rows: Array, now: int) -> Array:
        """Those of `rows` whose retention has run out."""
        due = rows[self._wakes[rows] < now]
        return np.asarray(due[self.snapshots.records["status"][due] == CLOSED] if len(due) else due)

    def having(self, *statuses: int) -> Array:
        return np.flatnonzero(np.isin(self.snapshots.records["status"][: self.names.rows], statuses))

    def reserve(self, rows: int) -> None:
        size = len(self.snapshots)
        if rows <= size:
            return
        # Growing holds up the stream, so it is rare. Zeros take no memory until they are written.
        extra = -(-max(rows - size, 3 * size) // BLOCK) * BLOCK
        grown = self.snapshots.blank(size + extra)
        ids = np.zeros((size + extra, self.event_ids.shape[1]), np.int64)
        grown.put(np.arange(size), self.snapshots)
        ids[:size] = self.event_ids
        self.snapshots, self.event_ids = grown, ids
        self.scratch = np.full(size + extra, -1)
        self._wakes = np.append(self._wakes, np.full(extra, NEVER))
        self._earliest = np.append(self._earliest, np.full(extra // BLOCK, NEVER))

    def widen(self, empty: Snapshots) -> None:
        """Takes on the widths of `empty`. A field whose width changes is lost, and every row must be stored anew."""
        old, blank = self.snapshots, empty.blank(len(self.snapshots))
        arrays = {
            name: old[name] if each.shape == old[name].shape else each for name, each in blank.arrays.items()
        }
        self.snapshots = Snapshots(old.records, arrays, empty.unused)

    def _set_wakes(self, rows: Array) -> None:
        records, allowance = self.snapshots.records, self.allowance
        set_wakes(
            records,
            words_of(records),
            self.snapshots["alarms"],
            rows,
            self._retention,
            allowance,
            self._wakes,
            self._earliest,
        )


@kernel
def _tally(records: Array, rows: Array, sign: int, counts: Array) -> int:
    """Returns the change in the number of open cases."""
    change = 0
    for row in rows:
        status = records[row].status
        counts[status, records[row].intention] += sign
        change += sign * (OPEN <= status <= STALLED)
    return change
