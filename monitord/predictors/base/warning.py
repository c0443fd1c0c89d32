"""Raising a warning once, whether an event or a silence takes a chance to its level."""

import numpy as np

from monitord.events.batch import SECOND
from monitord.kernels.compiled import kernel
from monitord.parameters import Array
from monitord.predictors.base.snapshots import NO_DEVIATION
from monitord.predictors.base.steps import Step

STILL_HIGH = 0.75
"""A chance that has reached its level counts as high down to this share of it, so that its alert does not flap."""


def longest_silence(step: Step) -> Array:
    """[event] Seconds, on any clock, until its case's next event in the batch. A later timer never fires."""
    longest, later = np.full(len(step.work), np.inf), np.flatnonzero(step.order.previous >= 0)
    earlier = step.order.previous[later]
    since = np.minimum(step.work["heard"][earlier], step.work["latest"][earlier])
    longest[earlier] = np.maximum(step.order.gaps[later], (step.new["heard"][later] - since) / SECOND)
    return longest[-len(step.new) :]


def warn_once(step: Step, fields: tuple[str, str, str], level: float, kind: int) -> None:
    """`fields` name the chance, its timer, and whether the case was warned."""
    risk, after, warned = (step.work[name] for name in fields)
    _warn(step.work.records, risk, after, warned, step.order.previous, step.order.gaps, level, kind)


@kernel
def _warn(
    records: Array,
    risk: Array,
    after: Array,
    warned: Array,
    previous: Array,
    gaps: Array,
    level: float,
    kind: int,
) -> None:
    first = len(records) - len(previous)
    for event in range(len(previous)):
        row, last = first + event, previous[event]
        warned[row] = last >= 0 and (
            warned[last] or after[last] < min(gaps[event], records[last].close_after)
        )
        if not warned[row] and risk[row] >= level and records[row].deviation == NO_DEVIATION:
            records[row].deviation, warned[row] = kind, True
        if warned[row]:
            after[row] = np.inf
