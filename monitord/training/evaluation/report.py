"""Scoring a model's estimates against what the log went on to do, in independent sections."""

from collections.abc import Callable
from typing import Any, NamedTuple

import polars as pl

from monitord.events.batch import measured
from monitord.model import Model
from monitord.training.cases import Cases
from monitord.training.censoring import with_open_cases
from monitord.training.evaluation import deviations, intentions, steps, times
from monitord.training.trace import trace

Scores = dict[str, Any]


class Section(NamedTuple):
    score: Callable[[Model, pl.DataFrame], Scores | None]
    """Plain data, from the frame of `with_truth`. None if the log or the model gives nothing to score."""
    text: Callable[[Scores], list[str]]


SECTIONS = {
    "intentions": Section(intentions.score, intentions.text),
    "next_activity": Section(steps.score_next, steps.next_text),
    "time_remaining": Section(times.score, times.text),
    "deviations": Section(deviations.score, deviations.text),
    "surprise": Section(steps.score_surprise, steps.surprise_text),
}


def with_truth(model: Model, cases: Cases, estimates: pl.DataFrame) -> pl.DataFrame:
    """`estimates`, with each `event` record's `label`, `surprise`, `true_remaining`, and its activity or sensors
    as `reading`. `ended` is false for a case that the log cuts short.
    """
    sensors = [pl.col(measured(name)).cast(pl.String).fill_null("") for name in model.columns.sensors]
    cases = with_open_cases(cases)
    truth = cases.events.select(
        "case",
        trigger=pl.lit("event"),
        label="label" if "label" in cases.events.columns else pl.lit(None, pl.String),
        reading=pl.concat_str(sensors, separator="\x1f") if sensors else "activity",
        true_remaining=pl.Series(cases.remaining, nan_to_null=True)
        if cases.columns.time
        else pl.lit(None, pl.Float64),
        surprise=pl.Series(trace(model, cases).records["surprise"].astype(float)),
    )
    place = pl.int_range(pl.len()).over("case", "trigger").alias("place")
    joined = estimates.with_columns(place).join(
        truth.with_columns(place), on=["case", "trigger", "place"], how="left", maintain_order="left"
    )
    cut_short = cases.events["case"].gather(cases.bounds[:-1][~cases.ended])
    return joined.drop("place").with_columns(ended=~pl.col("case").is_in(cut_short.implode()))


def score(model: Model, estimates: pl.DataFrame) -> Scores:
    events = estimates.filter(trigger="event")
    scores: Scores = {"model": model.id, "cases": events["case"].n_unique(), "events": events.height}
    return scores | {name: section.score(model, estimates) for name, section in SECTIONS.items()}


def text(scores: Scores) -> str:
    lines = [f"Model {scores['model']} on {scores['cases']:,} cases with {scores['events']:,} events."]
    for name, section in SECTIONS.items():
        if scores[name]:
            lines += ["", *section.text(scores[name])]
    if not scores["intentions"]:
        lines += ["", "Intentions are not scored, as the log has no labels. --label names a column of them."]
    return "\n".join(lines)
