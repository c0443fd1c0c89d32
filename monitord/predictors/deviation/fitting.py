"""Setting the limits of a deviation so that a chosen share of normal cases raises one, of any kind."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from monitord.events.cases import Cases
from monitord.hmm.summaries import MOST_SURPRISE
from monitord.parameters import Array
from monitord.predictors.base import Training
from monitord.predictors.base.holding_out import held_out_units, recurring
from monitord.predictors.deviation.parameters import Limits, Silences
from monitord.predictors.next_activity import HELD_OUT
from monitord.predictors.next_activity.fitting import HeldOut
from monitord.units import MINUTE

if TYPE_CHECKING:
    from monitord.model import Model

_STALL_SHARE = 0.4
"""Of the false alarms."""
_AIM = 0.85
"""Of the rate asked for. The duration model has seen the gaps that judge it, so new cases stall a little more."""
_MOST_ANOMALIES = 0.35
_VALLEY_NATS = 2.0


def fit_limits(model: Model, training: Training) -> Limits:
    """Also notes how many of the training cases were taken for anomalies."""
    cases, false_alarms = training.cases, training.false_alarms
    units, exposure = held_out_units(cases)
    starts = np.flatnonzero(np.diff(units, prepend=-1))
    model = model.replace(readout=None, predictors={})  # no surprise or stall depends on these
    if held_out := training.shared.get(HELD_OUT):
        symbol = cases.symbols
    else:
        records = training.trace(model, cases).records
        endings = np.where(cases.is_last & cases.ended[cases.case], records["ending"], 0)
        held_out, symbol = HeldOut(records["surprise"], endings), records["symbol"].astype(np.int64)
    oddness = np.maximum(*held_out)
    worst = np.maximum.reduceat(oddness, starts)
    # The step at which each unit was oddest: the activity, the one before, and whether it was the ending.
    oddest = np.lexsort([-oddness, units])[starts]
    steps = (symbol[oddest] << 32) + 2 * symbol[oddest - 1] + (held_out.ending[oddest] > 0)
    if training.contamination is None:
        normal = worst < _anomalous_from(worst, steps, false_alarms)
    else:
        normal = worst <= np.quantile(worst, 1 - training.contamination)
    exposure *= normal.mean()

    can_stall = bool(model.durations and model.hmm.activities)
    budget = false_alarms * (1 - _STALL_SHARE * can_stall)
    # An unknown activity is always raised, so those come out of the budget first.
    unknown = (worst[normal] == MOST_SURPRISE) & bool(model.hmm.activities)
    budget = max(budget - unknown.sum() / exposure, budget / 4)
    surprise = max(_limit(worst[normal][~unknown], exposure, budget), -np.log(false_alarms))
    limits = Limits(
        false_alarms=false_alarms,
        ends=cases.ended.any(),
        surprise=surprise,
        cases=len(cases) if len(cases) > 1 else len(units),
    )
    if can_stall:
        # A stall is false either because the case had ended or because it went on after all.
        endings = np.maximum.reduceat(held_out.ending, starts)[normal]
        unfinished = (
            min(_limit(endings, exposure, false_alarms * _STALL_SHARE / 2), surprise) if limits.ends else 0
        )
        limits = limits.replace(unfinished=unfinished)
        usual = training.trace(model.replace(limits=limits), cases).records["stall_after"] / limits.patience
        waited = np.log(np.maximum.reduceat(cases.gaps / usual, starts).clip(min=1e-9))[normal]
        # Long gaps get whatever a process too regular to surprise has left over.
        spent = ((worst[normal] > surprise) | (endings > unfinished)).sum() / exposure
        left = max(false_alarms * _AIM - spent, false_alarms * _STALL_SHARE)
        limits = limits.replace(patience=max(np.exp(_limit(waited, exposure, left)), 1))
    training.facts["anomalous_cases"] = int((~normal).sum())
    return limits


def fit_silences(cases: Cases) -> Silences | None:
    """Far beyond any gap in training, and never so short that a hiccup on the way would count."""
    if cases.ended.any() or not (cases.columns.time and cases.gaps.any()):
        return None
    usual = float(np.median(cases.gaps[cases.gaps > 0]))
    return Silences(usual=usual, limit=max(3 * recurring(cases.gaps), 10 * usual, MINUTE * cases.is_dated))


def _anomalous_from(worst: Array, steps: Array, false_alarms: float) -> float:
    """The surprise above which training cases are taken for anomalies, and not for normal cases that are rare.

    Anomalies stand apart from the rest, beyond a valley, and go wrong in many different ways.
    """
    order = np.argsort(worst)
    ranked = worst[order]
    above = len(ranked) - np.arange(len(ranked))
    valley = np.arange(len(ranked)) - np.searchsorted(ranked, ranked - _VALLEY_NATS)
    plausible = (above > max(10, false_alarms * len(ranked))) & (above < _MOST_ANOMALIES * len(ranked))
    for first in np.flatnonzero(plausible & (valley <= above / 20) & (ranked > -np.log(false_alarms)))[:200]:
        if np.unique(steps[order[first:]], return_counts=True)[1].max() <= above[first] / 6:
            return float(ranked[first])
    return np.inf


def _limit(values: Array, exposure: float, share: float) -> float:
    """The value that a new case exceeds with chance `share`, from the worst `values` of `exposure` cases.

    With too few cases to see that far, the tail is taken to fall exponentially, as a surprise's does.
    """
    allowed = share * (exposure + (exposure >= 1))
    ranked = np.sort(values)[::-1] if len(values) else np.zeros(1)
    found = ranked[min(int(allowed), len(ranked)) - 1] if allowed >= 1 else ranked[0] - np.log(allowed)
    return float(found) + 1e-3
