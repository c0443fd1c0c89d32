"""The grace period: events wait, so that one that was overtaken can still go first."""

from collections.abc import Mapping

import msgspec
import numpy as np
import polars as pl

from monitord.engine.state.ordering import NEVER
from monitord.engine.state.pieces import Changes
from monitord.engine.state.spool import Spool
from monitord.engine.watermark import Watermark
from monitord.events.batch import SECOND, Batch, compacted, times_of
from monitord.model import Array

MOST_WAITING = 1_000_000
"""Beyond this many events, the earliest go on before their time."""


class _Position(msgspec.Struct):
    watermark: Watermark = msgspec.field(default_factory=Watermark, name="clock")
    released: int = -NEVER
    """Events due at or before this have gone on."""


class Grace:
    def __init__(self, records: Mapping[str, bytes], seconds: float) -> None:
        self.length = round(seconds * SECOND)
        self._spool = Spool("waiting", records)
        self._stored = records.get("grace", msgspec.json.encode(_Position()))
        self._position = msgspec.json.decode(self._stored, type=_Position)

    @property
    def watermark(self) -> Watermark:
        """Of the events as they arrive. The engine's own follows them as they go on."""
        return self._position.watermark

    @property
    def waiting(self) -> int:
        return sum(int(self._waits(frame).sum()) for frame in self._spool.frames.values())

    @property
    def stored(self) -> int:
        """At least `waiting`, and quicker to count."""
        return sum(frame.height for frame in self._spool.frames.values())

    @property
    def next_due(self) -> int:
        dues = (frame["due"].to_numpy()[self._waits(frame)] for frame in self._spool.frames.values())
        return min((int(each.min(initial=NEVER)) for each in dues), default=NEVER)

    def cases(self) -> pl.Series:
        """The case of each waiting event."""
        found = [frame["case"].filter(self._waits(frame)) for frame in self._spool.frames.values()]
        return pl.concat([pl.Series("case", [], pl.String), *found])

    def take(self, batch: Batch, leap_seconds: float, wall: int) -> tuple[Batch | None, Array]:
        """Adds `batch` to the waiting events. Returns those that are due, and [event] when each of `batch` is.

        Events go on in order of that time, and then of arrival.
        """
        marks, times = self.watermark.read(times_of(batch), batch["case"], leap_seconds, wall)
        # An event dated far ahead waits only as long as the watermark would believe.
        doubted = np.minimum(times, np.where(marks > -NEVER, marks + round(leap_seconds * SECOND), times))
        # One that is overdue follows those that went on before it came, even if they share its batch.
        due = np.maximum(doubted + self.length, marks)
        return self._release(batch.with_columns(due=due), self.watermark.now), due

    def tick(self, microseconds: int, wall: int) -> Batch | None:
        self.watermark.tick(microseconds, wall)
        return self.release()

    def release(self) -> Batch | None:
        """The events that are due."""
        return self._release(None, self.watermark.now)

    def flush(self) -> Batch | None:
        return self._release(None, NEVER)

    def set_back(self, time: int) -> None:
        """No event waits longer than one dated `time` would."""
        self.watermark.set_back(time)
        frames, last = self._spool.frames, time + self.length
        if any(frame["due"].to_numpy().max() > last for frame in frames.values()):
            waiting = [frames.pop(number) for number in list(frames)]
            events = pl.concat([each.filter(self._waits(each)) for each in waiting], how="diagonal")
            self._spool.add(
                events.sort("due", maintain_order=True).with_columns(pl.col("due").clip(None, last))
            )
            self._position.released = -NEVER

    def erase(self, case: str) -> bool:
        """Drops the case's events. Returns whether any were waiting."""
        frames, waited = self._spool.frames, case in self.cases()
        if any(case in frame["case"] for frame in frames.values()):
            for number in list(frames):  # all of them, to keep their order
                self._spool.add(compacted(frames.pop(number).filter(pl.col("case") != case)))
        return waited

    def changes(self) -> Changes:
        changes, position = self._spool.changes(), msgspec.json.encode(self._position)
        if position != self._stored:
            changes["grace"] = self._stored = position
        return changes

    def _waits(self, frame: Batch) -> Array:
        return np.asarray(frame["due"].to_numpy() > self._position.released)

    def _release(self, arrived: Batch | None, now: int) -> Batch | None:
        frames, released = self._spool.frames, self._position.released
        if not frames and arrived is None:
            self._position.released = -NEVER
            return None
        if self.stored > MOST_WAITING:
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
