"""The signals that are watched for drift, and the levels of them that a model expects."""

import numpy as np

from monitord.events.batch import SECOND
from monitord.events.cases import Cases
from monitord.model import Array, Model
from monitord.predictors.base import NO_DEVIATION
from monitord.training.trace import trace

Ranges = dict[str, tuple[float, float]]
"""By signal, the lowest and the highest mean that is no drift."""

STRETCH_EVENTS = 50
"""A stream never closes, so this many of its events stand for a case."""
MISSES = "interval_misses"
"""The signal that is 0 for a case that ended before its 80% interval, 1 after it, and a half within it."""
_KEY = "drift_ranges"
RUN_CASES = 200
"""A range is that of the means over so many successive cases."""
_OVERFIT_CASES, _MOST_SLACK = 15, 0.25
"""A model fits its own cases better than new ones, and the more so the fewer they are."""
_USUAL_MISSES = (0.3, 0.7)
_USUAL_EXCESS = 0.05
"""Of deviating cases, over the share that the limits were set for."""


def case_signals(surprise: Array, deviated: Array, took: Array, said: Array) -> dict[str, Array]:
    """[case] Each between 0 and 1, or NaN.

    `took` is the time that was left when `said` [3, case] was forecast: the 10th, 50th and 90th percentile.
    """
    low, median, high = said
    error = np.tanh(2 * (took - median) / (took + median + 1e-3))
    return {
        "surprise": surprise / (surprise + 1),
        "deviations": deviated * 1.0,
        "time_error": np.abs(error),
        "time_bias": (error + 1) / 2,
        MISSES: (np.sign(took - took.clip(low, high)) + 1) / 2,
    }


def stream_signals(deviated: Array) -> dict[str, Array]:
    """[stretch] From `deviated` [event]. The events beyond the last whole stretch are left out."""
    whole = len(deviated) - len(deviated) % STRETCH_EVENTS
    return {"deviations": deviated[:whole].reshape(-1, STRETCH_EVENTS).max(axis=1).astype(float)}


def range_facts(model: Model, cases: Cases) -> dict[str, dict[str, list[float]]]:
    """For `Model.training`: how far each signal wandered over the training log, in runs of successive cases."""
    records = trace(model, cases).records
    if model.limits.ends:
        last = records[cases.bounds[1:] - 1][cases.ended]
        took = np.where(last["index"] > 1, (last["latest"] - last["probed"]) / SECOND, np.nan)
        deviated = (last["raised"] > 0) | last["ends_early"]
        signals = case_signals(last["mean_surprise"], deviated, took, last["probe"].T)
        # Cases that begin together are alike, and so are those that end together.
        orders = [np.arange(len(last)), np.argsort(last["latest"], kind="stable")]
    else:
        signals = stream_signals(records["deviation"] != NO_DEVIATION)
        orders = [np.arange(len(signals["deviations"]))]
    ranges = {}
    for name, values in signals.items():
        if count := np.isfinite(values).sum():
            known = (values[order][np.isfinite(values[order])] for order in orders)
            means = [run.mean() for each in known for run in np.array_split(each, count // RUN_CASES or 1)]
            ranges[name] = [round(float(each), 3) for each in (min(means), max(means))]
    return {_KEY: ranges}


def trained_ranges(model: Model) -> Ranges:
    """Empty for a model of an earlier release."""
    return {name: (low, high) for name, (low, high) in model.training.get(_KEY, {}).items()}


def expected_ranges(model: Model) -> Ranges:
    """A model that stores none still promises few false alarms, and intervals that miss as often on either side."""
    facts, rate = model.training, model.limits.false_alarms
    if trained := trained_ranges(model):
        slack = min(_OVERFIT_CASES / max(model.limits.cases, 1), _MOST_SLACK)
        return {name: (low - slack, high + slack) for name, (low, high) in trained.items()}
    if not model.limits.ends:  # its rate is for a day, which may hold a single event
        return {"deviations": (0, 1 - (1 - rate) ** STRETCH_EVENTS)}
    anomalous = facts.get("anomalous_cases", 0) / facts.get("cases", 1)
    return {"deviations": (0, rate + anomalous + _USUAL_EXCESS), MISSES: _USUAL_MISSES}
