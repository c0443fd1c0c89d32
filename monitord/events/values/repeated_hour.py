"""The hour that happens twice as the clocks go back. The order of a file's rows may show which one is meant."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from monitord.events.batch import SECOND, TIME
from monitord.events.notation import Notation
from monitord.events.values.column import Column
from monitord.events.values.times import parse_times
from monitord.parameters import Array

_HOUR = 3600 * SECOND


def with_offsets(values: Column, timezone: str, notation: Notation, keys: Sequence[Column]) -> Column:
    """Rewrites the times that are settled by the order of all rows, or of the rows with the same `keys`."""
    if timezone == "UTC" or not any(parse_times(part, timezone, notation).problems for part in values):
        return values
    return values.replaced(_with_offsets(values.whole(), timezone, notation, [key.whole() for key in keys]))


def _with_offsets(
    values: pl.Series, timezone: str, notation: Notation, keys: Sequence[pl.Series]
) -> pl.Series:
    doubts = parse_times(values, timezone, notation).problems
    early, late = (parse_times(values, timezone, notation, twice).values for twice in ("earliest", "latest"))
    times = pl.DataFrame({"early": early.to_physical(), "late": late.to_physical()}).with_row_index("row")
    times = times.with_columns(key=pl.struct(key.alias(str(n)) for n, key in enumerate(keys)) if keys else 0)
    times = times.drop_nulls("early")
    is_sure = pl.col("early") == pl.col("late")
    if times.select(pl.col("early").diff().sign().filter(is_sure | is_sure.shift()).sum() < 0).item():
        times = times.reverse()  # the newest row comes first
    texts = values.cast(pl.String).clone()
    for rows in times, *times.filter(pl.col("row").is_in(list(doubts)).any().over("key")).partition_by("key"):
        if (found := _in_order(rows["early"].to_numpy(), rows["late"].to_numpy())) is not None:
            settled = rows.with_columns(time=found).filter(~is_sure)
            texts.scatter(settled["row"], settled["time"].cast(TIME).dt.to_string("%+"))
    return texts


def _in_order(early: Array, late: Array) -> Array | None:
    """[row] The times, if they are in order once the clock goes back at the one place that shows it."""
    times, doubts = early.copy(), np.flatnonzero(early != late)
    for night in np.split(doubts, np.flatnonzero(np.abs(np.diff(early[doubts])) > 2 * _HOUR) + 1):
        steps = np.diff(early[night])
        back = np.flatnonzero(steps < 0)
        if steps.tolist() == [0] and night[0] and early[night[0]] - early[night[0] - 1] == _HOUR:
            back = np.zeros(1, int)  # hourly rows
        if len(back) != 1:
            return None
        second_pass = night[back[0] + 1 :]
        times[second_pass] = late[second_pass]
    return times if (np.diff(times) >= 0).all() else None
