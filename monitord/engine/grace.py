"""The grace period: events wait, so that one that was overtaken can still go first."""

from collections.abc import Mapping

import msgspec
import numpy as np
import polars as pl

from monitord.engine.clock import Clock
from monitord.engine.estimation.estimator import times_of
from monitord.engine.state.ordering import NEVER
from monitord.engine.state.pieces import Changes
from monitord.engine.state.spool import Spool
from monitord.events.batch import SECOND, Batch

MOST_WAITING = 1_000_000
"""Beyond this many events, the earliest go on before their time."""


class _Position(msgspec.Struct):
    clock: Clock = msgspec.field(default_factory=Clock)
    released: int = -NEVER
    """Events due at or before this have gone on."""


class Grace:
    def __init__(self, records: Mapping[str, bytes]) -> None:
        self._spool = Spool("waiting", records)
        self._stored = records.get("grace", msgspec.json.encode(_Position()))
        self._position = msgspec.json.decode(self._stored, type=_Position)

    @property
    def waiting(self) -> int:
        return sum(
            int((frame["due"] > self._position.released).sum()) for frame in self._spool.frames.values()
        )

    def take(self, batch: Batch, seconds: float, leap_seconds: float) -> Batch | None:
        """Adds `batch` to the waiting events. Returns those that have waited `seconds` by the clock, in time order."""
        clock = self._position.clock
        times = times_of(batch)
        readings = clock.read(times, batch["case"], leap_seconds)
        # An event dated far ahead waits only as long as the clock would believe.
        doubted = np.minimum(
            times, np.where(readings > -NEVER, readings + round(leap_seconds * SECOND), times)
        )
        return self._release(batch.with_columns(due=doubted + round(seconds * SECOND)), clock.now)

    def tick(self, microseconds: int) -> Batch | None:
        self._position.clock.tick(microseconds)
        return self._release(None, self._position.clock.now)

    def flush(self) -> Batch | None:
        return self._release(None, NEVER)

    def changes(self) -> Changes:
        changes, position = self._spool.changes(), msgspec.json.encode(self._position)
        if position != self._stored:
            changes["grace"] = self._stored = position
        return changes

    def _release(self, arrived: Batch | None, now: int) -> Batch | None:
        frames, released = self._spool.frames, self._position.released
        if sum(frame.height for frame in frames.values()) > MOST_WAITING:
            now = max(now, frames[min(frames)]["due"].to_numpy().max())
        now, ready = max(now, released), []
        for number, frame in list(frames.items()):
            due = frame["due"].to_numpy()
            if due.min() <= now:
                ready.append(frame.filter((due > released) & (due <= now)))
            if due.max() <= now:
                del frames[number]
        if arrived is not None:
            ready.append(arrived.filter(pl.col("due") <= now))
            self._spool.add(arrived.filter(pl.col("due") > now))
        self._position.released = now if frames else -NEVER
        if not any(frame.height for frame in ready):
            return None
        return pl.concat(ready, how="diagonal").sort("due", maintain_order=True).drop("due")
