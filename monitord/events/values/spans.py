"""Rows with a start and an end. With only a start, a row is a start event; with an end, a complete event."""

import numpy as np
import polars as pl

from monitord.events.batch import Batch
from monitord.events.column_spec import ACTIVITY_SEPARATOR
from monitord.events.notation import Notation
from monitord.events.values.times import is_given
from monitord.parameters import Array

START, COMPLETE = f"{ACTIVITY_SEPARATOR}start", f"{ACTIVITY_SEPARATOR}complete"


def split_rows(
    source: dict[str, pl.Series], start: str, end: str, notation: Notation
) -> tuple[dict[str, pl.Series], Array]:
    """Puts a copy without the end before each row that has both times. Also returns the rows' origins."""
    both = (is_given(source[start], notation) & is_given(source[end], notation)).to_numpy()
    rows = np.repeat(np.arange(len(both)), 1 + both)
    split = {name: column.gather(rows) for name, column in source.items()}
    is_copy = pl.Series(np.diff(rows, append=-1) == 0)
    split[end] = pl.select(pl.when(~is_copy).then(split[end])).to_series()
    return split, rows


def with_transitions(batch: Batch, started: pl.Series) -> Batch:
    """An activity that names its transition already, as in a simulated log, stays as it is."""
    activity, transition = (
        pl.col("activity"),
        pl.when(started).then(pl.lit(START)).otherwise(pl.lit(COMPLETE)),
    )
    named = activity.str.ends_with(START) | activity.str.ends_with(COMPLETE)
    batch = batch.with_columns(activity=pl.when(named).then(activity).otherwise(activity + transition))
    # A row's two events share its id, and the second is no retry.
    return batch.with_columns(pl.col("event_id") + transition) if "event_id" in batch.columns else batch


def own_times(events: Batch, start: str, end: str) -> list[pl.Expr]:
    """The two columns for sending each event alone: its time in one, and null in the other."""
    started = events["activity"].str.ends_with(START)
    return [
        pl.when(mine).then(events["time"]).alias(name) for mine, name in ((started, start), (~started, end))
    ]
