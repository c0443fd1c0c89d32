"""The things that move a case's time left and its outcome away from a usual case's, and those that do so overall."""

from typing import Any

import numpy as np

from monitord.engine import Rules
from monitord.engine.estimator import Estimator
from monitord.engine.state.layout import as_rows
from monitord.model import Array, Model
from monitord.predictors.base import Silence
from monitord.predictors.explanation.parameters import Sample, usual_of
from monitord.predictors.explanation.shapley import ReadOut, shapley
from monitord.predictors.explanation.topics import STAGE, WAIT, Topic, state, topics_of
from monitord.predictors.outcome import Outcome
from monitord.predictors.outcome.parameters import outcome_names
from monitord.predictors.remaining import Remaining

_SHOWN, _FAINT = 5, 0.02
"""So many factors are named, unless they have less than this share of all movement."""


def remaining_factors(estimator: Estimator, silence: Silence) -> dict[str, Any] | None:
    seconds = float(silence.snapshots["remaining"][0, 1])
    if np.isnan(seconds) or not (found := _effects(estimator, silence, Remaining.name)):
        return None
    usual, effects = found
    by_reason = {reason: each[0] for reason, each in effects.items()}
    # A wait beyond what trees can tell apart adds to their estimate.
    wait = state(WAIT, estimator.setup, as_rows(silence.snapshots)[0], _values(estimator, silence))
    by_reason[wait] = by_reason.get(wait, 0) + seconds - usual[0] - sum(by_reason.values())
    return _account("seconds", seconds, usual[0], by_reason, digits=3)


def outcome_factors(estimator: Estimator, silence: Silence, goes_on: bool) -> list[dict[str, Any]]:
    """A case whose outcome is settled has no factors."""
    cases, names = silence.snapshots, outcome_names(estimator.model)
    found = _effects(estimator, silence, Outcome.name) if goes_on and not cases["reached"][0] else None
    accounts = []
    for number, chance in enumerate(cases["outcome_chances"][0].tolist()):
        account: dict[str, Any] = {"probability": round(chance, 4), "usual_probability": None, "factors": []}
        if found:
            usual, by_reason = found[0][number], {reason: each[number] for reason, each in found[1].items()}
            by_reason["It may have had its last event"] = chance - usual - sum(by_reason.values())
            account = _account("probability", chance, usual, by_reason, digits=4)
        accounts.append({"name": names[number], **account})
    return accounts


def importances(model: Model) -> dict[str, dict[str, Array]]:
    """By predictor and topic, the mean size [quantity] of its effect on the usual cases themselves."""
    estimator, usual = Estimator(model, Rules()), usual_of(model)
    features, found = estimator.setup.features.names, {}
    for name, read_out in _read_outs(estimator).items():
        if usual and (sample := usual.samples.get(name)):
            values = usual.values(name, features)
            topics, group_of = topics_of(features, values)
            each = [
                _compared(read_out, sample, values, topics, group_of, *case)[1]
                for case in zip(values.T, sample.intention, strict=True)
            ]
            found[name] = {
                topic.title: sample.weights @ np.abs([effects[topic] for effects in each])
                for topic in each[0]
            }
    return found


def _read_outs(estimator: Estimator) -> dict[str, ReadOut]:
    remaining, outcome = estimator.predictor(Remaining), estimator.predictor(Outcome)
    return {
        Remaining.name: lambda values: remaining.median(values, estimator.updates)[:, None],
        Outcome.name: lambda values: outcome.chances(values, np.zeros(values.shape[1])),
    }


def _values(estimator: Estimator, silence: Silence) -> Array:
    """[feature] As of the moment."""
    at_event = silence.at_event
    return estimator.setup.features.after(
        estimator.inputs(at_event).values, at_event["latest"], silence.seconds
    )[:, 0]


def _effects(estimator: Estimator, silence: Silence, predictor: str) -> tuple[Array, dict[str, Array]] | None:
    """What is usual [quantity], and by each thing that holds of the case, what that adds."""
    setup, usual = estimator.setup, usual_of(estimator.model)
    if not (usual and (sample := usual.samples.get(predictor))):
        return None
    values, case = usual.values(predictor, setup.features.names), _values(estimator, silence)
    topics, group_of = topics_of(setup.features.names, values)
    read_out, intention = _read_outs(estimator)[predictor], silence.snapshots["intention"][0]
    mean, effects = _compared(read_out, sample, values, topics, group_of, case, intention)
    row = as_rows(silence.snapshots)[0]
    return mean, {state(topic, setup, row, case): each for topic, each in effects.items()}


def _compared(
    read_out: ReadOut,
    sample: Sample,
    values: Array,
    topics: list[Topic],
    group_of: Array,
    case: Array,
    intention: int,
) -> tuple[Array, dict[Topic, Array]]:
    """The intention takes a case from the mean of all to that of its peers there, and the topics do the rest.

    Compared with all cases at once, it would owe a little to every step that led it to where it is.
    """
    peers = sample.intention == intention
    mean = sample.weights @ read_out(values)
    of_peers, effects = shapley(read_out, case, values[:, peers] if peers.any() else values, group_of)
    by_topic = dict(zip(topics, effects, strict=True))
    return mean, by_topic | {STAGE: by_topic.get(STAGE, 0) + of_peers - mean}


def _account(unit: str, value: float, usual: float, effects: dict[str, float], digits: int) -> dict[str, Any]:
    """The usual value and the factors add up to `value`, as they are rounded."""
    least = max(_FAINT * sum(map(abs, effects.values())), 10**-digits)
    largest = sorted(effects, key=lambda reason: -abs(effects[reason]))[:_SHOWN]
    shown = {
        reason: round(float(effects[reason]), digits) for reason in largest if abs(effects[reason]) >= least
    }
    value, usual = round(value, digits), round(float(usual), digits)
    if rest := round(value - usual - sum(shown.values()), digits):
        shown["Everything else"] = rest
    factors = [{"reason": reason, unit: effect} for reason, effect in shown.items()]
    return {unit: value, f"usual_{unit}": usual, "factors": factors}
