"""What a belief says. Each row is worked out alone, so a result never depends on its batch as BLAS's would."""

import numpy as np

from monitord.kernels.compiled import kernel
from monitord.kernels.vectors import mix_likely_rows
from monitord.parameters import Array

MOST_SURPRISE = 50.0
"""Nats: the surprise of an unknown activity, and of anything else that the model rules out."""
_ZERO, _LEAST_CHANCE = np.float32(0), np.float32(np.exp(-MOST_SURPRISE))
_LAST = 2**32 - 1


def nats(chance: Array) -> Array:
    """The surprise of each chance: its negative logarithm, up to `MOST_SURPRISE`."""
    return np.asarray(_ZERO - np.minimum(np.log(np.maximum(chance, _LEAST_CHANCE)), _ZERO))


@kernel
def expectation(beliefs: Array, values: Array) -> Array:
    """[row] The mean of `values` [state] under each belief."""
    means = np.empty(len(beliefs), np.float32)
    for row in range(len(beliefs)):
        total = np.float32(0)
        for state in range(len(values)):
            total += beliefs[row, state] * values[state]
        means[row] = total
    return means


@kernel
def likeliest(beliefs: Array, outcomes: Array) -> tuple[Array, Array]:
    """For `padded` `outcomes` [state, outcome], each row's likeliest outcome and its share of all outcomes."""
    best, share = np.empty(len(beliefs), np.int32), np.empty(len(beliefs), np.float32)
    chances, likely = np.empty(outcomes.shape[1], np.float32), np.empty(len(outcomes), np.uint64)
    ranks = chances.view(np.int32)  # in the same order as the chances, and quicker to compare
    for row in range(len(beliefs)):
        mix_likely_rows(beliefs, row, outcomes, likely, chances)
        first, total = np.int64(0), np.float32(1e-30)
        for outcome in range(len(chances)):
            total += chances[outcome]
            first = max(first, np.int64(ranks[outcome]) << 32 | _LAST - outcome)
        best[row] = _LAST - (first & _LAST)
        share[row] = chances[best[row]] / total
    return best, share


@kernel
def totals(beliefs: Array, group_of: Array, groups: int) -> Array:
    """[row, group] The belief summed over each group's states."""
    sums = np.zeros((len(beliefs), groups), np.float32)
    for row in range(len(beliefs)):
        for state in range(len(group_of)):
            sums[row, np.uint64(group_of[state])] += beliefs[row, state]
    return sums


@kernel
def greatest(chances: Array) -> tuple[Array, Array]:
    """[row] The first column with the greatest of `chances` [row, column], and that chance."""
    best, most = np.empty(len(chances), np.int64), np.empty(len(chances), chances.dtype)
    for row in range(len(chances)):
        top, chance = 0, chances[row, 0]
        for column in range(1, chances.shape[1]):
            if chances[row, column] > chance:
                top, chance = column, chances[row, column]
        best[row], most[row] = top, chance
    return best, most


@kernel
def likeliest_within(beliefs: Array, group_of: Array, chosen: Array) -> Array:
    """[row] The likeliest column among those of the row's `chosen` group."""
    best = np.empty(len(beliefs), np.int32)
    for row in range(len(beliefs)):
        top, most = 0, np.float32(-1)
        for column in range(len(group_of)):
            weight = beliefs[row, column] if group_of[column] == chosen[row] else np.float32(-1)
            if weight > most:
                top, most = column, weight
        best[row] = top
    return best
