"""Tells news from a backfill, and the present from where an old log ends."""

import numpy as np

from monitord.daemon.processing.alerting.stored import Phase
from monitord.daemon.settings import AlertSettings
from monitord.engine import Engine
from monitord.events.batch import SECOND
from monitord.events.output.estimate_batch import NULL, EstimateBatch
from monitord.model import Array
from monitord.units import DAY

_STRAGGLERS = 20
"""So few old events in a partition whose watermark is up to date are late, and no backfill."""


def is_recent(engine: Engine, now: float) -> bool:
    """Whether the watermark is within a day of `now`, or within a silence that the source is known to keep."""
    watermark, reach = engine.arrival_watermark, max(engine.rules.leap(engine.model), DAY)
    return not watermark.provisional and now - watermark.now / SECOND <= reach


class Liveness:
    def __init__(self, phase: Phase, engine: Engine, settings: AlertSettings) -> None:
        self._backfill, self._live_since = phase.backfill, phase.live_since
        self._engine, self._settings = engine, settings
        self._heard_at: float | None = None
        self.caught_up = False
        """No more of the past is waiting or, as far as can be told, about to be sent."""

    @property
    def phase(self) -> Phase:
        return Phase(self._backfill, self._live_since)

    @property
    def is_live(self) -> bool:
        """Whether its open cases are today's. An outage does not change that, however long it is."""
        return self._live_since is not None

    def follow(self, estimates: EstimateBatch, keeping_up: bool, now: float) -> Array:
        """Returns [record] whether it is news."""
        engine, oldest = self._engine, round((now - self._settings.backfill_seconds) * SECOND)
        # Without event times, only keeping up tells live events from a backfill.
        fresh = np.where(estimates["time"] == NULL, keeping_up, estimates["time"] >= oldest)
        events = estimates.holds("trigger", "event")
        if events.any():
            straggling = events.sum() <= _STRAGGLERS or engine.late_activities()
            late = not self._backfill and engine.watermark.now >= oldest and straggling
            self._backfill = not (late or (fresh & events).any())
        if events.any() or self._heard_at is None or now < self._heard_at:
            self._heard_at = now

        settled = now >= self._heard_at + self._settings.settle_seconds
        self.caught_up = keeping_up and (settled or not self._backfill)
        timeless = not engine.model.columns.time
        if self.caught_up and not self.is_live and (timeless or is_recent(engine, now)):
            self._live_since = now
        return fresh

    def missed(self, estimates: EstimateBatch) -> Array:
        """[record] Whether it dates from after going live. It is then old only because something was down."""
        if self._live_since is None:
            return np.zeros(len(estimates), bool)
        return np.asarray(estimates["time"] >= round(self._live_since * SECOND))

    def wall(self, now: float) -> int | None:
        """The time by which deadlines are judged while the watermark lags."""
        return round((now - self._engine.rules.grace_seconds) * SECOND) if self.is_live else None
