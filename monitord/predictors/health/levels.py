"""A sensor's normal level by mode and by machine, how slowly it follows a change of mode, and whether it wanders."""

from typing import NamedTuple

import numpy as np
import scipy

from monitord.kernels.compiled import kernel
from monitord.parameters import Array
from monitord.predictors.health.parameters import NEVER

_SLOWEST = 0.002
_CLEARLY = 0.9
"""A sensor is slow only if that cuts its squared error to this share."""
_STRETCHES = 5
_WANDERS = 0.2
"""The share of a sensor's variance that lies between stretches of one case, beyond chance, from which it wanders."""
_FOLLOWING = 0.15
"""Its level then follows it so closely that it is judged by its changes."""
_REACH = 5
"""It follows up to so many times the range over which it wandered in training."""


class Level(NamedTuple):
    means: Array
    """[mode]"""
    offsets: Array
    """[case]"""
    response: float
    wandering: float
    reach: float
    residuals: Array
    """[reading]"""


def fit_level(values: Array, steps: Array, mode: Array, case: Array, modes: int, cases: int) -> Level:
    """All are [reading], in order within each case. `steps` are the usual gaps since the one before."""

    def regress(response: float) -> tuple[Array, Array, Array]:
        return _regress(
            values, _smoothed(np.eye(modes)[mode], case, 1 - (1 - response) ** steps), case, cases
        )

    response, (means, offsets, residuals) = 1.0, regress(1.0)
    if modes > 1:
        best = scipy.optimize.minimize_scalar(
            lambda log: (regress(np.exp(log))[2] ** 2).sum(),
            bounds=(np.log(_SLOWEST), 0),
            options={"xatol": 0.01},
        )
        slow, margin = regress(np.exp(best.x)), np.ptp(values)
        is_plausible = values.min() - margin <= slow[0].min() and slow[0].max() <= values.max() + margin
        if best.fun < _CLEARLY * (residuals**2).sum() and is_plausible:
            response, (means, offsets, residuals) = float(np.exp(best.x)), slow
    stretch = case * _STRETCHES + stretches(case, _STRETCHES)
    between = (np.bincount(stretch, residuals)[stretch] / np.bincount(stretch)[stretch]).var()
    if between <= (_WANDERS + len(np.unique(stretch)) / len(values)) * residuals.var():
        return Level(means, offsets, response, 0.0, NEVER, residuals)
    ahead = (residuals - _smoothed(residuals[:, None], case, np.full(len(case), _FOLLOWING))[:, 0]) / (
        1 - _FOLLOWING
    )
    return Level(means, offsets, response, _FOLLOWING, _REACH * np.ptp(residuals + offsets[case]), ahead)


def stretches(case: Array, count: int) -> Array:
    """[row] In which of `count` equal parts of its case it lies."""
    lengths = np.bincount(case)
    return np.asarray((np.arange(len(case)) - (lengths.cumsum() - lengths)[case]) * count // lengths[case])


@kernel
def _smoothed(values: Array, case: Array, weights: Array) -> Array:
    """[row, column] The moving average within each case, in which each row has its weight."""
    averages = values.copy()
    for row in range(1, len(values)):
        if case[row] == case[row - 1]:
            for column in range(values.shape[1]):
                last = averages[row - 1, column]
                averages[row, column] = last + weights[row] * (values[row, column] - last)
    return averages


def _regress(values: Array, shares: Array, case: Array, cases: int) -> tuple[Array, Array, Array]:
    """Means [mode], offsets [case] and residuals, from `shares` [reading, mode] that add up to 1."""
    counts, centre = np.bincount(case, minlength=cases).clip(min=1), values.mean()
    offsets, inverse = np.zeros(cases), np.linalg.pinv(shares.T @ shares + 1e-6 * np.eye(shares.shape[1]))
    for _ in range(5):
        means = inverse @ (shares.T @ (values - centre - offsets[case])) + centre
        offsets = np.bincount(case, values - shares @ means, cases) / counts
    return means, offsets, values - shares @ means - offsets[case]
