"""The cases of a partition that run under one model."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from monitord.engine.checks import DeviationCheck
from monitord.engine.endings import endings_of
from monitord.engine.estimates import Presenter
from monitord.engine.estimator import Doubts, Estimator
from monitord.engine.lateness import Lateness
from monitord.engine.notes import Narrator, Notes
from monitord.engine.present import PresentCache
from monitord.engine.state.fingerprints import Fingerprints
from monitord.engine.state.layout import CONDITIONS, STATE, WARNINGS
from monitord.engine.state.ordering import NEVER, Links, link
from monitord.engine.state.retries import among_last
from monitord.engine.state.table import CaseTable
from monitord.engine.state.timers import Allowance, Fired, fire
from monitord.events.batch import SECOND, Batch
from monitord.events.output.estimate_batch import EstimateBatch, Words
from monitord.events.texts import FEW, Texts
from monitord.hmm.filtering import BEGINS
from monitord.model import Array, Model
from monitord.predictors.base import CLOSE, Carry, Condition, Note, Order, Silence, Snapshots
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


class Timed(NamedTuple):
    """Records that belong between those of events."""

    records: EstimateBatch
    keys: Array
    """[3, record] The serial of its last event, when it fell due, and the position that it comes before."""


class Stepped(NamedTuple):
    events: EstimateBatch
    positions: Array
    """[event] Its place in the whole batch."""
    timers: list[Timed]
    duplicates: int
    delays: Array


class _Estimated(NamedTuple):
    """A working set with its events' records, before any timer has fired."""

    links: Links
    work: Snapshots
    new: Snapshots
    late: Array
    allowance: Allowance
    notes: Notes
    delays: Array


