"""How long cases waited after each activity in training, as plain figures that a reason or the map can quote."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np
from pydantic import Field

from monitord.events.batch import SECOND, times_of
from monitord.parameters import Array, Floats, Integers, Part, require, require_shape
from monitord.predictors.base import Predictor, Training, activity_words
from monitord.units import DAY, HOUR, MINUTE

if TYPE_CHECKING:
    from monitord.model import Model

_ROUND_SECONDS = np.concatenate(
    [
        [0.01, 0.1, 0.5, 1, 2, 3, 5, 10, 20, 30, 60],
        MINUTE * np.array([2, 3, 5, 10, 20, 30, 60]),
        HOUR * np.array([2, 3, 6, 12, 24]),
        DAY * np.array([2, 3, 5, 7, 10, 14, 21, 30, 45, 60, 90, 120, 180, 365, 730]),
    ]
)
"""`spell_duration` gives each exactly."""
SO_FAR_LEVELS = (0.5, 0.9)


class WaitCounts(Part):
    seconds: Floats
    """[duration] Increasing."""
    longer: Integers
    """[activity, duration] Waits for the next event that took longer."""
    waits: Integers
    """[activity] All of them."""
    open_cases: Integers
    """[activity] Cases that were still waiting there when the log ended."""
    so_far: Floats | None = Field(default=None, exclude_if=lambda each: each is None)
    """[activity, level] The `waits_so_far` in seconds."""


def wait_counts_of(model: Model) -> WaitCounts | None:
    return cast(WaitCounts | None, model.predictors.get(WaitingTimes.name))


def waits_so_far(waits: Array, weights: Array | None = None) -> Array:
    """[level] Quantiles of how long the cases that are seen waiting at some moment have waited by then.

    A long wait is seen for longer, and is seen part of the way through: renewal theory's distribution of age.
    """
    order = np.argsort(waits)
    ends = np.append(0, waits[order])
    outlasting = (np.ones(len(waits)) if weights is None else weights[order])[::-1].cumsum()[::-1]
    spent = np.append(0, np.cumsum(outlasting * np.diff(ends)))
    return np.asarray(np.interp(np.multiply(SO_FAR_LEVELS, spent[-1]), spent, ends) * (spent[-1] > 0))


class WaitingTimes(Predictor):
    name = "waiting_times"
    Parameters = WaitCounts

    @staticmethod
    def fit(model: Model, training: Training) -> Model:
        cases = training.cases
        if not (
            model.durations and model.hmm.activities and model.hmm.activities.symbols == cases.activities
        ):
            return model
        symbols, size, going = cases.symbols, len(cases.activities), ~cases.is_last
        gaps = np.diff(times_of(cases.events), append=0) / SECOND  # `cases.gaps` has rounding errors
        longer = [np.bincount(symbols[going & (gaps > each)], minlength=size) for each in _ROUND_SECONDS]
        counts = WaitCounts(
            seconds=_ROUND_SECONDS,
            longer=np.column_stack(longer),
            waits=np.bincount(symbols[going], minlength=size),
            open_cases=np.bincount(symbols[cases.is_last][~cases.ended], minlength=size),
            so_far=np.array([waits_so_far(gaps[going & (symbols == each)]) for each in range(size)]).round(3),
        )
        return model.with_parameters(WaitingTimes.name, counts)

    @staticmethod
    def check(model: Model) -> None:
        if counts := wait_counts_of(model):
            activities, durations = len(activity_words(model)) - 1, counts.seconds.size
            require_shape("the durations of waits", counts.seconds, durations)
            require_shape("the counts of long waits", counts.longer, activities, durations)
            require_shape("the counts of waits", counts.waits, activities)
            require_shape("the counts of open cases", counts.open_cases, activities)
            if counts.so_far is not None:
                require_shape("the waits so far", counts.so_far, activities, len(SO_FAR_LEVELS))
            in_range = (counts.longer >= 0) & (counts.longer <= counts.waits[:, None])
            require(bool(in_range.all()), "a count of waits is out of range")
