"""Moving a partition on, by events or by time alone, with the same result however the events are batched."""

from collections.abc import Iterable
from copy import copy

import numpy as np
import polars as pl

from monitord.engine.erasure import SLACK, make_room
from monitord.engine.model_cases import MIDWAY, Arrival, Stepped
from monitord.engine.partition import Partition
from monitord.engine.result import Result, in_turn
from monitord.engine.state.ordering import NEVER
from monitord.engine.state.retries import digests, has_ids
from monitord.engine.watermark import Marks, Watermark
from monitord.events.batch import SECOND, Batch, times_of
from monitord.events.output.estimate_batch import EstimateBatch, joined
from monitord.events.texts import Texts
from monitord.model import Array
from monitord.predictors.base.patterns import PATTERN_FIELDS, merged, patterns_in

_CHUNK = 16_384
"""Events stepped at once. Their working set stays in the processor's cache."""
_NO_EVENTS = pl.DataFrame(schema={"case": pl.String})
_LOOK_AHEAD, _EVENTS_A_CASE = 256, 8
"""Near `max_cases`, so many events are examined at once: at least, and for each case that there is room for."""
_AHEAD = 5 * SECOND
"""An event counts as dated in the future beyond this, since no two machines agree exactly."""


class Stepper:
    """`Engine` documents the public methods."""

    def __init__(self, partition: Partition) -> None:
        self._state, self._rules = partition, partition.rules

    def process(self, batch: Batch, midway: bool, wall: int | None) -> Result:
        self.keep_behind(wall)
        if has_ids(batch):
            batch = batch.with_columns(digest=digests(batch))
        parts, rows = [], np.arange(batch.height)
        if not self._queues(batch) and (left_over := self._state.grace.flush()) is not None:
            parts.append(self._apply(left_over))  # from a run that had a grace period
        while True:
            rest = batch.slice(batch.height - len(rows)) if len(rows) < batch.height else batch
            count, has_room = self._next_run(rest)
            run = rest.head(count) if count < len(rows) else rest
            parts.append((self._accept(run, midway) if has_room else self._refuse(run)).at(rows))
            if not len(rows := rows[count:]):
                return in_turn(parts)

    def advance(self, microseconds: int, wall: int | None) -> Result:
        self.keep_behind(wall)
        state, passed = self._state, int(microseconds)
        waited = state.grace.tick(passed, state.wall) if self._rules.grace_seconds else state.grace.flush()
        if waited is None:
            state.watermark.tick(passed, state.wall, state.longest_silence)
        result = self._apply(waited)
        make_room(self._state)
        return result

    def advance_to(self, time: int) -> Result:
        self._state.watermark.now = max(self._state.watermark.now, time)
        return self._apply(None)

    def close(self, cases: Iterable[str] | None, final: bool) -> Result:
        names = None if cases is None else list(dict.fromkeys(cases))
        closes = [
            each.close(each.rows_of(names), self._state.watermark.now, final) for each in self._state.groups
        ]
        return Result(self._count_patterns(joined(closes)))

    def keep_behind(self, wall: int | None) -> None:
        """Sets back whatever is ahead of the wall clock: in a stored state, or because that clock was set back."""
        if wall is not None and wall < self._state.wall:
            self._state.grace.set_back(wall)
            self._set_back(wall)
        self._state.wall = NEVER if wall is None else wall

    def _queues(self, batch: Batch) -> bool:
        return bool(self._rules.grace_seconds) and "time" in batch.columns

    def _next_run(self, batch: Batch) -> tuple[int, bool]:
        """How many of the first events fare alike at `max_cases`, and whether they are accepted.

        A run ends wherever a case that closes meanwhile could change the answer, so it is as if each came alone.
        """
        room = self._rules.max_cases - self._state.open_count
        if not batch.height or room >= batch.height + self._state.grace.stored:
            return batch.height, True
        waiting = self._state.grace.cases().unique()
        room -= int((~self._state.are_open(waiting)).sum())
        batch = batch.head(max(_EVENTS_A_CASE * room, _LOOK_AHEAD))
        cases = batch["case"]
        waits = cases.is_in(waiting.implode()).to_numpy()
        is_new = ~(waits | self._state.knows(cases))
        if "digest" in batch.columns:
            is_new &= ~self._state.recent.known(batch["digest"].to_numpy())
        if room > 0 or not is_new[0]:
            opens = ~(waits | self._state.are_open(cases)) & cases.is_first_distinct().to_numpy()
            return max(_leading(~opens | (opens.cumsum() <= room)), 1), True
        marks = self._foreseen(self._state.arrival_watermark, times_of(batch), cases)
        alarm = min(group.table.next_alarm for group in self._state.groups) + self._state.grace.length
        return max(_leading(is_new & (marks < min(alarm, self._state.grace.next_due))), 1), False

    def _foreseen(self, watermark: Watermark, times: Array, cases: pl.Series) -> Array:
        """[event] Where `watermark` will stand once it has arrived."""
        return self._read(copy(watermark), times, cases).watermark

    def _read(self, watermark: Watermark, times: Array, cases: pl.Series) -> Marks:
        return watermark.read(times, cases, self._rules.leap(self._state.model), self._state.wall)

    def _accept(self, batch: Batch, midway: bool) -> Result:
        given, rows = batch.height, np.arange(batch.height)
        if "digest" in batch.columns:
            rows = np.flatnonzero(~self._state.recent.repeated(batch["digest"].to_numpy()))
            batch = batch[rows]
            self._state.recent.add(batch["digest"].to_numpy())
        if self._queues(batch):
            result = self._queue(batch.with_columns(pl.lit(midway).alias(MIDWAY))).at(rows)
        else:
            result = self._apply(batch, midway)
        repeated = given - len(rows)
        return result._replace(duplicates=result.duplicates + repeated) if repeated else result

    def _refuse(self, batch: Batch) -> Result:
        """Their times count all the same. Otherwise a full partition that gets only new cases would close none."""
        self._state.forgotten.add(Texts.of(batch["case"]))
        watermark, times = self._state.arrival_watermark, times_of(batch)
        if (first := watermark.first_date(times, self._state.wall)) is not None:
            self._state.grace.set_back(int(times[first]))
            self._set_back(int(times[first]))
        self._read(watermark, times, batch["case"])
        parts = []
        if watermark is not self._state.watermark:
            parts.append(self._apply(self._state.grace.release()))
            self._state.watermark.now = max(
                self._state.watermark.now, watermark.now - self._state.grace.length
            )
        return in_turn([*parts, self._apply(None)])._replace(refused=np.arange(batch.height))

    def _queue(self, batch: Batch) -> Result:
        """Passes events through the grace period."""
        times, rows = times_of(batch), np.arange(batch.height)
        if first := self._state.grace.watermark.first_date(times, self._state.wall):
            return in_turn([self._queue(batch[:first]), self._queue(batch[first:]).at(rows[first:])])
        if first == 0:
            self._state.grace.set_back(int(times[0]))
        waited, due = self._state.grace.take(batch, self._rules.leap(self._state.model), self._state.wall)
        return self._apply(waited)._replace(queued=np.column_stack([rows, due]))

    def _apply(self, batch: Batch | None, midway: bool = False) -> Result:
        batch, start = _NO_EVENTS if batch is None else batch, 0
        parts: list[Result] = []
        # Room is made after fixed numbers of events, so that batching cannot change which cases are forgotten.
        every = max(self._rules.max_closed // SLACK, 1)
        while not parts or start < batch.height:
            count = min(batch.height - start, _CHUNK)
            if sum(len(group.table.names) for group in self._state.groups) + count > self._rules.max_closed:
                count = min(count, every - self._state.serial % every)
            chunk = batch.slice(start, count) if count < batch.height else batch
            times = times_of(chunk)
            if first := self._state.watermark.first_date(times, self._state.wall):
                chunk, times = chunk.head(first), times[:first]
            elif first == 0:
                self._set_back(int(times[0]))
            if (count := self._under_same_models(chunk, times)) < chunk.height:
                chunk, times = chunk.head(count), times[:count]
            parts.append(self._step(chunk, times, midway))
            start += chunk.height
            if chunk.height and not self._state.serial % every:
                make_room(self._state)
        result = in_turn(parts)
        self._count_patterns(result.batch)
        return result

    def _under_same_models(self, batch: Batch, times: Array) -> int:
        """How many of the first events are sure to find their case under the model that has it now.

        An id that an earlier model forgets meanwhile begins its next case under the current one.
        """
        if len(self._state.groups) == 1 or batch.height < 2:
            return batch.height
        marks = self._foreseen(self._state.watermark, times, batch["case"])[:-1]
        names, kept = Texts.of(batch["case"][1:]), np.ones(len(marks), bool)
        for group in self._state.groups[:-1]:
            rows, retention = group.table.names.find(names), self._rules.retention(group.model) * SECOND
            own = np.flatnonzero(rows >= 0)
            kept[own] = marks[own] - group.records["heard"][rows[own]] < retention
        return 1 + _leading(kept)

    def _step(self, batch: Batch, times: Array, midway: bool) -> Result:
        state, positions = self._state, np.arange(batch.height)
        marks = self._read(state.watermark, times, batch["case"])
        arrival = Arrival(positions, times, *marks, state.watermark.now, state.wall, state.serial)
        parts = []
        for group in state.groups[:-1]:
            own = group.table.names.find(Texts.of(batch["case"])) >= 0
            if not own.any() and group.table.next_alarm >= arrival.now:
                continue  # its closed cases may be kept for long, and should cost little
            parts.append(
                group.step(batch.filter(own), arrival._replace(positions=arrival.positions[own]), midway)
            )
            batch, arrival = batch.filter(~own), arrival._replace(positions=arrival.positions[~own])
        parts.append(state.groups[-1].step(batch, arrival, midway))
        state.serial += len(times)
        if len(state.groups) > 1:
            state.groups = [group for group in state.groups[:-1] if group.table.names] + state.groups[-1:]
        return Result(
            _one_at_a_time(parts),
            future=int(np.count_nonzero(times > state.wall + _AHEAD)),
            duplicates=sum(part.duplicates for part in parts),
            delays=np.concatenate([part.delays for part in parts]),
        )

    def _set_back(self, time: int) -> None:
        self._state.watermark.set_back(time)
        for group in self._state.groups:
            group.table.set_back(time)
            group.lateness.set_back(time)

    def _count_patterns(self, estimates: EstimateBatch) -> EstimateBatch:
        if any(estimates.words["pattern"]) and (noted := ~estimates.holds("pattern", None)).any():
            found = patterns_in(estimates.take(noted).select(*PATTERN_FIELDS).dicts())
            self._state.patterns = merged([*reversed(self._state.patterns), *found])
        return estimates


def _leading(mask: Array) -> int:
    """How many of the first are true."""
    return len(mask) if mask.all() else int(mask.argmin())


def _one_at_a_time(parts: list[Stepped]) -> EstimateBatch:
    """The records in the order that they would have had, had each event been a batch."""
    timers = [each for part in parts for each in part.timers]
    if len(parts) == 1 and not timers:
        return parts[0].events
    keys = np.concatenate([np.zeros((3, 0), np.int64), *(each.keys for each in timers)], axis=1)
    fired = np.lexsort(keys)
    positions = np.concatenate([keys[-1, fired], *(part.positions for part in parts)])
    rows = np.concatenate([fired, np.arange(len(fired), len(positions))])
    return joined([*(each.records for each in timers), *(part.events for part in parts)]).take(
        rows[positions.argsort(kind="stable")]
    )