class ModelCases:
    def __init__(self, model: Model, rules: Rules) -> None:
        self.model, self._updates = model, Updates()
        self.verdicts: Counter[Condition] = Counter()
        """Where to count what is `raised`."""
        self.checks: Sequence[DeviationCheck] = ()
        self.endings: list[Array] | None = None
        """Where to note how each case turned out, if that is wanted."""
        self.history: list[Snapshots] | None = None
        """Where to keep the snapshot of each event, if that is wanted."""
        self.forgotten = Fingerprints({})
        self.lateness = Lateness(model)
        self.cache = PresentCache(bool(model.durations), model.limits.ends)
        self.configure(rules)
        self.table = CaseTable(
            self.estimator.empty,
            len(model.hmm.intentions),
            len(self.lateness.delays),
            rules.retention(model),
        )

    def configure(self, rules: Rules) -> None:
        """Stored rows must then be brought in line: see `reconfiguring`."""
        self.estimator = Estimator(self.model, rules)
        self.setup, self._presenter = self.estimator.setup, Presenter(self.estimator)
        self.update(self._updates)

    def step(self, batch: Batch, arrival: Arrival, midway: bool) -> Stepped:
        """Applies events, and the silence that passed meanwhile."""
        table, positions, duplicates = self.table, arrival.positions, 0
        if not len(positions) and table.next_alarm >= arrival.now:
            return Stepped(self._presenter.nothing, positions, [], 0, np.zeros(0))
        names = _names_in(batch)
        rows = table.admit(Texts.of(names), len(positions))
        if "digest" in batch.columns:
            table.keep_ids()
            repeated = among_last(table.event_ids, rows, batch["digest"].fill_null(0).to_numpy())
            if duplicates := int(repeated.sum()):
                batch, rows, positions = batch.filter(~repeated), rows[~repeated], positions[~repeated]
                names = _names_in(batch)

        if len(rows):
            estimated = self._estimate(batch, names, rows, positions, arrival, midway)
        else:
            (links, work), late = self._working_set(rows, arrival.now), np.zeros(0, bool)
            estimated = _Estimated(
                links, work, work.tail(0), late, self._allowance(0), Notes({}, []), np.zeros(0)
            )
        links, work, new, late, allowance, notes, lags = estimated
        estimates = self._presenter.present(new, names, notes.own, self._updates.revision)
        if self.history is not None:
            self.history.append(new.take(np.arange(len(new))))
        timers = []
        if notes.further:  # they come before whatever else follows their events
            keys = np.stack([new["serial"], np.full(len(rows), -NEVER - 1), positions + 1])
            timers.append(self._repeat(new, rows, keys, notes))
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
        self._keep_notes(notes.own, links, rows)

        if len(fired.rows):
            timers += self._of_timers(work, np.concatenate([links.stored, rows]), fired)
        if len(expired := table.expired(links.stored, arrival.now)):
            self.forget(expired)
        return Stepped(estimates, positions, timers, duplicates, lags)

    def allow_for_lateness(self) -> None:
        """Puts off the alarms of the cases that may be waiting for a late activity."""
        self.table.allow(self.setup.absence.allowance(self.lateness.delays[None])[0])

    def forget(self, rows: Array) -> None:
        """Those that could have gone on leave a fingerprint."""
        self.forgotten.add(self.table.names.at(rows[~self.table.snapshots.records["final"][rows]]))
        self.table.forget(rows)

    def update(self, updates: Updates) -> None:
        self._updates, self._narrator = updates, Narrator(self.estimator, updates)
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
        notes = self._kept(rows, silence.snapshots["timer"] == EVENT) | self._narrator.of_silence(silence).own
        # A warning is raised once, but a view of a moment shows it for as long as it holds.
        if at is not None:
            notes = self._narrator.of_conditions(silence, WARNINGS) | notes
        return self._present(silence.snapshots, rows, notes).frame()

    def now(self, rows: Array, now: int) -> pl.DataFrame:
        """With `silent_seconds`, and with what the last event raised if no condition holds."""
        silence = self.advanced(rows, now)
        waits = silence.snapshots["timer"] != EVENT
        kept = self._kept(rows, ~silence.closed).items()
        notes = {at: note for at, note in kept if not (waits[at] and note.deviation in WARNINGS)}
        notes |= self._narrator.of_silence(silence).own | self._narrator.of_conditions(silence, CONDITIONS)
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

    def take_over(self, old: "ModelCases", as_they_are: bool) -> None:
        """Carries every case of another model over to this one, `as_they_are` or each field as it declares."""
        rows, table = old.table.having(OPEN, STALLED, CLOSED), self.table
        source = old.table.snapshots.take(rows)
        carry = Carry(old.setup, self.setup, table.snapshots.blank(len(rows)))
        for each in STATE:
            carry.moved[each.name][:] = (
                source[each.name] if as_they_are else each.carry(carry, source[each.name])
            )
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
        times = arrival.times[positions], arrival.watermark[positions], arrival.dated[positions]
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
        begun = allowance.skips if lost is None else allowance.skips | lost
        if MIDWAY in batch.columns:
            begun = begun | batch[MIDWAY].fill_null(False).to_numpy()
        elif midway:
            begun = np.ones(len(rows), bool)
        step = estimator.estimate(work, steps, batch, seen, Doubts(begun, lost, delays))
        step.new["serial"][:] = arrival.serial + positions
        self._count(step.raised)
        notes = self._narrator.of_events(
            step, self.checks, lambda notes: self._presenter.present(step.new, names, notes, 0).frame()
        )
        return _Estimated(links, work, step.new, steps.late, allowance, notes, lags)

    def _count(self, raised: dict[Condition, Array]) -> None:
        for condition, rows in raised.items():
            self.verdicts[condition] += int(np.count_nonzero(rows))

    def _allowance(self, events: int) -> Allowance:
        """The table's, throughout a batch."""
        return Allowance(self.table.allowance[None], np.zeros(1, np.int64), np.zeros(events, bool))

    def _working_set(self, rows: Array, now: int) -> tuple[Links, Snapshots]:
        links = link(rows, self.table.due(now), self.table.scratch)
        return links, self.table.snapshots.take(links.stored, spare=len(rows))

    def _lost_beginnings(self, rows: Array, steps: Order) -> Array | None:
        """[event] Whether it begins a case under an id whose earlier events may be lost. None if none can."""
        lapses = np.count_nonzero(steps.lapsed)
        if not (lapses or self.forgotten):
            return None
        lost, names = np.zeros(len(rows), bool), self.table.names
        first = np.flatnonzero(steps.previous == BEGINS)
        if self.forgotten and len(first):
            lost[first] = self.forgotten.holds(names.at(rows[first]))
        if lapses:
            self.forgotten.add(names.at(rows[steps.lapsed]))
            # A fingerprint holds from its event on, for the rest of this batch as for later ones.
            beginnings = pl.DataFrame({"row": rows[first], "lapsed": steps.lapsed[first]})
            lost[first] |= beginnings.select(pl.col("lapsed").cum_max().over("row")).to_series().to_numpy()
        return lost

    def _of_timers(self, work: Snapshots, homes: Array, fired: Fired) -> list[Timed]:
        """`homes` [working row] are the table's rows."""
        silent, rows = work.take(fired.rows), homes[fired.rows]
        silent.records["timer"], silent.records["waited"] = fired.timer, fired.waited
        keys = np.array([silent["serial"], fired.alarm, fired.position])
        announced, notes = self._announce(silent, rows)
        # Lateness may have put some off, and a record has the time at which it truly fell due.
        if np.count_nonzero(fired.allowed):
            for name in ("time", "elapsed_seconds"):
                announced[name][:] += np.round(fired.allowed * SECOND).astype(np.int64)
        return [Timed(announced, keys), *([self._repeat(silent, rows, keys, notes)] if notes.further else [])]

    def _announce(self, snapshots: Snapshots, rows: Array) -> tuple[EstimateBatch, Notes]:
        """The records of timers that have just fired."""
        silence = self.estimator.advance(snapshots)
        self._count(silence.raised)
        notes = self._narrator.of_silence(silence)
        estimates = self._present(snapshots, rows, notes.own)
        if self.endings is not None and len(ended := silence.closed.nonzero()[0]):
            records, times = silence.at_event.records.take(ended), estimates["time"][ended]
            self.endings.append(endings_of(self.model, records, times))
        return estimates, notes

    def _repeat(self, cases: Snapshots, rows: Array, keys: Array, notes: Notes) -> Timed:
        """Gives each further deviation of the records of `cases` a `silence` record of the same moment."""
        places, said = zip(*notes.further, strict=True)
        again = cases.take(chosen := np.array(places))
        again["timer"][:] = PROJECTION
        return Timed(self._present(again, rows[chosen], dict(enumerate(said))), keys[:, chosen])

    def _present(self, snapshots: Snapshots, rows: Array, notes: dict[int, Note]) -> EstimateBatch:
        names = self.table.names.at(rows).strings()
        return self._presenter.present(snapshots, names, notes, self._updates.revision)

    def _kept(self, rows: Array, chosen: Array) -> dict[int, Note]:
        """By position, the notes of the last events of the `chosen` [row] of `rows`."""
        return {at: self.table.notes[rows[at]] for at in self.table.noted(rows) if chosen[at]}

    def _keep_notes(self, notes: dict[int, Note], links: Links, rows: Array) -> None:
        """The table holds a note only while it is that of the case's last event."""
        self.table.drop_notes(rows)
        if notes:
            is_last = np.zeros(len(links.stored) + len(rows), bool)
            is_last[links.last] = True
            is_last = is_last[len(links.stored) :]
            self.table.notes.update(
                (int(rows[event]), note) for event, note in notes.items() if is_last[event]
            )


def _names_in(batch: Batch) -> pl.Series | list[str]:
    return batch["case"] if batch.height > FEW else batch["case"].to_list()
