"""Shapley values of groups of features, by sampling the order in which a usual case turns into the one in question."""

from collections.abc import Callable

import numpy as np

from monitord.parameters import Array

_ORDERS = 3
ReadOut = Callable[[Array], Array]
"""From values [feature, row] to [row, quantity]."""


def shapley(read_out: ReadOut, case: Array, usual: Array, group_of: Array) -> tuple[Array, Array]:
    """The mean [quantity] over the `usual` cases [feature, case], and what each group adds [group, quantity].

    Together they give exactly what is read out for `case` [feature]. Each usual case is turned into it in
    several orders, each also backwards, which cancels most of the noise.
    """
    groups, starts = group_of.max() + 1, np.tile(usual, 2 * _ORDERS)
    turns = np.random.default_rng(0).random((starts.shape[1] // 2, groups)).argsort(axis=1)
    turns = np.vstack([turns, groups - 1 - turns])  # [walk, group] The step at which it changes.
    changed = turns[:, group_of].T[:, :, None] < np.arange(groups + 1)  # [feature, walk, step]
    values = np.where(changed, case[:, None, None], starts[:, :, None]).reshape(len(case), -1)
    read = (
        read_out(np.ascontiguousarray(values, np.float32))
        .astype(np.float64)
        .reshape(len(turns), groups + 1, -1)
    )
    gains = np.take_along_axis(np.diff(read, axis=1), turns[:, :, None], axis=1)
    return read[:, 0].mean(axis=0), gains.mean(axis=0)
