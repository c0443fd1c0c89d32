"""Which of a partition's deviations deserve an alert, and until when.

That is stored in the same transaction as the cases, so the partition's next owner carries on with it.
"""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from itertools import compress, islice
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from monitord.daemon.settings import AlertSettings
from monitord.engine import Engine
from monitord.engine.state.layout import CONDITIONS
from monitord.events.batch import SECOND
from monitord.events.output.estimate_batch import NULL, EstimateBatch
from monitord.model import Array
from monitord.predictors.health import Health

MOST_HELD = 250
"""They share one record of the store."""
_OF_MACHINES = Health.conditions
_OF_ORDER = ("unexpected_step", "unexpected_intention", "ended_early")
"""The kinds that a missing event can cause."""
_FIELDS = ("case", "time", "trigger", "observed", "intention", "deviation", "reason")
LONGEST_REASON = 1000
_MOST_LATE = 20
_MINUTE = 60
_STRAGGLERS = 20
"""So few old events in a partition whose clock is up to date are late, and no backfill."""
_HELD, _PARTITION = "alerts", "alerts-tide"


class CaseAlert(msgspec.Struct, frozen=True):
    """One case's alert of one kind. Times are the wall clock's, in seconds."""

    case: str
    kind: str
    intention: str | None
    reason: str
    began: float
    until: float | None
    """None: for as long as the case stays that way."""
    dated: datetime | None = None
    """The event time of its record."""
    despite: tuple[str, ...] = ()
    """The activities that were known to be late as it was raised. Their absence does not explain it."""
    muted: bool = False
    """A machine's condition began in a backfill. It fires if it still holds at a fresh record."""

    def is_explained_by(self, estimate: dict[str, Any]) -> bool:
        """Whether `estimate` is of an event that should have come before it."""
        if (
            self.kind not in _OF_ORDER
            or estimate["trigger"] != "event"
            or not (self.dated and estimate["time"])
        ):
            return False
        return bool(estimate["time"] < self.dated and estimate["observed"] not in self.despite)

    def holds(self, now: float) -> bool:
        return self.until is None or now < self.until


class PartitionAlerts(msgspec.Struct, frozen=True):
    """What is true of the partition as a whole."""

    backfill: bool = True
    """Whether its latest events were old when they came."""
    storm_until: float = 0
    suppressed: int = 0
    """Deviations that the present storm stands for."""


