"""A sensor's normal level by mode and by machine, how slowly it follows a change of mode, and whether it wanders."""

from typing import NamedTuple

import numpy as np
import scipy

from monitord.parameters import Array

_SLOWEST = 0.002
_CLEARLY = 0.9
"""A sensor is slow only if that cuts its squared error to this share."""
_STRETCHES = 5
_WANDERS = 0.2
"""The share of a sensor's variance that lies between stretches of one case, beyond chance, from which it wanders."""
_FOLLOWING = 0.15
"""Its level then follows it so closely that it is judged by its changes."""


class Level(NamedTuple):
    means: Array
    """[mode]"""
    offsets: Array
    """[case]"""
    response: float
    wandering: float
    residuals: Array
    """[reading]"""


def fit_level(values: Array, mode: Array, case: Array, modes: int, cases: int) -> Level:
    """All are [reading], in order within each case."""

    def regress(response: float) -> tuple[Array, Array, Array]:
        return _regress(values, smoothed(np.eye(modes)[mode], case, response), case, cases)

    response, (means, offsets, residuals) = 1.0, regress(1.0)
    if modes > 1:
        best = scipy.optimize.minimize_scalar(
            lambda log: (regress(np.exp(log))[2] ** 2).sum(),
            bounds=(np.log(_SLOWEST), 0),
            options={"xatol": 0.01},
        )
        if best.fun < _CLEARLY * (residuals**2).sum():
            response, (means, offsets, residuals) = float(np.exp(best.x)), regress(np.exp(best.x))
    stretch = case * _STRETCHES + stretches(case, _STRETCHES)
    between = (np.bincount(stretch, residuals)[stretch] / np.bincount(stretch)[stretch]).var()
    if between <= (_WANDERS + len(np.unique(stretch)) / len(values)) * residuals.var():
        return Level(means, offsets, response, 0.0, residuals)
    ahead = (residuals - smoothed(residuals, case, _FOLLOWING)) / (1 - _FOLLOWING)
    return Level(means, offsets, response, _FOLLOWING, ahead)


def stretches(case: Array, count: int) -> Array:
    """[row] In which of `count` equal parts of its case it lies."""
    lengths = np.bincount(case)
    return np.asarray((np.arange(len(case)) - (lengths.cumsum() - lengths)[case]) * count // lengths[case])


def smoothed(values: Array, case: Array, weight: float) -> Array:
    """The exponential moving average within each case, from its first value."""
    parts = np.split(values, np.flatnonzero(np.diff(case)) + 1)
    return np.concatenate(
        [scipy.signal.lfilter([weight], [1, weight - 1], each - each[0], axis=0) + each[0] for each in parts]
    )


def _regress(values: Array, shares: Array, case: Array, cases: int) -> tuple[Array, Array, Array]:
    """Means [mode], offsets [case] and residuals, from `shares` [reading, mode] that add up to 1."""
    counts, centre = np.bincount(case, minlength=cases).clip(min=1), values.mean()
    offsets, inverse = np.zeros(cases), np.linalg.pinv(shares.T @ shares + 1e-6 * np.eye(shares.shape[1]))
    for _ in range(5):
        means = inverse @ (shares.T @ (values - centre - offsets[case])) + centre
        offsets = np.bincount(case, values - shares @ means, cases) / counts
    return means, offsets, values - shares @ means - offsets[case]
