"""The cases of a partition that run under one model."""

import zlib
from typing import NamedTuple

import numpy as np
import polars as pl

from monitord.engine.estimates import Presenter, rounded
from monitord.engine.estimator import Estimator
from monitord.engine.ordering import NEVER, link, retries
from monitord.engine.reasons import Reasons
from monitord.engine.rules import Rules
from monitord.engine.snapshots import CLOSED, ENDED_EARLY, NO_DEVIATION, OPEN, STALL, STALLED, Snapshots
from monitord.engine.table import CaseTable, Note
from monitord.engine.timers import ring
from monitord.events.batch import SECOND, Batch
from monitord.model import Array, Model

ID_SLOTS = 32
"""Event ids that a case remembers, to tell a retry by."""


class Arrival(NamedTuple):
    """Where events stand in their partition."""

    positions: Array
    """[event] Its place in the whole batch."""
    clock: Array
    """[position]"""
    now: int
    serial: int
    """Events before this batch."""


class Stepped(NamedTuple):
    estimates: pl.DataFrame
    keys: Array
    """[3, estimate] Sorts the estimates, last key first, into the order of events taken one at a time."""
    refused: Array
    """Positions of events."""
    duplicates: int
    late: int


class Cohort:
    def __init__(self, model: Model, rules: Rules) -> None:
        self.model, self._rules = model, rules
        self._estimator, self._reasons = Estimator(model, rules), Reasons(model)
        self.presenter = Presenter(model)
        id_slots = ID_SLOTS if model.columns.event_id else 0
        self.table = CaseTable(
            self._estimator.empty, len(model.hmm.intentions), id_slots, rules.retention(model)
        )

    def step(self, batch: Batch, arrival: Arrival, room: int, midway: bool) -> Stepped:
        """Applies events, and the silence that passed meanwhile. Opens at most `room` new cases."""
        table = self.table
        rows = table.admit(batch["case"].to_list(), room)
        refused, taken = arrival.positions[rows < 0], rows >= 0
        if self.model.columns.event_id and "event_id" in batch.columns:
            taken[taken] = ~retries(table.event_ids, rows[taken], _digests(batch["event_id"])[taken])
        positions, duplicates = arrival.positions[taken], len(rows) - len(refused) - int(taken.sum())
        if not taken.all():
            batch, rows = batch.filter(taken), rows[taken]

        waking = table.due(arrival.now)
        links = link(rows, waking, table.scratch)
        first = len(links.stored)
        work = table.snapshots.take(links.stored, spare=len(rows))
        new, notes = work.records[first:], {}
        if len(rows):
            steps = self._estimator.step(work, links.before, batch, midway)
            new["heard"] = np.maximum(arrival.clock[positions], new["latest"])
            new["serial"] = arrival.serial + positions
            notes = self._explain(work.records, steps.previous, batch)
        rung = ring(work.records, links.before, positions, arrival.clock, arrival.now)

        table.store(links.stored, work.take(links.last))
        self._keep_notes(notes, links.last - first, rows)

        new["status"] = OPEN
        estimates = self.presenter.present(new, batch["case"], notes)
        keys = np.stack([new["serial"], np.full(len(rows), NEVER), positions])
        if len(rung.rows):
            silent = work.take(rung.rows)
            silent.records["status"] = rung.status
            keys = np.hstack([keys, [silent.records["serial"], rung.alarm, rung.position]])
            owners = np.concatenate([links.stored, rows])[rung.rows]
            estimates = pl.concat([estimates, self._present(silent, owners, self._fall_silent(silent))])
        self._forget_closed(table.expired(links.stored, arrival.now))
        return Stepped(estimates, keys, refused, duplicates, int((new["time"] < new["latest"]).sum()))

    def close(self, rows: Array, now: int, final: bool) -> pl.DataFrame:
        """Closes those of the distinct `rows` that are open."""
        rows = rows[self.table.snapshots.records["status"][rows] != CLOSED]
        rows = rows[np.argsort(self.table.snapshots.records["serial"][rows])]
        closed = self.table.snapshots.take(rows)
        records = closed.records
        records["close_after"] = (now - records["heard"]).clip(min=0) / SECOND
        records["status"], records["final"] = CLOSED, final
        self.table.store(rows, closed)
        return self._present(closed, rows, self._fall_silent(closed))

    def latest(self, rows: Array, at: int | None) -> pl.DataFrame:
        """The last estimate of each row, or that of an open case at the later time `at`."""
        snapshots = self.table.snapshots.take(rows)
        records = snapshots.records
        notes = {
            place: self.table.notes[row] for place, row in enumerate(rows.tolist()) if row in self.table.notes
        }
        silence = None if at is None else (at - records["latest"]).clip(min=0) / SECOND
        notes |= self._fall_silent(snapshots, silence)
        notes = {place: note for place, note in notes.items() if records["deviation"][place] != NO_DEVIATION}
        estimates = self._present(snapshots, rows, notes)
        return estimates.with_columns(finished_probability=rounded(records["finished"], 4))

    def _fall_silent(self, snapshots: Snapshots, silence: Array | None = None) -> dict[int, Note]:
        """Turns snapshots of events into the records of their `status`, in place, and explains those.

        A record is of the time at which it fell due, unless `silence` [row] gives an open case a later one.
        """
        records, limit = snapshots.records, self.model.limits.surprise
        stalled, closed = records["status"] == STALLED, records["status"] == CLOSED
        waited = np.select([stalled, closed], [records["stall_after"], records["close_after"]], 0)
        if silence is not None:
            stalled = ~closed & (silence >= records["stall_after"])
            waited = np.where(closed, waited, silence)
        silent = closed | (waited > 0)
        early = closed & (records["ending"] > limit) & ((records["raised"] < records["index"]) | (waited > 0))
        records["deviation"] = np.select(
            [stalled, early, silent], [STALL, ENDED_EARLY, NO_DEVIATION], records["deviation"]
        )
        notes = {}
        for place in np.flatnonzero(stalled | early).tolist():
            notes[place] = Note(
                self._reasons.activity(records[place]), self._reasons.of_silence(records[place])
            )
        oddness = np.select([stalled, closed], [limit, records["ending"]], 0)
        records["score"] = np.maximum(records["score"], oddness)
        moving = np.flatnonzero(waited > 0)
        if len(moving):
            moved = snapshots.take(moving)
            self._estimator.project(moved, waited[moving])
            snapshots.put(moving, moved)
        records["status"] = np.select([closed, silent], [CLOSED, STALLED], OPEN)
        records["next"][closed] = -1
        if self.model.clocks:
            records["remaining"][closed] = 0
        return notes

    def _present(self, snapshots: Snapshots, rows: Array, notes: dict[int, Note]) -> pl.DataFrame:
        names = pl.Series([self.table.names[row] for row in rows.tolist()], dtype=pl.String)
        return self.presenter.present(snapshots.records, names, notes)

    def _explain(self, records: Array, previous: Array, batch: Batch) -> dict[int, Note]:
        new = records[len(records) - len(previous) :]
        events = np.flatnonzero(new["deviation"] != NO_DEVIATION).tolist()
        if not events:
            return {}
        observed = (
            batch["activity"].gather(events).to_list() if self.model.hmm.activities else [None] * len(events)
        )
        notes = {}
        for event, activity in zip(events, observed, strict=True):
            last = records[previous[event]] if previous[event] >= 0 else None
            notes[event] = Note(activity, self._reasons.of_event(new[event], last, activity))
        return notes

    def _keep_notes(self, notes: dict[int, Note], last_events: Array, rows: Array) -> None:
        """The table holds a note only while it is that of the case's last event."""
        kept = self.table.notes
        if kept:
            for row in kept.keys() & rows.tolist():
                del kept[row]
        if notes:
            kept.update((int(rows[event]), notes[event]) for event in notes.keys() & last_events.tolist())

    def _forget_closed(self, expired: Array) -> None:
        table, most = self.table, self._rules.max_closed
        if len(expired):
            table.forget(expired)
        if table.counts[CLOSED].sum() > most:
            closed = table.having(CLOSED)
            oldest_first = closed[np.argsort(table.snapshots.records["serial"][closed])]
            table.forget(oldest_first[: len(closed) - most * 7 // 8])  # in bulk, so that the scan is rare


def _digests(ids: pl.Series) -> Array:
    """Hashes that are the same in every process and release, unlike Python's and polars's."""
    return np.array([(zlib.crc32(text.encode()) or 1) if text else 0 for text in ids.to_list()], np.uint32)
