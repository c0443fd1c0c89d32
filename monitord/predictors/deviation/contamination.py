"""Anomalies among the training cases.

`worst` [case] is each one's largest held-out surprise, and `steps` [case] says at which step that came.
"""

import numpy as np

from monitord.events.cases import Cases
from monitord.parameters import Array

_MOST_ANOMALIES = 0.35
_VALLEY_NATS = 2.0
_ODD, _VERY_ODD = 5.0, 7.0
"""Nats: about one step in 150, and one in 1,000."""
_FEWEST, _LEAST_SHARE = 30, 0.04
"""Of odd cases, from which a log is suspect."""
_ALIKE = 0.24
"""A total variation distance."""
_LEEWAY = 1.5
"""New cases are more surprising than those trained on. At most this many times the share told may be flagged."""


def limit_for_share(own: Array, worst: Array, share: float) -> float:
    """The surprise that `share` of the cases exceed. `own` is like `worst`, with nothing held out."""
    return float(max(np.quantile(own, 1 - share), np.quantile(worst, 1 - _LEEWAY * share))) + 1e-3


def anomalous_from(worst: Array, steps: Array, false_alarms: float) -> float:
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


def seeming_share(cases: Cases, worst: Array, before: Array, normal: Array) -> float:
    """Roughly the share of anomalies, or 0 if the log looks clean.

    `before` [case] is the activity before its oddest step, or -1. Those not `normal` lie beyond a valley.
    """
    very = worst > _VERY_ODD
    odd = (worst > _ODD) & ~very
    share = 1 - normal.mean() if _are_many(~normal) else 0.0
    # In a clean log, cases get fewer quickly as they get odder.
    if _are_many(very) and very.sum() >= odd.sum() / 2 and _strike_anywhere(cases, before[very]):
        # Up to as many again hide among the merely odd.
        share = max(share, very.mean() + min(odd.mean(), very.mean()))
    return min(float(f"{share:.1g}"), 0.5)


def _are_many(chosen: Array) -> bool:
    """But not so many that the process is simply loose."""
    return bool(chosen.sum() >= _FEWEST and _LEAST_SHARE <= chosen.mean() < _MOST_ANOMALIES)


def _strike_anywhere(cases: Cases, before: Array) -> bool:
    """Faults follow each activity about as often as it happens. A real process has its rare turns in certain places."""
    usual = np.append(len(cases), np.bincount(cases.symbols))
    found = np.bincount(before + 1, minlength=len(usual))
    return bool(np.abs(found / found.sum() - usual / usual.sum()).sum() / 2 < _ALIKE)
