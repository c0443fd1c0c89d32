"""Setting the limits of a deviation so that a chosen share of normal cases raises one, of any kind."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from monitord.events.cases import Cases
from monitord.hmm.summaries import MOST_SURPRISE
from monitord.parameters import Array
from monitord.predictors.base import Training
from monitord.predictors.base.holding_out import held_out_units, recurring
from monitord.predictors.deviation.contamination import anomalous_from, limit_for_share, seeming_share
from monitord.predictors.deviation.parameters import Limits, Silences
from monitord.predictors.next_activity import HELD_OUT
from monitord.predictors.next_activity.fitting import HeldOut
from monitord.units import MINUTE

if TYPE_CHECKING:
    from monitord.model import Model

_STALL_SHARE = 0.4
"""Of the false alarms. A log without times leaves it unspent, so that order is judged alike with and without."""
_COUNTS_SHARE = 0.5
"""Of the false alarms for steps and endings, kept for new counts of activities where they fit in it.

A handful of training cases tell their rate too roughly to give the steps whatever seems to be left."""
_AIM = 0.85
"""Of the rate asked for. The duration model has seen the gaps that judge it, so new cases stall a little more."""
_GAP_NATS = np.log(2)
"""Cases beyond such a gap are at least twice as rare."""


def fit_limits(model: Model, training: Training) -> Limits:
    """Also notes how many of the training cases were taken for anomalies, and how many seem to be."""
    cases, false_alarms, contamination = training.cases, training.false_alarms, training.contamination
    units, exposure = held_out_units(cases)
    starts = np.flatnonzero(np.diff(units, prepend=-1))
    model = model.replace(readout=None, predictors={})  # no surprise or stall depends on these
    if held_out := training.shared.get(HELD_OUT):
        symbol = cases.symbols
    else:
        held_out, symbol = _as_trained(model, training)
    oddness = np.maximum(held_out.surprise, held_out.ending)
    worst = np.maximum.reduceat(oddness, starts)
    normal, told = np.ones(len(worst), bool), np.inf
    if contamination:
        seen, _ = _as_trained(model, training)
        own = np.maximum.reduceat(np.maximum(seen.surprise, seen.ending), starts)
        told = limit_for_share(own, worst, contamination)
        normal = own < told
    elif contamination is None:
        # The step at which each unit was oddest: the activity, the one before, and whether it was the ending.
        oddest = np.lexsort([-oddness, units])[starts]
        steps = (symbol[oddest] << 32) + 2 * symbol[oddest - 1] + (held_out.ending[oddest] > 0)
        normal = worst < anomalous_from(worst, steps, false_alarms)
        before = np.where(oddest == starts, -1, symbol[oddest - 1])
        before = np.where(held_out.ending[oddest] == worst, symbol[oddest], before)
        if model.ngrams and cases.ended.any() and (share := seeming_share(cases, worst, before, normal)):
            training.facts["seeming_contamination"] = share

    budget = false_alarms * (1 - _STALL_SHARE * bool(model.hmm.activities))
    counted = normal | bool(contamination)  # a small share must not make the limit higher than it would be
    calibrated = exposure * counted.mean()
    # An unknown activity is always raised, so those come out of the budget first.
    always = (worst == MOST_SURPRISE) & bool(model.hmm.activities)
    budget, counts = max(budget - always[counted].sum() / calibrated, budget / 4), False
    if held_out.novel is not None and not model.columns.ends:  # no ending at an end activity is judged
        novel = np.maximum.reduceat(held_out.novel, starts)
        if counts := bool(novel[counted].sum() + 1 <= _COUNTS_SHARE * budget * calibrated):
            always, budget = always | novel, (1 - _COUNTS_SHARE) * budget
    surprise = _limit(worst[counted & ~always], calibrated, budget)
    if model.hmm.activities:
        surprise = _past_crowd(surprise, worst[counted & ~always])
    surprise = min(max(surprise, -np.log(false_alarms)), told)
    exposure *= normal.mean()
    limits = Limits(
        false_alarms=false_alarms,
        ends=cases.ended.any(),
        surprise=surprise,
        counts=counts,
        cases=len(cases) if len(cases) > 1 else len(units),
        usual_steps=round(len(units) / len(cases) + 1, 3) if model.ngrams and cases.ended.any() else 0,
    )
    if model.durations and model.hmm.activities:
        # A stall is false either because the case had ended or because it went on after all.
        endings = np.maximum.reduceat(held_out.ending, starts)[normal]
        unfinished = (
            min(_limit(endings, exposure, false_alarms * _STALL_SHARE / 2), surprise) if limits.ends else 0
        )
        limits = limits.replace(unfinished=unfinished)
        usual = training.trace(model.replace(limits=limits), cases).records["stall_after"] / limits.patience
        waited = np.log(np.maximum.reduceat(cases.gaps / usual, starts).clip(min=1e-9))[normal]
        # Long gaps get whatever a process too regular to surprise has left over.
        spent = ((always | (worst > surprise))[normal] | (endings > unfinished)).sum() / exposure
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


def _as_trained(model: Model, training: Training) -> tuple[HeldOut, Array]:
    """The surprises of the training cases with nothing left out, and [event] their symbols."""
    cases, records = training.cases, training.trace(model, training.cases).records
    endings = np.where(cases.is_last & cases.ended[cases.case], records["ending"], 0)
    return HeldOut(records["surprise"], endings), records["symbol"].astype(np.int64)


def _past_crowd(limit: float, values: Array) -> float:
    """Raises `limit` to a clear gap, if there is one in the milder half of the `values` that exceed it.

    Those below the gap are rare variants that go with the normal cases, and alarms on them would buy little.
    """
    above = np.sort(values[values > limit])
    gaps = np.flatnonzero(np.diff(above)[: len(above) // 2] >= _GAP_NATS)
    return float(above[gaps[0]]) + 1e-3 if len(gaps) else limit


def _limit(values: Array, exposure: float, share: float) -> float:
    """The value that a new case exceeds with chance `share`, from the worst `values` of `exposure` cases.

    With too few cases to see that far, the tail is taken to fall exponentially, as a surprise's does.
    """
    allowed = share * (exposure + (exposure >= 1))
    ranked = np.sort(values)[::-1] if len(values) else np.zeros(1)
    found = ranked[min(int(allowed), len(ranked)) - 1] if allowed >= 1 else ranked[0] - np.log(allowed)
    return float(found) + 1e-3