class AlertState:
    def __init__(self, state: Mapping[str, bytes], settings: AlertSettings) -> None:
        self._settings = settings
        self.held = self._held = msgspec.json.decode(state.get(_HELD, b"[]"), type=tuple[CaseAlert, ...])
        self.overall = self._overall = msgspec.json.decode(state.get(_PARTITION, b"{}"), type=PartitionAlerts)
        """Like `held`, as of the last commit."""
        self._minute_began, self._spent = 0.0, 0

    def note(self, estimates: EstimateBatch, engine: Engine, live: bool, now: float) -> dict[str, bytes]:
        """Returns the state records to commit with `estimates`. Call `confirm` once they are."""
        held, overall = self._held, self._overall
        oldest = round((now - self._settings.backfill_seconds) * SECOND)
        # Without event times, only being caught up tells live events from a backfill.
        fresh = np.where(estimates["time"] == NULL, live, estimates["time"] >= oldest)
        if (events := estimates.holds("trigger", "event")).any():
            straggling = events.sum() <= _STRAGGLERS or engine.late_activities()
            late = not overall.backfill and engine.watermark.now >= oldest and straggling
            self._overall = replace(overall, backfill=not (late or (fresh & events).any()))
        known = engine.knows([each.case for each in held]) if held else ()
        self._held = tuple(each for each in compress(held, known) if each.holds(now))
        raising = (fresh | estimates.holds("deviation", *_OF_MACHINES)) & ~estimates.holds("deviation", None)
        if (self._held and estimates) or raising.any():
            self._follow(estimates, raising, fresh, engine, now)
        records = [(_HELD, held, self._held), (_PARTITION, overall, self._overall)]
        return {key: msgspec.json.encode(new) for key, old, new in records if new != old}

    def confirm(self) -> None:
        self.held, self.overall = self._held, self._overall

    def lateness(self, engine: Engine, now: float) -> dict[str, float]:
        """The late activities that deserve an alert, with their delays. Those of a backfill do not."""
        behind = now - engine.watermark.now / SECOND - engine.rules.grace_seconds
        return engine.late_activities() if behind <= self._settings.backfill_seconds else {}

    def _follow(
        self, estimates: EstimateBatch, raising: Array, fresh: Array, engine: Engine, now: float
    ) -> None:
        late = tuple(engine.late_activities())[:_MOST_LATE]
        cases = [*(each.case for each in self._held), *estimates.take(raising).values("case")]
        involved = estimates.holds("case", *cases)
        records = estimates.take(involved).select(*_FIELDS).dicts()
        is_fresh = fresh[involved].tolist()
        closed = {each["case"]: row for row, each in enumerate(records) if each["trigger"] == "close"}
        lasting = [
            *((each.case, each.kind) for each in self._held),
            *((each["case"], each["deviation"]) for each in records),
        ]
        heard = {each["case"] for each in records}
        asked = list({case for case, kind in lasting if kind in CONDITIONS and case in heard})
        holds = engine.conditions(asked) if asked else {}

        def ends_after(row: int, case: str, kind: str) -> bool:
            """A condition ends once it no longer holds, and any other alert as its case closes."""
            return not holds[case, kind] if (case, kind) in holds else closed.get(case, -1) > row

        rows_of: dict[str, list[int]] = defaultdict(list)
        for row, record in enumerate(records):
            rows_of[record["case"]].append(row)

        def explained_after(row: int, held: CaseAlert) -> bool:
            return any(held.is_explained_by(records[later]) for later in rows_of[held.case] if later > row)

        kept = (
            self._ended(each, now) if ends_after(-1, each.case, each.kind) else each
            for each in self._held
            if not explained_after(-1, each)
        )
        held = {(each.case, each.kind): each for each in kept if each.holds(now)}
        raised = {
            (case, kind): row
            for row in np.flatnonzero(raising[involved]).tolist()
            for case, kind in [(records[row]["case"], records[row]["deviation"])]
            if holds.get((case, kind), is_fresh[row])
        }
        new = {
            key: self._ended(alert, now) if ends_after(row, *key) else alert
            for key, row in raised.items()
            for alert in [
                self._raised(
                    records[row], held[key].began if key in held else now, late, None if key in holds else now
                )
            ]
            if not explained_after(row, alert)
        }
        live = {record["case"] for record in compress(records, is_fresh)}
        muted = {key: replace(alert, muted=True) for key, alert in new.items() if key[0] not in live}
        new = {
            key: replace(alert, muted=False) for key, alert in held.items() if alert.muted and key[0] in live
        } | new
        new = {key: alert for key, alert in new.items() if key not in muted}
        held = {key: alert for key, alert in held.items() if not (alert.muted and key in new)}
        if self._admits(len(new.keys() - held.keys()), len(held), now):
            held |= new
        self._held = tuple((dict(islice(muted.items(), max(MOST_HELD // 2 - len(held), 0))) | held).values())

    def _raised(
        self, record: dict[str, Any], began: float, late: tuple[str, ...], now: float | None
    ) -> CaseAlert:
        """Without `now`, it is of a condition."""
        kind, reason = record["deviation"], (record["reason"] or "")[:LONGEST_REASON]
        until = None if now is None else now + self._settings.hold_seconds
        return CaseAlert(
            record["case"], kind, record["intention"], reason, began, until, record["time"], late
        )

    def _ended(self, held: CaseAlert, now: float) -> CaseAlert:
        """A wrong step often closes its case at once, and must still last long enough to be heard of."""
        until = now if held.until is None else min(held.until, held.began + self._settings.shortest_seconds)
        return replace(held, until=until)

    def _admits(self, count: int, held: int, now: float) -> bool:
        """All or none: the first few cases of an outage say nothing that the storm notice does not."""
        if now >= self._minute_began + _MINUTE:
            self._minute_began, self._spent = now, 0
        if self._spent + count <= self._settings.per_minute and held + count <= MOST_HELD:
            self._spent += count
            return True
        earlier = self._overall.suppressed if now < self._overall.storm_until else 0
        self._overall = replace(
            self._overall, storm_until=now + self._settings.hold_seconds, suppressed=earlier + count
        )
        return False
