"""The read-out of times. Later cases, held out, decide what is kept of it and how wide its intervals are."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from monitord.events.cases import Cases
from monitord.parameters import Array
from monitord.predictors.base import Training
from monitord.predictors.base.log_logistic import LEVELS
from monitord.predictors.boosting.booster import Binned, Booster, Recipe
from monitord.predictors.boosting.pinball import Pinball
from monitord.predictors.features.candidates import BY_DURATIONS, MOST_FEATURES, candidates
from monitord.predictors.features.values import BLEND
from monitord.predictors.remaining.fit_durations import fit_durations
from monitord.predictors.remaining.fit_wear import Wear
from monitord.predictors.remaining.forecast import interval_start, root, spread
from monitord.predictors.remaining.network import Layers, Network, forward
from monitord.predictors.remaining.parameters import TimeReadout
from monitord.predictors.remaining.recency import CLEARLY, HALF_LIVES, may_drift

if TYPE_CHECKING:
    from monitord.model import Model

_FEWEST_CASES = 20
_HELD_OUT = 0.2
_MOST_ROWS = 120_000
_HEAD_START = 1.1
"""The chain has seen the later cases, which flatters a plan that uses its belief."""
_SMOOTH_HEAD_START = 1.1
"""The later cases chose the number of trees, which flatters trees beside a network."""
_SIGNIFICANT = 1.0
"""Standard errors, over the later cases, by which a forest must help."""
_PATIENCE = 40
_MEDIAN = Recipe(trees=200, depth=6, rate=0.2, feature_share=0.35, smallest_leaf=50)
_LEAN = Recipe(trees=200, depth=4, rate=0.1, feature_share=0.5, smallest_leaf=50)
_INTERVAL = Recipe(trees=60, depth=5, rate=0.25, feature_share=0.5, smallest_leaf=100)


@dataclass(frozen=True)
class _Plan:
    recipe: Recipe
    usable: Array
    """[feature]"""
    half_life: float
    """The share of the log over which a case's weight halves, going back."""
    anchor: tuple[float, float, float] | None = None


class _Fit(NamedTuple):
    booster: Booster
    trees: int
    """How many did best on the later cases. `error` and `scores` are those of that many."""
    error: float
    scores: Array


class _Sample:
    """Some events with all their features. Those placed before `cut` are fitted, and the others judge the fit."""

    def __init__(self, model: Model, cases: Cases, events: Array, cut: float, training: Training) -> None:
        self._wear = Wear(model.readout.blend if model.readout else (), cases)
        for_trees = [*candidates(model, cases), *BY_DURATIONS]
        names, values = training.feature_values(model, cases, [*for_trees, *self._wear.features], None)
        self._worn = values[[names.index(each) for each in self._wear.features]][:, events]
        is_offered = [each.kind != "long" for each in names]
        names, values = list(compress(names, is_offered)), values[:, events][is_offered]
        self.data, self._seed = Binned.of(names, values), training.seed
        self.by_durations = values[[names.index(each) for each in BY_DURATIONS]]
        self.truth, self.lead = root(cases.remaining[events]), root(cases.lead[cases.case[events]])
        self._age = cut - cases.case[events] / len(cases)
        self.later = np.flatnonzero((self._age <= 0) & cases.ended[cases.case[events]])
        self._later_case = np.unique(cases.case[events][self.later], return_inverse=True)[1]

    def median(self, plan: _Plan, trees: int | None = None) -> _Fit:
        return self.fit(self.truth, (0.5,), self._start(plan)[1:2], plan, trees)

    def network(self, plan: _Plan) -> tuple[Network, Array]:
        """For the median, with its scores [event]."""
        rows = self._age > 0
        found = self._wear.fit(self._worn[:, rows], self.truth[rows], self._weights(plan)[rows], self._seed)
        return found, forward(Layers.of(found, self._wear.features), self._worn)

    def error(self, median: Array) -> float:
        """Of these scores [event] on the later cases, as `_Fit.error` is."""
        return float(np.abs(median.clip(min=0) ** 2 - self.truth**2)[self.later].mean() / 2)

    def interval(self, plan: _Plan, median: Array, trees: int | None = None) -> _Fit:
        start = interval_start(self._start(plan), median)
        return self.fit(self.truth, LEVELS[::2], start, replace(plan, recipe=_INTERVAL), trees)

    def fit(
        self, truth: Array, levels: tuple[float, ...], start: Array, plan: _Plan, trees: int | None
    ) -> _Fit:
        """Grows that many `trees`, or else as long as they help on the later cases."""
        rows, weights = np.flatnonzero(self._age > 0), self._weights(plan)
        loss = Pinball(truth, weights / weights[rows].mean(), levels, prior=plan.recipe.smallest_leaf)
        booster = Booster(self.data, loss, start, rows, plan.recipe, self._seed, plan.usable)
        if trees is not None:
            for _ in range(trees):
                booster.grow()
            return _Fit(booster, trees, np.nan, booster.scores)
        best = _Fit(booster, 0, np.inf, start)
        for grown in range(plan.recipe.trees + 1):
            error = float(loss.errors(booster.scores[:, self.later], self.later).mean())
            if error < best.error * 0.9995:
                best = _Fit(booster, grown, error, booster.scores.copy())
            elif grown > best.trees + _PATIENCE:
                break
            booster.grow()
        before, after = (loss.errors(each[:, self.later], self.later) for each in (start, best.scores))
        gains = np.bincount(self._later_case, before - after)
        if plan.anchor is None and gains.sum() < _SIGNIFICANT * np.sqrt(len(gains)) * gains.std():
            return _Fit(booster, 0, float(before.mean()), start)
        return best

    def _weights(self, plan: _Plan) -> Array:
        return np.asarray(2 ** (-self._age.clip(min=0) / plan.half_life))

    def _start(self, plan: _Plan) -> Array:
        return (
            self.by_durations
            if plan.anchor is None
            else np.tile(np.array(plan.anchor)[:, None], len(self.truth))
        )


