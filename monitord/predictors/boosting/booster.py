"""Gradient boosting of oblivious trees, which the engine can evaluate in a fraction of a microsecond."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from monitord.kernels.compiled import kernel
from monitord.parameters import Array
from monitord.predictors.boosting.forest import Forest
from monitord.predictors.features.feature import Feature

_BINS = 32
_SEARCH_ROWS = 12_000
"""A tree's splits are chosen on a sample of this size; its leaves are fitted to all rows."""


class Loss(Protocol):
    """Scores are [output, row]. `rows` says which of the loss's own targets they stand for."""

    def gradients(self, scores: Array, rows: Array) -> Array:
        """[output, row] The negative gradient of the loss."""

    def steps(self, scores: Array, rows: Array, leaf: Array, leaves: int) -> Array:
        """[output, leaf] The best change to the scores of each leaf's rows."""

    def errors(self, scores: Array, rows: Array) -> Array:
        """[row]"""


@dataclass(frozen=True)
class Binned:
    names: list[Feature]
    bins: Array
    """[feature, row] How many of its `edges` a value exceeds."""
    edges: list[Array]

    @classmethod
    def of(cls, names: list[Feature], values: Array) -> Self:
        bins, edges = np.zeros(values.shape, np.uint8), []
        for feature, row in enumerate(values):
            known = np.where(np.isnan(row), -np.inf, row)
            sample = known[:: len(row) // 20_000 + 1]
            distinct = np.unique(sample)
            if len(distinct) > _BINS:  # a value as common as "never" must not take all the bins
                inner = sample[(sample > distinct[0]) & (sample < distinct[-1])]
                chosen = np.quantile(inner, np.linspace(0, 1, _BINS - 1)[1:], method="lower")
                distinct = np.unique([distinct[0], *chosen, distinct[-1]])
            edges.append(distinct[:-1].clip(min=-1e38).astype(np.float32))
            bins[feature] = np.searchsorted(edges[-1], known)
        return cls(names, bins, edges)


@dataclass(frozen=True)
class Recipe:
    trees: int
    depth: int
    rate: float
    feature_share: float = 0.5
    smallest_leaf: float = 20.0
    """Splits count for less as their sides shrink toward this many rows."""


class Booster:
    """Fits the `rows` of `data`, and keeps the scores of all its rows so that the others can judge it."""

    def __init__(
        self,
        data: Binned,
        loss: Loss,
        start: Array,
        rows: Array,
        recipe: Recipe,
        seed: int,
        usable: Array | None = None,
    ) -> None:
        self.scores = start.astype(np.float32)
        self.gains = np.zeros(len(data.names))
        """[feature]"""
        self._data, self._loss, self._rows, self._recipe = data, loss, rows, recipe
        self._random = np.random.default_rng(seed)
        varying = np.array([len(edges) > 0 for edges in data.edges])
        self._usable = np.flatnonzero(varying if usable is None else varying & usable)
        self._trees: list[tuple[Array, Array, Array]] = []

    def grow(self) -> None:
        if not len(self._usable):
            return
        bins, rows, recipe, random = self._data.bins, self._rows, self._recipe, self._random
        sample = rows[random.random(len(rows)) < min(0.7, _SEARCH_ROWS / len(rows))]
        offered = random.permutation(self._usable)[: int(np.ceil(recipe.feature_share * len(self._usable)))]
        gradients = np.ascontiguousarray(
            self._loss.gradients(self.scores.take(sample, axis=1), sample).T, np.float32
        )
        splits, cuts, gains = _search(bins, sample, offered, gradients, recipe.depth, recipe.smallest_leaf)
        leaf = _leaves(bins, splits, cuts)
        steps = self._loss.steps(self.scores.take(rows, axis=1), rows, leaf[rows], 2**recipe.depth)
        steps = (recipe.rate * steps).astype(np.float32)
        self.scores += steps.take(leaf, axis=1)
        np.add.at(self.gains, splits, gains)
        self._trees.append((splits, cuts, steps))

    def grow_while_it_helps(self, judges: Array, patience: int, tolerance: float = 0) -> tuple[int, Array]:
        """Returns how many trees did best on the rows `judges`, and the scores [output, judge] of that many.

        More trees count as better while their error is within the share `tolerance` of the least.
        """
        best, scores = 0, self.scores.take(judges, axis=1)
        least = self._loss.errors(scores, judges).sum()
        for grown in range(1, self._recipe.trees + 1):
            self.grow()
            present = self.scores.take(judges, axis=1)
            if (error := self._loss.errors(present, judges).sum()) < least + tolerance * abs(least):
                best, least, scores = grown, min(least, error), present
            elif grown > best + patience:
                break
        return best, scores

    def most_useful(self, count: int) -> Array:
        """[feature] Whether it is among the `count` that gained most."""
        return np.isin(np.arange(len(self.gains)), np.argsort(-self.gains, kind="stable")[:count])

    def forest(self) -> Forest | None:
        if not self._trees:
            return None
        splits, cuts, steps = map(np.array, zip(*self._trees, strict=True))
        above = [self._data.edges[feature][cut] for feature, cut in zip(splits.flat, cuts.flat, strict=True)]
        used, renumbered = np.unique(splits, return_inverse=True)
        return Forest(
            features=tuple(self._data.names[feature] for feature in used),
            splits=renumbered.reshape(splits.shape),
            above=np.reshape(above, splits.shape),
            leaves=steps.transpose(0, 2, 1)
            .astype(str)
            .astype(float),  # the shortest digits that give each float32
        )


@kernel
def _search(
    bins: Array, sample: Array, offered: Array, gradients: Array, depth: int, smallest: float
) -> tuple[Array, Array, Array]:
    """[level] The feature and the bin whose split best explains `gradients` [sample, output], and its gain."""
    splits, cuts, gains = np.full(depth, offered[0]), np.zeros(depth, np.int64), np.zeros(depth)
    outputs, leaf = gradients.shape[1], np.zeros(len(sample), np.uint32)
    seen = np.empty((len(offered), len(sample)), np.uint8)
    for place, feature in enumerate(offered):
        for event, row in enumerate(sample):
            seen[place, event] = bins[feature, row]
    sums = np.empty((outputs + 1, 2 ** (depth - 1) * _BINS), np.float32)  # the last row counts
    fit = np.empty(_BINS, np.float32)
    for level in range(depth):
        cells, best, chosen = 2**level * _BINS, -1.0, 0
        for place in range(len(offered)):
            sums[:, :cells] = 0
            top = 0
            for event in range(len(sample)):
                cell = leaf[event] * np.uint32(_BINS) + seen[place, event]
                top = max(top, seen[place, event])
                sums[outputs, cell] += 1
                for output in range(outputs):
                    sums[output, cell] += gradients[event, output]
            fit[:] = 0
            for first in range(0, cells, _BINS):
                last = first + _BINS - 1
                for output in range(outputs + 1):
                    for cell in range(first, last):
                        sums[output, cell + 1] += sums[output, cell]
                for output in range(outputs):
                    for cut in range(_BINS):
                        left, count = sums[output, first + cut], sums[outputs, first + cut]
                        right, rest = sums[output, last] - left, sums[outputs, last] - count
                        fit[cut] += left * left / (count + smallest) + right * right / (rest + smallest)
            for cut in range(top):
                if fit[cut] > best:
                    best, chosen, cuts[level], gains[level] = fit[cut], place, cut, max(fit[cut] - fit[-1], 0)
        splits[level] = offered[chosen]
        for event in range(len(sample)):
            leaf[event] = 2 * leaf[event] + (seen[chosen, event] > cuts[level])
    return splits, cuts, gains


@kernel
def _leaves(bins: Array, splits: Array, cuts: Array) -> Array:
    leaf = np.zeros(bins.shape[1], np.int64)
    for level in range(len(splits)):
        column, cut = bins[splits[level]], cuts[level]
        for row in range(len(leaf)):
            leaf[row] = 2 * leaf[row] + (column[row] > cut)
    return leaf
