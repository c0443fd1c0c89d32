"""Bringing stored cases under other deadlines, service levels, rules and labels."""

import numpy as np
import polars as pl

from monitord.engine.estimator import Estimator
from monitord.engine.model_cases import ModelCases
from monitord.engine.state.layout import STATE
from monitord.events.batch import SECOND, Batch, times_of
from monitord.events.texts import Texts
from monitord.model import Array
from monitord.predictors.base import Snapshots
from monitord.predictors.base.rules import Rules
from monitord.predictors.base.snapshots import CLOSED, EVENT, OPEN, STALLED, words_of

SHAPING = {"deadline_seconds", "deadline_risk", "service_levels", "rules", "hours", "labels"}
"""The settings on which the stored rows depend. They are stored with them."""
_SLICE = 16_384


def reconfigure(group: ModelCases, rules: Rules, now: int) -> bool:
    """Returns whether `recall` would tell more about its cases than their rows did."""
    old, stored, table = group.estimator, group.table.snapshots, group.table
    group.configure(rules)
    is_new = False
    if widened := any(
        stored[each.name].shape[1:] != group.estimator.empty[each.name].shape[1:] for each in STATE
    ):
        table.widen(group.estimator.empty)
    known = table.having(OPEN, STALLED, CLOSED)
    for rows in np.array_split(known, len(known) // _SLICE + 1):
        before, cases = stored.take(rows), table.snapshots.take(rows)
        is_new |= group.estimator.adopt(cases, old, before)
        _review(group, cases, now)
        changed = np.arange(len(rows)) if widened else np.flatnonzero(_differ(cases, before))
        table.store(rows[changed], cases, changed)
    return is_new and bool(table.open.any())


def recall(group: ModelCases, events: Batch, now: int) -> list[str]:
    """`events` are in order of arrival. Returns the open cases whose every event is among them, and so was used."""
    table = group.table
    rows = table.names.find(Texts.of(events["case"]))
    events = events.with_columns(row=rows, moment=times_of(events)).filter(rows >= 0)
    records = table.snapshots.records[events["row"].to_numpy()]
    # Earlier events under the id may be those of an earlier case.
    own = (
        events.with_columns(index=records["index"], began=records["began"], latest=records["latest"])
        .filter(np.isin(records["status"], (OPEN, STALLED)))
        .filter(pl.col("moment") <= pl.col("latest"))  # later ones still wait in a grace period
        .filter(pl.int_range(pl.len(), 0, -1).over("row") <= pl.col("index"))
        .filter(((pl.len() == pl.col("index")) & (pl.col("moment") == pl.col("began")).any()).over("row"))
        .sort("row", "moment", maintain_order=True)
    )
    for part in own.with_columns(part=(pl.col("row").rank("min") // _SLICE)).partition_by("part"):
        is_last = part["row"].is_last_distinct().to_numpy()
        rows, replayed = (
            part["row"].to_numpy()[is_last],
            _replayed(group.estimator, part, is_last, group.records),
        )
        cases = table.snapshots.take(rows)
        for field in STATE:
            if field.recalled:
                cases[field.name][:] = replayed[field.name][is_last]
        _review(group, cases, now)
        table.store(rows, cases)
    return own["case"].unique().to_list()


def _replayed(estimator: Estimator, events: Batch, is_last: Array, records: Array) -> Snapshots:
    """[event] Of whole cases, one after another."""
    work = estimator.empty.blank(events.height)
    before = np.where(np.roll(is_last, 1), -1, np.arange(events.height) - 1)
    estimator.step(work, before, events, records["midway"][events["row"].to_numpy()])
    return work


def _review(group: ModelCases, cases: Snapshots, now: int) -> None:
    """Sets the risks and alarms of the open `cases` anew."""
    waiting = np.flatnonzero(cases["status"] != CLOSED)
    at_event = cases.take(waiting)
    at_event["timer"][:], at_event["waited"][:] = EVENT, 0
    group.estimator.review(at_event, (now - at_event["latest"]).clip(min=0) / SECOND)
    for name in "timer", "waited":
        at_event[name][:] = cases[name][waiting]
    cases.put(waiting, at_event)
    group.cache.clear()


def _differ(cases: Snapshots, before: Snapshots) -> Array:
    """[row]"""
    pairs = [
        (words_of(cases.records), words_of(before.records)),
        *zip(cases.arrays.values(), before.arrays.values(), strict=True),
    ]
    return np.asarray(
        np.any([(new.view(np.uint8) != old.view(np.uint8)).any(axis=1) for new, old in pairs], axis=0)
    )
