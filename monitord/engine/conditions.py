"""The conditions that hold now, whether or not a record has told of them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from monitord.engine.model_cases import ModelCases
from monitord.engine.partition import Partition
from monitord.engine.state.layout import as_rows
from monitord.events.batch import SECOND
from monitord.model import Array
from monitord.predictors.base import Condition, Note, Silence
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
        if not len(rows):
            continue
        for condition, holds, silence in _judged(group, rows, partition.watermark.now, wall):
            if holds.any():
                yield from _found(partition, group, condition, silence, rows, holds, worded)


def open_ids(partition: Partition) -> Iterator[str]:
    for group in list(partition.groups):
        rows = group.rows_of(None)
        for first in range(0, len(rows), _AT_ONCE):
            yield from group.table.names.at(_open(group, rows[first : first + _AT_ONCE])).strings()


def _open(group: ModelCases, rows: Array) -> Array:
    return np.asarray(rows[np.isin(group.records["status"][rows], (OPEN, STALLED))])


def _judged(
    group: ModelCases, rows: Array, now: int, wall: int | None
) -> Iterator[tuple[Condition, Array, Silence]]:
    """Each condition, [row] whether it holds, and the cases at the moment as of which to word it."""
    records, estimator, timed = group.records[rows], group.estimator, group.model.durations is not None
    # As the timers count silence: from the last event's arrival, less what late activities explain.
    counted = (np.maximum(now, records["heard"]) - records["heard"]) / SECOND
    waited = np.maximum(counted - group.table.allowance[records["symbol"]], records["waited"])
    by_watermark = by_wall = estimator.advance(group.table.snapshots.take(rows), waited * timed)
    masks = estimator.holding(by_watermark.snapshots)
    if timed and wall is not None and any(each.kind in BY_THE_CLOCK for each in masks):
        by_wall = group.advanced(rows, wall)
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
    rows: Array,
    holds: Array,
    worded: bool,
) -> Iterator[Holding]:
    """Leaves out those whose pattern is accepted."""
    places, rules = np.flatnonzero(holds), partition.rules
    snapshots, cases = silence.snapshots.take(places), group.table.names.at(rows[places]).strings()
    fields = group.plain(snapshots, cases).select("intention", *rules.labels).dicts()
    stored = group.records[rows[places]]
    historic = (stored["heard"] - stored["latest"]) / SECOND > min(rules.idle(group.model), _LONGEST_DELAY)

    accepted = partition.updates.accepted
    notes: Sequence[Note | None] = [None] * len(places)
    if worded or any(pattern.startswith(condition.kind) for pattern in accepted):
        pairs = zip(as_rows(snapshots), as_rows(silence.at_event, places), strict=True)
        notes = [group.estimator.describe(condition, row, before) for row, before in pairs]

    for case, shown, is_historic, note in zip(cases, fields, historic.tolist(), notes, strict=True):
        if note is None or note.pattern not in accepted:
            labels = {name: shown[name] for name in rules.labels if shown[name]}
            yield Holding(case, condition.kind, condition.rule, shown["intention"], labels, is_historic, note)
