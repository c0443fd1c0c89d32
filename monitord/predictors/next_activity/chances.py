"""The chance of each next activity: the n-grams' over the chain's, corrected by trees that see time and counts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from monitord.kernels.compiled import kernel, uncounted
from monitord.kernels.vectors import mix_likely_rows, padded
from monitord.parameters import Array
from monitord.predictors.next_activity.backoff import Backoff
from monitord.predictors.next_activity.keys import LEVELS

if TYPE_CHECKING:
    from monitord.model import Model

_LAST = 2**32 - 1


class Followers(NamedTuple):
    """What the kernels read."""

    backoff: Backoff
    ahead: Array
    """[state, activity] The chain's forecast, padded."""
    classes: Array
    """[activity] The output of the trees that corrects it. Empty without trees."""

    @classmethod
    def of(cls, model: Model, classes: Array) -> Followers:
        assert model.ngrams
        assert model.hmm.activities
        ahead = padded(model.hmm.transition @ model.hmm.activities.probabilities)
        return cls(Backoff.of(model.ngrams), ahead, classes.astype(np.uint32))


@uncounted
def _weigh(followers: Any, beliefs: Array, contexts: Array, row: int, likely: Array, weights: Array) -> None:
    """Fills `weights` [padded activity] in proportion to the chances that the trees start from."""
    table, weight = followers.backoff, 1.0
    for level in range(LEVELS):
        if contexts[row, level] >= 0:
            weight *= table.escape[contexts[row, level]]
    mix_likely_rows(beliefs, row, followers.ahead, likely, weights)
    scale, even = np.float32(weight * (1 - table.floor)), np.float32(weight * table.floor / (table.end + 1))
    for activity in range(table.end):
        weights[activity] = scale * weights[activity] + even
    for level in range(LEVELS):
        context = contexts[row, level]
        if context >= 0:
            weight /= table.escape[context]
            for entry in range(table.bounds[context], table.bounds[context + 1]):
                if table.symbols[entry] != table.end:
                    weights[table.symbols[entry]] += weight * table.shares[entry]
    if len(followers.classes):  # the power 3/4, since trees cannot undo a certainty that counts claim wrongly
        for activity in range(table.end):
            weights[activity] = np.sqrt(weights[activity] * np.sqrt(weights[activity]))


@kernel
def class_weights(followers: Followers, beliefs: Array, contexts: Array) -> Array:
    """[class, row] In proportion to the chances that the trees start from. `contexts` is [row, level]."""
    weights, likely = np.empty(followers.ahead.shape[1], np.float32), np.empty(beliefs.shape[1], np.uint64)
    sums = np.zeros((followers.classes.max() + 1, len(beliefs)), np.float32)
    for row in range(len(beliefs)):
        _weigh(followers, beliefs, contexts, row, likely, weights)
        for activity, each in enumerate(followers.classes):
            sums[each, row] += weights[activity]
    return sums


@kernel
def likeliest_next(
    followers: Followers, beliefs: Array, contexts: Array, factors: Array, count: int
) -> tuple[Array, Array]:
    """[row, place] The `count` likeliest activities and their chances. The trees gave `factors` [row, class]."""
    best, chances = np.empty((len(beliefs), count), np.int32), np.empty((len(beliefs), count), np.float32)
    weights, likely = np.empty(followers.ahead.shape[1], np.float32), np.empty(beliefs.shape[1], np.uint64)
    ranks = weights.view(np.int32)  # in the same order as the weights, and quicker to compare
    for row in range(len(beliefs)):
        _weigh(followers, beliefs, contexts, row, likely, weights)
        for activity, each in enumerate(followers.classes):
            weights[activity] *= factors[row, each]
        total = np.float32(1e-30)
        for activity in range(len(weights)):
            total += weights[activity]
        for place in range(count):
            first = np.int64(0)
            for activity in range(len(weights)):
                first = max(first, np.int64(ranks[activity]) << 32 | _LAST - activity)
            best[row, place] = chosen = _LAST - (first & _LAST)
            chances[row, place], weights[chosen] = weights[chosen] / total, 0
    return best, chances
