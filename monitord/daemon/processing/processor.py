"""Raw records in, and out comes everything that must be committed together."""

import math
import time
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl

from monitord.daemon.history.periods import Periods
from monitord.daemon.history.raised import Raised
from monitord.daemon.history.rerun import DUE, Present
from monitord.daemon.history.store import NO_EVENTS, History, erasure
from monitord.daemon.history.unwritten import Unwritten
from monitord.daemon.logs import log
from monitord.daemon.messages.records import park
from monitord.daemon.processing.absent import AbsentAttributes
from monitord.daemon.processing.alerting.liveness import is_recent
from monitord.daemon.processing.alerting.state import AlertState
from monitord.daemon.processing.calibration import Calibration
from monitord.daemon.processing.commit import Checkpoint, Commit, InputBatch
from monitord.daemon.processing.midway import WarmUp
from monitord.daemon.settings import Settings
from monitord.engine import Engine, Result, Updates
from monitord.engine.checks import DeviationCheck
from monitord.engine.decoding import Decoders
from monitord.engine.result import in_turn
from monitord.engine.state.pieces import Changes
from monitord.events.batch import SECOND, Batch
from monitord.events.messages.decoder import Rejection
from monitord.events.messages.translation import EventDecoder
from monitord.events.output.estimate_batch import EstimateBatch
from monitord.model import Array
from monitord.model.model import Model
from monitord.predictors.base.patterns import Sighting
from monitord.predictors.features.lacking import LackingValues

TOO_MANY_CASES = "too_many_cases"
KEPT_SWITCHES = 100
KEPT_ERASURES = 1000
KEPT_OUTCOMES = 256
_LEDGER = "ledger"

Outcomes = tuple[EstimateBatch, Array]
"""One commit's estimates, and the endings that go with them."""


class Switch(msgspec.Struct):
    revision: int
    offset: int
    """The first input record to which it applies."""


class Ledger(msgspec.Struct):
    """What a partition stores beside its engine's state."""

    switches: list[Switch] = []
    warm_up: WarmUp = msgspec.field(default_factory=WarmUp)
    erased: dict[int, int] = {}
    """So that no worker keeps or rebuilds the history of an erased case."""
    verdicts: dict[str, dict[str, int]] = {}
    """By service level or rule, and by kind: how often it was met, warned of, missed or broken."""


