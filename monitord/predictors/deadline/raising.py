"""Warning of a deadline once and raising its miss once, whether an event or an alarm comes first."""

import numpy as np

from monitord.kernels.compiled import kernel
from monitord.parameters import Array
from monitord.predictors.base.alarms import rings_between
from monitord.predictors.base.warning import STILL_HIGH
from monitord.predictors.commitments.clock import Changes

WARNING, MISS = range(2)
"""The alarms of each deadline."""


@kernel
def raise_once(
    records: Array,
    previous: Array,
    alarms: Array,
    bit: int,
    changes: Changes,
    overdue: Array,
    risks: Array,
    level: float,
) -> Array:
    """Sets one deadline's `bit` in the events' rows, and unsets those of its `alarms` [working row] that are spent.

    Returns [3, event] whether it warns of the deadline, misses it, and meets it.
    """
    first, (started, in_time, too_late) = len(records) - len(previous), changes
    raised = np.zeros((3, len(previous)), np.bool_)
    for event, row in enumerate(previous):
        record, warned, missed, high = records[first + event], False, False, False
        if row >= 0:
            last = records[row]
            rang = rings_between(last, record, alarms[row, WARNING])
            warned, high = rang or last.warned & bit != 0, rang or last.at_risk & bit != 0
            missed = last.missed & bit != 0 or rings_between(last, record, alarms[row, MISS])
        raised[1, event], raised[2, event] = too_late[event] and not missed, in_time[event] and not missed
        missed = missed or too_late[event]
        if started[event]:
            warned, missed, high = False, False, False
        raised[1, event] |= overdue[event] and not missed
        missed = missed or overdue[event]
        high = not missed and risks[event] >= level * (STILL_HIGH if high else 1.0)
        raised[0, event] = high and not warned
        record.warned |= bit * (warned or high)
        record.missed |= bit * missed
        record.at_risk |= bit * high
        if high or missed:
            alarms[first + event, WARNING] = np.inf
        if missed:
            alarms[first + event, MISS] = np.inf
    return raised