def fit_time_readout(model: Model, cases: Cases, training: Training) -> tuple[TimeReadout, dict[str, float]]:
    """Also returns its scores on the held-out cases."""
    known = np.flatnonzero(np.isfinite(cases.remaining))
    events = np.sort(np.random.default_rng(training.seed).permutation(known)[:_MOST_ROWS])
    # A case that the log cuts short has a guessed end, which can teach but cannot judge.
    judges = np.intersect1d(cases.case[events], np.flatnonzero(cases.ended))
    if len(judges) < _FEWEST_CASES:
        return TimeReadout(), {}
    first_later = int(np.quantile(judges, 1 - _HELD_OUT))
    # The trial's durations must not have seen the later cases either.
    past = cases.select(np.arange(len(cases)) < first_later)
    past_model = model.replace(
        durations=fit_durations(model.hmm, past, training.trace(model, past)) or model.durations
    )
    trial = _Sample(past_model, cases, events, first_later / len(cases), training)
    is_simulated = "remaining" in training.cases.events.columns
    plan, median = _choose(trial, cases.is_dated, may_drift(cases, first_later), is_simulated)
    smooth = trial.network(plan)[1] if plan.anchor else None
    if smooth is not None and trial.error(smooth) > _SMOOTH_HEAD_START * median.error:
        smooth = None
    tried = median.scores[0] if smooth is None else smooth
    interval, later = trial.interval(plan, tried), trial.later
    stretch, coverage = _stretch(tried[later], interval.scores[:, later], trial.truth[later] ** 2)

    whole = _Sample(model, cases, events, 1.0, training)
    network = forest = unseen = None
    if smooth is None:
        fit = whole.median(plan, median.trees)
        forest, middle = fit.booster.forest(), fit.scores[0]
    else:
        network, middle = whole.network(plan)
    if whole.lead.any():
        trees = trial.fit(trial.lead, (0.5,), trial.by_durations[3:], plan, None).trees
        unseen = whole.fit(whole.lead, (0.5,), whole.by_durations[3:], plan, trees).booster.forest()
    readout = TimeReadout(
        anchor=plan.anchor,
        network=network,
        median=forest,
        interval=whole.interval(plan, middle, interval.trees).booster.forest(),
        stretch=stretch,
        unseen=unseen,
        knows_midway=bool(model.hmm.activities or whole.lead.any()),
    )
    return readout, {
        "remaining_error_seconds": round(2 * (median.error if smooth is None else trial.error(smooth)), 3),
        "interval_coverage": round(coverage, 4),
    }


def _choose(trial: _Sample, dated: bool, drifts: bool, is_simulated: bool) -> tuple[_Plan, _Fit]:
    names = trial.data.names
    plan = _Plan(_MEDIAN, np.ones(len(names), bool), HALF_LIVES[0] if dated else np.inf)
    best = trial.median(plan)
    plan = _narrowed(plan, best)
    if not is_simulated and any(each.source == BLEND for each in names):
        # Numeric readings identify a case, and trees and states then learn a few cases by heart.
        # A trend has lost the case's own level, and shows the ways of wearing that one sum blurs.
        # Simulated cases have no level of their own, and there this plan would only lose what the chain knows.
        lean = np.array(
            [each.source == BLEND or each.kind in ("index", "elapsed", "trend") for each in names]
        )
        low, middle, high = map(float, np.quantile(trial.truth, LEVELS))
        other = replace(plan, recipe=_LEAN, usable=lean, anchor=(low, middle, high))
        if (fit := trial.median(other)).error < _HEAD_START * best.error:
            plan, best = _narrowed(other, fit), fit
    for half_life in HALF_LIVES[1:] if drifts else ():
        if (fit := trial.median(replace(plan, half_life=half_life))).error > CLEARLY * best.error:
            break
        plan, best = replace(plan, half_life=half_life), fit
    return plan, best


def _narrowed(plan: _Plan, fit: _Fit) -> _Plan:
    return replace(plan, usable=plan.usable & fit.booster.most_useful(MOST_FEATURES))


def _stretch(median: Array, ends: Array, truth: Array) -> tuple[float, float]:
    """The factor on the interval at which it holds nearest to 80% of `truth`, and the share that it holds."""

    def coverage(stretch: float) -> float:
        low, _, high = spread(median, ends, stretch).T
        return float(((low <= truth * (1 + 1e-5)) & (truth <= high * (1 + 1e-5))).mean())

    wanted = LEVELS[2] - LEVELS[0]
    best = min(
        np.geomspace(0.5, 2, 57), key=lambda each: abs(coverage(each) - wanted) + 0.02 * abs(np.log(each))
    )
    best = round(float(best) ** 0.75, 4)  # one period's drift is no more than a hint at the next one's
    return best, coverage(best)
