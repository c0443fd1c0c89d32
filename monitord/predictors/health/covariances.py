"""How sensors move together in each mode, from samples that may be few beside the number of sensors."""

import numpy as np

from monitord.parameters import Array

_SHRINKAGES = (0.001, 0.01, 0.05, 0.2, 0.5)
_LEAST_VARIANCE = 0.02
"""Of a signal in units of its sensor's spread."""


def precisions(signals: Array, mode: Array, count: int, shrinkage: float) -> Array:
    """[mode, sensor, sensor] A mode with few samples leans on all modes' covariance, and that on its own diagonal."""
    size, shares = signals.shape[1], np.isfinite(signals).mean(axis=0)
    signals = np.nan_to_num(signals) / np.sqrt(
        shares.clip(min=1e-9)
    )  # so that those that are there set the variance
    pooled, found = signals.T @ signals / max(len(signals), 1), []
    for each in range(count):
        own = signals[mode == each]
        covariance = (own.T @ own + 3 * size * pooled) / (len(own) + 3 * size)
        variances = covariance.diagonal().clip(min=np.where(shares > 0, _LEAST_VARIANCE, 1))
        found.append(
            np.linalg.inv(
                (1 - shrinkage) * covariance + np.diag(variances - (1 - shrinkage) * covariance.diagonal())
            )
        )
    return np.array(found)


def best_shrinkage(signals: Array, mode: Array, count: int, fold: Array) -> float:
    """The one under which held-out signals are likeliest."""

    def loss(shrinkage: float) -> float:
        total = 0.0
        for each in np.unique(fold):
            held = fold == each
            for number, precision in enumerate(precisions(signals[~held], mode[~held], count, shrinkage)):
                own = np.nan_to_num(signals[held & (mode == number)])
                total += ((own @ precision) * own).sum() - len(own) * np.linalg.slogdet(precision)[1]
        return total

    return min(_SHRINKAGES, key=loss)
