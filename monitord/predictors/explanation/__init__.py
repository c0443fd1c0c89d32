"""Why a case's estimates differ from a usual case's. It keeps no state; `monitord.explaining` asks it on request."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from monitord.parameters import Array, require
from monitord.predictors.base import Predictor, Snapshots, Training
from monitord.predictors.explanation.parameters import MISSING, NAME, Sample, Usual, usual_of
from monitord.predictors.features.candidates import BY_DURATIONS
from monitord.predictors.features.feature import Feature
from monitord.predictors.features.values import Features
from monitord.predictors.outcome import Outcome
from monitord.predictors.outcome.labels import labels_of
from monitord.predictors.remaining import Remaining
from monitord.predictors.remaining.moments import systematic

if TYPE_CHECKING:
    from monitord.model import Model

_MOMENTS, _MOST_INTENTIONS = 20, 20
"""So many moments of each of so many intentions."""
_DIGITS = 3
"""Significant ones, which keeps the exact values of real cases out of the model file."""


class Explanation(Predictor):
    name = NAME
    Parameters = Usual

    @staticmethod
    def fit(model: Model, training: Training) -> Model:
        cases, wanted = training.cases, [Feature("elapsed")] if model.columns.time else []
        under_way = {}
        if model.durations and model.durations.remaining and not cases.is_last.all():
            under_way[Remaining.name] = ~cases.is_last
            wanted += BY_DURATIONS
        if training.outcomes and (undecided := labels_of(cases, training.outcomes).undecided(cases)).any():
            under_way[Outcome.name] = undecided
        if not (under_way and (wanted or model.features)):
            return model
        model = model.with_parameters(NAME, Usual(features=tuple(wanted), samples={}))
        features, traced = Features(model.features, model), training.trace(model, cases)
        samples = {name: _sample(model, training, features, traced, each) for name, each in under_way.items()}
        return model.with_parameters(NAME, Usual(features=tuple(features.names), samples=samples))

    @staticmethod
    def check(model: Model) -> None:
        if (usual := usual_of(model)) and usual.samples:
            require(
                set(Features(model.features, model).names) <= set(usual.features),
                "the usual cases lack a feature",
            )
            for sample in usual.samples.values():
                sample.check(len(usual.features))

    @staticmethod
    def features(model: Model) -> Iterable[Feature]:
        return usual.features if (usual := usual_of(model)) else ()


def _sample(
    model: Model, training: Training, features: Features, traced: Snapshots, eligible: Array
) -> Sample:
    """At `eligible` [event] events, and as often evenly in the time that follows those."""
    cases, random, count = training.cases, np.random.default_rng(training.seed), len(eligible)
    gaps = cases.gaps * eligible if cases.columns.time else np.zeros(count)
    chances = np.append(eligible / eligible.sum(), gaps / max(gaps.sum(), 1e-300))
    intention = np.tile(traced["intention"], 2)
    shares = np.bincount(intention, chances) / chances.sum()
    present = np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares), _MOST_INTENTIONS)]
    drawn = np.concatenate([systematic(chances * (intention == each), _MOMENTS, random) for each in present])
    events = drawn % count
    waits = gaps[events] * random.random(len(drawn)) * (drawn >= count)
    silence = training.advance(model, traced.take(events), np.zeros(len(events)))
    values = features.after(silence.inputs(silence.at_event).values, silence.at_event["latest"], waits)
    weights = shares[intention[drawn]]
    return Sample(
        values=np.char.mod(f"%.{_DIGITS}g", np.nan_to_num(values, nan=MISSING)).astype(float),
        intention=intention[drawn],
        weights=weights / weights.sum(),
    )
