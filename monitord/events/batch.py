"""The one columnar form in which events travel, whatever file or message they came from.

| Column     | Type              | Present when `Columns` names | Null             |
|------------|-------------------|------------------------------|------------------|
| `case`     | String            | always                       | never            |
| `time`     | Datetime(us, UTC) | a time                       | never            |
| `activity` | String            | an activity                  | never            |
| `label`    | String            | a label that the source has  | unlabelled       |
| `event_id` | String            | an event id                  | none was sent    |
| `deadline` | Datetime(us, UTC) | a deadline                   | none was sent    |
| `@NAME`    | Float64 or String | sensor or attribute NAME     | a missing value  |

A numeric attribute is NaN where it was given as something else than a number; a sensor is null there.
An event in long form has one sensor's reading, and nulls for the others.
"""

import io

import numpy as np
import polars as pl

from monitord.parameters import Array

Batch = pl.DataFrame

TIME = pl.Datetime("us", "UTC")
SECOND = 1_000_000
"""Times are whole microseconds since 1970."""
STREAM = "stream"
"""The case of every event when there is no case column."""


def measured(name: str) -> str:
    """A sensor's or attribute's column in a batch. The prefix keeps one named `time` apart from the time."""
    return f"@{name}"


def without_retries(batch: Batch) -> Batch:
    if "event_id" not in batch.columns:
        return batch
    return batch.filter(pl.col("event_id").is_null() | pl.struct("case", "event_id").is_first_distinct())


def compacted(batch: Batch) -> Batch:
    """A filter leaves the long texts of dropped rows in the buffers, and they would be stored. This copy has none."""
    copy = batch.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest())
    return pl.read_ipc_stream(io.BytesIO(copy.getvalue()))


def times_of(batch: Batch) -> Array:
    """[event] Microseconds; all zero for events without times."""
    if "time" not in batch.columns:
        return np.zeros(batch.height, np.int64)
    return batch["time"].to_numpy().astype(np.int64)
