"""Telling a fleet of machines, which run until the log stops, from cases that end."""

import polars as pl

from monitord.events.batch import SECOND, Batch
from monitord.events.cases import FIRST_DATE
from monitord.events.column_spec import Columns

_NEARLY = 0.9
_FEWEST_EVENTS = 30
"""Of the median case. A few steps that all cases take on the same days are a process with a schedule."""


def is_fleet(events: Batch, columns: Columns) -> bool:
    """Whether there are several cases, and each spans nearly the whole of a dated log."""
    if columns.time is None or columns.ends or events["case"].n_unique() < 2:
        return False
    seconds = pl.col("time").to_physical() / SECOND
    span = (seconds.max() - seconds.min()).alias("span")
    whole, last = events.select(span, seconds.max()).row(0)
    cases = events.group_by("case").agg(span, pl.len())
    is_spanned = (pl.col("span") > _NEARLY * whole).all() & (pl.col("len").median() >= _FEWEST_EVENTS)
    return bool(last > FIRST_DATE and cases.select(is_spanned).item())
