"""The cases of a partition that run under one model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from monitord.engine.checks import DeviationCheck, checked
from monitord.engine.estimates import Presenter
from monitord.engine.estimation.estimator import Estimator
from monitord.engine.estimation.reasons import Facts, Reasons
from monitord.engine.estimation.silence import fall_silent
from monitord.engine.state.ordering import link
from monitord.engine.state.retries import among_last
from monitord.engine.state.rules import Rules
from monitord.engine.state.snapshots import CLOSE, CLOSED, EVENT, NO_DEVIATION, Note, Snapshots
from monitord.engine.state.table import CaseTable
from monitord.engine.state.timers import ring
from monitord.engine.updates import Updates
from monitord.events.batch import SECOND, Batch
from monitord.events.output.sheets import Sheet
from monitord.events.texts import Texts
from monitord.model import Array, Model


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
    events: Sheet
    positions: Array
    """[event] Its place in the whole batch."""
    timers: list[Sheet]
    keys: Array
    """[3, timer's record] The serial of its last event, its alarm, and the position that it comes before."""
    refused: Array
    """Positions of events."""
    duplicates: int
    late: int


class Cohort:
    def __init__(self, model: Model, rules: Rules) -> None:
        self.model, self._rules = model, rules
        self._estimator, self._reasons = Estimator(model, rules), Reasons(model)
        self.features = self._estimator.features
        self._presenter = Presenter(model)
        self.checks: Sequence[DeviationCheck] = ()
        self.endings: list[Array] | None = None
        """Where to note how each case turned out, if anyone asks."""
        self.update(Updates())
        self.table = CaseTable(self._estimator.empty, len(model.hmm.intentions), rules.retention(model))

    def step(self, batch: Batch, arrival: Arrival, room: int, midway: bool) -> Stepped:
        """Applies events, and the silence that passed meanwhile. Opens at most `room` new cases."""
        table = self.table
        rows = table.admit(Texts.of(batch["case"]), room)
        refused, taken = arrival.positions[rows < 0], rows >= 0
        if "digest" in batch.columns:
            table.keep_ids()
            taken[taken] = ~among_last(
                table.event_ids, rows[taken], batch["digest"].fill_null(0).to_numpy()[taken]
            )
        positions, duplicates = arrival.positions[taken], len(rows) - len(refused) - int(taken.sum())
        if not taken.all():
            batch, rows = batch.filter(taken), rows[taken]
        names = batch["case"].to_list()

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
            if self.checks:
                notes = (
                    checked(self.checks, batch, self._presenter.present(new, names, notes, 0).frame()) | notes
                )
            notes = self._heard(notes)
        estimates = self._presenter.present(new, names, notes, self._updates.revision)
        rung = ring(work.records, links.before, positions, arrival.clock, arrival.now)
        table.store(links.stored, work, links.last)
        self._keep_notes(notes, links.last - first, rows)

        timers = []
        if len(rung.rows):
            silent = work.take(rung.rows)
            silent.records["timer"] = rung.timer
            timers.append(self._announce(silent, np.concatenate([links.stored, rows])[rung.rows]))
        keys = np.stack([work.records["serial"][rung.rows], rung.alarm, rung.position])
        self._forget_closed(table.expired(links.stored, arrival.now))
        late = int((new["time"] < new["latest"]).sum())
        return Stepped(estimates, positions, timers, keys, refused, duplicates, late)

    def update(self, updates: Updates) -> None:
        self._updates, self._accepted = updates, frozenset(updates.accepted)
        self._estimator.stretch = updates.stretch.get(self.model.id, 1.0)

    def close(self, rows: Array, now: int, final: bool) -> Sheet:
        """Closes those of the distinct `rows` that are open."""
        rows = rows[self.table.snapshots.records["status"][rows] != CLOSED]
        rows = rows[np.argsort(self.table.snapshots.records["serial"][rows])]
        closed = self.table.snapshots.take(rows)
        records = closed.records
        records["close_after"] = (now - records["heard"]).clip(min=0) / SECOND
        records["status"], records["timer"], records["final"] = CLOSED, CLOSE, final
        self.table.store(rows, closed)
        return self._announce(closed, rows)

    def latest(self, rows: Array, at: int | None) -> pl.DataFrame:
        """The last estimate of each row, or that of an open case at the later time `at`."""
        snapshots = self.table.snapshots.take(rows)
        silence = None if at is None else (at - snapshots.records["latest"]).clip(min=0) / SECOND
        estimates = self._present(snapshots, rows, silence).frame()
        return estimates.with_columns(
            finished_probability=snapshots.records["finished"].astype(float).round(4)
        )

    def _announce(self, snapshots: Snapshots, rows: Array) -> Sheet:
        """The records of timers that have just rung."""
        closing = snapshots.records["timer"] == CLOSE
        ended = snapshots.records[closing]
        estimates = self._present(snapshots, rows)
        if self.endings is not None and len(ended):
            self.endings.append(self._presenter.endings(ended, estimates.take(closing)))
        return estimates

    def _present(self, snapshots: Snapshots, rows: Array, silence: Array | None = None) -> Sheet:
        fall_silent(self._estimator, snapshots, silence)
        records, table = snapshots.records, self.table
        spoke = records["timer"] == EVENT
        notes = {place: table.notes[rows[place]] for place in table.noted(rows) if spoke[place]}
        deviating = np.flatnonzero(~spoke & (records["deviation"] != NO_DEVIATION))
        said = map(self._reasons.of_state, Facts.of(records, deviating))
        notes |= self._heard(dict(zip(deviating.tolist(), said, strict=True)))
        names = table.names.at(rows).strings()
        return self._presenter.present(records, names, notes, self._updates.revision)

    def _explain(self, records: Array, previous: Array, batch: Batch) -> dict[int, Note]:
        new = records[len(records) - len(previous) :]
        events = np.flatnonzero(new["deviation"] != NO_DEVIATION)
        if not len(events):
            return {}
        observed = (
            batch["activity"].gather(events).to_list() if self.model.hmm.activities else [None] * len(events)
        )
        before = previous[events]
        lasts = [
            last if row >= 0 else None
            for row, last in zip(before.tolist(), Facts.of(records, before.clip(min=0)), strict=True)
        ]
        return dict(
            zip(
                events.tolist(),
                map(self._reasons.of_event, Facts.of(new, events), lasts, observed),
                strict=True,
            )
        )

    def _heard(self, notes: dict[int, Note]) -> dict[int, Note]:
        """An accepted pattern is still named, so that it can be counted, but raises nothing."""
        silenced = (key for key, note in notes.items() if note.pattern in self._accepted)
        return notes | {key: notes[key]._replace(deviation=None, reason=None) for key in silenced}

    def _keep_notes(self, notes: dict[int, Note], last_events: Array, rows: Array) -> None:
        """The table holds a note only while it is that of the case's last event."""
        self.table.drop_notes(rows)
        if notes:
            lasting = np.intersect1d(list(notes), last_events, assume_unique=True).tolist()
            self.table.notes.update((int(rows[event]), notes[event]) for event in lasting)

    def _forget_closed(self, expired: Array) -> None:
        table, most = self.table, self._rules.max_closed
        if len(expired):
            table.forget(expired)
        if table.counts[CLOSED].sum() > most:
            closed = table.having(CLOSED)
            oldest_first = closed[np.argsort(table.snapshots.records["serial"][closed])]
            table.forget(oldest_first[: len(closed) - most * 7 // 8])  # in bulk, so that the scan is rare
