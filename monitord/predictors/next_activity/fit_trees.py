"""Learning what the n-grams miss. Each case starts from n-grams that were counted without it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from monitord.events.cases import Cases
from monitord.parameters import Array
from monitord.predictors.base import Snapshots, Training
from monitord.predictors.base.holding_out import held_out_units
from monitord.predictors.boosting.booster import Binned, Recipe
from monitord.predictors.boosting.classifier import FEWEST_CASES, Examples, fit_classifier
from monitord.predictors.boosting.forest import Forest
from monitord.predictors.features.candidates import candidates
from monitord.predictors.next_activity.backoff import find
from monitord.predictors.next_activity.chances import Followers, class_weights
from monitord.predictors.next_activity.fitting import Steps
from monitord.predictors.next_activity.waits import Waits

if TYPE_CHECKING:
    from monitord.model import Model

_RECIPE, _PRIOR = Recipe(trees=60, depth=4, rate=0.3), 10
_HALF_LIVES = (1.0, 0.3, 0.15)
_MOST_CLASSES = 32
"""The rarest activities share the last."""
_MOST_EVENTS = 40_000
_FOLDS = 4
"""Stretches of the log, so that the counts of the others are as stale as they will be in use."""


def classes_of(cases: Cases) -> Array:
    """[activity]"""
    counts = np.bincount(cases.symbols[1:][~cases.is_last[:-1]], minlength=len(cases.activities))
    return np.asarray(np.argsort(np.argsort(-counts, kind="stable")).clip(max=_MOST_CLASSES - 1))


def fit_trees(
    model: Model, training: Training, traced: Snapshots, steps: Steps, classes: Array, waits: Waits | None
) -> Forest | None:
    """`model` has the n-grams that were counted from `steps`."""
    assert model.ngrams
    cases, units = training.cases, held_out_units(training.cases)[0]
    events = np.sort(
        np.random.default_rng(training.seed).permutation(np.flatnonzero(~cases.is_last))[:_MOST_EVENTS]
    )
    if len(np.unique(units[events])) < FEWEST_CASES or len(classes) < 2:
        return None
    fold, start = steps.unit * _FOLDS // (units.max() + 1), np.empty((classes.max() + 1, len(events)))
    for each in range(_FOLDS):
        others = Followers.of(model.replace(ngrams=steps.counted(model.ngrams, fold != each)), classes)
        rows = np.flatnonzero(fold[events] == each)
        contexts = find(others.backoff, steps.keys[events[rows] + 1])
        start[:, rows] = class_weights(others, traced.beliefs[events[rows]], contexts)
    if (
        waits and cases.is_dated
    ):  # near the log's end only quick steps can be seen, which the trees must not learn
        activities = np.tile(np.argsort(classes, kind="stable")[: len(start)], (len(events), 1))
        start *= waits.within(cases.symbols[events], activities, cases.silence_after(events)).T
    names, values = training.feature_values(model, cases, candidates(model, cases), None)
    examples = Examples(
        Binned.of(names, values[:, events]),
        np.log(start.clip(min=1e-30)),
        classes[cases.symbols[events + 1]],
        np.ones(len(events)),
        units[events],
    )
    return fit_classifier(examples, _RECIPE, _PRIOR, 0, _HALF_LIVES, training.seed)
