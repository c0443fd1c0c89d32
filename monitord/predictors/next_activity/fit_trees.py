"""Learning what the n-grams miss. Each case starts from n-grams that were counted without it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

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

if TYPE_CHECKING:
    from monitord.model import Model

_RECIPE, _PRIOR = Recipe(trees=60, depth=4, rate=0.3), 10
_HALF_LIVES = (1.0, 0.3, 0.15)
_MOST_CLASSES = 32
"""The rarest activities share the last."""
_MOST_EVENTS = 40_000
_SLOW = 0.95
"""The quantile of the waits after an activity for which the log must go on."""
_FOLDS = 4
"""Stretches of the log, so that the counts of the others are as stale as they will be in use."""


def classes_of(cases: Cases) -> Array:
    """[activity]"""
    counts = np.bincount(cases.symbols[1:][~cases.is_last[:-1]], minlength=len(cases.activities))
    return np.asarray(np.argsort(np.argsort(-counts, kind="stable")).clip(max=_MOST_CLASSES - 1))


def _followed_up(cases: Cases) -> Array:
    """The events that have a next one. Those near the log's end are left out, as only quick steps follow them."""
    events = np.flatnonzero(~cases.is_last)
    if not (cases.is_dated and len(events)):
        return events
    steps = pl.DataFrame({"symbol": cases.symbols[events], "gap": cases.gaps[events]})
    slow = steps.select(pl.col("gap").quantile(_SLOW).over("symbol")).to_series().to_numpy()
    followed = cases.silence_after(events)
    return np.asarray(events[followed >= slow.clip(max=np.median(followed))])


def fit_trees(
    model: Model, training: Training, traced: Snapshots, steps: Steps, classes: Array
) -> Forest | None:
    """`model` has the n-grams that were counted from `steps`."""
    assert model.ngrams
    cases, units = training.cases, held_out_units(training.cases)[0]
    events = np.sort(np.random.default_rng(training.seed).permutation(_followed_up(cases))[:_MOST_EVENTS])
    if len(np.unique(units[events])) < FEWEST_CASES or len(classes) < 2:
        return None
    fold, start = steps.unit * _FOLDS // (units.max() + 1), np.empty((classes.max() + 1, len(events)))
    for each in range(_FOLDS):
        others = Followers.of(model.replace(ngrams=steps.counted(model.ngrams, fold != each)), classes)
        rows = np.flatnonzero(fold[events] == each)
        contexts = find(others.backoff, steps.keys[events[rows] + 1])
        start[:, rows] = class_weights(others, traced.beliefs[events[rows]], contexts)
    names, values = training.feature_values(model, cases, candidates(model, cases), None)
    examples = Examples(
        Binned.of(names, values[:, events]),
        np.log(start.clip(min=1e-30)),
        classes[cases.symbols[events + 1]],
        np.ones(len(events)),
        units[events],
    )
    return fit_classifier(examples, _RECIPE, _PRIOR, 0, _HALF_LIVES, training.seed)
