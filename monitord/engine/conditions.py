"""The conditions that hold now, whether or not a record has told of them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from monitord.engine.model_cases import ModelCases
from monitord.engine.partition import Partition
from monitord.engine.state.layout import as_rows
from monitord.events.batch import SECOND
from monitord.events.output.estimate_batch import listed
from monitord.model import Array
from monitord.predictors.base import Condition, Note, Silence, Snapshots
from monitord.predictors.base.kinds import BY_THE_CLOCK, FORETELLS
from monitord.predictors.base.snapshots import OPEN, STALLED
from monitord.units import DAY

_AT_ONCE = 4096
_LONGEST_DELAY = 180 * DAY
"""For a model whose cases never close as idle, or only after years."""


class Holding(NamedTuple):
    """One condition of one open case."""

    case: str
    kind: str
    rule: str | None
    intention: str | None
    labels: dict[str, str]
    """Those of `Rules.labels` that the case has a value for."""
    historic: bool
    """The case's last event came so long after its time that the case is history, and only seems open."""
    note: Note | None


def holding(partition: Partition, cases: Sequence[str], wall: int | None, worded: bool) -> Iterator[Holding]:
    for group in partition.groups:
        rows = _open(group, group.rows_of(cases))
        if len(rows):
            names, stored = group.table.names.at(rows).strings(), group.table.snapshots.take(rows)
            found = holding_among(
                partition, group, listed(names), stored, partition.watermark.now, wall, worded
            )
            yield from (each for _, each in found)


def holding_among(
    partition: Partition,
    group: ModelCases,
    cases: Sequence[Any],
    stored: Snapshots,
    now: Array | int,
    wall: int | None = None,
    worded: bool = False,
) -> Iterator[tuple[int, Holding]]:
    """Each with its row of `stored`, the snapshots of the open `cases`. `now` may differ from row to row."""
    for condition, holds, silence in _judged(group, stored, now, wall):
        if holds.any():
            yield from _found(partition, group, condition, silence, cases, np.flatnonzero(holds), worded)


def open_ids(partition: Partition) -> Iterator[str]:
    for group in list(partition.groups):
        rows = group.rows_of(None)
        for first in range(0, len(rows), _AT_ONCE):
            yield from group.table.names.at(_open(group, rows[first : first + _AT_ONCE])).strings()


def _open(group: ModelCases, rows: Array) -> Array:
    return np.asarray(rows[np.isin(group.records["status"][rows], (OPEN, STALLED))])


def _judged(
    group: ModelCases, stored: Snapshots, now: Array | int, wall: int | None
) -> Iterator[tuple[Condition, Array, Silence]]:
    """Each condition, [row] whether it holds, and the cases at the moment as of which to word it."""
    records, estimator, timed = stored.records, group.estimator, group.model.durations is not None
    # As the timers count silence: from the last event's arrival, less what late activities explain.
    counted = (np.maximum(now, records["heard"]) - records["heard"]) / SECOND
    waited = np.maximum(counted - group.table.allowance[records["symbol"]], records["waited"])
    everyone = np.arange(len(stored))
    by_watermark = by_wall = estimator.advance(stored.take(everyone), waited * timed)
    masks = estimator.holding(by_watermark.snapshots)
    if timed and wall is not None and any(each.kind in BY_THE_CLOCK for each in masks):
        by_wall = estimator.advance(stored.take(everyone), (wall - records["latest"]).clip(min=0) / SECOND)
        for condition, holds in estimator.holding(by_wall.snapshots).items():
            if condition.kind in BY_THE_CLOCK:
                masks[condition] = masks[condition] | holds

    for condition, holds in masks.items():
        foretold = Condition(FORETELLS.get(condition.kind, ""), condition.rule)
        if foretold in masks:
            yield condition, holds & ~masks[foretold], by_wall
        else:
            yield condition, holds, by_wall if condition.kind in BY_THE_CLOCK else by_watermark


def _found(
    partition: Partition,
    group: ModelCases,
    condition: Condition,
    silence: Silence,
    names: Sequence[str],
    places: Array,
    worded: bool,
) -> Iterator[tuple[int, Holding]]:
    """Leaves out those whose pattern is accepted."""
    rows, rules = places.tolist(), partition.rules
    snapshots, cases = silence.snapshots.take(places), [names[row] for row in rows]
    fields = group.plain(snapshots, cases).select("intention", *rules.labels).dicts()
    stored = silence.at_event.records[places]
    historic = (stored["heard"] - stored["latest"]) / SECOND > min(rules.idle(group.model), _LONGEST_DELAY)

    accepted = partition.updates.accepted
    notes: Sequence[Note | None] = [None] * len(places)
    if worded or any(pattern.startswith(condition.kind) for pattern in accepted):
        pairs = zip(as_rows(snapshots), as_rows(silence.at_event, places), strict=True)
        notes = [group.estimator.describe(condition, row, before) for row, before in pairs]

    for row, case, shown, is_historic, note in zip(
        rows, cases, fields, historic.tolist(), notes, strict=True
    ):
        if note is None or note.pattern not in accepted:
            labels = {name: shown[name] for name in rules.labels if shown[name]}
            yield (
                row,
                Holding(case, condition.kind, condition.rule, shown["intention"], labels, is_historic, note),
            )
