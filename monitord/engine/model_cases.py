"""The cases of a partition that run under one model."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from monitord.engine.checks import DeviationCheck, checked
from monitord.engine.endings import endings_of
from monitord.engine.estimates import Presenter
from monitord.engine.estimator import Doubts, Estimator
from monitord.engine.lateness import Lateness
from monitord.engine.present import PresentCache
from monitord.engine.raised import described, place
from monitord.engine.state.fingerprints import Fingerprints
from monitord.engine.state.layout import CONDITIONS, STATE, WARNINGS, as_rows
from monitord.engine.state.ordering import NEVER, Links, link
from monitord.engine.state.retries import among_last
from monitord.engine.state.table import CaseTable
from monitord.engine.state.timers import Allowance, fire
from monitord.events.batch import SECOND, Batch
from monitord.events.output.estimate_batch import EstimateBatch, Words
from monitord.events.texts import FEW, Texts
from monitord.hmm.filtering import BEGINS
from monitord.model import Array, Model
from monitord.predictors.base import CLOSE, NO_DEVIATION, Carry, Condition, Note, Order, Silence, Snapshots
from monitord.predictors.base.rules import Rules
from monitord.predictors.base.snapshots import CLOSED, EVENT, OPEN, PROJECTION, STALLED, words_of
from monitord.predictors.base.updates import Updates

MIDWAY = "midway"
"""The column of a batch that says of each event whether its case may have begun before the first one seen."""


class Arrival(NamedTuple):
    """Where events stand in their partition."""

    positions: Array
    """[event] Its place in the whole batch."""
    times: Array
    """[position]"""
    watermark: Array
    """[position]"""
    dated: Array
    """[position] The event's time, or the present if that lies in the future."""
    now: int
    wall: int
    serial: int
    """Events before this batch."""


class Stepped(NamedTuple):
    events: EstimateBatch
    positions: Array
    """[event] Its place in the whole batch."""
    timers: list[EstimateBatch]
    keys: Array
    """[3, timer's record] The serial of its last event, its alarm, and the position that it comes before."""
    duplicates: int
    delays: Array


class _Estimated(NamedTuple):
    """A working set with its events' records, before any timer has fired."""

    links: Links
    work: Snapshots
    late: Array
    allowance: Allowance
    notes: dict[int, Note]
    further: list[tuple[int, Note]]
    """Deviations of events that raise another already."""
    delays: Array


