"""What a predictor is given when events come, and when time passes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from monitord.events.batch import Batch
from monitord.hmm.observations import Observations
from monitord.parameters import Array
from monitord.predictors.base.declarations import Condition
from monitord.predictors.base.snapshots import Snapshots
from monitord.predictors.base.updates import Updates


class Order(NamedTuple):
    previous: Array
    """[event] The working row of the same case's last event, or `BEGINS`."""
    gaps: Array
    """[event] Seconds since that event."""
    origin: Array
    """[event] The case's first working row."""
    late: Array
    """[event] Whether it is older than its case's latest event, and so leaves the case where that put it."""
    lapsed: Array
    """[event] Whether it begins a case anew only because the retention ran out."""


class Delays(NamedTuple):
    """How late each activity is arriving during a batch. That changes rarely, and each change begins a period."""

    seconds: Array
    """[period, activity] 0 for one that is on time."""
    starts: Array
    """[period] Its first event. The first period may have none."""


class Inputs(NamedTuple):
    """What trees start from."""

    values: Array
    """[feature, row] In the order of `Features.names`."""
    supplied: dict[str, Array]
    """What `Predictor.supply` gave."""


@dataclass
class Step:
    """A batch of events, with the belief after each already filtered."""

    batch: Batch
    work: Snapshots
    """The working set: the stored row of each case involved, and then a row for each event."""
    new: Snapshots
    """[event] A view of those last rows."""
    order: Order
    seen: Observations
    evidence: Array
    """[event] The chain's chance of it."""
    inputs: Inputs
    updates: Updates
    lost: Array | None
    """[event] It is the first seen of a case whose beginning may be lost."""
    delays: Delays | None
    """None while all activities are on time."""
    shared: dict[str, Any] = field(default_factory=dict)
    """What a predictor leaves for later ones, and no case needs to keep."""
    raised: dict[Condition, Array] = field(default_factory=dict)
    """[event] Deviations of which it may raise several at once, beside the one in the state `deviation`.

    All are counted. One that is of no declared kind is only counted.
    """
    _late: Array | None = field(init=False)

    def __post_init__(self) -> None:
        self._late = self._late_rows() if np.count_nonzero(self.order.late) else None

    @property
    def has_late(self) -> bool:
        return self._late is not None

    def keep_when_late(self, *fields: str, unless_final: bool = False) -> None:
        """A late event leaves its case where it was, so its row takes these `fields` from the one before."""
        if self._late is not None:
            rows, sources = self._late
            records = self.work.records
            if unless_final:
                rows, sources = self._late[:, ~records["final"][rows]]
            for name in fields:
                records[name][rows] = records[name][sources]

    def _late_rows(self) -> Array:
        """[2, late event] Its working row, and its case's last row that is stored or was not late."""
        first, events = len(self.work) - len(self.new), np.flatnonzero(self.order.late)
        sources: dict[int, int] = {}
        for row, previous in zip(
            (first + events).tolist(), self.order.previous[events].tolist(), strict=True
        ):
            sources[row] = sources.get(previous, previous)
        return np.array([list(sources), list(sources.values())])


class Silence(NamedTuple):
    """Cases some time after their last events. Their times, timers and beliefs are already those of that moment."""

    snapshots: Snapshots
    seconds: Array
    """[row] Since its last event."""
    moving: Array
    """The rows where that is above 0."""
    going: Array | None
    """[moving row] Under a chain that time moves, the chance that the case has not ended meanwhile."""
    closed: Array
    """[row]"""
    at_event: Snapshots
    """[row] As it was stored."""
    inputs: Callable[[Snapshots], Inputs]
    updates: Updates
    shared: dict[str, Any]
    """What a predictor leaves for later ones, and for the caller."""
    raised: dict[Condition, Array]
    """[row] As in a `Step`, by the timer or alarm that gave its record."""
