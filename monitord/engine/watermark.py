"""The watermark, a partition's own time: the latest event time that can be believed. It never passes the wall clock."""

from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from monitord.engine.state.ordering import NEVER
from monitord.events.batch import SECOND
from monitord.kernels.compiled import kernel
from monitord.model import Array

SKEW = 26 * 3600 * SECOND
"""A wrong time zone puts an event at most this far ahead of the wall clock. A date beyond it says nothing."""
_FADING = 0.999
"""What `pause` keeps of itself at each batch."""
_PAUSE_STEP = 10 * SECOND
"""`pause` at most doubles and gains this, so that one outage does not become the usual gap."""
_LONGEST_COAST = 2 * SECOND
"""A longer wait is either filled with ticks, or a stop of the daemon."""


class Marks(NamedTuple):
    watermark: Array
    """[event] The watermark once it has arrived."""
    dated: Array
    """[event] Its own time, or the present if that lies in the future."""


class Watermark(msgspec.Struct):
    now: int = -NEVER
    claim: int = 0
    """A time far ahead of `now` that only `claimant` has named so far."""
    claimant: str | None = None
    silent: int = 0
    """Microseconds that have passed without an event."""
    pause: int = 0
    """The longest silence lately that an event ended."""
    provisional: bool = False
    """All events so far lay far in the future, so `now` began at the wall clock. The first other one resets it."""
    coasting: int | None = None
    """The wall clock when last looked at, if the last event lay far in the future."""

    def read(self, times: Array, cases: pl.Series, leap_seconds: float, wall: int = NEVER) -> Marks:
        """Moves on to the last of these events.

        A leap forward takes two different cases in a row. An event that is hours ahead of `wall` counts as now,
        and one that is further ahead counts for nothing.
        """
        if not len(times):
            return Marks(times, times)
        self.pause = max(min(self.silent, 2 * self.pause + _PAUSE_STEP), int(self.pause * _FADING))
        self.silent = 0
        leap, credible = int(min(leap_seconds * SECOND, NEVER / 2)), times <= wall + SKEW
        self._follow_wall_clock(credible, wall)
        times, newcomer = np.minimum(times, wall), np.zeros(len(times), bool)
        cases = cases if np.count_nonzero(credible) == len(times) else cases.filter(credible)
        if len(cases) and np.count_nonzero(times > self.now + leap):
            newcomer[credible] = (
                (cases != cases.shift(1, fill_value=self.claimant)).fill_null(True).to_numpy()
            )
        claim = NEVER if self.claimant is None else self.claim
        marks, self.claim = _follow(times, credible, newcomer, self.now, claim, leap)
        self.now = int(marks[-1])
        if len(cases):
            self.claimant = None if self.claim == NEVER else cases[-1]
        return Marks(marks, times)

    def tick(self, microseconds: int, wall: int = NEVER, longest_silence: int = NEVER) -> None:
        """Time passes without events. The watermark follows for the first `longest_silence` of it."""
        if self.now == -NEVER and self.claimant is not None:  # no other time is known
            self.now, self.claimant = self.claim, None
        if self.now > -NEVER:  # the wait for the first event says nothing of the source
            self.now = min(self.now + min(microseconds, max(longest_silence - self.silent, 0)), wall)
            self.silent += microseconds
        if self.coasting is not None:
            self.coasting = wall

    def first_date(self, times: Array, wall: int) -> int | None:
        """The event that ends a provisional time, if any does. What was noted until then must be set back to it."""
        is_unset = self.now == -NEVER and self.claimant is None
        if not (len(times) and (self.provisional or (is_unset and times[0] > wall + SKEW))):
            return None
        return next(iter(np.flatnonzero(times <= wall + SKEW).tolist()), None)

    def set_back(self, time: int) -> None:
        self.now = min(self.now, time)
        if self.claimant is not None and self.claim > time:
            self.claimant = None
            if self.now == -NEVER:
                self.now, self.provisional = time, True

    def _follow_wall_clock(self, credible: Array, wall: int) -> None:
        """While only events from the far future come, the wall clock is all that can tell of silence."""
        if self.provisional and credible.any():
            self.now, self.provisional = -NEVER, False
        elif self.now == -NEVER and self.claimant is None and not credible.any():
            self.now, self.provisional = wall, True
        elif self.coasting is not None and not credible[0] and (passed := wall - self.coasting) > 0:
            self.tick(min(passed, _LONGEST_COAST), wall)
            self.silent = 0
        self.coasting = None if credible[-1] else wall


@kernel
def _follow(
    times: Array, credible: Array, newcomer: Array, now: int, claim: int, leap: int
) -> tuple[Array, int]:
    """Also replaces those `times` that are not `credible` by the present."""
    marks = np.empty_like(times)
    for event, time in enumerate(times):
        if not credible[event]:
            times[event] = now if now > -NEVER else min(claim, time)
        else:
            if time > now + leap and claim != NEVER and newcomer[event]:
                now = max(now, min(claim, time))
            if time > now + leap:
                claim = time
            else:
                now, claim = max(now, time), NEVER
        marks[event] = now
    return marks, claim
