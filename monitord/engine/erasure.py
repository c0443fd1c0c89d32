"""Forgetting cases: on request, or to keep to `max_closed`. And noting which cases have lost their beginning."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from monitord.engine.checkpoint.checkpoints import Checkpoints
from monitord.engine.model_cases import ModelCases
from monitord.engine.partition import Partition
from monitord.events.batch import Batch
from monitord.events.texts import Texts
from monitord.model import Array
from monitord.predictors.base.patterns import Sighting, without
from monitord.predictors.base.rules import Rules
from monitord.predictors.base.snapshots import CLOSED

Missed = Sequence[tuple[int, str]]
"""Events that could not be read: how many events of a batch came before each, and its case."""
SLACK = 8
"""Room is made for one in so many of `max_closed` at a time, so that the scan is rare."""


def erase(partition: Partition, checkpoints: Checkpoints, case: str, sightings: Iterable[Sighting]) -> bool:
    # Patterns outlast their cases, and events may wait for a case that has not begun.
    partition.patterns = without(partition.patterns, case, sightings)
    waited = partition.grace.erase(case)
    for group in partition.groups:
        if len(rows := group.rows_of([case])):
            group.forget(rows)
            checkpoints.purge(group, int(rows[0]))
            return True
    return waited


def make_room(partition: Partition) -> None:
    """Keeps to `max_closed`. The oldest go first, but no unfinished case before a finished one."""
    groups, rules = partition.groups, partition.rules
    count, most = sum(int(each.table.counts[CLOSED].sum()) for each in groups), rules.max_closed
    if count <= most:
        return
    closed = [each.table.having(CLOSED) for each in groups]
    keys = np.hstack([_ranks(each, rows, rules) for each, rows in zip(groups, closed, strict=True)])
    going = np.zeros(count, bool)
    going[np.lexsort(keys)[: count - (most - most // SLACK)]] = True
    for group, rows in zip(groups, closed, strict=True):
        group.forget(rows[going[: len(rows)]])
        going = going[len(rows) :]


def _ranks(group: ModelCases, rows: Array, rules: Rules) -> Array:
    """[2, row] When it was last heard of, and whether idleness closed it unfinished."""
    records = group.table.snapshots.records
    idled = ~records["final"][rows] & (records["close_after"][rows] >= rules.idle(group.model))
    return np.stack([records["serial"][rows], idled & (records["finished"][rows] < 0.5)])


def note_missed(partition: Partition, batch: Batch, missed: Missed) -> None:
    if missed:
        cases = pl.Series([case for _, case in missed])
        waits = cases.is_in(partition.grace.cases().implode()).to_numpy()
        under_way = waits | (partition.knows(cases) & ~partition.records_of(cases)["final"])
        begins = _would_begin(missed, under_way, batch, partition.rules.ends(partition.model))
        partition.forgotten.add(Texts.of(cases.filter(begins)))


def _would_begin(missed: Missed, under_way: Array, batch: Batch, ends: Sequence[str]) -> Array:
    """[missed event] Whether it would have begun a case. `under_way` says if its case was so before `batch`."""
    final = pl.col("activity").is_in(ends) if "activity" in batch.columns else pl.lit(False)
    involved = batch.with_row_index().filter(pl.col("case").is_in([case for _, case in missed]))
    events: dict[str, list[tuple[int, bool]]] = defaultdict(list)
    for case, row, ended in involved.select("case", "index", final).iter_rows():
        events[case].append((row, ended))
    begins = ~under_way
    for number, (place, case) in enumerate(missed):
        if before := bisect_left(events[case], (place, False)):
            _, begins[number] = events[case][before - 1]
    return np.asarray(begins)
