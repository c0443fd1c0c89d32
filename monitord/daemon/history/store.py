"""A partition's past events on disk, for timelines and retraining.

One thread does all the work, in the order asked: the stream never waits for the disk, and a read sees every
append before it. Reads block, so call them with `asyncio.to_thread`.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from monitord.daemon.history.segments import DRAFT, Segment, case_hashes
from monitord.daemon.logs import log
from monitord.daemon.settings import HistorySettings
from monitord.events.batch import SECOND, TIME, Batch, compacted, without_retries
from monitord.units import HOUR

Erasures = Mapping[int, int]
"""By the hash of a case, the input offset before which its events are to be forgotten."""
NO_EVENTS = pl.DataFrame(schema={"case": pl.String})
OFFSET = "offset"
"""The column with the input offset of an event, or of the first in its commit."""
_DAMAGE = (OSError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException)
_SMALL_BYTES, _MERGED_AT_ONCE = 2**17, 32
_HELD_EVENTS, _HELD_SECONDS = 50_000, 1.0
"""A write has a fixed cost, so appends wait for company until either is reached."""
_BACKLOG = 256
"""Writes that may wait for a slow disk. Further ones leave a gap."""
_EXPIRY_SECONDS = 60
_writer = ThreadPoolExecutor(1, "history")
"""Shared, so that a partition's old history is at rest before its new one opens the folder."""


def erasure(case: str, before: int) -> dict[int, int]:
    return {int(case_hashes(pl.Series([case]))[0]): before}


class _Append(NamedTuple):
    events: Batch
    start: int
    end: int
    arrived: float


class Reading(NamedTuple):
    events: Batch
    """In order of arrival, with the columns `arrived` and `OFFSET`."""
    unbroken_since: int
    """The history has no gap from this input offset on."""


