"""Setting the limits of a deviation so that a chosen share of normal cases raises one."""

import numpy as np

from monitord.model import Array, Limits, Model
from monitord.training.cases import Cases
from monitord.training.trace import trace


def calibrate(model: Model, cases: Cases, false_alarms: float) -> Limits:
    records = trace(model, cases).records
    ending = np.where(cases.is_last & cases.ended[cases.case], records["ending"], 0)
    worst = np.maximum.reduceat(np.maximum(records["surprise"], ending), cases.bounds[:-1])
    if not (model.clocks and model.hmm.activities):
        return Limits(false_alarms=false_alarms, surprise=_above(worst, false_alarms))
    gaps = np.where(cases.is_last, 0, np.diff(cases.seconds, append=0))
    waited = np.maximum.reduceat(gaps / (records["stall_after"] / model.limits.patience), cases.bounds[:-1])
    return Limits(
        false_alarms=false_alarms,
        surprise=_above(worst, false_alarms * 2 / 3),
        patience=max(_above(waited, false_alarms / 3), 1),
    )


def _above(values: Array, share: float) -> float:
    return float(np.quantile(values, 1 - share, method="higher")) * 1.001 + 1e-3
