"""Trees that correct the chances of classes. Held-out cases decide how fast to forget, the size and the features."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from monitord.parameters import Array
from monitord.predictors.boosting.booster import Binned, Booster, Recipe
from monitord.predictors.boosting.forest import Forest
from monitord.predictors.boosting.softmax import Softmax

FEWEST_CASES = 20
_CLEARLY = 0.995
"""A shorter half-life is taken only if it cuts the loss on the latest cases to this share."""
_HELD_OUT = 4
"""One in so many cases."""
_QUICK_TREES, _PATIENCE = 15, 20
_MOST_FEATURES = 24
"""Each may take room in every open case."""
_DIGITS = 3


@dataclass(frozen=True)
class Examples:
    data: Binned
    start: Array
    """[class, row] The log chances to correct."""
    truth: Array
    """[row]"""
    weights: Array
    """[row]"""
    case: Array
    """[row] Numbered in order of start."""


def fit_classifier(
    examples: Examples,
    recipe: Recipe,
    prior: float,
    tolerance: float,
    half_lives: tuple[float, ...],
    seed: int,
) -> Forest | None:
    """None where trees add nothing. `prior` is that of `Softmax`.

    `half_lives` to choose from are shares of the log over which a weight halves going back, the longest first.
    """
    distinct, case = np.unique(examples.case, return_inverse=True)
    if len(distinct) < FEWEST_CASES:
        return None
    place = case / len(distinct)

    def booster(rows: Array, half_life: float, recipe: Recipe, usable: Array | None = None) -> Booster:
        recency = 2 ** (place / half_life)
        loss = Softmax(examples.truth, examples.weights * recency / recency[rows].mean(), prior, seed)
        return Booster(examples.data, loss, examples.start, rows, recipe, seed, usable)

    @cache
    def loss_on_later_cases(half_life: float) -> float:
        is_later = place >= 1 - 1 / _HELD_OUT
        quick, later = booster(np.flatnonzero(~is_later), half_life, recipe), np.flatnonzero(is_later)
        for _ in range(_QUICK_TREES):
            quick.grow()
        return float(
            Softmax(examples.truth, examples.weights, prior).errors(quick.scores[:, later], later).sum()
        )

    half_life = half_lives[0]
    for shorter in half_lives[1:]:
        if loss_on_later_cases(shorter) >= _CLEARLY * loss_on_later_cases(half_life):
            break
        half_life = shorter

    held_out = np.random.default_rng(seed).permutation(len(distinct))[case] % _HELD_OUT == 0
    trial = booster(np.flatnonzero(~held_out), half_life, recipe)
    trees, _ = trial.grow_while_it_helps(np.flatnonzero(held_out), _PATIENCE, tolerance)
    final = booster(np.arange(len(case)), half_life, recipe, trial.most_useful(_MOST_FEATURES))
    for _ in range(trees):
        final.grow()
    forest = final.forest()
    return forest and forest.replace(leaves=forest.leaves.round(_DIGITS))
