"""The duration model and its read-out in the model file, as `clocks` and `readout.time`."""

from operator import not_

import numpy as np
from pydantic import Field

from monitord.parameters import Array, Floats, Part, require, require_shape
from monitord.predictors.boosting.forest import Forest
from monitord.predictors.remaining.network import Network


class Durations(Part):
    """Distribution functions of one kind of duration, on a shared grid and linear between its points."""

    grid: Floats
    """[point] Seconds, increasing."""
    by_state: Floats
    """[state, point] The chance of taking at most that long."""
    by_activity: Floats | None = None
    """[activity, point] The same, given the last activity."""
    activity_weight: float = Field(default=0.0, ge=0, le=1)
    """The share of `by_activity` in the mixture."""

    def outlasting_by_state(self, seconds: Array) -> Array:
        """[row, state] The chance of taking longer than `seconds` [row]."""
        part, point = np.modf(np.interp(seconds, self.grid, np.arange(len(self.grid))))
        reached, points = np.ascontiguousarray(self.by_state.T), point.astype(np.int64)
        falls = np.diff(reached, axis=0, append=reached[-1:]).take(points, axis=0)
        falls *= part[:, None]
        return np.asarray(np.subtract((1 - reached).take(points, axis=0), falls, out=falls))

    def check(self, states: int, activities: int) -> None:
        points = self.grid.size
        require_shape("a grid of durations", self.grid, points)
        require(points > 0 and bool((self.grid[1:] > self.grid[:-1]).all()), "a grid does not increase")
        require_shape("durations by state", self.by_state, states, points)
        if self.by_activity is not None:
            require_shape("durations by activity", self.by_activity, activities, points)


class DurationModel(Part):
    """How long things take: empirical distributions, mixed by the belief."""

    gap: Durations
    """To the next event, for a case that goes on."""
    remaining: Durations | None
    """To the end, for a case that goes on. None if no case ended in training."""
    lifetime: Durations | None = None
    """From the beginning to the end. Where cases are of much the same length, age says more than the state."""
    lifetime_weight: float = Field(default=0.0, ge=0, le=1)
    """Its share in the forecast of the time left."""
    elapsed: Durations
    """Since the beginning, for a case first seen midway."""
    idle_seconds: float = Field(gt=0)
    """Silence after which any case is taken to be over."""
    quiet_seconds: float = Field(gt=0)
    """Silence of the whole source that is far beyond its usual gap."""

    def check(self, states: int, activities: int) -> None:
        for durations in filter(None, (self.gap, self.remaining, self.lifetime, self.elapsed)):
            durations.check(states, activities)


class TimeReadout(Part):
    """Corrections to the square roots of the seconds that the duration model gives."""

    anchor: tuple[float, float, float] | None = None
    """Constants to correct in place of the duration model's quantiles, where those only misled."""
    network: Network | None = Field(default=None, exclude_if=not_)
    """For cases that wear out, it gives the median in place of the anchor's."""
    median: Forest | None = None
    interval: Forest | None = None
    """For the 10th and the 90th percentile."""
    stretch: float = Field(default=1.0, gt=0)
    """Widens the interval, so that it held 80% of held-out truths."""
    unseen: Forest | None = None
    """For the time before the first sample of a case seen midway."""
    knows_midway: bool = Field(default=True, exclude_if=bool)
    """False if all its cases were seen from their start, so that it takes the time since the first sample for age."""

    @property
    def learners(self) -> list[Forest | Network]:
        return [each for each in (self.network, self.median, self.interval, self.unseen) if each]

    def check(self) -> None:
        for forest, outputs in ((self.median, 1), (self.interval, 2), (self.unseen, 1)):
            require(not forest or forest.outputs == outputs, "a forest has the wrong outputs")
