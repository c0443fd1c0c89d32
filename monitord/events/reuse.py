"""An id that comes again after an end activity belongs to a new case."""

import polars as pl

from monitord.events.batch import Batch


def with_distinct_ids(events: Batch, ends: tuple[str, ...]) -> Batch:
    """For work on whole cases. The later cases under the id `A` become `A (2)`, `A (3)` and so on."""
    if not ends or "activity" not in events.columns:
        return events
    ended = pl.col("activity").is_in(ends)
    earlier = ended.cum_sum().over("case") - ended
    return events.with_columns(
        case=pl.when(earlier == 0).then("case").otherwise(pl.format("{} ({})", "case", earlier + 1))
    )
