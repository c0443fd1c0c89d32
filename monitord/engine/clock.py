"""A partition's own time: the latest event time that can be believed."""

import msgspec
import numpy as np
import polars as pl

from monitord.engine.state.ordering import NEVER
from monitord.events.batch import SECOND
from monitord.inference.compiled import kernel
from monitord.model import Array

_FADING = 0.999
_SURPRISE = 10 * SECOND
"""`pause` at most doubles and gains this, so that one outage does not become the usual gap."""


class Clock(msgspec.Struct):
    now: int = -NEVER
    claim: int = 0
    """A time far ahead of `now` that only `claimant` has named so far."""
    claimant: str | None = None
    silent: int = 0
    """Microseconds that have passed without an event."""
    pause: int = 0
    """The longest silence lately that an event ended."""

    def read(self, times: Array, cases: pl.Series, leap_seconds: float) -> Array:
        """[event] The clock once each event has arrived.

        A leap forward takes two different cases in a row, so one event dated 2099 moves nothing.
        """
        if not len(times):
            return times
        self.pause, self.silent = (
            max(min(self.silent, 2 * self.pause + _SURPRISE), int(self.pause * _FADING)),
            0,
        )
        leap, newcomer = int(min(leap_seconds * SECOND, NEVER / 2)), np.zeros(len(times), bool)
        if times.max() > self.now + leap:
            newcomer |= (cases != cases.shift(1, fill_value=self.claimant)).fill_null(True).to_numpy()
        claim = NEVER if self.claimant is None else self.claim
        readings, claim = _follow(times, newcomer, self.now, claim, leap)
        self.now, self.claim, self.claimant = int(readings[-1]), claim, None if claim == NEVER else cases[-1]
        return readings

    def tick(self, microseconds: int) -> None:
        self.silent += microseconds
        if self.now == -NEVER and self.claimant is not None:  # all that there is to go by
            self.now, self.claimant = self.claim, None
        if self.now > -NEVER:
            self.now += microseconds


@kernel
def _follow(times: Array, newcomer: Array, now: int, claim: int, leap: int) -> tuple[Array, int]:
    readings = np.empty_like(times)
    for event, time in enumerate(times):
        if time > now + leap and claim != NEVER and newcomer[event]:
            now = max(now, min(claim, time))
        if time > now + leap:
            claim = time
        else:
            now, claim = max(now, time), NEVER
        readings[event] = now
    return readings, claim
