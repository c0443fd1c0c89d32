"""Each next step takes its own time, so the wait so far tells which one is coming."""

import numpy as np

from monitord.events.cases import Cases
from monitord.parameters import Array, Floats, Integers, Part, require, require_shape
from monitord.predictors.base.log_logistic import LEVELS, left_after, outlasting

_FOLLOWERS = 8
_LEAST = 0.01
"""Added to the chance of each wait, so that one longer than any step's leaves the chances as they were."""


class Waits(Part):
    """For the commonest steps from each activity."""

    followers: Integers
    """[activity, step] -1 where there are no more."""
    shares: Floats
    """[activity, step] Of all that follow the activity."""
    seconds: Floats
    """[activity, step, level] Quantiles of the wait."""

    def check(self, activities: int) -> None:
        steps = self.followers.size // activities
        require_shape("the waits' followers", self.followers, activities, steps)
        require_shape("the waits' shares", self.shares, activities, steps)
        require_shape("the waits' quantiles", self.seconds, activities, steps, len(LEVELS))
        in_range = (self.followers < activities) & (self.shares >= 0) & (self.seconds >= 0).all(axis=2)
        require(steps > 0 and bool(in_range.all()), "the waits hold a value out of range")

    def after(self, symbol: Array, activities: Array, chances: Array, waited: Array) -> Array:
        """What the `chances` [row, place] of some `activities` become in `waited` [row] seconds after `symbol`."""
        lasting, usual = self._outlasting(symbol, activities, waited)
        weights = chances * (lasting + _LEAST)
        total = weights.sum(axis=1) + (1 - chances.sum(axis=1)).clip(min=0) * (usual + _LEAST)
        return np.asarray(weights / total[:, None])

    def within(self, symbol: Array, activities: Array, seconds: Array) -> Array:
        """[row, place] The chance that each of those steps, if it is the next, comes within `seconds` [row]."""
        return np.asarray(1 - self._outlasting(symbol, activities, seconds)[0] + _LEAST)

    def left(self, symbol: Array, activities: Array, waited: Array) -> Array:
        """[row, place, level] Quantiles of the seconds that each step has yet to wait. NaN for a rare step."""
        known, step = self._places(symbol, activities)
        quantiles = self.seconds[symbol[:, None], step].reshape(-1, len(LEVELS))
        waited = waited.repeat(step.shape[1])
        left = np.where(waited[:, None] > 0, left_after(quantiles, waited), quantiles)
        return np.where(known[:, :, None], left.reshape(*step.shape, -1), np.nan)

    def _outlasting(self, symbol: Array, activities: Array, waited: Array) -> tuple[Array, Array]:
        """[row, place] The chance of a longer wait; and [row] that for any step, which serves for a rare one."""
        shares, quantiles = self.shares[symbol], self.seconds[symbol].reshape(-1, len(LEVELS))
        lasting = outlasting(quantiles, waited.repeat(shares.shape[1])).reshape(shares.shape)
        usual = (shares * lasting).sum(axis=1) / shares.sum(axis=1).clip(min=1e-9)
        known, step = self._places(symbol, activities)
        return np.where(known, np.take_along_axis(lasting, step, axis=1), usual[:, None]), usual

    def _places(self, symbol: Array, activities: Array) -> tuple[Array, Array]:
        """[row, place] Whether each is among the followers, and where."""
        same = (activities[:, :, None] == self.followers[symbol][:, None]) & (symbol >= 0)[:, None, None]
        return same.any(axis=2), same.argmax(axis=2)


def fit_waits(cases: Cases) -> Waits:
    activities, going = len(cases.activities), np.flatnonzero(~cases.is_last)
    steps = cases.symbols[going] * activities + cases.symbols[going + 1]
    order = np.argsort(steps, kind="stable")
    distinct, starts, counts = np.unique(steps[order], return_index=True, return_counts=True)
    gaps, totals = np.split(cases.gaps[going][order], starts[1:]), np.bincount(cases.symbols[going])
    followers, shares = np.full((activities, _FOLLOWERS), -1), np.zeros((activities, _FOLLOWERS))
    seconds, taken = np.zeros((*shares.shape, len(LEVELS))), np.zeros(activities, np.int64)
    for step in np.argsort(-counts, kind="stable"):
        symbol, follower = divmod(distinct[step], activities)
        if taken[symbol] < _FOLLOWERS:
            at = symbol, taken[symbol]
            followers[at], shares[at] = follower, counts[step] / totals[symbol]
            # This method widens the interval of a step that was seen few times.
            seconds[at] = np.quantile(gaps[step], LEVELS, method="weibull")
            taken[symbol] += 1
    used = slice(taken.max())
    return Waits(
        followers=followers[:, used], shares=shares[:, used].round(4), seconds=seconds[:, used].round(3)
    )
