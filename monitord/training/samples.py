"""Readings in long form, gathered into the samples that a table in wide form would hold."""

import numpy as np
import polars as pl

from monitord.events.cases import Cases
from monitord.kernels.compiled import kernel
from monitord.model import Array


def samples_of(cases: Cases, readings: Array) -> tuple[Array, Array]:
    """The sample of each event, and `readings` [event, sensor] as [sample, sensor]. NaN is missing.

    A sample takes a case's events of one time together, and goes on until a sensor is read again.
    """
    events = np.arange(len(readings))
    if not cases.columns.sensor_name:
        return events, readings
    is_first = np.append(True, cases.is_last[:-1])
    is_later = np.append(True, cases.gaps[:-1] > 0) if cases.columns.time else np.ones(len(events), bool)
    sample = _numbered(~np.isnan(readings), np.flatnonzero(is_first | is_later), is_first)
    frame = pl.DataFrame(readings, orient="row", nan_to_null=True).with_columns(sample=sample)
    last = frame.group_by("sample", maintain_order=True).agg(pl.all().fill_nan(None).drop_nulls().last())
    return sample, last.drop("sample").to_numpy()


@kernel
def _numbered(is_read: Array, starts: Array, is_first: Array) -> Array:
    """[event] Its sample. `is_read` is [event, sensor], and `starts` holds the first event of each time."""
    sample, number = np.empty(len(is_read), np.int64), -1
    held = np.zeros(is_read.shape[1], np.bool_)
    for place, start in enumerate(starts):
        stop = starts[place + 1] if place + 1 < len(starts) else len(is_read)
        read = is_read[start:stop].sum(axis=0) > 0
        if is_first[start] or (read & held).any():
            number += 1
            held[:] = False
        held |= read
        sample[start:stop] = number
    return sample
