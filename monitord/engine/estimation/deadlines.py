"""The chance of missing a deadline, and the silence after which it becomes a deviation."""

import numpy as np

from monitord.engine.estimation import odds
from monitord.engine.estimation.deviations import carry_deadlines, warn
from monitord.engine.state.ordering import Order
from monitord.engine.state.rules import Rules
from monitord.events.batch import SECOND, Batch
from monitord.model import Array


def watch_deadlines(records: Array, steps: Order, batch: Batch, rules: Rules) -> None:
    """Sets the deadline, the risk and its timer in the last records, one for each event of `batch`."""
    new = records[len(records) - batch.height :]
    new["risk"], new["risk_after"] = np.nan, np.inf
    if "deadline" in batch.columns:
        stated = batch["deadline"].to_physical().fill_null(0).to_numpy(writable=True)
        carry_deadlines(records, steps.previous, stated)
    if rules.deadline_seconds:
        new["deadline"] = np.where(
            new["deadline"] == 0, new["began"] + round(rules.deadline_seconds * SECOND), new["deadline"]
        )
    if not len(rows := np.flatnonzero(new["deadline"])):
        return
    new["risk"][rows] = chance = risk(new[rows])
    # Silence rules out the short times, until the long ones are that likely.
    lasted = (chance / rules.deadline_risk).clip(1e-12, 1 - 1e-9)[:, None]
    waits = odds.outlasted_with(new["remaining"][rows].astype(np.float64), lasted)[:, 0]
    waits = np.minimum(waits, (new["deadline"][rows] - new["latest"][rows]) / SECOND).clip(min=1e-3)
    # A case that has probably finished is silent for that reason.
    new["risk_after"][rows] = np.where((new["finished"][rows] > 0.5) | np.isnan(waits), np.inf, waits)
    warn(records, steps.previous, steps.gaps, rules.deadline_risk)


def risk(records: Array) -> Array:
    """[record] The chance that the case ends after its deadline. NaN without one."""
    left = (records["deadline"] - records["latest"]) / SECOND
    remaining = records["remaining"].astype(np.float64)
    chance = np.where(remaining[:, 2] == 0, left < 0, odds.outlasting(remaining, left))
    return np.where(records["deadline"] == 0, np.nan, chance)
