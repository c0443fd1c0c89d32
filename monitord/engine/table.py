"""The cases that a partition remembers under one model, as rows of arrays."""

from itertools import repeat

import numpy as np

from monitord.engine.ordering import NEVER
from monitord.engine.reasons import Note
from monitord.engine.retries import CASE_IDS
from monitord.engine.snapshots import CLOSED, FREE, OPEN, STALLED, Snapshots
from monitord.engine.timers import BLOCK, due_rows, set_alarms
from monitord.model import Array


class CaseTable:
    def __init__(self, empty: Snapshots, intentions: int, retention: float) -> None:
        self.snapshots = empty
        self.event_ids = np.zeros((0, 0), np.int64)
        self.names: list[str] = []
        self.row_of: dict[str, int] = {}
        self.notes: dict[int, Note] = {}
        self.counts = np.zeros((CLOSED + 1, intentions), np.int64)
        """[status, intention]"""
        self.changed: list[Array] = []
        """Rows written since the journal last looked, once `journalled`."""
        self.journalled = False
        self.scratch = np.zeros(0, np.int64)
        self._alarms = np.zeros(0, np.int64)
        self._earliest = np.zeros(0, np.int64)
        self._free: list[int] = []
        self._retention = retention
        self.reserve(BLOCK)

    @property
    def open(self) -> Array:
        """[intention] Cases that have not closed."""
        return np.asarray(self.counts[OPEN] + self.counts[STALLED])

    def find(self, names: list[str]) -> Array:
        """The row of each name, or -1."""
        return np.fromiter(map(self.row_of.get, names, repeat(-1)), np.int64, len(names))

    def admit(self, names: list[str], room: int) -> Array:
        """Like `find`, but gives rows to up to `room` new names."""
        rows = self.find(names)
        missing = np.flatnonzero(rows < 0)
        if len(missing):
            strangers = [names[event] for event in missing.tolist()]
            for name in list(dict.fromkeys(strangers))[: max(room, 0)]:
                if not self._free:
                    self.names.append("")
                row = self._free.pop() if self._free else len(self.names) - 1
                self.names[row], self.row_of[name] = name, row
            self.reserve(len(self.names))
            rows[missing] = self.find(strangers)
        return rows

    def store(self, rows: Array, snapshots: Snapshots) -> None:
        """Replaces distinct `rows`."""
        old = self.snapshots.records
        self.counts += self._tally(snapshots.records["status"], snapshots.records["intention"])
        self.counts -= self._tally(old["status"][rows], old["intention"][rows])
        self.snapshots.put(rows, snapshots)
        set_alarms(old, rows, self._retention, self._alarms, self._earliest)
        if self.journalled and len(rows):
            self.changed.append(rows)

    def forget(self, rows: Array) -> None:
        self.store(rows, self.snapshots.blank(len(rows)))
        self.event_ids[rows] = 0
        for row in rows.tolist():
            del self.row_of[self.names[row]]
            self.names[row] = ""
            self.notes.pop(row, None)
            self._free.append(row)

    def keep_ids(self) -> None:
        """Makes room for event ids, which most streams never send."""
        if not self.event_ids.shape[1]:
            self.event_ids = np.zeros((len(self.snapshots), CASE_IDS), np.int64)

    def due(self, now: int) -> Array:
        """The rows with an alarm before `now`. The caller must store or forget each of them."""
        return due_rows(self._alarms, self._earliest, now)

    def expired(self, rows: Array, now: int) -> Array:
        """Those of `rows` whose retention has run out."""
        return np.asarray(
            rows[(self._alarms[rows] < now) & (self.snapshots.records["status"][rows] == CLOSED)]
        )

    def having(self, *statuses: int) -> Array:
        return np.flatnonzero(np.isin(self.snapshots.records["status"][: len(self.names)], statuses))

    def reindex(self) -> None:
        """Derives the look-ups from `names`, after rows were stored directly."""
        self._free = self.having(FREE).tolist()
        self.row_of = {self.names[row]: row for row in self.having(OPEN, STALLED, CLOSED).tolist()}

    def reserve(self, rows: int) -> None:
        size = len(self.snapshots)
        if rows <= size:
            return
        extra = -(-max(rows - size, size // 2) // BLOCK) * BLOCK
        grown = self.snapshots.blank(size + extra)
        grown.put(slice(size), self.snapshots)
        self.snapshots = grown
        self.event_ids = np.pad(self.event_ids, ((0, extra), (0, 0)))
        self.scratch = np.full(size + extra, -1)
        self._alarms = np.append(self._alarms, np.full(extra, NEVER))
        self._earliest = np.append(self._earliest, np.full(extra // BLOCK, NEVER))

    def _tally(self, status: Array, intention: Array) -> Array:
        cells = status.astype(np.int64) * self.counts.shape[1] + intention
        return np.bincount(cells, minlength=self.counts.size).reshape(self.counts.shape)
