"""From surprise to a case's score and the deviation that an event raises."""

import numpy as np

from monitord.engine.snapshots import NO_DEVIATION, UNKNOWN_ACTIVITY
from monitord.inference.compiled import kernel
from monitord.model import Array

MOST_SURPRISE = 50.0
"""Nats: the surprise of an unknown activity, and of anything else that the model rules out."""
_ECHO = 2
"""Events after a deviation that raise no other. Two swapped events make three odd steps, and are one fault."""


def nats(chance: Array) -> Array:
    return np.asarray(-np.log(np.maximum(chance, np.float32(np.exp(-MOST_SURPRISE)))).clip(max=0))


@kernel
def judge(records: Array, previous: Array, gaps: Array, unknown: Array, limit: float, kind: int) -> None:
    """Sets `score` and `deviation` of the last `len(previous)` records. A surprise above `limit` is a `kind`."""
    first = len(records) - len(previous)
    for event in range(len(previous)):
        record = records[first + event]
        score, raised = record.surprise, 0
        if previous[event] >= 0:
            last = records[previous[event]]
            score, raised = max(score, last.score), last.raised
            if gaps[event] > last.stall_after:  # silence raised the alarm; the event only adds to the score
                score = max(score, limit + np.log(gaps[event] / last.stall_after))
        record.score, record.deviation = score, NO_DEVIATION
        if unknown[event]:
            record.deviation = UNKNOWN_ACTIVITY
        elif record.surprise > limit and (raised == 0 or record.index > raised + _ECHO):
            record.deviation = kind
        record.raised = record.index if unknown[event] or record.surprise > limit else raised
