"""Looking over all open cases at once, for metrics and lists. One pass takes milliseconds at a million cases."""

from typing import Any, Literal, NamedTuple

import numpy as np

from monitord.engine.state.snapshots import OPEN, RISK, STALLED
from monitord.engine.state.table import CaseTable
from monitord.events.batch import SECOND
from monitord.inference.compiled import kernel
from monitord.model import Array

Sort = Literal["risk", "recent", "oldest", "remaining"]
"""`risk` puts stalled cases and those at risk first, then goes by deviation score."""
_SORTS = ("risk", "recent", "oldest", "remaining")
Status = Literal["open", "stalled", "at_risk", "deviated"]
_STATUSES = ("open", "stalled", "at_risk", "deviated")


class Census(NamedTuple):
    """Of the open cases in one intention."""

    open: int
    stalled: int
    at_risk: int
    remaining: Array
    """[bucket + 1] Cases by their median seconds left, less the silence since. The last is beyond all edges."""
    remaining_sum: float


def count(table: CaseTable, intentions: int, edges: Array, now: int) -> list[Census]:
    counts, buckets, sums = _count(table.snapshots.records[: table.names.rows], intentions, edges, now)
    return [Census(*counts[each].tolist(), buckets[each], float(sums[each])) for each in range(intentions)]  # type: ignore[call-arg]


def search(
    table: CaseTable, text: str, intention: int, status: Status, sort: Sort, limit: int
) -> tuple[Array, Array, int]:
    """The first rows in that order, the keys that they fall by, and how many match. `intention` -1 is any."""
    records = table.snapshots.records[: table.names.rows]
    rows, keys = _rank(records, intention, _STATUSES.index(status), _SORTS.index(sort))
    if text:
        wanted, names = text.casefold(), table.names.at(rows).strings()
        found = np.fromiter((wanted in name.casefold() for name in names), bool, len(rows))
        rows, keys = rows[found], keys[found]
    best = np.argpartition(-keys, limit)[:limit] if len(rows) > limit else np.arange(len(rows))
    return rows[best], keys[best], len(rows)


@kernel
def _count(records: Array, intentions: int, edges: Array, now: int) -> tuple[Array, Array, Array]:
    counts, sums = np.zeros((intentions, 3), np.int64), np.zeros(intentions)
    buckets = np.zeros((intentions, len(edges) + 1), np.int64)
    for record in records:
        if record.status == OPEN or record.status == STALLED:
            counts[record.intention, 0] += 1
            counts[record.intention, 1] += record.status == STALLED
            counts[record.intention, 2] += _at_risk(record)
            if not np.isnan(record.remaining[1]):
                left, bucket = max(record.remaining[1] - max(now - record.heard, 0) / SECOND, 0), 0
                for edge in edges:
                    bucket += left > edge
                buckets[record.intention, bucket] += 1
                sums[record.intention] += left
    return counts, buckets, sums


@kernel
def _rank(records: Array, intention: int, status: int, sort: int) -> tuple[Array, Array]:
    rows, keys, found = np.empty(len(records), np.int64), np.empty(len(records)), 0
    for row, record in enumerate(records):
        stalled, at_risk = record.status == STALLED, _at_risk(record)
        in_place = (stalled or record.status == OPEN) and intention in (-1, np.int64(record.intention))
        if in_place and (True, stalled, at_risk, record.raised > 0)[status]:
            left = 0.0 if np.isnan(record.remaining[1]) else np.float64(record.remaining[1])
            risk = 1e6 * (stalled or at_risk) + np.float64(record.score)
            rows[found] = row
            keys[found] = (risk, np.float64(record.latest or record.serial), -np.float64(record.began), left)[
                sort
            ]
            found += 1
    return rows[:found], keys[:found]


@kernel
def _at_risk(record: Any) -> bool:
    rang_before_stall = record.status == STALLED and record.risk_after < record.stall_after
    return bool(record.warned or record.timer == RISK or rang_before_stall)
