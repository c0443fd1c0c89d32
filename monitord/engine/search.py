"""Counts and lists of open cases as of the watermark, read from their rows and their cached estimates."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import polars as pl

from monitord.engine.model_cases import ModelCases
from monitord.engine.partition import Partition
from monitord.engine.present import is_open, seconds_left
from monitord.events.batch import SECOND
from monitord.kernels.compiled import kernel
from monitord.model import Array
from monitord.predictors.base.snapshots import PROBABLY, STALLED

Sort = Literal["risk", "recent", "oldest", "remaining"]
"""`risk` puts stalled cases and those at risk first and probably finished ones last, then goes by deviation score."""
Status = Literal["open", "stalled", "at_risk", "deviated", "finished"]
_ANY = -1
_ABOVE_ANY_SCORE = 1e6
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


def search(
    partition: Partition, text: str, intention: str | None, status: Status, sort: Sort, limit: int
) -> tuple[pl.DataFrame, int]:
    now = partition.watermark.now
    status_code, sort_code = get_args(Status).index(status), get_args(Sort).index(sort)

    def first_of(group: ModelCases) -> tuple[pl.DataFrame, int]:
        names, records = group.model.hmm.intentions, group.records
        number = _ANY if intention is None else names.index(intention) if intention in names else len(names)
        entries, wishes = group.cache.entries(records), (number, status_code, sort_code, now)
        rows, keys = _rank(records, entries, *wishes)
        if text:
            wanted, cases = text.casefold(), group.table.names.at(rows).strings()
            matching = np.fromiter((wanted in case.casefold() for case in cases), bool, len(rows))
            rows, keys = rows[matching], keys[matching]
        best = rows[np.argpartition(-keys, limit)[:limit]] if len(rows) > limit else rows
        # The cache only picks them. Their order and their status must agree with the numbers that are shown.
        group.refresh(best, now)
        kept, keys = _rank(records[best], entries[best], *wishes)
        return group.now(best[kept], now).with_columns(rank=keys), len(rows) - len(best) + len(kept)

    found, matches = zip(*map(first_of, partition.groups), strict=True)
    return pl.concat(found).sort("rank", descending=True, maintain_order=True).head(limit), sum(matches)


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
def _rank(
    records: Array, entries: Array, intention: int, status: int, sort: int, now: int
) -> tuple[Array, Array]:
    rows, keys, found = np.empty(len(records), np.int64), np.empty(len(records)), 0
    for row, record in enumerate(records):
        entry = entries[row]
        stalled, at_risk = record.status == STALLED, _at_risk(entry)
        finished = entry.finished > PROBABLY
        in_place = is_open(record) and intention in (_ANY, np.int64(entry.intention))
        if (
            in_place
            and (True, stalled, at_risk, record.raised > 0 or record.broken | record.overrun != 0, finished)[
                status
            ]
        ):
            left = 0.0 if np.isnan(entry.left) else seconds_left(entry, record, now)
            risk = _ABOVE_ANY_SCORE * (-1 if finished else int(stalled or at_risk)) + np.float64(record.score)
            recent = np.float64(record.latest or record.serial)
            elapsed = (max(now, record.latest) - record.began) / SECOND + np.float64(record.unseen)
            rows[found], keys[found] = row, (risk, recent, elapsed, left)[sort]
            found += 1
    return rows[:found], keys[:found]


@kernel
def _at_risk(entry: Any) -> bool:
    """Of any deadline, or past it already."""
    return bool(entry.at_risk | entry.overdue)
