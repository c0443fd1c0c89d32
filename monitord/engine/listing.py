"""Lists of cases as of the watermark. The cached estimates rank them all, and only those shown are worked out."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import polars as pl

from monitord.engine.model_cases import ModelCases
from monitord.engine.partition import Partition
from monitord.engine.present import is_open, seconds_left
from monitord.errors import InputError
from monitord.events.batch import SECOND
from monitord.events.text_search import containing
from monitord.kernels.compiled import kernel
from monitord.model import Array
from monitord.predictors.base.declarations import activity_words
from monitord.predictors.base.snapshots import CLOSED, PROBABLY, STALLED

Sort = Literal["risk", "recent", "oldest", "remaining"]
"""`risk` puts stalled cases and those at risk first and probably finished ones last, then goes by deviation score."""
Status = Literal["open", "under_way", "stalled", "at_risk", "overdue", "deviated", "finished"]
_ANY = -1
_ABOVE_ANY_SCORE = 1e6
_ABOVE_ANY_RANK = 1e30


class Selection(NamedTuple):
    text: str = ""
    """Part of an id. The case whose whole id it is comes first, and is listed even if closed, unless more is asked."""
    intention: str | None = None
    step: str | None = None
    """The last activity."""
    level: str | None = None
    """A service level whose clock runs. Then only its deadline counts for `at_risk` and `overdue`."""
    status: Status = "open"
    sort: Sort = "risk"


class Place(NamedTuple):
    """Sorts as the list does. No two are equal, so that pages neither overlap nor leave gaps."""

    key: float
    row: int
    case: str


class _Codes(NamedTuple):
    """A `Selection` in the numbers of one model."""

    intention: int
    step: int
    level: int
    status: int
    sort: int
    closed_too: bool


def rank(partition: Partition, selection: Selection, limit: int) -> tuple[list[Place], int]:
    """The first `limit` matches, and how many there are."""
    places, matches = [], 0
    for group in partition.groups:
        entries = group.cache.entries(group.records)
        rows, keys = _matches(partition, group, entries, np.arange(len(entries)), selection)
        first = _smallest(keys, limit)
        places += _places(group, rows[first], keys[first])
        matches += len(rows)
    return sorted(places)[:limit], matches


def show(
    partition: Partition, selection: Selection, cases: Sequence[str]
) -> tuple[list[Place], pl.DataFrame]:
    """Those of `cases` that match, with their estimates. Their order and status agree with the numbers shown."""
    places, frames, now = [], [], partition.watermark.now
    for group in partition.groups:
        rows, entries = group.rows_of(cases), group.cache.entries(group.records)
        group.refresh(rows, now)
        rows, keys = _matches(partition, group, entries, rows, selection)
        places += _places(group, rows, keys)
        frames.append(group.now(rows, now))
    return places, pl.concat(frames)


def _smallest(keys: Array, count: int) -> Array:
    """Their positions. Among equals the earlier are taken, which `argpartition` does not promise."""
    if len(keys) <= count:
        return np.arange(len(keys))
    border = np.partition(keys, count)[count]
    return np.concatenate([np.flatnonzero(keys < border), np.flatnonzero(keys == border)[:count]])[:count]


def _places(group: ModelCases, rows: Array, keys: Array) -> list[Place]:
    return list(map(Place, keys.tolist(), rows.tolist(), group.table.names.at(rows).strings()))


def _matches(
    partition: Partition, group: ModelCases, entries: Array, rows: Array, selection: Selection
) -> tuple[Array, Array]:
    """Those of `rows` that match, and their keys."""
    whole = np.zeros(len(rows), bool)
    if text := selection.text.strip():
        holds, whole = containing(group.table.names.at(rows), text)
        whole |= np.isin(rows, group.rows_of([selection.text]))  # an id may itself end in a space
        rows, whole = rows[holds], whole[holds]
    codes = _codes(partition, group, selection)
    return _rank(group.records, entries, rows, whole, codes, partition.watermark.now)


def _codes(partition: Partition, group: ModelCases, selection: Selection) -> _Codes:
    def number(name: str | None, names: Sequence[str | None]) -> int:
        return _ANY if name is None else names.index(name) if name in names else len(names)

    levels = [each.name for each in partition.rules.service_levels]
    if selection.level not in (None, *levels):
        raise InputError(f"there is no service level {selection.level!r}")
    return _Codes(
        number(selection.intention, group.model.hmm.intentions),
        number(selection.step, list(activity_words(group.model))[1:]),
        number(selection.level, [None, *levels]),
        get_args(Status).index(selection.status),
        get_args(Sort).index(selection.sort),
        selection == Selection(selection.text, sort=selection.sort),
    )


@kernel
def _rank(
    records: Array, entries: Array, rows: Array, whole: Array, codes: _Codes, now: int
) -> tuple[Array, Array]:
    kept, keys, found = np.empty_like(rows), np.empty(len(rows)), 0
    for place, row in enumerate(rows):
        record, entry = records[row], entries[row]
        named = whole[place] and codes.closed_too and record.status == CLOSED
        if named or (is_open(record) and _fits(record, entry, codes)):
            kept[found] = row
            keys[found] = -(_ABOVE_ANY_RANK if whole[place] else _urgency(record, entry, codes.sort, now))
            found += 1
    return kept[:found], keys[:found]


@kernel
def _fits(record: Any, entry: Any, codes: _Codes) -> bool:
    finished = entry.finished > PROBABLY
    deadlines = _ANY if codes.level == _ANY else 1 << codes.level
    statuses = (
        True,
        not finished,
        record.status == STALLED,
        (entry.at_risk | entry.overdue) & deadlines != 0,
        entry.overdue & deadlines != 0 and not finished,
        record.raised > 0 or record.broken | record.overrun != 0,
        finished,
    )
    return bool(
        statuses[codes.status]
        and codes.intention in (_ANY, np.int64(entry.intention))
        and codes.step in (_ANY, np.int64(record.symbol))
        and (codes.level == _ANY or (record.running & deadlines != 0 and not finished))
    )


@kernel
def _urgency(record: Any, entry: Any, sort: int, now: int) -> float:
    """The greatest comes first."""
    trouble = 2 if entry.overdue else int(record.status == STALLED or entry.at_risk != 0)
    risk = _ABOVE_ANY_SCORE * (-1 if entry.finished > PROBABLY else trouble) + np.float64(record.score)
    recent = np.float64(record.latest or record.serial)
    elapsed = (max(now, record.latest) - record.began) / SECOND + np.float64(record.unseen)
    left = 0.0 if np.isnan(entry.left) else seconds_left(entry, record, now)
    return float((risk, recent, elapsed, left)[sort])
