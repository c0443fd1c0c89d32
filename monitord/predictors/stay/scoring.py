"""The time left in a mode, scored against the moments at which the model's own intention changed."""

import polars as pl

from monitord.predictors.base import Scored, Scores
from monitord.predictors.base.scoring import aligned
from monitord.predictors.stay.following import with_ends
from monitord.units import spell_duration


def score(scored: Scored) -> Scores | None:
    events = with_ends(scored.cases, scored.traced["stay"]).with_columns(said=scored.traced["mode_remaining"])
    events = events.filter("ended", pl.col("said").is_not_nan())
    if events.is_empty():
        return None
    left = pl.col("left")
    return events.select(
        events=pl.len(),
        stays=pl.struct("case", "mode", "since").n_unique(),
        error_seconds=(pl.col("said") - left).abs().mean(),
        lookup_error_seconds=(left.median().over("mode") - left).abs().mean(),
    ).row(0, named=True)


def text(scores: Scores) -> list[str]:
    rows = [
        ["", "mean error"],
        ["monitord", spell_duration(scores["error_seconds"])],
        ["the mode's median in this log", spell_duration(scores["lookup_error_seconds"])],
    ]
    return [
        f"Time left in the mode, at {scores['events']:,} events of {scores['stays']:,} stays",
        *aligned(rows),
    ]
