"""Counts of open cases as of the watermark, read from their rows and their cached estimates."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from monitord.engine.partition import Partition
from monitord.engine.present import is_open, seconds_left
from monitord.kernels.compiled import kernel
from monitord.model import Array
from monitord.predictors.base.snapshots import PROBABLY, STALLED

_SLICE = 4096
"""Rows that are refreshed without a pause."""


class OpenCounts(NamedTuple):
    """Of the open cases in one intention."""

    open: int
    stalled: int
    at_risk: int
    finished: int
    """Those that have probably had their last event. They have no time left to count."""
    remaining: Array
    """[bucket + 1] Cases by their median seconds left. The last is beyond all edges."""
    remaining_sum: float


class LevelCounts(NamedTuple):
    """Of the open cases that have not probably finished."""

    running: int
    """Those that have its deadline. The others are among them."""
    at_risk: int
    overdue: int


def refreshing(partition: Partition) -> Iterator[None]:
    """Brings the cached estimates up to the watermark. The partition may go on at each yield."""
    for group in partition.groups:
        stale = group.cache.stale(group.records, partition.watermark.now)
        for first in range(0, len(stale), _SLICE):
            group.refresh(stale[first : first + _SLICE], partition.watermark.now)
            yield


def count_open(partition: Partition, edges: Sequence[float]) -> Iterator[tuple[str, OpenCounts]]:
    now = partition.watermark.now
    for group in partition.groups:
        names, records = group.model.hmm.intentions, group.records
        entries = group.cache.entries(records)
        counts, buckets, sums = _count(records, entries, len(names), np.array(edges, float), now)
        for each, name in enumerate(names):
            cases, stalled, at_risk, finished = counts[each].tolist()
            yield name, OpenCounts(cases, stalled, at_risk, finished, buckets[each], float(sums[each]))


def count_levels(partition: Partition) -> dict[str | None, LevelCounts]:
    """By service level. None stands for the cases' own deadlines."""
    names = [None, *(each.name for each in partition.rules.service_levels)]
    counts = sum(
        _count_levels(each.records, each.cache.entries(each.records), len(names)) for each in partition.groups
    )
    return dict(zip(names, map(LevelCounts._make, np.asarray(counts).tolist()), strict=True))


@kernel
def _count(
    records: Array, entries: Array, intentions: int, edges: Array, now: int
) -> tuple[Array, Array, Array]:
    counts, sums = np.zeros((intentions, 4), np.int64), np.zeros(intentions)
    buckets = np.zeros((intentions, len(edges) + 1), np.int64)
    for row, record in enumerate(records):
        if is_open(record):
            entry = entries[row]
            counts[entry.intention, 0] += 1
            counts[entry.intention, 1] += record.status == STALLED
            counts[entry.intention, 2] += _at_risk(entry)
            counts[entry.intention, 3] += entry.finished > PROBABLY
            if not (entry.finished > PROBABLY or np.isnan(entry.left)):
                left, bucket = seconds_left(entry, record, now), 0
                for edge in edges:
                    bucket += left > edge
                buckets[entry.intention, bucket] += 1
                sums[entry.intention] += left
    return counts, buckets, sums


@kernel
def _count_levels(records: Array, entries: Array, levels: int) -> Array:
    counts = np.zeros((levels, 3), np.int64)
    for row, record in enumerate(records):
        if record.running and is_open(record) and not entries[row].finished > PROBABLY:
            for level in range(levels):
                for column, flags in enumerate((record.running, entries[row].at_risk, entries[row].overdue)):
                    counts[level, column] += flags >> level & 1
    return counts


@kernel
def _at_risk(entry: Any) -> bool:
    """Of any deadline, or past it already."""
    return bool(entry.at_risk | entry.overdue)
