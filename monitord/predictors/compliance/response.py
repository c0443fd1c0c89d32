"""The rule that one activity follows another within a time."""

import numpy as np

from monitord.events.batch import SECOND
from monitord.kernels.compiled import kernel
from monitord.parameters import Array
from monitord.predictors.base import Row, Setup, Snapshots, Step
from monitord.predictors.base.alarms import AT_ONCE, rings_between, stay_open
from monitord.predictors.base.commitments import Rule
from monitord.predictors.commitments.clock import CLOCK, PAUSED, RUNNING, Clock
from monitord.predictors.compliance.forms import Form


class Response(Form):
    width, repeats = CLOCK.itemsize // 8, True

    def __init__(self, setup: Setup, rule: Rule, bit: int, alarm: int) -> None:
        """It has a `bit` in the state `overrun`, and the column `alarm` of the state `alarms`."""
        self._rule, self._clock = rule, Clock(setup, rule, rule.after, rule.expect)
        self._bit, self.alarm = bit, alarm

    def follow(self, step: Step, kept: Array, applies: Array) -> Array:
        started, _, too_late = self._clock.follow(step, _clocks(kept))
        new, clocks = step.new, _clocks(kept)[-len(applies) :]
        wait = self.arm(new, kept[-len(applies) :], applies)
        unanswered = new["final"] & np.isin(clocks["status"], (RUNNING, PAUSED))
        signals = started, applies & too_late, applies & (unanswered | (wait < 0))
        alarms = step.work["alarms"][:, self.alarm]
        return _raise_once(step.work.records, step.order.previous, alarms, self._bit, *signals)

    def arm(self, cases: Snapshots, kept: Array, applies: Array) -> Array:
        """Sets the alarms in the rows of events. Returns [row] the seconds to the deadline, or NaN."""
        due = self._clock.due(_clocks(kept)) * applies
        wait = np.where(due, (due - cases["latest"]) / SECOND, np.nan)
        rows = np.flatnonzero((due != 0) & ~cases["final"] & (cases["overrun"] & self._bit == 0))
        cases["alarms"][rows, self.alarm] = seconds = np.maximum(wait[rows], AT_ONCE)
        stay_open(cases, rows, seconds)  # even if the statistics say that it is over
        return wait

    def assume(self, cases: Snapshots, kept: Array) -> None:
        self._clock.assume(cases, _clocks(kept))

    def reason(self, row: Row, kept: Array) -> str:
        start, targets, rule = self._clock.start, self._clock.targets, self._rule
        if row.final and _clocks(kept)["status"] in (RUNNING, PAUSED):
            return f"the case ended after {start} without {targets}"
        hours = f" in {rule.hours} hours" if rule.hours else ""
        return f"{targets} did not come within {rule.within}{hours} of {start}"


def _clocks(kept: Array) -> Array:
    return np.asarray(kept.view(CLOCK)[..., 0])


@kernel
def _raise_once(
    records: Array, previous: Array, alarms: Array, bit: int, started: Array, too_late: Array, overdue: Array
) -> Array:
    """[event] Whether it shows a wait to be overrun that neither an alarm nor an earlier event did."""
    first, broken = len(records) - len(previous), np.zeros(len(previous), np.bool_)
    for event, row in enumerate(previous):
        record = records[first + event]
        raised = row >= 0 and (
            records[row].overrun & bit != 0 or rings_between(records[row], record, alarms[row])
        )
        broken[event] = too_late[event] and not raised
        raised = (raised or too_late[event]) and not started[event]
        broken[event] |= overdue[event] and not raised
        if raised or overdue[event]:
            record.overrun |= bit
            alarms[first + event] = np.inf
    return broken
