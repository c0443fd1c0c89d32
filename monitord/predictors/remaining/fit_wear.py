"""Learning remaining life from wear. Wear is smooth, and from few cases a small network learns it better than trees."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import scipy
from threadpoolctl import threadpool_limits

from monitord.events.batch import measured
from monitord.events.cases import Cases
from monitord.kernels.compiled import kernel
from monitord.parameters import Array
from monitord.predictors.features.feature import Feature, Remembered, Term
from monitord.predictors.remaining.network import Network

_AVERAGES: tuple[Remembered, ...] = ("fast", "slow", "long", "early")
_MOST_SENSORS = 32
_WAYS = 2
"""Of wearing: the principal components of the sensors' movement within a case."""
_NETWORKS, _UNITS = 4, 8
_MOST_ROWS, _ROUNDS = 8000, 200
_DECAY = 1e-4
_ROUNDING = 0.1
"""Of the absolute error's corner, in standard deviations of the truth, so that it has a gradient."""


class Wear:
    """The sensors that weigh most in the blend, and the features of them that the network reads."""

    def __init__(self, blend: Sequence[Term], cases: Cases) -> None:
        spreads = np.array([cases.events[measured(each.sensor)].std() for each in blend], float)
        weights = np.array([each.weight for each in blend])
        kept = np.sort(np.argsort(-np.abs(weights * spreads), kind="stable")[:_MOST_SENSORS])
        self._spreads, self._weights = spreads[kept], weights[kept]
        averages = [Feature(kind, measured(blend[each].sensor)) for kind in _AVERAGES for each in kept]
        self.features = [*averages, Feature("elapsed")] if blend else []

    def fit(self, values: Array, truth: Array, weights: Array, seed: int) -> Network:
        """To the median of `truth` [row], from `values` [feature, row] in the order of `features`."""
        random = np.random.default_rng(seed)
        rows = random.permutation(len(truth))[:_MOST_ROWS]
        known = np.ma.masked_invalid(values[:, rows].T.astype(float))
        centre = known.mean(axis=0).filled(0)
        centred = (known - centre).filled(0)
        projection = self._projection(centred)
        projection /= (centred @ projection).std(axis=0) + 1e-30
        truth = truth[rows].astype(float)
        mean, spread = truth.mean(), truth.std() + 1e-30
        data = centred @ projection, (truth - mean) / spread, weights[rows] / weights[rows].sum()
        # The mean of several networks is one network with all their units.
        first, bias, output, offset = zip(*(_fitted(*data, random) for _ in range(_NETWORKS)), strict=True)
        return Network(
            features=tuple(self.features),
            centre=centre,
            weights=projection @ np.hstack(first),
            bias=np.hstack(bias),
            output=np.hstack(output) * spread / _NETWORKS,
            offset=mean + spread * np.mean(offset),
        )

    def _projection(self, centred: Array) -> Array:
        """[feature, input] The age, the blend's averages, and how fast the case moves along each way of wearing.

        A single sensor's level is left out, as it identifies a case and invites learning it by heart.
        """
        features = np.eye(centred.shape[1])
        fast, slow, long, early = np.split(features[:, :-1], len(_AVERAGES), axis=1)  # [feature, sensor]
        moved = centred @ (fast - long) / self._spreads
        ways = np.linalg.eigh(moved.T @ moved)[1][:, -_WAYS:] / self._spreads[:, None]
        changes = [recent - older for recent, older in pairwise((fast, slow, long))]
        of_blend = [each @ self._weights for each in (fast, slow, long, early, fast - early, *changes)]
        return np.column_stack([features[:, -1], *of_blend, *(each @ ways for each in changes)])


def _fitted(inputs: Array, truth: Array, weights: Array, random: np.random.Generator) -> list[Array]:
    """One network's weights [input, unit], bias, output and offset, by L-BFGS."""
    size = inputs.shape[1]
    decay = _DECAY * np.repeat([1, 0, 1, 0], sizes := [size * _UNITS, _UNITS, _UNITS, 1])

    def parts(flat: Array) -> list[Array]:
        first, *others = np.split(flat, np.cumsum(sizes)[:-1])
        return [first.reshape(size, _UNITS), *others]

    def loss(flat: Array) -> tuple[float, Array]:
        gradient = 2 * decay * flat
        error = _backward(inputs, truth, weights, tuple(parts(flat)), tuple(parts(gradient)))
        return error + (decay * flat**2).sum(), gradient

    start = 0.2 * random.normal(size=len(decay))
    minimize = scipy.optimize.minimize  # loads scipy's own BLAS, which the limit must find
    with threadpool_limits(1, "blas"):  # its threads cost far more than such small sums
        return parts(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _ROUNDS}).x)


@kernel
def _backward(
    inputs: Array, truth: Array, weights: Array, network: tuple[Array, ...], gradient: tuple[Array, ...]
) -> float:
    """The weighted error, whose derivatives it adds to `gradient`."""
    (first, bias, output, offset), (d_first, d_bias, d_output, d_offset) = network, gradient
    total, hidden = 0.0, np.empty(_UNITS)
    for row in range(len(truth)):
        error = offset[0] - truth[row]
        for unit in range(_UNITS):
            level = bias[unit]
            for each in range(inputs.shape[1]):
                level += inputs[row, each] * first[each, unit]
            hidden[unit] = 1 - 2 / (np.exp(2 * level) + 1)  # tanh, only faster
            error += output[unit] * hidden[unit]
        loss = np.sqrt(error**2 + _ROUNDING**2)
        slope = weights[row] * error / loss
        total += weights[row] * loss
        d_offset[0] += slope
        for unit in range(_UNITS):
            inner = slope * output[unit] * (1 - hidden[unit] ** 2)
            d_output[unit] += slope * hidden[unit]
            d_bias[unit] += inner
            for each in range(inputs.shape[1]):
                d_first[each, unit] += inner * inputs[row, each]
    return total
