"""Learning a case's outcome, at its events and in the silences after them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from monitord.events.cases import Cases
from monitord.parameters import Array
from monitord.predictors.base import Training
from monitord.predictors.base.kaplan_meier import redistributed
from monitord.predictors.boosting.booster import Binned, Recipe
from monitord.predictors.boosting.classifier import Examples, fit_classifier
from monitord.predictors.features.candidates import candidates
from monitord.predictors.features.feature import Feature
from monitord.predictors.features.values import Features
from monitord.predictors.outcome.labels import Labels, labels_of
from monitord.predictors.outcome.parameters import Outcomes, starting_scores
from monitord.predictors.remaining.forecast import SURE

if TYPE_CHECKING:
    from monitord.model import Model

_RECIPE, _PRIOR = Recipe(trees=200, depth=4, rate=0.12, feature_share=0.25, smallest_leaf=50), 30
_TOLERANCE = 0.008
"""Few cases judge the trees, and their noise would stop these before they have learned what rules an outcome out."""
_HALF_LIVES = (1.0,)
"""No shorter, since the latest cases of a log show mostly the outcomes that come early."""
_MOST_EVENTS, _MOST_SILENCES = 60_000, 30_000
_TRIES = 2
"""Waits of each kind that are drawn for an event."""
_WAITS = 24


def fit_outcomes(model: Model, training: Training) -> Outcomes:
    cases, other, traced = training.cases, len(training.outcomes), training.trace(model, training.cases)
    labels = labels_of(cases, training.outcomes)
    reached = labels.outcome[cases.case] < other
    undecided = np.flatnonzero(~reached | labels.undecided(cases))
    event, waited = _moments(cases, undecided, traced["close_after"], np.random.default_rng(training.seed))
    weights = _weights(cases, labels, reached[event], event, waited)
    event, waited, weights = (each[weights > 0] for each in (event, waited, weights))
    truth, finished = (
        labels.outcome[cases.case[event]],
        training.advance(model, traced.take(event), waited).snapshots["finished"],
    )
    counts = np.bincount(truth, weights * ~cases.is_last[event], other + 1) + 0.5
    waits = (
        np.quantile(waited[waited > 0], np.arange(1, _WAITS + 1) / _WAITS) if waited.any() else np.zeros(0)
    )
    found = Outcomes(
        activities=training.outcomes, shares=counts / counts.sum(), waits=np.unique(waits.round(3) + 0.001)
    )
    if not len(event):
        return found
    wanted = candidates(model, cases) + [Feature("wait")] * bool(waited.any())
    names, values = training.feature_values(model, cases, wanted, None)
    values = Features(names, model).after(values[:, event], traced["latest"][event], waited)
    start = starting_scores(found.shares, finished.clip(max=SURE))
    examples = Examples(Binned.of(names, values), start, truth, weights, cases.case[event])
    return found.replace(
        forest=fit_classifier(examples, _RECIPE, _PRIOR, _TOLERANCE, _HALF_LIVES, training.seed)
    )


def _moments(
    cases: Cases, events: Array, close_after: Array, random: np.random.Generator
) -> tuple[Array, Array]:
    """[moment] One of `events`, and the seconds since, for which its case has stayed silent and open.

    A wait is drawn without regard to its event, so that all cases that last as long have the same chance.
    """
    at_events = random.permutation(events)[:_MOST_EVENTS]
    if not (cases.columns.time and len(events)):
        return at_events, np.zeros(len(at_events))
    after_last = np.minimum(cases.silence_after(events), close_after[events]) if cases.is_dated else 0
    spans = np.where(cases.is_last[events], after_last, cases.gaps[events])
    if not spans.any():
        return at_events, np.zeros(len(at_events))
    # Half are like the waits that most events have, and half like those that fill most of the time.
    count = _TRIES * len(events)
    lengths = np.append(
        random.choice(spans[spans > 0], count), random.choice(spans, count, p=spans / spans.sum())
    )
    tried, waits = np.tile(np.arange(len(events)), 2 * _TRIES), lengths * random.random(len(lengths))
    silent = random.permutation(np.flatnonzero(waits < spans[tried]))[:_MOST_SILENCES]
    return np.append(at_events, events[tried[silent]]), np.append(np.zeros(len(at_events)), waits[silent])


def _weights(cases: Cases, labels: Labels, reached: Array, event: Array, waited: Array) -> Array:
    """[moment] A case that may still be open has no outcome yet, and counts through those that took longer."""
    censored = cases.open_chance[cases.case[event]] * ~reached
    if not (cases.is_dated and censored.any()):
        return np.asarray(1 - censored)
    until_settled = cases.seconds[labels.settled[cases.case[event]]] - cases.seconds[event]
    times = np.append(until_settled, cases.silence_after(event)) - np.tile(waited, 2)
    weights, known = np.append(1 - censored, censored), np.arange(len(times)) < len(event)
    used = weights > 0
    weights[used] = redistributed(times[used], known[used], weights[used])
    return weights[known]
