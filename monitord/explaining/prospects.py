"""A case's likeliest next steps, and its likeliest way to the end."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from monitord.engine.estimator import Estimator
from monitord.events.batch import SECOND, TIME, measured
from monitord.model import Array
from monitord.predictors.base import Silence, Snapshots, activity_words
from monitord.predictors.next_activity import NextActivity

_SHOWN, _FAINT = 5, 0.005
_BEAM, _LONGEST = 32, 100


class _Paths(NamedTuple):
    """[path] Ways in which one case may go on."""

    cases: Snapshots
    chances: Array
    steps: list[tuple[tuple[int, float], ...]]
    """Each is an activity, with the median seconds before it."""


def next_steps(estimator: Estimator, silence: Silence) -> list[dict[str, Any]]:
    """Each with its chance if the case goes on, and the seconds that it has yet to wait if it does come."""
    names = activity_words(estimator.model)[1:]
    activities, chances, waits = (
        each[0]
        for each in _choices(estimator, silence.at_event, silence.seconds, silence.snapshots["remaining"])
    )
    return [
        {"activity": names[activities[place]], "probability": round(float(chances[place]), 4)}
        | {
            f"seconds{end}": _seconds(waits[place, level])
            for level, end in ((1, ""), (0, "_p10"), (2, "_p90"))
        }
        for place in np.argsort(-chances, kind="stable")[:_SHOWN]
        if chances[place] >= min(_FAINT, chances.max())
    ]


def likeliest_path(estimator: Estimator, silence: Silence) -> dict[str, Any] | None:
    """If the case goes on. A beam search feeds the model one imagined event after another, each at its median wait."""
    paths, waited = _Paths(silence.at_event, np.ones(1), [()]), silence.seconds
    best, most = None, 0.0
    for step in range(_LONGEST if estimator.model.limits.ends else 0):
        paths = _extended(
            estimator, paths, waited, paths.cases["remaining"] if step else silence.snapshots["remaining"]
        )
        finished = paths.cases["finished"]
        if (ending := paths.chances * finished).max() > most:
            best, most = paths.steps[ending.argmax()], float(ending.max())
        paths, waited = paths._replace(chances=paths.chances * (1 - finished)), np.zeros(len(finished))
        if paths.chances.max() <= most:
            break
    if not best:
        return None
    names = activity_words(estimator.model)[1:]
    steps = [{"activity": names[activity], "seconds": _seconds(wait)} for activity, wait in best]
    return {"probability": float(f"{most:.3g}"), "steps": steps}


def _choices(
    estimator: Estimator, cases: Snapshots, waited: Array, left: Array
) -> tuple[Array, Array, Array]:
    """No wait is longer than the time `left` [row, level] allows, which knows more of a case than its last activity."""
    predictor = estimator.predictor(NextActivity)
    activities, chances = predictor.choices(cases, estimator.inputs(cases).values, waited)
    most = np.where(chances[:, :, None] > 0.5, left[:, None], left[:, None, -1:])
    waits = predictor.waits(cases, activities, waited)
    return activities, chances, np.where(waits > most, most, waits)


def _extended(estimator: Estimator, paths: _Paths, waited: Array, left: Array) -> _Paths:
    activities, chances, waits = _choices(estimator, paths.cases, waited, left)
    chances = chances * paths.chances[:, None]
    kept = np.argsort(-chances, axis=None, kind="stable")[: min(_BEAM, np.count_nonzero(chances))]
    parent, place = np.unravel_index(kept, chances.shape)
    activities, waits = activities[parent, place], waits[parent, place, 1]
    work, count = paths.cases.take(parent, spare=len(kept)), len(kept)
    times = work["latest"][:count] + np.round((waited[parent] + np.nan_to_num(waits)) * SECOND).astype(
        np.int64
    )
    estimator.step(work, np.arange(count), _imagined(estimator, activities, times))
    steps = [
        (*paths.steps[each], step)
        for each, step in zip(parent, zip(activities, waits, strict=True), strict=True)
    ]
    return _Paths(work.tail(count), chances[parent, place], steps)


def _imagined(estimator: Estimator, activities: Array, times: Array) -> pl.DataFrame:
    """Events that leave their case's attributes as they are."""
    columns, names = estimator.model.columns, pl.Series(activity_words(estimator.model)[1:])
    return pl.DataFrame(
        {"activity": names.gather(activities), "time": pl.Series(times).cast(TIME)}
    ).with_columns(
        pl.lit(None, pl.Float64 if name in columns.numeric else pl.String).alias(measured(name))
        for name in columns.sensors + columns.attributes
    )


def _seconds(seconds: float) -> float | None:
    return None if np.isnan(seconds) else round(float(seconds), 3)