class ModelCases:
    def __init__(self, model: Model, rules: Rules) -> None:
        self.model, self._updates = model, Updates()
        self.configure(rules)
        self.verdicts: Counter[Condition] = Counter()
        """Where to count what is `raised`."""
        self.checks: Sequence[DeviationCheck] = ()
        self.endings: list[Array] | None = None
        """Where to note how each case turned out, if that is wanted."""
        self.forgotten = Fingerprints({})
        self.lateness = Lateness(model)
        self.cache = PresentCache(bool(model.durations), model.limits.ends)
        self.update(Updates())
        self.table = CaseTable(
            self.estimator.empty,
            len(model.hmm.intentions),
            len(self.lateness.delays),
            rules.retention(model),
        )

    def configure(self, rules: Rules) -> None:
        """Stored rows must then be brought in line: see `reconfiguring`."""
        self.estimator = Estimator(self.model, rules)
        self.setup, self.estimator.updates = self.estimator.setup, self._updates
        self._presenter = Presenter(self.estimator)

    def step(self, batch: Batch, arrival: Arrival, midway: bool) -> Stepped:
        """Applies events, and the silence that passed meanwhile."""
        table = self.table
        rows, positions, duplicates = table.admit(Texts.of(batch["case"]), batch.height), arrival.positions, 0
        if "digest" in batch.columns:
            table.keep_ids()
            repeated = among_last(table.event_ids, rows, batch["digest"].fill_null(0).to_numpy())
            if duplicates := int(repeated.sum()):
                batch, rows, positions = batch.filter(~repeated), rows[~repeated], positions[~repeated]
        names = batch["case"] if batch.height > FEW else batch["case"].to_list()

        if len(rows):
            estimated = self._estimate(batch, names, rows, positions, arrival, midway)
        else:
            late = np.zeros(0, bool)
            estimated = _Estimated(
                *self._working_set(rows, arrival.now), late, self._allowance(0), {}, [], np.zeros(0)
            )
        links, work, late, allowance, notes, further, lags = estimated
        first = len(links.stored)
        estimates = self._presenter.present(work.tail(len(rows)), names, notes, self._updates.revision)
        timers, keys = [], []
        if further:  # they come before whatever else follows their events
            events = np.array([event for event, _ in further])
            timers.append(
                self._repeat(work.take(first + events), rows[events], [note for _, note in further])
            )
            keys.append(
                [work["serial"][first + events], np.full(len(events), -NEVER - 1), positions[events] + 1]
            )
        fired = fire(
            work.records,
            words_of(work.records),
            work["alarms"],
            links.before,
            late,
            positions,
            arrival.watermark,
            arrival.now,
            arrival.wall,
            allowance,
        )
        table.store(links.stored, work, links.last)
        self._keep_notes(notes, links.last - first, rows)

        keys.append([work["serial"][fired.rows], fired.alarm, fired.position])
        if len(fired.rows):
            silent, homes = work.take(fired.rows), np.concatenate([links.stored, rows])[fired.rows]
            silent.records["timer"], silent.records["waited"] = fired.timer, fired.waited
            announced, further = self._announce(silent, homes)
            # Lateness may have put some off, and a record has the time at which it truly fell due.
            if fired.allowed.any():
                for name in ("time", "elapsed_seconds"):
                    announced[name][:] += np.round(fired.allowed * SECOND).astype(np.int64)
            timers.append(announced)
            if further:
                again = np.array([at for at, _ in further])
                timers.append(self._repeat(silent.take(again), homes[again], [note for _, note in further]))
                keys.append([each[again] for each in keys[-1]])
        if len(expired := table.expired(links.stored, arrival.now)):
            self.forget(expired)
        return Stepped(estimates, positions, timers, np.hstack(keys), duplicates, lags)

    def allow_for_lateness(self) -> None:
        """Puts off the alarms of the cases that may be waiting for a late activity."""
        self.table.allow(self.setup.absence.allowance(self.lateness.delays[None])[0])

    def forget(self, rows: Array) -> None:
        """Those that could have gone on leave a fingerprint."""
        self.forgotten.add(self.table.names.at(rows[~self.table.snapshots.records["final"][rows]]))
        self.table.forget(rows)

    def update(self, updates: Updates) -> None:
        self._updates, self._accepted = updates, frozenset(updates.accepted)
        self.estimator.updates = updates
        self.cache.clear()

    def close(self, rows: Array, now: int, final: bool) -> EstimateBatch:
        """Closes those of the distinct `rows` that are open."""
        rows = rows[self.table.snapshots.records["status"][rows] != CLOSED]
        rows = rows[np.argsort(self.table.snapshots.records["serial"][rows])]
        closed = self.table.snapshots.take(rows)
        records = closed.records
        records["close_after"] = records["waited"] = (now - records["heard"]).clip(min=0) / SECOND
        records["status"], records["timer"], records["final"] = CLOSED, CLOSE, final
        self.table.store(rows, closed)
        return self._announce(closed, rows)[0]

    def latest(self, rows: Array, at: int | None) -> pl.DataFrame:
        """The last estimate of each row, or that of an open case at the later time `at`."""
        snapshots = self.table.snapshots
        silence = self.estimator.advance(snapshots.take(rows)) if at is None else self.advanced(rows, at)
        notes, _ = self._said(silence, rows)
        # A warning is raised once, but a view of a moment shows it for as long as it holds.
        if at is not None:
            notes = self._shown(silence, WARNINGS) | notes
        return self._present(silence.snapshots, rows, notes).frame()

    def now(self, rows: Array, now: int) -> pl.DataFrame:
        """With `silent_seconds`, and with what the last event raised if no condition has come of the silence."""
        silence, kept = self.advanced(rows, now), self.table.notes
        lasting = {at: kept[rows[at]] for at in self.table.noted(rows) if not silence.closed[at]}
        lasting = {at: note for at, note in lasting.items() if note.deviation not in WARNINGS}
        notes = lasting | self._shown(silence, CONDITIONS) | self._said(silence, rows)[0]
        silent = pl.Series(silence.seconds.round(3)) if self.model.durations else pl.lit(None, pl.Float64)
        return self._present(silence.snapshots, rows, notes).frame().with_columns(silent_seconds=silent)

    def plain(self, snapshots: Snapshots, cases: Words) -> EstimateBatch:
        """Their estimates, without the words of any deviation."""
        return self._presenter.present(snapshots, cases, {}, self._updates.revision)

    def advanced(self, rows: Array, at: int) -> Silence:
        """Copies of `rows`, the open ones as of the time `at`."""
        snapshots = self.table.snapshots.take(rows)
        records = snapshots.records
        seconds = (
            (at - records["latest"]).clip(min=0) / SECOND if self.model.durations else np.zeros(len(rows))
        )
        return self.estimator.advance(snapshots, seconds)

    @property
    def records(self) -> Array:
        """A view of all rows that were ever used."""
        return self.table.snapshots.records[: self.table.names.rows]

    def refresh(self, rows: Array, now: int) -> None:
        """Caches the estimates as of `now` of those of `rows` that are open."""
        rows = rows[np.isin(self.records["status"][rows], (OPEN, STALLED))]
        self.cache.store(rows, self.advanced(rows, now).snapshots.records)

    def rows_of(self, cases: Sequence[str] | None) -> Array:
        """Of those of `cases` that are here, or of all open ones."""
        if cases is None:
            return self.table.having(OPEN, STALLED)
        rows = self.table.names.find(Texts.of(cases))
        return np.asarray(rows[rows >= 0])

    def take_over(self, old: "ModelCases") -> None:
        """Carries every case of another model over to this one, each field as it declares."""
        rows, table = old.table.having(OPEN, STALLED, CLOSED), self.table
        source = old.table.snapshots.take(rows)
        carry = Carry(old.setup, self.setup, table.snapshots.blank(len(rows)))
        for each in STATE:
            carry.moved[each.name][:] = each.carry(carry, source[each.name])
        homes = table.admit(old.table.names.at(rows), len(rows))
        table.store(homes, carry.moved)
        if old.table.event_ids.shape[1]:
            table.keep_ids()
            table.event_ids[homes] = old.table.event_ids[rows]
        table.notes.update((int(homes[at]), old.table.notes[rows[at]]) for at in old.table.noted(rows))

    def _estimate(
        self, batch: Batch, names: Words, rows: Array, positions: Array, arrival: Arrival, midway: bool
    ) -> _Estimated:
        table, estimator = self.table, self.estimator
        seen = estimator.observer.observe(batch)
        times = (each[positions] for each in (arrival.times, arrival.watermark, arrival.dated))
        events = estimator.events(batch, seen, *times)
        links, work = self._working_set(rows, arrival.now)
        steps = estimator.order(work, links.before, events, arrival.wall)

        delays, lags = self.lateness.watch(
            work.records, steps, events.symbols, events.watermark, arrival.wall
        )
        allowance = self._allowance(len(rows))
        if delays:
            seconds = self.setup.absence.allowance(delays.seconds)
            starts = np.append(0, positions[delays.starts[1:]])
            if len(starts) > 1:  # a shorter allowance may wake further cases
                table.allow(seconds.min(axis=0))
                links, work = self._working_set(rows, arrival.now)
                steps = estimator.order(work, links.before, events, arrival.wall)
                table.allow(seconds[-1])
            skips = self.setup.absence.skips(work.records, steps.previous, events.symbols, delays)
            allowance = Allowance(seconds, starts, skips)

        lost = self._lost_beginnings(rows, steps)
        begun = batch[MIDWAY].fill_null(False).to_numpy() if MIDWAY in batch.columns else midway
        raised = estimator.estimate(
            work, steps, batch, seen, Doubts(lost | allowance.skips | begun, lost, delays)
        )
        work.records["serial"][-len(rows) :] = arrival.serial + positions
        notes, said = self._notes(work, steps, batch, names), []
        for event, note in described(
            estimator, self._counted(raised), work.tail(len(rows)), work, steps.previous
        ):
            said.append(
                (
                    event,
                    note._replace(observed=batch["activity"][event]) if self.model.hmm.activities else note,
                )
            )
        return _Estimated(links, work, steps.late, allowance, *place(said, notes, self._accepted), lags)

    def _counted(self, raised: dict[Condition, Array]) -> dict[Condition, Array]:
        self.verdicts.update({condition: int(np.count_nonzero(rows)) for condition, rows in raised.items()})
        return raised

    def _allowance(self, events: int) -> Allowance:
        """The table's, throughout a batch."""
        return Allowance(self.table.allowance[None], np.zeros(1, np.int64), np.zeros(events, bool))

    def _working_set(self, rows: Array, now: int) -> tuple[Links, Snapshots]:
        links = link(rows, self.table.due(now), self.table.scratch)
        return links, self.table.snapshots.take(links.stored, spare=len(rows))

    def _lost_beginnings(self, rows: Array, steps: Order) -> Array:
        """[event] Whether it begins a case under an id whose earlier events may be lost."""
        lost, names = np.zeros(len(rows), bool), self.table.names
        first = np.flatnonzero(steps.previous == BEGINS)
        if self.forgotten and len(first):
            lost[first] = self.forgotten.holds(names.at(rows[first]))
        if steps.lapsed.any():
            self.forgotten.add(names.at(rows[steps.lapsed]))
            # A fingerprint holds from its event on, for the rest of this batch as for later ones.
            beginnings = pl.DataFrame({"row": rows[first], "lapsed": steps.lapsed[first]})
            lost[first] |= beginnings.select(pl.col("lapsed").cum_max().over("row")).to_series().to_numpy()
        return lost

    def _notes(self, work: Snapshots, steps: Order, batch: Batch, names: Words) -> dict[int, Note]:
        """By event."""
        notes = self._explain(work, steps.previous, batch)
        if not (self.checks or steps.late.any()):
            return self._without_accepted(notes)
        late = np.flatnonzero(steps.late)
        activities = batch["activity"].gather(late) if len(late) else ()
        plain = {
            event: Note(None, None, None, each) for event, each in zip(late.tolist(), activities, strict=True)
        }
        # The record of a late event holds the activity before it, and so would a note of its state.
        notes |= {
            event: notes[event]._replace(observed=plain[event].observed) for event in notes.keys() & plain
        }
        if self.checks:
            estimates = self._presenter.present(work.tail(len(names)), names, plain | notes, 0)
            for event, found in checked(self.checks, batch, estimates.frame()).items():
                rivals = (notes.get(event, found), found)
                notes[event] = max(rivals, key=lambda note: self._updates.gravity(note.pattern))
        return plain | self._without_accepted(notes)

    def _announce(self, snapshots: Snapshots, rows: Array) -> tuple[EstimateBatch, list[tuple[int, Note]]]:
        """The records of timers that have just fired, and the further deviations that those have no room for."""
        closing = snapshots.records["timer"] == CLOSE
        ended, silence = snapshots.records[closing], self.estimator.advance(snapshots)
        self._counted(silence.raised)
        notes, further = self._said(silence, rows)
        estimates = self._present(snapshots, rows, notes)
        if self.endings is not None and len(ended):
            self.endings.append(endings_of(self.model, ended, estimates.take(closing)))
        return estimates, further

    def _repeat(self, snapshots: Snapshots, rows: Array, notes: list[Note]) -> EstimateBatch:
        """A record has one deviation, so each further one gets a `silence` record of the same moment."""
        snapshots["timer"][:] = PROJECTION
        return self._present(snapshots, rows, dict(enumerate(notes)))

    def _present(self, snapshots: Snapshots, rows: Array, notes: dict[int, Note]) -> EstimateBatch:
        return self._presenter.present(
            snapshots, self.table.names.at(rows).strings(), notes, self._updates.revision
        )

    def _said(self, silence: Silence, rows: Array) -> tuple[dict[int, Note], list[tuple[int, Note]]]:
        """By position, the note of each record; and the further ones."""
        records, table = silence.snapshots.records, self.table
        spoke = records["timer"] == EVENT
        notes = {at: table.notes[rows[at]] for at in table.noted(rows) if spoke[at]}
        deviating = np.flatnonzero(~spoke & (records["deviation"] != NO_DEVIATION))
        said = map(
            self.estimator.explain,
            as_rows(silence.snapshots, deviating),
            as_rows(silence.at_event, deviating),
        )
        notes |= self._without_accepted(dict(zip(deviating.tolist(), said, strict=True)))
        raised = described(self.estimator, silence.raised, silence.snapshots, silence.at_event)
        return place(raised, notes, self._accepted)

    def _shown(self, silence: Silence, kinds: Sequence[str]) -> dict[int, Note]:
        """By position, the gravest condition of those `kinds` that holds between events."""
        between = silence.snapshots["timer"] != EVENT
        holding = self.estimator.holding(silence.snapshots)
        ordered = sorted(
            (each for each in holding if each.kind in kinds), key=lambda each: kinds.index(each.kind)
        )
        shown = {each: holding[each] & between for each in reversed(ordered)}
        return place(
            described(self.estimator, shown, silence.snapshots, silence.at_event), {}, self._accepted
        )[0]

    def _explain(self, work: Snapshots, previous: Array, batch: Batch) -> dict[int, Note]:
        new = work.tail(len(previous))
        events = np.flatnonzero(new["deviation"] != NO_DEVIATION)
        if not len(events):
            return {}
        observed = (
            batch["activity"].gather(events).to_list() if self.model.hmm.activities else [None] * len(events)
        )
        before = previous[events]
        lasts = [
            last if row >= 0 else None
            for row, last in zip(before.tolist(), as_rows(work, before.clip(min=0)), strict=True)
        ]
        said = map(self.estimator.explain, as_rows(new, events), lasts, observed)
        return dict(zip(events.tolist(), said, strict=True))

    def _without_accepted(self, notes: dict[int, Note]) -> dict[int, Note]:
        """An accepted pattern is still named, so that it can be counted, but raises nothing."""
        silenced = (key for key, note in notes.items() if note.pattern in self._accepted)
        return notes | {key: notes[key]._replace(deviation=None, reason=None) for key in silenced}

    def _keep_notes(self, notes: dict[int, Note], last_events: Array, rows: Array) -> None:
        """The table holds a note only while it is that of the case's last event."""
        self.table.drop_notes(rows)
        if notes:
            lasting = np.intersect1d(list(notes), last_events, assume_unique=True).tolist()
            self.table.notes.update((int(rows[event]), notes[event]) for event in lasting)
