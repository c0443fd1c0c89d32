"""Scores that need no labels: how well the model foresees each event."""

from typing import Any

import polars as pl

from monitord.model import Model
from monitord.training.evaluation.tables import FITTED_HERE, aligned, looked_up


def score_next(model: Model, estimates: pl.DataFrame) -> dict[str, Any] | None:
    events = estimates.filter(trigger="event")
    steps = events.with_columns(came=pl.col("reading").shift(-1).over("case"), all=pl.lit("")).drop_nulls(
        "came"
    )
    if not model.hmm.activities or steps.is_empty():
        return None

    def accuracy(guesses: pl.Series) -> dict[str, Any]:
        return {"accuracy": guesses.eq_missing(steps["came"]).mean()}

    baselines = {
        "commonest activity": accuracy(looked_up(steps, "came", "all")),
        "commonest after the last activity": accuracy(looked_up(steps, "came", "reading")),
    }
    return {"events": steps.height, **accuracy(steps["next"]), "baselines": baselines}


def next_text(scores: dict[str, Any]) -> list[str]:
    rows = [
        [name, f"{each['accuracy']:.1%}"] for name, each in ({"model": scores} | scores["baselines"]).items()
    ]
    heading = f"Next activity, after the {scores['events']:,} events that have one"
    return [heading, *aligned([["", "accuracy"], *rows]), f"  {FITTED_HERE}"]


def score_surprise(model: Model, estimates: pl.DataFrame) -> dict[str, Any]:
    return {"mean_nats": estimates["surprise"].mean()}


def surprise_text(scores: dict[str, Any]) -> list[str]:
    return [f"Mean surprise: {scores['mean_nats']:.3f} nats an event. Lower is better."]
