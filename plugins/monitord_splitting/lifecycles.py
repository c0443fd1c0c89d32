"""Activities that are logged in parts, such as `Check+start` and `Check+complete`."""

import numpy as np
import polars as pl

from monitord.events.column_spec import ACTIVITY_SEPARATOR
from monitord.hmm.smoothing import Traces
from monitord_splitting.traces import case_of

# The standard lifecycle model of XES.
_OPENING = ("schedule", "assign", "reassign", "start", "resume")
_CLOSING = ("suspend", "complete", "withdraw", "ate_abort", "pi_abort", "autoskip", "manualskip")


def work_items(activities: tuple[str, ...], traces: Traces) -> pl.DataFrame:
    """[event] Its `case`, its activity's `name` without a lifecycle, and whether it `opens` or `closes` work.

    An event closes work only if its case has opened it. A completion without a start is a step like any other.
    """
    parts = pl.DataFrame(map(_parted, activities), schema=["name", "lifecycle"], orient="row")
    opens, closes = (pl.col("lifecycle").is_in(each) for each in (_OPENING, _CLOSING))
    parts = parts.select(pl.col("name").cast(pl.Enum(np.unique(parts["name"]))), opens=opens, closes=closes)
    return (
        parts[traces.rows]
        .with_columns(case=case_of(traces))
        .with_columns(pl.col("closes") & pl.col("opens").shift(fill_value=False).over("case", "name"))
    )


def _parted(activity: str) -> tuple[str, str]:
    name, _, last = activity.rpartition(ACTIVITY_SEPARATOR)
    return (name, last.casefold()) if name and last.casefold() in _OPENING + _CLOSING else (activity, "")
