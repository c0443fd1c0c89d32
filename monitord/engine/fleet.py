"""The open cases by the conditions that hold of them as of the watermark, for a view of machines."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import polars as pl

from monitord.engine.model_cases import ModelCases
from monitord.engine.partition import Partition
from monitord.engine.state.layout import CONDITIONS
from monitord.events.batch import SECOND
from monitord.events.text_search import containing
from monitord.model import Array
from monitord.predictors.base import Snapshots


class Ranked(NamedTuple):
    worst: pl.DataFrame
    """Estimates as of their last events; and as of now `silent_seconds`, `anomaly_score`, `conditions` and `rank`."""
    matches: int
    open: int
    troubled: int
    """Those with any condition."""
    conditions: Counter[str]
    modes: Counter[str]
    """Of those that are not stalled."""


def ranked(partition: Partition, text: str, kind: str | None, limit: int) -> list[Ranked]:
    return [_ranked(group, partition.watermark.now, text, kind, limit) for group in partition.groups]


def _kinds_of(bits: int) -> list[str]:
    """The gravest first."""
    return [kind for bit, kind in enumerate(CONDITIONS) if bits >> bit & 1][::-1]


def _ranked(group: ModelCases, now: int, text: str, kind: str | None, limit: int) -> Ranked:
    rows = everyone = group.rows_of(None)
    silent = (now - group.records["latest"]).clip(min=0) / SECOND * bool(group.model.durations)
    bits, conditions = _holding(group, silent), Counter[str]()
    for combination in np.flatnonzero(counts := np.bincount(bits[rows])).tolist():
        conditions.update(dict.fromkeys(_kinds_of(combination), int(counts[combination])))
    names, intentions = group.model.hmm.intentions, group.records["intention"]
    heard = np.bincount(intentions[rows[~_has(bits[rows], "stalled")]], minlength=len(names))
    if kind:
        rows = rows[_has(bits[rows], kind)]
    if text:
        rows = rows[containing(group.table.names.at(rows), text)[0]]
    scores = np.fmax(group.records["anomaly"][rows], silent[rows] / group.records["stall_after"][rows])
    ranks = _ranks(group, rows, bits[rows], scores)
    first = np.argpartition(-ranks, limit)[:limit] if len(rows) > limit else np.arange(len(rows))
    shown = rows[first]
    estimates = group.plain(group.table.snapshots.take(shown), group.table.names.at(shown).strings())
    worst = estimates.frame().with_columns(
        silent_seconds=silent[shown].round(3) if group.model.durations else None,
        anomaly_score=scores[first].astype(float).round(3),
        conditions=pl.Series(list(map(_kinds_of, bits[shown].tolist())), dtype=pl.List(pl.String)),
        rank=ranks[first],
    )
    return Ranked(
        worst,
        len(rows),
        len(everyone),
        int(counts[1:].sum()),
        conditions,
        Counter(dict(zip(names, heard.tolist(), strict=True))),
    )


def _has(bits: Array, kind: str) -> Array:
    return np.asarray(bits >> CONDITIONS.index(kind) & 1 == 1)


def _holding(group: ModelCases, silent: Array) -> Array:
    """[row] A bit for each of `CONDITIONS`. It reads the table in place, with the silence brought up to now."""
    records = group.records
    arrays = {name: each[: len(records)] for name, each in group.table.snapshots.arrays.items()}
    arrays["waited"] = silent
    bits = np.zeros(len(records), np.int64)
    for condition, holds in group.estimator.holding(
        Snapshots(records, arrays, group.table.snapshots.unused)
    ).items():
        bits[holds] |= 1 << CONDITIONS.index(condition.kind)
    return bits


def _ranks(group: ModelCases, rows: Array, bits: Array, scores: Array) -> Array:
    """By conditions, then by anomaly score. Units that wear out and have no condition go by their time left."""
    urgency = 1 - 1 / (1 + scores.clip(0, 1e6))
    if group.model.limits.ends:
        left = np.nan_to_num(group.records["remaining"][rows, 1].astype(float), nan=np.inf)
        urgency = np.where(bits > 0, urgency, 1 / (2 + left))
    return np.asarray(bits + urgency)
