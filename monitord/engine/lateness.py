"""Which activities have lately been arriving late, and by how much.

An event is late if it is older than its case's latest. It is also late if it is well behind the newest event,
although the one before it in its case came on time, as that activity lately does. A case that is behind as a
whole, as in a backfill, is not late.
"""

from collections.abc import Mapping

import numpy as np

from monitord.engine.state.ordering import NEVER
from monitord.events.batch import SECOND
from monitord.kernels.compiled import inlined, kernel
from monitord.model import Array, Model
from monitord.predictors.base import Order
from monitord.predictors.base.steps import Delays
from monitord.units import DAY

# Stored state holds these bytes as they are, so a change to them needs a migration.
EVIDENCE = np.dtype(
    [
        ("weight", "<f8"),  # its late events, each fading with every later event of the activity
        ("recent", "<f8"),  # seconds: about the longest of its recent delays
        ("delay", "<f8"),  # `recent` with a margin, changed rarely; 0 unless the activity counts as late
        ("streak", "<i8"),  # events on time in a row, up to `_RECOVERED`
    ]
)
_FADING = 0.95
"""What `weight` and `recent` keep of themselves at each event of the activity."""
_ENOUGH = 2.5
"""The weight from which a first activity counts as late. Once one does, a single late event adds another."""
_PUNCTUAL, _RECOVERED = 8, 20
"""Events on time in a row after which an activity vouches for the watermark, and after which it is no longer late."""
_CALM = 1000
"""So many events without a late one, over twice the delay, end the lateness of rare activities too."""
_MARGIN = 1.1
"""`delay` is `recent` times this."""
_WELL_BEHIND = 60.0
"""Seconds; less for a process that is over in minutes."""
_ABSURD = 30 * DAY
"""An event that is later than this has a wrong date."""
_NEWEST, _LAST_LATE, _SINCE_LATE = range(3)


class Lateness:
    def __init__(self, model: Model) -> None:
        self._activities = model.hmm.activities.symbols if model.hmm.activities else ()
        self._tolerance = (
            min(_WELL_BEHIND, model.durations.idle_seconds / 10) if model.durations else _WELL_BEHIND
        )
        self.evidence = np.zeros(len(self._activities), EVIDENCE)
        self.marks = np.array([-NEVER, -NEVER, 0])
        """The newest event's time; what that was at the last late event; and the events since."""

    @property
    def delays(self) -> Array:
        """[activity] Seconds, or 0."""
        return self.evidence["delay"].copy()

    def by_activity(self) -> dict[str, float]:
        """The recent delay of each activity that counts as late, in seconds."""
        late = np.flatnonzero(self.evidence["delay"]).tolist()
        return {self._activities[each]: float(self.evidence["recent"][each]) for each in late}

    def assume(self, delays: Mapping[str, float]) -> None:
        """Takes over what `by_activity` gave under another model."""
        for symbol, activity in enumerate(self._activities):
            if seconds := delays.get(activity):
                self.evidence[symbol] = _ENOUGH, seconds, seconds * _MARGIN, 0

    def set_back(self, time: int) -> None:
        self.marks[:_SINCE_LATE] = self.marks[:_SINCE_LATE].clip(max=time)

    def watch(
        self, records: Array, steps: Order, symbols: Array, watermark: Array, wall: int
    ) -> tuple[Delays | None, Array]:
        """Weighs the events of the last records in turn.

        Returns the delays, unless all activities were on time, and the seconds by which each late event was late.
        """
        before = self.delays
        lags, changes = _weigh(
            self.evidence, self.marks, records, steps.previous, symbols, watermark, wall, self._tolerance
        )
        if not (len(changes) or np.count_nonzero(before)):
            return None, lags[lags > 0]
        seconds, starts = [before], [0]
        for event, symbol, delay in changes.tolist():
            if len(starts) == 1 or starts[-1] != event:
                seconds.append(seconds[-1].copy())
                starts.append(int(event))
            seconds[-1][int(symbol)] = delay
        return Delays(np.array(seconds), np.array(starts)), lags[lags > 0]


@inlined
def _longest(evidence: Array) -> float:
    longest = 0.0
    for symbol in range(len(evidence)):
        longest = max(longest, evidence[symbol].delay)
    return longest


@kernel
def _weigh(
    evidence: Array,
    marks: Array,
    records: Array,
    previous: Array,
    symbols: Array,
    watermark: Array,
    wall: int,
    tolerance: float,
) -> tuple[Array, Array]:
    """Returns [event] its delay or 0, and [change, 3] the event, the activity and its new `delay`."""
    first, lags, longest = len(records) - len(previous), np.zeros(len(previous)), _longest(evidence)
    changes, count = np.empty((2 * len(previous) + len(evidence), 3)), 0
    for event in range(len(previous)):
        record, last, symbol = records[first + event], records[max(previous[event], 0)], symbols[event]
        if record.latest > wall:  # a sender's clock is ahead, which is not the others' lateness
            continue
        marks[_NEWEST] = max(marks[_NEWEST], min(record.time, watermark[event]))
        if marks[_LAST_LATE] == -NEVER:  # for what was taken over from another model
            marks[_LAST_LATE] = marks[_NEWEST]
        lag = (max(marks[_NEWEST], record.time) - record.time) / SECOND
        late = record.time < record.latest
        if late:
            lag = lags[event] = max(lag, (record.latest - record.time) / SECOND)
        if symbol < 0 or lag > _ABSURD or (late and record.latest > watermark[event] > -NEVER):
            continue
        own = evidence[symbol]
        if own.delay > 0:  # it is still late while the others pause, and idle time alone moves the watermark
            lag = max(lag, (max(watermark[event], record.time) - record.time) / SECOND)
        if not late and lag > tolerance:
            late = own.delay > 0
            if previous[event] >= 0 and last.symbol >= 0:
                earlier = evidence[last.symbol]
                punctual = earlier.streak >= _PUNCTUAL and last.heard - last.latest <= tolerance * SECOND
                late = late or punctual or earlier.delay > 0
        delay = own.delay
        if late:
            lags[event], marks[_LAST_LATE], marks[_SINCE_LATE] = lag, marks[_NEWEST], 0
            own.recent = min(max(lag, _FADING * own.recent), 2 * own.recent) if own.weight else lag
            own.weight, own.streak = own.weight * _FADING + 1, 0
            outgrown = not own.recent <= delay <= 2 * own.recent
            if outgrown and (longest > 0 or own.weight >= _ENOUGH):
                delay = own.recent * _MARGIN
        elif lag > tolerance:
            own.streak = 0
        else:
            own.weight, own.streak = own.weight * _FADING, min(own.streak + 1, _RECOVERED)
            if own.streak == _RECOVERED:
                own.weight, delay = 0, 0.0
        if delay != own.delay:
            changes[count, 0], changes[count, 1], changes[count, 2] = event, symbol, delay
            own.delay, count = delay, count + 1
            longest = _longest(evidence)
        if longest > 0 and not late:
            marks[_SINCE_LATE] += 1
            if marks[_SINCE_LATE] >= _CALM and marks[_NEWEST] - marks[_LAST_LATE] > 2 * longest * SECOND:
                for other in range(len(evidence)):
                    if evidence[other].delay > 0:
                        changes[count, 0], changes[count, 1], changes[count, 2] = event, other, 0.0
                        evidence[other].delay, count = 0, count + 1
                longest = 0.0
    return lags, changes[:count]
