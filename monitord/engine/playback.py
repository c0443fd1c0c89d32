"""Shows a log moment by moment at the speed of large batches. An engine's every call has a fixed cost."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from monitord.engine.checks import DeviationCheck
from monitord.engine.conditions import Holding, holding_among
from monitord.engine.engine import Engine
from monitord.engine.result import in_turn
from monitord.events.batch import Batch, times_of
from monitord.events.output.estimate_batch import EstimateBatch
from monitord.model import Array, Model
from monitord.predictors.base.rules import Rules

_AHEAD = 8192
"""Events, about."""
_CLOSED = -1

Rows = dict[str, int]
"""For each case, the snapshot of its last event, or `_CLOSED`."""


class Playback(Engine):
    """It runs ahead of the moment that it shows, and keeps the snapshot of each event on the way.

    `conditions` and `open_ids` answer as of that moment, and all else as of where the engine has got to.
    """

    def __init__(self, model: Model, rules: Rules, checks: Sequence[DeviationCheck] = ()) -> None:
        super().__init__(model, rules.for_whole_log(), checks)
        (self._group,) = self._state.groups
        self._kinds, self._snapshots, self._now = super().condition_kinds(), self._group.estimator.empty, 0
        self._open: Rows = {}
        self._known: dict[str, list[Holding]] = {}
        """The conditions at this moment, of the cases that have a record at it or have been asked about."""

    def play(
        self, events: Batch, moments: Array, fields: Sequence[str], midway: bool = False
    ) -> Iterator[tuple[int, EstimateBatch]]:
        """Each of `moments`, with those `fields` of the records since the one before. Both are in order of time."""
        due, done = np.searchsorted(times_of(events), moments, "right"), 0
        self.advance_to(int(moments[0]))
        for some in np.split(np.arange(len(moments)), np.flatnonzero(np.diff(due // _AHEAD)) + 1):
            stop = int(due[some[-1]])
            yield from self._play(events[done:stop], moments[some], fields, midway)
            done = stop

    def conditions(self, cases: Sequence[str], wall: int | None = None, worded: bool = True) -> list[Holding]:
        """They have no words, and `wall` is taken to be the moment."""
        others = [case for case in cases if case in self._open and case not in self._known]
        self._known.update((case, []) for case in others)
        for _, each in self._holding(others, [self._open[case] for case in others], self._now):
            self._known[each.case].append(each)
        return [each for case in cases for each in self._known.get(case, ())]

    def condition_kinds(self) -> set[str]:
        return self._kinds

    def open_ids(self) -> Iterator[str]:
        return iter(list(self._open))

    def _play(
        self, events: Batch, moments: Array, fields: Sequence[str], midway: bool
    ) -> Iterator[tuple[int, EstimateBatch]]:
        records = self._run_ahead(events, int(moments[-1]), midway)
        bounds, changes = self._by_moment(records, moments)
        known = self._conditions_of(changes, moments)
        parts = _parts(records.select(*fields), bounds)
        for self._now, part, changed, self._known in zip(
            moments.tolist(), parts, changes, known, strict=True
        ):
            self._open |= changed
            for case in [case for case, row in changed.items() if row == _CLOSED]:
                del self._open[case]
            yield self._now, part

    def _run_ahead(self, events: Batch, until: int, midway: bool) -> EstimateBatch:
        """The snapshots are then those of the cases that were open, and after them one for each event."""
        group = self._group
        group.history = history = [group.table.snapshots.take(group.rows_of(list(self._open)))]
        self._open = {case: row for row, case in enumerate(self._open)}
        records = in_turn([self.process(events, midway), self.advance_to(until)]).batch
        self._snapshots, first = history[0].blank(sum(map(len, history))), 0
        for each in history:
            self._snapshots.put(np.arange(first, first := first + len(each)), each)
        return records

    def _by_moment(self, records: EstimateBatch, moments: Array) -> tuple[Array, list[Rows]]:
        """[moment + 1] The bounds of its records, and [moment] where they leave their cases."""
        cases, triggers, times = records.values("case"), records.values("trigger"), records["time"].tolist()
        rows, row, event = dict(self._open), len(self._open), None
        after, due = [], []
        for case, trigger, time in zip(cases, triggers, times, strict=True):
            if trigger == "event":
                rows[case], row, event = row, row + 1, (case, time)
            elif trigger == "close":
                rows[case] = _CLOSED
            after.append((case, rows.get(case, _CLOSED)))
            due.append(time if event == (case, time) else time + 1)  # a timer fires once its time is past
        in_order = np.minimum.accumulate(np.array(due[::-1], np.int64))[::-1].clip(max=moments[-1])
        bounds = np.append(0, np.searchsorted(in_order, moments, "right"))
        return bounds, [dict(after[first:stop]) for first, stop in pairwise(bounds.tolist())]

    def _conditions_of(self, changes: list[Rows], moments: Array) -> list[dict[str, list[Holding]]]:
        """[moment] Those of its cases, all found in one call."""
        known: list[dict[str, list[Holding]]] = [{case: [] for case in each} for each in changes]
        asked = [
            (at, *each) for at, rows in enumerate(changes) for each in rows.items() if each[1] != _CLOSED
        ]
        steps, cases, rows = zip(*asked, strict=True) if asked else ((), (), ())
        for place, each in self._holding(cases, rows, moments[list(steps)]):
            known[steps[place]][each.case].append(each)
        return known

    def _holding(
        self, cases: Sequence[str], rows: Sequence[int], now: Array | int
    ) -> Iterator[tuple[int, Holding]]:
        if cases:
            snapshots = self._snapshots.take(np.array(rows))
            yield from holding_among(self._state, self._group, cases, snapshots, now)


def _parts(records: EstimateBatch, bounds: Array) -> Iterator[EstimateBatch]:
    """Each has only its own words, since a look at a column goes through all of them."""
    texts = {name: records.values(name) for name in records.words}
    for name in texts:
        records[name][:] = np.arange(len(records)) - bounds[:-1].repeat(np.diff(bounds))
    for first, stop in pairwise(bounds.tolist()):
        words = {name: each[first:stop] for name, each in texts.items()}
        yield EstimateBatch(records.kinds, records.cells[:, first:stop], words)
