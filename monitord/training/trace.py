"""Whole cases through the engine's own estimator, so that training sees what the daemon will."""

import numpy as np

from monitord.engine import Rules
from monitord.engine.estimator import Estimator
from monitord.events.batch import measured
from monitord.events.cases import Cases
from monitord.model import Array, Model
from monitord.predictors.base import Silence, Snapshots
from monitord.predictors.features.feature import Feature
from monitord.training.attributes.encoding import cross_fit, hide_some


def trace(model: Model, cases: Cases) -> Snapshots:
    """A snapshot for each event of `cases`."""
    return _follow(Estimator(model, Rules().for_whole_log()), cases)


def advance(model: Model, snapshots: Snapshots, seconds: Array) -> Silence:
    """Takes `snapshots` of events on by `seconds` [row] of silence, in place."""
    return Estimator(model, Rules().for_whole_log()).advance(snapshots, seconds)


def feature_values(
    model: Model, cases: Cases, wanted: list[Feature], groups: Array | None = None
) -> tuple[list[Feature], Array]:
    """Features and their values [feature, event]. `groups` [event, group] stands in for the model's own belief.

    They are for trees to learn from: a few events lack their attributes, and no statistic has seen its own case.
    """
    estimator = Estimator(model, Rules().for_whole_log(), also=wanted)
    replaced = None if groups is None else {"belief": groups.T}
    features, snapshots = estimator.setup.features, _follow(estimator, cases)
    hide_some(features.kept, model.attributes, snapshots["memory"])
    values = estimator.inputs(snapshots, replaced).values
    cross_fit(cases, features.names, values)
    # What a case keeps of an attribute is only there to be read by its features.
    values[
        [each.kind == "last" and each.source in map(measured, model.attributes) for each in features.names]
    ] = 0
    return features.names, values


def _follow(estimator: Estimator, cases: Cases) -> Snapshots:
    snapshots = estimator.empty.blank(cases.events.height)
    before = np.arange(len(snapshots)) - 1
    before[cases.bounds[:-1]] = -1
    estimator.step(snapshots, before, cases.events)
    return snapshots
