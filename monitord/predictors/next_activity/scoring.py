"""How often the next activity is foreseen."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import polars as pl

from monitord.predictors.base.scoring import FITTED_HERE, aligned, calibration_error, looked_up

if TYPE_CHECKING:
    from monitord.model import Model


def score(model: Model, estimates: pl.DataFrame) -> dict[str, Any] | None:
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
    told = steps.drop_nulls("next")
    chances, right = told["next_probability"].to_numpy(), (told["next"] == told["came"]).to_numpy()
    error = calibration_error(chances, right) if told.height else None
    return {
        "events": steps.height,
        **accuracy(steps["next"]),
        "calibration_error": error,
        "baselines": baselines,
    }


def text(scores: dict[str, Any]) -> list[str]:
    rows = [
        [name, f"{each['accuracy']:.1%}"] for name, each in ({"model": scores} | scores["baselines"]).items()
    ]
    heading = f"Next activity, after the {scores['events']:,} events that have one"
    error = scores["calibration_error"]
    stated = [] if error is None else [f"  Its stated chance is off by {error:.1%} on average."]
    return [heading, *aligned([["", "accuracy"], *rows]), *stated, f"  {FITTED_HERE}"]
