"""Boosting the hazards. Held-out cases decide how many trees and which features are kept, and the width."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from monitord.events.batch import measured, times_of
from monitord.events.cases import Cases
from monitord.events.life_table import LifeTable, is_cut
from monitord.hmm.observations import Vocabulary
from monitord.parameters import Array
from monitord.predictors.base import Training
from monitord.predictors.base.log_logistic import LEVELS
from monitord.predictors.boosting.booster import Binned, Booster, Recipe
from monitord.predictors.boosting.survival import Survival
from monitord.predictors.features.candidates import MOST_FEATURES, candidates
from monitord.predictors.features.feature import Feature
from monitord.predictors.features.values import Features
from monitord.predictors.remaining.hazards import Hazards, PiecewiseExponential
from monitord.predictors.remaining.moments import Moments, draw_moments
from monitord.predictors.remaining.parameters import Durations
from monitord.predictors.remaining.recency import CLEARLY, HALF_LIVES, may_drift

if TYPE_CHECKING:
    from monitord.model import Model

_FEWEST_CASES, _FEWEST_ENDINGS = 20, 5
_HELD_OUT = 4
"""One in so many cases."""
_RECIPE = Recipe(trees=100, depth=4, rate=0.2, feature_share=0.35, smallest_leaf=50)
_QUICK = replace(_RECIPE, trees=25, rate=0.4)
_RICH = replace(_RECIPE, trees=250, depth=6)
"""Attributes can tell the time left so sharply that it pays to spend more on each estimate."""
_PATIENCE = 20
_EDGES = (*np.linspace(0, 1, 20)[1:-1], 0.99, 0.998, 1)
"""The quantiles of the time left at which bins end."""
_INSTANT = 1e-4
"""Seconds: the width of a bin that holds one exact duration, such as that of a fixed timeout."""
_DIGITS = 3


class _Sample:
    """Moments with all their features."""

    def __init__(self, model: Model, training: Training, random: np.random.Generator) -> None:
        cases, self._seed = training.cases, training.seed
        self.moments = moments = draw_moments(cases, random)
        self.case, self.grid = cases.case[moments.event], _grid(moments.left)
        self._place = _place_in_log(cases, moments)
        names, values = training.feature_values(
            model, cases, [*candidates(model, cases), Feature("wait")], None
        )
        sources = set(map(measured, model.attributes))
        self.of_attributes = np.array([each.source in sources for each in names])
        times = times_of(cases.events)[moments.event]
        self._data = Binned.of(
            names, Features(names, model).after(values[:, moments.event], times, moments.waited)
        )

    def loss(self, half_life: float, rows: Array) -> Survival:
        recency = 2 ** (self._place / half_life)
        weights = self.moments.weight * recency / recency[rows].mean()
        return Survival(self.grid, self.moments.left, self.moments.ends, weights)

    def booster(self, half_life: float, rows: Array, recipe: Recipe, usable: Array | None = None) -> Booster:
        loss = self.loss(half_life, rows)
        start = np.tile(loss.base(rows)[:, None], len(self.case))
        return Booster(self._data, loss, start, rows, recipe, self._seed, usable)

    def quantiles(self, scores: Array, stretch: float = 1.0) -> Array:
        hazards = np.exp(scores.T, order="C")
        return PiecewiseExponential(np.zeros(len(hazards)), self.grid, hazards, stretch).quantiles

    def missed(self, scores: Array, rows: Array) -> float:
        """The summed error of the median, where the end is known."""
        _, _, left, ends, weight = self.moments
        return float(np.abs(left[rows] - self.quantiles(scores)[:, 1]) @ (ends * weight)[rows])


def fit_hazards(model: Model, training: Training) -> Hazards | None:
    """None where too few cases end to learn from. Also notes the scores on the held-out cases."""
    cases, random = training.cases, np.random.default_rng(training.seed)
    if len(cases) < _FEWEST_CASES or (cases.ended & (cases.lengths > 1)).sum() < _FEWEST_ENDINGS:
        return None
    sample = _Sample(model, training, random)
    usable = _usable(sample)
    half_life, everything = _half_life(sample, cases, usable), np.arange(len(sample.case))
    loss, moments = sample.loss(half_life, everything), sample.moments

    # Only cases with moments are shared out, so that neither side is left without.
    held_out = np.isin(sample.case, random.permutation(np.unique(sample.case))[::_HELD_OUT])
    judges, fitted = np.flatnonzero(held_out), np.flatnonzero(~held_out)
    recipe, trial = _RECIPE, sample.booster(half_life, fitted, _RECIPE, usable)
    trees, scores = trial.grow_while_it_helps(judges, _PATIENCE)
    if model.attributes and usable is None:
        rich = sample.booster(half_life, fitted, _RICH)
        more, sharper = rich.grow_while_it_helps(judges, _PATIENCE)
        if sample.missed(sharper, judges) < CLEARLY * sample.missed(scores, judges):
            recipe, trial, trees, scores = _RICH, rich, more, sharper
    stretch = _stretch(loss, scores, judges)
    training.held_out.update(_scores(sample.quantiles(scores, stretch), moments, judges))

    useful = trial.most_useful(MOST_FEATURES)
    final = sample.booster(half_life, everything, recipe, useful if usable is None else useful & usable)
    for _ in range(trees):
        final.grow()
    forest = final.forest()
    forest = forest and forest.replace(leaves=forest.leaves.round(_DIGITS))
    assert model.hmm.activities
    symbols = Vocabulary(model.hmm.activities.symbols).codes(cases.events["activity"]).clip(min=0)
    return Hazards(
        grid=sample.grid,
        base=loss.base(everything).round(_DIGITS),
        forest=forest,
        waits=_waits(model, cases, symbols),
        true_endings=_true_endings(cases, symbols, len(model.hmm.activities.symbols)),
        longest_wait=round(moments.waited.max(), _DIGITS),
        stretch=stretch,
    )


def _grid(left: Array) -> Array:
    edges = np.quantile(left[left > 0], _EDGES, method="lower").round(6)
    distinct, counts = np.unique(left.round(6), return_counts=True)
    exact = distinct[counts >= max(len(left) / len(_EDGES), 2)]
    return np.unique(
        np.concatenate([[0], edges[:-1], edges[-1:] * 1.0001 + _INSTANT, exact, exact + _INSTANT])
    )


def _true_endings(cases: Cases, symbols: Array, activities: int) -> Array:
    last = symbols[cases.is_last]
    expected, taken = (np.bincount(last, each, activities) for each in (1 - cases.open_chance, cases.ended))
    return np.asarray(((expected + 1) / (taken + 1)).clip(max=1).round(_DIGITS))


def _waits(model: Model, cases: Cases, symbols: Array) -> Durations:
    assert model.hmm.activities
    table = LifeTable(cases, symbols, len(model.hmm.activities.symbols))
    gone = 1 - table.survival(cases.open_chance)
    by_state = model.hmm.activities.probabilities @ gone
    return Durations(
        grid=table.grid, by_state=by_state.round(5), by_activity=gone.round(5), activity_weight=1
    )


def _place_in_log(cases: Cases, moments: Moments) -> Array:
    """[moment] From 0 to 1. The last moments of a log that was followed up are those of its longest cases alone."""
    if is_cut(cases):
        return np.searchsorted(np.sort(cases.seconds), cases.seconds[moments.event] + moments.waited) / len(
            cases.case
        )
    return np.asarray(cases.case[moments.event] / len(cases) * cases.is_dated)


def _first_later(sample: _Sample) -> int:
    distinct = np.unique(sample.case)
    return int(distinct[-len(distinct) // _HELD_OUT])


def _errors_on_later_cases(sample: _Sample, half_life: float, usable: Array | None) -> tuple[float, float]:
    """Of the median where the end is known; and the likelihood's, which alone is fair to censored cases."""
    is_later = sample.case >= _first_later(sample)
    booster, later = (
        sample.booster(half_life, np.flatnonzero(~is_later), _QUICK, usable),
        np.flatnonzero(is_later),
    )
    for _ in range(_QUICK.trees):
        booster.grow()
    scores = booster.scores[:, later]
    return sample.missed(scores, later), sample.loss(np.inf, later).errors(scores, later).sum()


