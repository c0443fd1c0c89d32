"""What a log adds to the report."""

from typing import NamedTuple

import polars as pl

from monitord.errors import InputError
from monitord.events.batch import Batch, without_retries
from monitord.events.reuse import with_distinct_ids
from monitord.hmm.hindsight import hindsight
from monitord.model import Model


class Seen(NamedTuple):
    visits: pl.DataFrame
    """The segments of hindsight."""
    unknown: float
    """The share of events whose activity the model lacks."""


def seen_in(model: Model, events: Batch) -> Seen:
    events, share = without_retries(events), 0.0
    if model.hmm.activities:
        unknown = events["activity"].filter(~events["activity"].is_in(model.hmm.activities.symbols))
        if (share := len(unknown) / events.height) > 0.5:
            raise InputError(
                f"this log seems to be of another process: {model.id} does not know the activity of "
                f"{share:.0%} of its events, such as {unknown[0]!r}"
            )
    return Seen(hindsight(model.hmm, with_distinct_ids(events, model.columns.ends)).segments, share)
