"""Raising a `Risk` once, whether an event or a silence takes it to its level."""

import numpy as np

from monitord.events.batch import SECOND
from monitord.kernels.compiled import kernel
from monitord.parameters import Array
from monitord.predictors.base.snapshots import NO_DEVIATION
from monitord.predictors.base.steps import Step


def longest_silence(step: Step) -> Array:
    """[event] Seconds, on either clock, until its case's next event in the batch. A later timer never fires."""
    longest, heard = np.full(len(step.work), np.inf), step.work["heard"]
    later = np.flatnonzero(step.order.previous >= 0)
    earlier = step.order.previous[later]
    longest[earlier] = np.maximum(
        step.order.gaps[later], (step.new["heard"][later] - heard[earlier]) / SECOND
    )
    return longest[-len(step.new) :]


def warn_once(
    step: Step, fields: tuple[str, str, str], level: float, kind: int, anew: Array | None = None
) -> None:
    """`fields` name the chance, its timer, and whether the case was warned. `anew` [event] forgets that it was."""
    previous = step.order.previous if anew is None else np.where(anew, -1, step.order.previous)
    risk, after, warned = (step.work[name] for name in fields)
    _warn(step.work.records, risk, after, warned, previous, step.order.gaps, level, kind)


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