def _usable(sample: _Sample) -> Array | None:
    """[feature] All, unless attributes mislead on the latest cases. They may be there for another estimate."""
    if not sample.of_attributes.any():
        return None
    choices = None, ~sample.of_attributes
    whole, plain = (_errors_on_later_cases(sample, HALF_LIVES[0], each) for each in choices)
    return choices[bool(plain[0] < whole[0] and plain[1] < whole[1])]


def _half_life(sample: _Sample, cases: Cases, usable: Array | None) -> float:
    """The one under which the earlier cases best foretell the latest."""
    best = HALF_LIVES[0]
    if may_drift(cases, _first_later(sample)):
        least = _errors_on_later_cases(sample, best, usable)
        for half_life in HALF_LIVES[1:]:
            found = _errors_on_later_cases(sample, half_life, usable)
            if found[0] >= CLEARLY * least[0] or found[1] > least[1]:
                break
            best, least = half_life, found
    return best


def _stretch(loss: Survival, scores: Array, rows: Array) -> float:
    """How much further apart than claimed the ends of the interval truly lie, in log cumulative hazard."""
    low, high = loss.residual_quantiles(scores, rows, np.array(LEVELS[::2]))
    claimed = -np.log1p(-np.array(LEVELS[::2]))
    found = np.log(high / low) / np.log(claimed[1] / claimed[0])
    return round(float(np.clip(found, 1, 2)), _DIGITS)


def _scores(quantiles: Array, moments: Moments, rows: Array) -> dict[str, float]:
    """At the events of cases that end in the log."""
    known = moments.ends[rows] & (moments.waited[rows] == 0)
    if not known.any():
        return {}
    (low, median, high), truth = quantiles[known].T, moments.left[rows][known]
    return {
        "remaining_error_seconds": round(float(np.abs(median - truth).mean()), 3),
        "interval_coverage": round(float(((low <= truth + _INSTANT) & (truth <= high)).mean()), 4),
    }
