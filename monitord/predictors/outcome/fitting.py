"""Learning the outcome of a case that goes on, at its events and at moments between them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from monitord.events.batch import times_of
from monitord.events.cases import Cases
from monitord.predictors.base import Training
from monitord.predictors.base.kaplan_meier import redistributed
from monitord.predictors.boosting.booster import Binned, Recipe
from monitord.predictors.boosting.classifier import Examples, fit_classifier
from monitord.predictors.features.candidates import candidates
from monitord.predictors.features.feature import Feature
from monitord.predictors.features.values import Features
from monitord.predictors.outcome.labels import labels_of
from monitord.predictors.outcome.parameters import Outcomes
from monitord.predictors.remaining.moments import Moments, draw_moments

if TYPE_CHECKING:
    from monitord.model import Model

_RECIPE, _PRIOR = Recipe(trees=200, depth=4, rate=0.12, feature_share=0.25, smallest_leaf=50), 30
_HALF_LIVES = (1.0,)
"""No shorter, since the latest cases of a log show mostly the outcomes that come early."""
_MOST_EVENTS = 60_000
_WAITS = 16


def fit_outcomes(model: Model, training: Training) -> Outcomes:
    cases, other = training.cases, len(training.outcomes)
    labels, timed = labels_of(cases, training.outcomes), bool(cases.columns.time and cases.gaps.any())
    moments = (draw_moments if timed else _at_events)(cases, np.random.default_rng(training.seed))
    case = cases.case[moments.event]
    reached = labels.outcome[case] < other
    undecided = ~reached | (moments.event < labels.settled[case])
    moments, case, reached = (
        Moments(*(each[undecided] for each in moments)),
        case[undecided],
        reached[undecided],
    )

    # A case that the log cuts short has no outcome yet. It counts through those that took longer to show theirs.
    known, weights = reached | moments.ends, moments.weight
    if not known.all():
        to_outcome = cases.seconds[labels.settled[case]] - cases.seconds[moments.event] - moments.waited
        weights = redistributed(np.where(reached, to_outcome, moments.left), known, weights)
    event, waited, case, weights = (each[known] for each in (moments.event, moments.waited, case, weights))
    truth = labels.outcome[case]
    base = np.log((np.bincount(truth, weights, other + 1) + 0.5) / (weights.sum() + 0.5 * (other + 1))).round(
        3
    )
    if not len(event):
        return Outcomes(activities=training.outcomes, base=base, waits=[])

    wanted = candidates(model, cases) + [Feature("wait")] * timed
    names, values = training.feature_values(model, cases, wanted, None)
    values = Features(names, model).after(values[:, event], times_of(cases.events)[event], waited)
    examples = Examples(Binned.of(names, values), np.tile(base[:, None], len(event)), truth, weights, case)
    waits = (
        np.quantile(waited[waited > 0], np.arange(1, _WAITS + 1) / _WAITS) if waited.any() else np.zeros(0)
    )
    return Outcomes(
        activities=training.outcomes,
        base=base,
        forest=fit_classifier(examples, _RECIPE, _PRIOR, _HALF_LIVES, training.seed),
        waits=np.unique(np.ceil(waits * 1000) / 1000),
    )


def _at_events(cases: Cases, random: np.random.Generator) -> Moments:
    """For a log in which no time passes."""
    events = np.sort(random.permutation(np.flatnonzero(~cases.is_last))[:_MOST_EVENTS])
    none = np.zeros(len(events))
    return Moments(events, none, none, none == 0, none + 1)
