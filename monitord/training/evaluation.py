"""Scoring a model's estimates against what the log went on to do. Each predictor adds its sections."""

import numpy as np
import polars as pl

from monitord.engine import Rules
from monitord.engine.estimator import Estimator
from monitord.events.batch import measured
from monitord.events.cases import Cases
from monitord.model import Model
from monitord.predictors import PREDICTORS
from monitord.predictors.base import Scored, Scores, Waiting
from monitord.training.censoring import with_open_cases
from monitord.training.trace import trace
from monitord.units import spell_size


def with_truth(model: Model, cases: Cases, estimates: pl.DataFrame) -> pl.DataFrame:
    """`estimates`, with each `event` record's `label`, `true_remaining`, and its activity or sensors
    as `reading`. `ended` is false for a case that the log cuts short, which has `least_remaining` instead.
    """
    sensors = [pl.col(measured(name)).cast(pl.String).fill_null("") for name in model.columns.sensors]
    least = np.full(cases.events.height, np.nan)
    if _has_one_clock(cases):
        unfinished = np.flatnonzero(~cases.ended[cases.case])
        least[unfinished] = cases.silence_after(unfinished)
    truth = cases.events.select(
        "case",
        trigger=pl.lit("event"),
        label="label" if "label" in cases.events.columns else pl.lit(None, pl.String),
        reading=pl.concat_str(sensors, separator="\x1f") if sensors else "activity",
        true_remaining=pl.Series(cases.remaining, nan_to_null=True)
        if cases.columns.time
        else pl.lit(None, pl.Float64),
        least_remaining=pl.Series(least, nan_to_null=True),
    )
    place = pl.int_range(pl.len()).over("case", "trigger").alias("place")
    joined = estimates.with_columns(place).join(
        truth.with_columns(place), on=["case", "trigger", "place"], how="left", maintain_order="left"
    )
    cut_short = cases.events["case"].gather(cases.bounds[:-1][~cases.ended])
    return joined.drop("place").with_columns(ended=~pl.col("case").is_in(cut_short.implode()))


def score(
    model: Model,
    cases: Cases,
    estimates: pl.DataFrame,
    deadline_after: float | None = None,
    within: float | None = None,
) -> Scores:
    cases = with_open_cases(cases)
    estimates, traced = with_truth(model, cases, estimates), trace(model, cases)
    events, waiting = estimates.filter(trigger="event"), None
    if model.durations and model.limits.ends and _has_one_clock(cases):
        advance = Estimator(model, Rules().for_whole_log()).advance
        waiting = Waiting(cases, traced, advance, deadline_after, within)
    scores: Scores = {"model": model.id, "cases": events["case"].n_unique(), "events": events.height}
    for predictor in PREDICTORS:
        scores |= predictor.score(model, Scored(cases, estimates, traced)) | predictor.score_waiting(
            model, waiting
        )
    return scores


def _has_one_clock(cases: Cases) -> bool:
    """Cycles, and the times of simulated runs, do not tell which cases were under way together."""
    return cases.is_dated and "remaining" not in cases.events.columns


def text(scores: Scores) -> str:
    lines = [f"Model {scores['model']} on {spell_size(scores['cases'], scores['events'])}."]
    for predictor in PREDICTORS:
        if section := predictor.score_text(scores):
            lines += ["", *section]
    if not scores["intentions"]:
        lines += ["", "Intentions are not scored, as the log has no labels. --label names a column of them."]
    return "\n".join(lines)
