"""Evaluating oblivious trees. All events take the same split at once, so the loops vectorise."""

from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from monitord.kernels.compiled import inlined, uncounted
from monitord.kernels.vectors import padded, sum_rows
from monitord.parameters import Array, Floats, Integers, Part, require, require_shape
from monitord.predictors.features.feature import Feature

_BLOCK, _WIDE_BLOCK = 512, 80
"""Events that go through all trees together, and stay in the cache meanwhile."""


class Forest(Part):
    """Boosted oblivious trees: each level of a tree is one split, whose results are the bits of a leaf's number."""

    features: tuple[Feature, ...]
    splits: Integers = Field(alias="asks")
    """[tree, level] Index into `features`."""
    above: Floats
    """[tree, level] The bit is whether the feature exceeds this. A missing value does not."""
    leaves: Floats
    """[tree, leaf, output] Summed over the trees."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require(
            self.splits.ndim == 2 and self.splits.shape[1] <= 16, "a forest's splits have the wrong shape"
        )
        trees, depth = self.splits.shape
        require_shape("a forest's thresholds", self.above, trees, depth)
        require_shape("a forest's leaves", self.leaves, trees, 2**depth, *self.leaves.shape[-1:])
        require(
            bool(((self.splits >= 0) & (self.splits < len(self.features))).all()),
            "a tree splits on no feature",
        )
        return self

    @property
    def outputs(self) -> int:
        return int(self.leaves.shape[2])


class Trees(NamedTuple):
    """A `Forest` in the form that the kernel reads."""

    splits: Array
    above: Array
    leaves: Array
    """[tree, output, leaf]"""

    @classmethod
    def of(cls, forest: Forest, features: list[Feature]) -> "Trees":
        """`features` names the rows of the values that the trees will be given."""
        rows = np.array([features.index(feature) for feature in forest.features], np.int64)
        leaves = np.ascontiguousarray(forest.leaves.transpose(0, 2, 1), np.float32)
        return cls(rows[forest.splits], forest.above.astype(np.float32), leaves)


class WideTrees(NamedTuple):
    """The same for many outputs, which are summed as vectors."""

    splits: Array
    above: Array
    leaves: Array
    """[tree * leaf, output] Padded."""

    @classmethod
    def of(cls, forest: Forest, features: list[Feature], base: Array) -> "WideTrees":
        """`base` [output] is added to every sum."""
        trees, leaves = Trees.of(forest, features), forest.leaves.copy()
        leaves[0] += base
        return cls(trees.splits, trees.above, padded(leaves.reshape(-1, forest.outputs)))


@inlined
def _descend(trees: Any, tree: int, values: Array, first: int, count: int, root: int, leaf: Array) -> None:
    """Fills `leaf` [event] with the bits of `root`, followed by one for each level."""
    for event in range(count):
        leaf[event] = root
    for level in range(trees.splits.shape[1]):
        column, above = values[trees.splits[tree, level], first:], trees.above[tree, level]
        for event in range(count):
            leaf[event] = np.uint32(2 * leaf[event] + (column[event] > above))


def predict(trees: Trees, values: Array) -> Array:
    """[output, event] from float32 `values` [feature, event]."""
    totals = np.zeros((trees.leaves.shape[1], values.shape[1]), np.float32)
    _predict(trees, values, np.empty(_BLOCK, np.uint32), totals)
    return totals


@uncounted
def _predict(trees: Trees, values: Array, leaf: Array, totals: Array) -> None:
    events = values.shape[1]
    for first in range(0, events, _BLOCK):
        count = min(_BLOCK, events - first)
        for tree in range(len(trees.splits)):
            _descend(trees, tree, values, first, count, 0, leaf)
            for output in range(len(totals)):
                total, leaves = totals[output, first:], trees.leaves[tree, output]
                for event in range(count):
                    total[event] += leaves[leaf[event]]


def predict_wide(trees: WideTrees, values: Array, least: float = -np.inf, most: float = np.inf) -> Array:
    """[event, padded output] from float32 `values` [feature, event], kept between `least` and `most`."""
    totals = np.empty((values.shape[1], trees.leaves.shape[1]), np.float32)
    _predict_wide(trees, values, least, most, np.empty((len(trees.splits), _WIDE_BLOCK), np.uint32), totals)
    return totals


@uncounted
def _predict_wide(
    trees: WideTrees, values: Array, least: float, most: float, leaves: Array, totals: Array
) -> None:
    events, low, high = values.shape[1], np.float32(least), np.float32(most)
    for first in range(0, events, _WIDE_BLOCK):
        count = min(_WIDE_BLOCK, events - first)
        for tree in range(len(leaves)):
            # The tree's bits come before the leaf's, which numbers the leaves of all trees.
            _descend(trees, tree, values, first, count, tree, leaves[tree])
        for event in range(count):
            sum_rows(trees.leaves, leaves, event, totals, first + event)
            total = totals[first + event]
            for output in range(len(total)):
                total[output] = min(max(total[output], low), high)
