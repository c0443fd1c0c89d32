"""The estimates of open cases so far. Scores of the closed ones alone would favour short cases."""

import numpy as np

from monitord.engine.model_cases import ModelCases
from monitord.events.batch import SECOND
from monitord.model import Array
from monitord.predictors.base.snapshots import OPEN, STALLED

OUTCOME = np.dtype(
    [("made", "i8"), ("known", "?"), *((name, "f8") for name in ("weight", "took", "p10", "p50", "p90"))]
)
"""An estimate that stands for `weight` of them. Unless its truth is `known`, the case takes longer than `took`."""


def outcomes_so_far(group: ModelCases, now: int, most: int) -> Array:
    """Of `OUTCOME`, from at most about `most` open cases that stand for all."""
    table = group.table
    stride = table.open_count // most + 1
    rows = np.arange(0, table.names.rows, stride)
    rows = rows[np.isin(table.snapshots.records["status"][rows], (OPEN, STALLED))]
    records = table.snapshots.records[rows]
    finished = group.latest(rows, now)["finished_probability"].fill_null(0).to_numpy()
    silence = (now - records["heard"]).clip(min=0) / SECOND
    earlier, since = records["index"] - 1, (records["latest"] - records["probed"]) / SECOND
    # A silent case may have had its last event. It then took no longer, and that event's estimate does not count.
    parts = [
        outcomes(records["probed"], records["probe"], since, True, earlier * finished),
        outcomes(records["probed"], records["probe"], since + silence, False, earlier * (1 - finished)),
        outcomes(records["latest"], records["remaining"], silence, False, 1 - finished),
    ]
    found = np.concatenate(parts)
    found["weight"] *= stride
    return found


def outcomes(made: Array, quantiles: Array, took: Array, known: bool, weight: Array) -> Array:
    """Of `OUTCOME`, for those that have a weight and an estimate."""
    found = np.empty(len(made), OUTCOME)
    found["made"], found["known"], found["weight"], found["took"] = made, known, weight, took
    found["p10"], found["p50"], found["p90"] = quantiles.T
    return np.asarray(found[(weight > 0) & np.isfinite(quantiles.sum(axis=1) + took)])
