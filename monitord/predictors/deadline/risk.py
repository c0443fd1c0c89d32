"""The chance of missing a deadline, and the silence after which it becomes a deviation."""

import numpy as np

from monitord.events.batch import SECOND
from monitord.kernels.compiled import kernel
from monitord.parameters import Array
from monitord.predictors.base import Step
from monitord.predictors.base.rules import Rules
from monitord.predictors.base.warning import longest_silence, warn_once
from monitord.predictors.remaining import OUTLOOK, Outlook, TimeLeft, time_left

_HALVINGS = 9
"""The timer fires at most 0.2% of the time to the deadline after the risk has reached its level."""


def watch_deadlines(step: Step, rules: Rules, kind: int) -> None:
    """Sets the deadline, the risk and its timer in the row of each event."""
    records, new, steps, batch = step.work.records, step.new.records, step.order, step.batch
    new["risk"], new["risk_after"] = np.nan, np.inf
    if "deadline" in batch.columns:
        stated = batch["deadline"].to_physical().fill_null(0).to_numpy(writable=True)
        carry_deadlines(records, steps.previous, stated)
    if rules.deadline_seconds:
        new["deadline"] = np.where(
            new["deadline"] == 0, new["began"] + round(rules.deadline_seconds * SECOND), new["deadline"]
        )
    if not (watched := new["deadline"] != 0).any():
        return
    due, level = seconds_to_deadline(new), rules.deadline_risk
    now = risk(time_left(step), np.zeros(1), due)
    new["risk"][watched] = now[watched]
    if outlook := step.shared.get(OUTLOOK):
        ahead, latest, longest = (
            watched & (due > 0),
            np.minimum(due, new["close_after"]),
            longest_silence(step),
        )
        # A risk that is already high may be waiting its turn behind the event's own deviation.
        new["risk_after"][ahead & (now >= level)] = 1e-3
        # The search gives no wait shorter than its finest step, and the case's next event may come before that.
        if len(rows := np.flatnonzero(ahead & ~(now >= level) & (latest / 2**_HALVINGS <= longest))):
            new["risk_after"][rows] = _silence_until(
                level, outlook, rows, due[rows], latest[rows], longest[rows]
            )
    moved = new["deadline"] != records["deadline"][steps.previous.clip(min=0)]
    warn_once(step, ("risk", "risk_after", "warned"), level, kind, anew=moved)


def seconds_to_deadline(records: Array) -> Array:
    return np.asarray((records["deadline"] - records["latest"]) / SECOND)


def risk(left: TimeLeft | None, waited: Array, due: Array) -> Array:
    """[row] The chance that a case's last event comes more than `due` seconds after its latest, `waited` ago."""
    if not left:
        return np.where(due < 0, 1, np.nan)
    return np.where(due < 0, 1, (1 - left.finished) * left.outlasting(due - waited))


def _silence_until(
    level: float, outlook: Outlook, rows: Array, due: Array, latest: Array, longest: Array
) -> Array:
    """[row] The seconds of silence at which the risk reaches `level`. Infinite if it is still below at `latest`.

    The search stops once it is known to exceed `longest` [row].
    """
    low, high = (
        np.zeros(len(rows)),
        np.where(risk(outlook(rows, latest), latest, due) >= level, latest, np.inf),
    )
    for _ in range(_HALVINGS):
        if not len(open_ := np.flatnonzero(np.isfinite(high) & (low <= longest))):
            break
        middle = (low[open_] + high[open_]) / 2
        above = risk(outlook(rows[open_], middle), middle, due[open_]) >= level
        high[open_[above]], low[open_[~above]] = middle[above], middle[~above]
    return high


@kernel
def carry_deadlines(records: Array, previous: Array, stated: Array) -> None:
    """A deadline holds until an event states another. `stated` [event] is 0 where it states none."""
    first = len(records) - len(previous)
    for event in range(len(previous)):
        kept = stated[event] == 0 and previous[event] >= 0
        records[first + event].deadline = records[previous[event]].deadline if kept else stated[event]
