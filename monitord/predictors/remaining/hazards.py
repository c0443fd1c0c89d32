"""The time left of a case of activities: a piecewise-exponential distribution, whose hazards trees set."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from pydantic import Field

from monitord.kernels.compiled import kernel
from monitord.parameters import Array, Floats, Part, require, require_shape
from monitord.predictors.base import Snapshots
from monitord.predictors.base.log_logistic import LEVELS
from monitord.predictors.boosting.forest import Forest, WideTrees, predict_wide
from monitord.predictors.features.feature import DURATION_FORECASTS, Feature
from monitord.predictors.remaining.forecast import Forecaster
from monitord.predictors.remaining.parameters import DurationModel, Durations, TimeReadout
from monitord.predictors.remaining.quantiles import Mixture
from monitord.predictors.remaining.time_left import TimeLeft

_MEDIAN = np.log(2)
"""The cumulative hazard at which half have ended."""
_TAIL = 0.5
"""The exponent of the power law beyond the grid. It is heavy, since the log says nothing of such times."""
_LEAST, _MOST = -20.0, 10.0
"""Bounds on a log hazard, which keep its exponential finite and above 0."""


class Hazards(Part):
    grid: Floats
    """[bin + 1] Seconds from the moment, increasing from 0."""
    base: Floats
    """[bin] The log of the hazard over the whole of each bin."""
    forest: Forest | None = None
    """Adds to `base`, from the case and the moment."""
    waits: Durations
    """To the next event, with those that the log cut short. They tell a long wait from an ending."""
    true_endings: Floats
    """[activity] Of the cases taken for ended there in training, the share that was not merely waiting."""
    longest_wait: float = Field(ge=0)
    """Seconds. Trees cannot tell longer waits apart, so a case is taken to need its excess over this once more."""
    stretch: float = Field(default=1.0, gt=0)
    """Widens the distribution about its median, so that its interval held 80% of held-out truths."""

    def check(self, states: int, activities: int) -> None:
        self.waits.check(states, activities)
        require_shape("the true endings", self.true_endings, activities)
        require(bool(((self.true_endings >= 0) & (self.true_endings <= 1)).all()), "a share is out of range")
        bins = self.base.size
        require_shape("the base hazards", self.base, bins)
        require_shape("the hazards' grid", self.grid, bins + 1)
        rising = bins > 0 and self.grid[0] == 0 and (self.grid[1:] > self.grid[:-1]).all()
        require(bool(rising), "the hazards' grid does not increase from 0")
        require(not self.forest or self.forest.outputs == bins, "a forest has the wrong outputs")


@lru_cache(maxsize=16)
def _hazards_at_levels(stretch: float) -> Array:
    """[level] The cumulative hazard."""
    return np.asarray(_MEDIAN * (-np.log1p(-np.array(LEVELS)) / _MEDIAN) ** stretch)


@dataclass(frozen=True)
class PiecewiseExponential(TimeLeft):
    grid: Array
    hazards: Array
    """[row, bin] Over the whole bin. Beyond the grid, the tail is a power law."""
    stretch: float
    delay: Array | None = None
    """[row] Seconds by which the median is put off. All other times grow in proportion."""

    @property
    def quantiles(self) -> Array:
        return self._undelayed if self.delay is None else self._undelayed * self._slowing[:, None]

    def outlasting(self, seconds: Array) -> Array:
        cumulative = _cumulative(self.grid, self.hazards, seconds.astype(np.float64) / self._slowing)
        return np.asarray(np.exp(-_MEDIAN * (cumulative / _MEDIAN) ** (1 / self.stretch)))

    @cached_property
    def _undelayed(self) -> Array:
        return _seconds_until(self.grid, self.hazards, _hazards_at_levels(self.stretch))

    @property
    def _slowing(self) -> Array:
        return np.ones(1) if self.delay is None else 1 + self.delay / self._undelayed[:, 1]


class HazardForecaster(Forecaster):
    """`Hazards` at work. They take the place of the duration model, except for the time before a case was seen."""

    def __init__(
        self, durations: DurationModel, readout: TimeReadout, features: list[Feature], hazards: Hazards
    ) -> None:
        super().__init__(durations, readout, features, of_activities=True)
        self._wait = Mixture.of(hazards.waits)  # the gaps hold only those that were seen whole
        self._hazards, self._base = hazards, hazards.base.astype(np.float32)
        self._true_endings = np.append(hazards.true_endings, 1)  # the last is for an unknown activity
        self._trees = WideTrees.of(hazards.forest, features, self._base) if hazards.forest else None

    def ending(self, chance: Array, symbols: Array) -> Array:
        """The n-grams count every case that more likely ended than not."""
        return np.asarray(chance * self._true_endings.take(symbols))

    def by_durations(self, snapshots: Snapshots) -> Array:
        if np.count_nonzero(snapshots["midway"]):
            return super().by_durations(snapshots)
        return np.zeros((DURATION_FORECASTS, len(snapshots)))

    def at_event(self, by_durations: Array, values: Array, stretch: float) -> TimeLeft:
        return self._time_left(values, np.zeros(values.shape[1]), stretch)

    def after(
        self, cases: Snapshots, values: Callable[[], Array], waited: Array, finished: Array, stretch: float
    ) -> TimeLeft:
        excess = np.maximum(waited - self._hazards.longest_wait, 0)
        return self._time_left(values(), finished, stretch, excess if np.count_nonzero(excess) else None)

    def _time_left(
        self, values: Array, finished: Array, stretch: float, delay: Array | None = None
    ) -> TimeLeft:
        if self._trees:
            logs = predict_wide(self._trees, values, _LEAST, _MOST)
        else:
            logs = np.tile(self._base.clip(_LEAST, _MOST), (len(finished), 1))
        stretch *= self._hazards.stretch
        return PiecewiseExponential(finished, self._hazards.grid, np.exp(logs, out=logs), stretch, delay)


@kernel
def _seconds_until(grid: Array, hazards: Array, wanted: Array) -> Array:
    """[row, level] When the cumulative hazard reaches each of `wanted`, which increase."""
    seconds, bins = np.empty((len(hazards), len(wanted))), len(grid) - 1
    for row in range(len(hazards)):
        at, total = 0, 0.0
        for level in range(len(wanted)):
            while at < bins and total + hazards[row, at] < wanted[level]:
                total += hazards[row, at]
                at += 1
            rest = wanted[level] - total
            if at < bins:
                seconds[row, level] = grid[at] + rest / hazards[row, at] * (grid[at + 1] - grid[at])
            else:
                seconds[row, level] = grid[bins] * np.exp(min(rest / _TAIL, _MOST))
    return seconds


@kernel
def _cumulative(grid: Array, hazards: Array, seconds: Array) -> Array:
    """[row] The hazard up to `seconds` [row]."""
    totals = np.zeros(len(hazards))
    for row in range(len(hazards)):
        for at in range(len(grid) - 1):
            share = (seconds[row] - grid[at]) / (grid[at + 1] - grid[at])
            totals[row] += hazards[row, at] * min(max(share, 0.0), 1.0)
        if seconds[row] > grid[-1]:
            totals[row] += _TAIL * np.log(seconds[row] / grid[-1])
    return totals
