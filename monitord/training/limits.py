"""Setting the limits of a deviation so that a chosen share of normal cases raises one, of any kind."""

import numpy as np

from monitord.engine.estimation.deviations import MOST_SURPRISE
from monitord.model import Array, Limits, Model
from monitord.training.cases import Cases
from monitord.training.contexts import HeldOut, fit_contexts
from monitord.training.trace import trace
from monitord.units import DAY

_STALL_SHARE = 0.4
_AIM = 0.85
"""Of the rate asked for. The clocks have seen the gaps that they are judged by, so new cases stall a little more."""
_STRETCH_EVENTS = 1000
"""In a stream without times, this many events stand for a day."""
_STRETCHES = 20
_MOST_ANOMALIES = 0.35
_VALLEY_NATS = 2.0


def calibrate(model: Model, cases: Cases, false_alarms: float) -> tuple[Model, dict[str, int]]:
    """The model with its contexts and limits, and notes on what was found."""
    units, exposure = _units(cases)
    starts = np.flatnonzero(np.diff(units, prepend=-1))
    records = trace(model, cases).records
    if model.hmm.activities and model.hmm.activities.symbols == cases.activities:
        contexts, held_out = fit_contexts(cases, records, units)
        model = model.replace(contexts=contexts)
    else:
        held_out = HeldOut(
            records["surprise"], np.where(cases.is_last & cases.ended[cases.case], records["ending"], 0)
        )
    oddness = np.maximum(*held_out)
    worst = np.maximum.reduceat(oddness, starts)
    # The step at which each unit was oddest: the activity, the one before, and whether it was the ending.
    oddest = np.lexsort([-oddness, units])[starts]
    symbol = records["symbol"].astype(np.int64)
    steps = (symbol[oddest] << 32) + 2 * symbol[oddest - 1] + (held_out.ending[oddest] > 0)
    normal = worst < _anomalous_from(worst, steps, false_alarms)
    exposure *= normal.mean()

    can_stall = bool(model.clocks and model.hmm.activities)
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
        usual = trace(model.replace(limits=limits), cases).records["stall_after"] / limits.patience
        waited = np.log(np.maximum.reduceat(cases.gaps / usual, starts).clip(min=1e-9))[normal]
        # Long gaps get whatever a process too regular to surprise has left over.
        spent = ((worst[normal] > surprise) | (endings > unfinished)).sum() / exposure
        left = max(false_alarms * _AIM - spent, false_alarms * _STALL_SHARE)
        limits = limits.replace(patience=max(np.exp(_limit(waited, exposure, left)), 1))
    return model.replace(limits=limits), {"anomalous_cases": int((~normal).sum())}


def _units(cases: Cases) -> tuple[Array, float]:
    """[event] What is held out together, and how many cases or, for a stream, days there are in all."""
    if cases.ended.any():
        return cases.case, len(cases)
    events = cases.events.height
    days = cases.gaps.sum() / DAY if cases.is_dated else 0
    exposure = float(days) or events / _STRETCH_EVENTS
    return np.arange(events) * min(max(_STRETCHES, round(exposure)), events) // events, exposure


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