class Processor:
    """One partition's engine. Each `Commit` that it returns leaves it ahead of the store, until `confirm`."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        model: Model,
        settings: Settings,
        checks: Sequence[DeviationCheck] = (),
        plugin_decoder: EventDecoder | None = None,
    ) -> None:
        state, self._base = checkpoint.state, checkpoint.base
        self.engine = Engine.restore(state, model, settings.cases, checks)
        self.input, self.committed = checkpoint.input, checkpoint.offset
        """All before this offset is committed."""
        self.live, self.lag = checkpoint.live, 0
        """Whether the partition keeps up with its input, and how many offsets are not committed."""
        self.uncommitted = NO_EVENTS
        """The events that the engine has taken, and the history has not."""
        self.alerts = AlertState(state, self.engine, settings.alerts)
        self._settings, self._plugin_decoder = settings, plugin_decoder
        self._decode_for(model)
        self._quiet = 0
        """Microseconds since the last records, or since the restore."""
        self._absent = AbsentAttributes(settings.cases.attributes)
        self._was_late = bool(self.engine.late_activities())
        self._stored_ledger = state.get(_LEDGER, b"{}")
        self._ledger = msgspec.json.decode(self._stored_ledger, type=Ledger)
        self.calibration = Calibration(self.engine)
        folder = settings.state_dir / "history" / checkpoint.history
        self.history = History(folder, settings.history, self._base + self.committed, self._ledger.erased)
        self._unwritten = None if checkpoint.keeps_input else Unwritten(state, self.history)
        self._raised = Raised(state, settings.history, self._base + self.committed)
        revised_at = self._base + self._ledger.switches[-1].offset if self._ledger.switches else 0
        self._periods, self._due_after = Periods(state, self.engine, revised_at), self._released()
        self._pending: list[Outcomes] = []
        self._outcomes: deque[Outcomes] = deque(maxlen=KEPT_OUTCOMES)
        if checkpoint.after_gap:
            self._begin_warm_up()

    def process(self, batch: InputBatch, model: Model, updates: Updates) -> Commit | None:
        """Under `updates`, with `model` for new cases. None if there is nothing but the watermark to store."""
        self.live, self.lag = batch.live, batch.end + batch.lag - self.committed
        if model.hash != self.engine.model.hash:
            self.engine.use(model)
            self._decode_for(model)
        if revised := updates != self.engine.updates:
            self._revise(updates, batch.start)
        self.calibration.follow()
        if batch.after_gap:
            self._begin_warm_up()
        if batch.records.values:
            return self._apply(batch)
        self.history.tidy()
        outcome = self.engine.close([]) if batch.quiet is None else self._let_pass(batch.quiet)
        # An offset moves without records over Kafka's markers, whose expiry must not look like lost events.
        if outcome.batch or revised or batch.end != self.committed:
            return self._commit(outcome, batch.end)
        self.alerts.note(outcome.batch, self.live, time.time())
        return self.checkpoint() if self.alerts.changes() else None

    def close(self, case: str) -> Commit | None:
        """None unless the case is open here."""
        outcome = self.engine.close([case], final=True)
        return self._commit(outcome, self.committed) if outcome.batch else None

    def erase(self, case: str) -> Commit:
        sightings = map(msgspec.json.Decoder(Sighting).decode, self._raised.lines())
        is_named = case in self._raised or any(case in each.examples for each in self.engine.patterns)
        self.engine.erase(case, sightings if is_named else ())
        self._raised.erase(case)
        if self._unwritten:
            self._unwritten.erase(case)
        self.alerts.erase(case)
        erased = self._ledger.erased | erasure(case, self._base + self.committed)
        self._ledger.erased = dict(list(erased.items())[-KEPT_ERASURES:])
        self.history.erase(case, self._base + self.committed)
        return replace(self.checkpoint(), erased=case)

    def present(self, case: str) -> Present | None:
        """None unless the case is known here."""
        return Present.of(self.engine, case, self._periods.all(), self._raised)

    def acknowledge(self, alert: str) -> Commit | None:
        """None unless the alert with this id fires here."""
        self.alerts.acknowledge(alert)
        return self.checkpoint() if self.alerts.changes() else None

    def checkpoint(self) -> Commit:
        """The changed state alone."""
        return self._commit(self.engine.close([]), self.committed)

    def confirm(self, commit: Commit) -> None:
        """Call it once the store has the commit."""
        self.history.append(self.uncommitted, self._base + self.committed, self._base + commit.offset)
        self.lag -= commit.offset - self.committed
        self.committed, self.uncommitted = commit.offset, NO_EVENTS
        self._outcomes += self._pending
        self._pending.clear()
        self.alerts.confirm()

    @property
    def verdicts(self) -> dict[str, dict[str, int]]:
        """The ledger's."""
        return self._ledger.verdicts

    def take_outcomes(self) -> list[Outcomes]:
        """Those committed since the last call, for the drift watch."""
        taken = list(self._outcomes)
        self._outcomes.clear()
        return taken

    def outdated(self, settings: Settings) -> bool:
        """Whether a reload has changed what only a restore takes up."""
        return (settings.cases, settings.alerts) != (self._settings.cases, self._settings.alerts)

    def _decode_for(self, model: Model) -> None:
        self._decoders = Decoders(
            model, self._settings.cases, self._settings.messages.fields, self._plugin_decoder
        )
        self.decoder, self._lacking = self._decoders.events, LackingValues(model)

    def _begin_warm_up(self) -> None:
        """For an input in which some beginnings are gone. Without times it could never end."""
        model, seconds = self.engine.model, self._settings.kafka.warm_up_seconds
        seconds = self.engine.rules.idle(model) if seconds is None else seconds
        if model.durations and math.isfinite(seconds):
            self._ledger.warm_up = WarmUp(seconds)

    def _revise(self, updates: Updates, offset: int) -> None:
        self.engine.update(updates)
        self._ledger.switches = [
            *self._ledger.switches[1 - KEPT_SWITCHES :],
            Switch(updates.revision, offset),
        ]

    def _apply(self, batch: InputBatch) -> Commit:
        keys, values = batch.records
        self._quiet = 0
        decoded = self.decoder.decode(values, keys)
        events = decoded.batch
        self.engine.miss(events, self._decoders.rejected_cases(decoded, values, keys))
        outcome = self._filter(events)
        refused = [
            Rejection(int(decoded.accepted[row]), TOO_MANY_CASES, "cases.max_cases cases are open already")
            for row in outcome.refused
        ]
        taken = events
        if len(outcome.queued):
            due = pl.repeat(None, events.height, dtype=pl.Int64, eager=True).scatter(*outcome.queued.T)
            taken = events.with_columns(due.alias(DUE))
        self.uncommitted = taken[np.delete(np.arange(events.height), outcome.refused)] if refused else taken
        commit = self._commit(outcome, batch.end)
        commit.rejections = sorted([*decoded.rejected, *refused], key=lambda each: each.position)
        commit.parked = park(commit.rejections, values, keys, batch.origin, batch.parked_bytes)
        commit.accepted = events.height - len(refused) - outcome.duplicates
        self._absent.watch(events)
        commit.lacking = self._lacking.count(events) + decoded.lacking
        if len(outcome.queued):
            commit.waiting = events["case"].gather(outcome.queued[:, 0]).to_list()
        return commit

    def _let_pass(self, seconds: float) -> Result:
        """After a backfill or a stop, the watermark would keep its distance from the wall clock until events came."""
        engine, wall = self.engine, self._wall()
        watermark, fresh = engine.watermark, round(self._settings.alerts.backfill_seconds * SECOND)
        self._quiet += (passed := round(seconds * SECOND))
        # A leap to the present needs no second case: the wall clock bears it out.
        if watermark.claimant and watermark.claim >= wall - fresh and is_recent(engine, wall / SECOND):
            return in_turn([engine.advance_to(watermark.claim), engine.advance(passed, wall)])
        # By now a backfill has ended rather than paused, and the source often is silent for as long as the gap.
        gap, has_ended = wall - engine.arrival_watermark.now, self._quiet - passed < fresh <= self._quiet
        if has_ended and gap <= engine.rules.leap(engine.model) * SECOND:
            passed = max(passed, gap)
        return engine.advance(passed, wall)

    def _wall(self) -> int:
        """Reads the wall clock, and sets back whatever is ahead of it."""
        wall = round(time.time() * SECOND)
        self.engine.keep_behind(wall)
        self._ledger.warm_up.keep_behind(wall)
        return wall

    def _filter(self, batch: Batch) -> Result:
        wall, warm_up = self._wall(), self._ledger.warm_up
        midway = batch.height if self._settings.midway else warm_up.covers(batch, self.engine, wall)
        if midway in (0, batch.height):
            return self.engine.process(batch, midway > 0, wall)
        during = self.engine.process(batch[:midway], True, wall)
        after = self.engine.process(batch[midway:], False, wall)
        return in_turn([during, after.at(np.arange(midway, batch.height))])

    def _log_lateness(self) -> None:
        late = self.engine.late_activities()
        if late and not self._was_late:
            delays = {activity: round(seconds, 3) for activity, seconds in late.items()}
            log.warning("events arrive late; consider cases.grace_seconds", seconds=delays)
        self._was_late = bool(late)

    def _released(self) -> int | None:
        """The grace period, if there is one, holds the events that are due after this time."""
        return self.engine.arrival_watermark.now if self.engine.rules.grace_seconds else None

    def _remember(self, outcome: Result, offset: int) -> Changes:
        """The state that lets a timeline say what was said."""
        start, end = self._base + self.committed, self._base + offset
        was_late = self._was_late
        self._log_lateness()
        self._periods.note(start, self._due_after, was_late or self._was_late or outcome.late > 0)
        self._due_after = self._released()
        self._raised.note(outcome.batch, end)
        changes = self._periods.changes() | self._raised.changes()
        if self._unwritten:
            self._unwritten.add(self.uncommitted, start, end)
            changes |= self._unwritten.changes()
        return changes

    def _commit(self, outcome: Result, offset: int) -> Commit:
        estimates, endings = outcome.batch, self.calibration.learn()
        if estimates:
            self._pending.append((estimates.select("time", "trigger", "index", "model", "pattern"), endings))
        verdicts = self.engine.verdicts()
        for (kind, name), count in verdicts.items():
            if name and count:
                counts = self._ledger.verdicts.setdefault(name, {})
                counts[kind] = counts.get(kind, 0) + count
        state, ledger = self.engine.changes(), msgspec.json.encode(self._ledger)
        if ledger != self._stored_ledger:
            state[_LEDGER] = self._stored_ledger = ledger
        self.alerts.note(estimates, self.live, time.time())
        state.update(self.alerts.changes())
        state.update(self._remember(outcome, offset))
        deviations = estimates.take(~estimates.holds("deviation", None))
        events = estimates.holds("trigger", "event")
        return Commit(
            offset=offset,
            estimates=estimates,
            deviations=deviations,
            state=state,
            events=int(events.sum()),
            duplicates=outcome.duplicates,
            future=outcome.future,
            delays=outcome.delays,
            scores=estimates.numbers("deviation_score")[events],
            kinds=Counter(deviations.values("deviation")),
            verdicts=verdicts,
            open_cases=self.engine.open_cases(),
        )