class History:
    def __init__(self, folder: Path, settings: HistorySettings, committed: int, erased: Erasures) -> None:
        """`committed` is the input offset that the partition has reached."""
        self.trouble: str | None = None
        """Why the last write failed, if it did."""
        self.settings = settings
        self._folder = folder
        self._segments: list[Segment] = []
        """In order, and never overlapping."""
        self._held: list[_Append] = []
        self._held_events, self._holding = 0, threading.RLock()
        self._end = committed
        self._written: deque[tuple[int, int]] = deque(maxlen=0)
        self._flushed_at = -_HELD_SECONDS
        self._erased = dict(erased)
        self._room = threading.Semaphore(_BACKLOG)
        self._expired_at = time.monotonic()
        self._later(self._open, committed)

    def append(self, events: Batch, start: int, end: int, arrived: float | None = None) -> None:
        """Keeps the events of the committed offsets from `start` to before `end`, unless it has any of those."""
        self._end = max(self._end, end)
        if not self.settings.enabled or start >= end:
            return
        with self._holding:
            self._held.append(_Append(events, start, end, arrived or time.time()))
            self._held_events += events.height
            if self._held_events >= _HELD_EVENTS or time.monotonic() > self._flushed_at + _HELD_SECONDS:
                self.flush()

    def recover(self, events: Batch, start: int, end: int, arrived: float) -> None:
        """As `append`, for what a crash may have kept from being written."""
        with self._holding:
            self._held.append(_Append(events, start, end, arrived))

    def report_writes(self) -> deque[tuple[int, int]]:
        """From now on, each range of offsets that is safely on disk is put here, to be taken."""
        self._written = deque()
        return self._written

    def erase(self, case: str, before: int) -> None:
        """Forgets the case's events before that input offset, also those that a rebuild brings back."""
        self._later(self._forget, erasure(case, before))

    def flush(self) -> None:
        """Has the appends so far written. The interpreter waits for that before it exits."""
        with self._holding:
            held, self._held, self._held_events = self._held, [], 0
            if not held:
                return
            self._flushed_at = time.monotonic()
            if self._room.acquire(blocking=False):
                self._later(self._keep, held)
                _writer.submit(self._room.release)
            else:
                self._complain("the disk does not keep up")

    def tidy(self) -> None:
        """Applies the retention now and then, for a partition that has nothing to append."""
        self.flush()
        if time.monotonic() > self._expired_at + _EXPIRY_SECONDS:
            self._expired_at = time.monotonic()
            self._later(self._expire)

    def reading(self, case: str, most_events: int, in_hand: Batch = NO_EVENTS) -> Future[Reading]:
        """Its newest events as of now, then those `in_hand`."""
        end = self._end
        own = in_hand.filter(pl.col("case") == case).with_columns(pl.lit(end, pl.Int64).alias(OFFSET))

        def read() -> Reading:
            events, since = self._newest(most_events, case, own), end
            for segment in reversed(self._segments):
                since = segment.start if segment.end == since else since
            return Reading(events, since)

        self.flush()
        return _writer.submit(read)

    def recent(self, most_events: int) -> Batch:
        """The newest events, in order of arrival, with the column `arrived`. Their cases may have begun earlier."""
        self.flush()
        return _writer.submit(self._newest, most_events, None).result().drop(OFFSET, strict=False)

    def newest_gap(self, start: int, end: int) -> tuple[int, int] | None:
        """The last range of offsets between these that is missing, if the size limit leaves room for it."""

        def find() -> tuple[int, int] | None:
            room, before = self.settings.keep_bytes * 0.9, end
            for segment in reversed(self._segments):
                if segment.end < before:
                    break
                room, before = room - segment.size, min(before, segment.start)
            after = max([start, *(each.end for each in self._segments if each.end < before)])
            return (after, before) if after < before and room > 0 else None

        self.flush()
        return _writer.submit(find).result()

    def _later(self, work: Callable[..., None], *arguments: Any) -> None:
        def attempt() -> None:
            try:
                work(*arguments)
            except _DAMAGE as error:
                self._complain(str(error))

        _writer.submit(attempt)

    def _complain(self, trouble: str) -> None:
        if self.trouble is None:
            log.warning("history cannot be written; estimates go on", folder=str(self._folder), error=trouble)
        self.trouble = trouble

    def _open(self, committed: int) -> None:
        found = map(Segment.at, self._folder.glob("*-*.events"))
        for segment in sorted(found, key=lambda each: (each.start, -each.end)):
            # Left by a merge that was cut short, or by a state that has since been deleted.
            if segment.end > committed or (self._segments and segment.start < self._segments[-1].end):
                segment.path.unlink()
            else:
                self._segments.append(segment)
        self._expire()
        self._forget(self._erased)
        (self._folder / DRAFT).unlink(missing_ok=True)

    def _keep(self, appends: list[_Append]) -> None:
        """One segment for each unbroken run of offsets that it does not have yet."""
        run: list[_Append] = []
        for new in appends:
            if run and run[-1].end != new.start:
                self._write(run)
                run = []
            if any(new.start < each.end and each.start < new.end for each in self._segments):
                self._written.append((new.start, new.end))
            else:
                run.append(new)
        if run:
            self._write(run)

    def _write(self, held: list[_Append]) -> None:
        start, end, arrived = held[0].start, held[-1].end, held[-1].arrived
        heights = [each.events.height for each in held]
        events = _joined([each.events for each in held])
        starts = pl.Series(np.repeat([each.start for each in held], heights))
        events = events.with_columns(
            arrived=pl.Series(np.repeat([round(each.arrived * SECOND) for each in held], heights)).cast(TIME),
            offset=events[OFFSET].fill_null(starts) if OFFSET in events.columns else starts,
        )
        if any(before > start for before in self._erased.values()):
            events = _without(events, self._erased)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._segments = sorted([*self._segments, Segment.write(self._folder, start, end, events, arrived)])
        self._written.append((start, end))
        self.trouble = None
        self._merge()
        self._expire()

    def _merge(self) -> None:
        """Only within an hour, or a trickle would keep old events young."""
        run = self._segments[-_MERGED_AT_ONCE:]
        first, last = run[0], run[-1]
        small = len(run) == _MERGED_AT_ONCE and all(each.size < _SMALL_BYTES for each in run)
        whole = sum(each.end - each.start for each in run) == last.end - first.start
        if small and whole and first.arrived // HOUR == last.arrived // HOUR:
            events = _joined([each for _, each in self._read(run)])
            merged = Segment.write(self._folder, first.start, last.end, events, last.arrived)
            self._drop(run)
            self._segments.append(merged)

    def _expire(self) -> None:
        oldest = time.time() - self.settings.keep_seconds
        room, expired = self.settings.keep_bytes if self.settings.enabled else 0, []
        for segment in reversed(self._segments):
            room -= segment.size
            if room < 0 or segment.arrived < oldest:
                expired.append(segment)
        self._drop(expired)

    def _forget(self, erased: Erasures) -> None:
        self._erased |= erased
        for segment, events in self._read(self._segments if erased else [], list(erased)):
            if (kept := _without(events, erased)).height < events.height:
                try:
                    new = Segment.write(self._folder, segment.start, segment.end, kept, segment.arrived)
                    self._segments = [new if each == segment else each for each in self._segments]
                except OSError as error:  # a full disk must not keep the case
                    self._drop([segment])
                    self._complain(str(error))

    def _newest(self, most: int, case: str | None, in_hand: Batch = NO_EVENTS) -> Batch:
        found, count = [in_hand], 0
        for _, events in self._read(self._segments[::-1], None if case is None else list(erasure(case, 0))):
            found.append(events if case is None else events.filter(pl.col("case") == case))
            if (count := count + found[-1].height) >= most:
                break
        events = without_retries(_joined(found[::-1]))
        return events.tail(min(most, events.height))

    def _read(self, segments: list[Segment], of: list[int] | None = None) -> Iterator[tuple[Segment, Batch]]:
        """Those that hold one of the hashes `of`, or all. A damaged one becomes a gap."""
        for segment in segments:
            try:
                if of is None or segment.holds_any(np.array(of)):
                    yield segment, segment.read()
            except _DAMAGE as error:
                log.warning("dropped a damaged piece of history", file=str(segment.path), error=str(error))
                self._drop([segment])

    def _drop(self, segments: list[Segment]) -> None:
        if gone := set(segments):
            self._segments = [each for each in self._segments if each not in gone]
            for segment in gone:
                self._unlink(segment)

    def _unlink(self, segment: Segment) -> None:
        try:
            segment.path.unlink(missing_ok=True)
        except OSError as error:
            self._complain(str(error))


def _joined(parts: list[Batch]) -> Batch:
    """A new model may have brought new columns."""
    return pl.concat([NO_EVENTS, *parts], how="diagonal_relaxed", rechunk=True)


def _without(events: Batch, erased: Erasures) -> Batch:
    if events.is_empty():
        return events
    before = pl.Series(case_hashes(events["case"])).replace_strict(erased, default=0, return_dtype=pl.Int64)
    return compacted(events.filter(events[OFFSET] >= before))
