"""The record of a case that nothing has been heard of: its last snapshot, moved on in time."""

import numpy as np

from monitord.engine.estimation.deadlines import risk
from monitord.engine.estimation.estimator import Estimator
from monitord.engine.state.snapshots import (
    AT_RISK,
    CLOSE,
    ENDED_EARLY,
    EVENT,
    NO_DEVIATION,
    RISK,
    STALL,
    STALLING,
    Snapshots,
)
from monitord.model import Array


def fall_silent(estimator: Estimator, snapshots: Snapshots, silence: Array | None = None) -> None:
    """Turns snapshots of events into the records of their `timer`, in place.

    A record is of the time at which it fell due, unless `silence` [row] gives an open case another.
    """
    records = snapshots.records
    timer, closed = records["timer"], records["timer"] == CLOSE
    waited = np.choose(timer, [0, records["risk_after"], records["stall_after"], records["close_after"]])
    if silence is not None:
        waited = np.where(closed, waited, silence)
        timer = np.select(
            [closed, waited >= records["stall_after"], waited >= records["risk_after"]], [CLOSE, STALL, RISK]
        )
    quiet = np.where(closed | (waited > 0), NO_DEVIATION, records["deviation"])
    early = np.where(records["ends_early"], ENDED_EARLY, NO_DEVIATION)
    records["deviation"] = np.choose(timer, [quiet, AT_RISK, STALLING, early])
    oddness = np.choose(timer, [0, 0, estimator.model.limits.surprise, records["ending"]])
    records["score"] = np.maximum(records["score"], oddness)
    if contexts := estimator.model.contexts:
        records["score"] += contexts.novelty * (closed & records["novel"] & ~records["final"])
    missed = records["latest"] > records["deadline"]
    if len(moving := np.flatnonzero(waited > 0)):
        moved = snapshots.take(moving)
        ended = moved.records["finished"].copy()
        estimator.project(moved, waited[moving])
        moved.records["risk"] = risk(moved.records)
        # A reason tells what usually follows the last event, and not what silence has made of it.
        moved.records["finished"] = np.where(closed[moving], ended, moved.records["finished"])
        snapshots.put(moving, moved)
    records["risk"] = np.where(closed & (records["deadline"] != 0), missed, records["risk"])
    records["timer"] = np.where(
        (timer == EVENT) & (waited > 0), STALL, timer
    )  # any projection reads as silence
    records["remaining"][closed] *= 0
