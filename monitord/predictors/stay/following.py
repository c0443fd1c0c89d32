"""Where each stay in a mode begins and ends."""

import numpy as np
import polars as pl

from monitord.events.cases import Cases
from monitord.kernels.compiled import kernel
from monitord.parameters import Array

MODE, SINCE, FOUND = range(3)
"""A stay's fields: its intention, its first time in seconds, and whether it had begun before that."""
_FIELDS = 3
WIDTH = 2 * _FIELDS
"""A case keeps its present stay, and then the one before."""


@kernel
def follow(modes: Array, seconds: Array, previous: Array, brief: float, stays: Array) -> None:
    """Fills the last rows of `stays` [row, `WIDTH`], one for each event. `previous` [event] is the row it follows."""
    first = len(stays) - len(previous)
    for event, before in enumerate(previous):
        stay, mode, now = stays[first + event], modes[event], seconds[event]
        is_new = before < 0 or np.isnan(stays[before, MODE])
        if is_new:
            stay[:] = np.nan
        else:
            stay[:] = stays[before]
        if stay[MODE] == mode:
            continue
        is_fleeting = now - stay[SINCE] <= brief
        if is_fleeting and stay[_FIELDS + MODE] == mode:
            stay[:_FIELDS] = stay[_FIELDS:]
            continue
        is_found = is_new or (is_fleeting and stay[FOUND] > 0)
        if not is_fleeting:
            stay[_FIELDS:] = stay[:_FIELDS]
        stay[MODE], stay[SINCE], stay[FOUND] = mode, now, is_found


def with_ends(cases: Cases, stays: Array) -> pl.DataFrame:
    """[event] Its stay's `mode`, `found` and `length`; whether that `ended`, and the seconds `left` in it.

    A stay ends at the first event after its last. The length of one that did not end is what the log shows of it.
    """
    events = pl.DataFrame(stays[:, :_FIELDS], ["mode", "since", "found"], orient="row").with_columns(
        case=cases.case, now=cases.seconds, end=cases.seconds + cases.gaps, ended=~cases.is_last
    )
    events = events.with_columns(pl.col("end", "ended").last().over("case", "mode", "since"))
    return events.with_columns(
        pl.col("mode").cast(pl.Int64),
        found=pl.col("found") > 0,
        length=pl.col("end") - pl.col("since"),
        left=pl.col("end") - pl.col("now"),
    )
