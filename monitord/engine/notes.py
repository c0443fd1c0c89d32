"""The words of a model's records: each deviation with its reason and its pattern."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from monitord.engine.checks import DeviationCheck, checked
from monitord.engine.estimator import Estimator
from monitord.engine.state.layout import KINDS, as_rows
from monitord.events.batch import Batch
from monitord.model import Array
from monitord.predictors.base import NO_DEVIATION, Condition, Note, Row, Silence, Snapshots, Step
from monitord.predictors.base.snapshots import EVENT
from monitord.predictors.base.updates import Updates


class Notes(NamedTuple):
    """By the position of their records."""

    own: dict[int, Note]
    further: list[tuple[int, Note]]
    """A record has room for one deviation. These are left over."""


class Narrator:
    def __init__(self, estimator: Estimator, updates: Updates) -> None:
        self._estimator, self._updates, self._accepted = estimator, updates, frozenset(updates.accepted)

    def of_events(
        self, step: Step, checks: Sequence[DeviationCheck], show: Callable[[dict[int, Note]], pl.DataFrame]
    ) -> Notes:
        """`show` gives the estimates of the events with some notes, for the `checks` to look at."""
        deviating = step.new["deviation"] != NO_DEVIATION
        if not (np.count_nonzero(deviating) or step.has_late or checks or step.raised):
            return Notes({}, [])
        observed, earlier = _observer(step.batch), (step.work, step.order.previous)
        notes = {
            event: self._estimator.explain(row, before, observed(event))
            for event, row, before in _rows(deviating, step.new, *earlier)
        }
        # The row of a late event holds the activity before it, so its note must name its own.
        for event in step.order.late.nonzero()[0].tolist():
            notes[event] = notes.get(event, Note(None, None, None, None))._replace(observed=observed(event))
        if checks:
            for event, found in checked(checks, step.batch, show(notes)).items():
                if not (rival := notes.get(event)) or not rival.pattern or self._is_graver(found, rival):
                    notes[event] = found
        raised = self._described(step.raised, step.new, *earlier)
        return self._placed(
            notes, ((event, note._replace(observed=observed(event))) for event, note in raised)
        )

    def of_silence(self, silence: Silence) -> Notes:
        """Of the records that timers and alarms gave."""
        cases = silence.snapshots
        deviating = (cases["timer"] != EVENT) & (cases["deviation"] != NO_DEVIATION)
        notes = {
            at: self._estimator.explain(row, before)
            for at, row, before in _rows(deviating, cases, silence.at_event)
        }
        return self._placed(notes, self._described(silence.raised, cases, silence.at_event))

    def of_conditions(self, silence: Silence, kinds: Sequence[str]) -> dict[int, Note]:
        """The gravest that holds between events, of `kinds` that have the gravest last."""
        cases, holding = silence.snapshots, self._estimator.holding(silence.snapshots)
        gravest_first = {
            condition: holds & (cases["timer"] != EVENT)
            for kind in reversed(kinds)
            for condition, holds in holding.items()
            if condition.kind == kind
        }
        return self._placed({}, self._described(gravest_first, cases, silence.at_event)).own

    def _described(
        self,
        raised: Mapping[Condition, Array],
        cases: Snapshots,
        earlier: Snapshots,
        previous: Array | None = None,
    ) -> Iterator[tuple[int, Note]]:
        for condition, chosen in raised.items():
            if condition.kind in KINDS:
                for at, row, before in _rows(chosen, cases, earlier, previous):
                    yield at, self._estimator.describe(condition, row, before)

    def _placed(self, notes: dict[int, Note], more: Iterable[tuple[int, Note]]) -> Notes:
        placed = Notes({at: self._heard(note) for at, note in notes.items()}, [])
        for at, note in more:
            if at in placed.own and placed.own[at].pattern:
                placed.further.append((at, self._heard(note)))
            else:
                placed.own[at] = self._heard(note)
        return placed

    def _heard(self, note: Note) -> Note:
        """An accepted pattern is still named, so that it can be counted, but raises nothing."""
        return (
            note._replace(deviation=None, reason=None, rule=None) if note.pattern in self._accepted else note
        )

    def _is_graver(self, note: Note, other: Note) -> bool:
        return self._updates.gravity(note.pattern) > self._updates.gravity(other.pattern)


def _rows(
    chosen: Array, cases: Snapshots, earlier: Snapshots, previous: Array | None = None
) -> Iterator[tuple[int, Row, Row | None]]:
    """The `chosen` [row] of `cases`, each with the same row of `earlier`, or else with the `previous` [row], if any."""
    if len(rows := chosen.nonzero()[0]):
        before = rows if previous is None else previous[rows]
        pairs = zip(as_rows(cases, rows), as_rows(earlier, np.maximum(before, 0)), strict=True)
        for at, follows, (row, last) in zip(rows.tolist(), (before >= 0).tolist(), pairs, strict=True):
            yield at, row, last if follows else None


def _observer(batch: Batch) -> Callable[[int], str | None]:
    """Gives an event's activity."""
    return batch["activity"].item if "activity" in batch.columns else lambda _: None
