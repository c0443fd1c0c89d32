"""Evaluating oblivious trees. All events answer the same question at once, so the loops vectorise."""

from typing import NamedTuple

import numpy as np

from monitord.inference.compiled import kernel
from monitord.model import Array
from monitord.model.readout import Feature, Forest

_BLOCK = 512


class Trees(NamedTuple):
    """A `Forest` in the form that the kernel reads."""

    asks: Array
    above: Array
    leaves: Array
    """[tree, output, leaf]"""

    @classmethod
    def of(cls, forest: Forest, features: list[Feature]) -> "Trees":
        """`features` names the rows of the values that the trees will be given."""
        rows = np.array([features.index(feature) for feature in forest.features], np.int64)
        leaves = np.ascontiguousarray(forest.leaves.transpose(0, 2, 1), np.float32)
        return cls(rows[forest.asks], forest.above.astype(np.float32), leaves)


@kernel
def predict(trees: Trees, values: Array) -> Array:
    """[output, event] from float32 `values` [feature, event]."""
    events = values.shape[1]
    totals = np.zeros((trees.leaves.shape[1], events), np.float32)
    leaf = np.empty(_BLOCK, np.uint32)
    for first in range(0, events, _BLOCK):
        count = min(_BLOCK, events - first)
        for tree in range(len(trees.asks)):
            leaf[:] = 0
            for level in range(trees.asks.shape[1]):
                asked, above = values[trees.asks[tree, level], first:], trees.above[tree, level]
                for event in range(count):
                    leaf[event] = np.uint32(2 * leaf[event] + (asked[event] > above))
            for output in range(len(totals)):
                total, leaves = totals[output, first:], trees.leaves[tree, output]
                for event in range(count):
                    total[event] += leaves[leaf[event]]
    return totals
