"""The loss of choosing among classes. Its scores are log chances, up to a constant for each row."""

import numpy as np

from monitord.kernels.compiled import kernel
from monitord.parameters import Array

_SKETCH = 8
"""With more classes, splits are chosen on so many random mixtures of their gradients, which is much quicker."""


def softmax(scores: Array) -> Array:
    """[class, row]"""
    chances = np.exp(scores - scores.max(axis=0))
    return np.asarray(chances / chances.sum(axis=0))


class Softmax:
    def __init__(self, truth: Array, weights: Array, prior: float, seed: int = 0) -> None:
        """`truth` [row] is a class. `prior` is the curvature that a leaf has before it sees any row."""
        self._truth, self._weights, self._prior = truth, weights.astype(np.float32), prior
        self._random = np.random.default_rng(seed)

    def gradients(self, scores: Array, rows: Array) -> Array:
        residuals = -softmax(scores)
        residuals[self._truth[rows], np.arange(len(rows))] += 1
        if len(scores) > _SKETCH:
            residuals = self._random.standard_normal((_SKETCH, len(scores)), np.float32) @ residuals
        return np.asarray(residuals * self._weights[rows])

    def steps(self, scores: Array, rows: Array, leaf: Array, leaves: int) -> Array:
        """Newton's, with the classes taken one by one."""
        slope, curvature = _derivatives(softmax(scores), self._truth[rows], self._weights[rows], leaf, leaves)
        return np.asarray(slope / (curvature + self._prior))

    def errors(self, scores: Array, rows: Array) -> Array:
        """The negative log likelihood."""
        chances = softmax(scores)[self._truth[rows], np.arange(len(rows))]
        return np.asarray(-self._weights[rows] * np.log(chances.clip(min=1e-9)))


@kernel
def _derivatives(
    chances: Array, truth: Array, weights: Array, leaf: Array, leaves: int
) -> tuple[Array, Array]:
    """[class, leaf] The first and the second of the log likelihood, as sums over the leaf's rows."""
    slope, curvature = np.zeros((len(chances), leaves)), np.zeros((len(chances), leaves))
    for each in range(len(chances)):
        for row in range(len(truth)):
            chance = chances[each, row]
            slope[each, leaf[row]] += weights[row] * ((truth[row] == each) - chance)
            curvature[each, leaf[row]] += weights[row] * chance * (1 - chance)
    return slope, curvature
