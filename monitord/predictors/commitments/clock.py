"""The time that a case has from one activity to another, in business hours and less its pauses."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from monitord.events.batch import SECOND
from monitord.kernels.compiled import kernel
from monitord.parameters import Array
from monitord.predictors.base import Setup, Snapshots, Step
from monitord.predictors.base.commitments import Commitment
from monitord.predictors.base.hours import Names
from monitord.predictors.commitments.activities import Activities
from monitord.predictors.commitments.business_time import business_time

IDLE, RUNNING, PAUSED, DONE = range(4)
CLOCK = np.dtype(
    [
        ("status", "<i8"),
        ("start", "<i8"),  # in business time, and later by each pause that is over
        ("paused", "<i8"),  # the business time at which its pause began
        ("reached", "<i8"),  # the time of the case's latest target, or 0
    ]
)
"""What a case keeps."""
_NOT_STOPPED = np.iinfo(np.int64).min


class Changes(NamedTuple):
    """[event] What it did to its case's clock."""

    started: Array
    in_time: Array
    """It was the target, and came in time."""
    too_late: Array
    """It stopped or paused a clock that had run out."""


class Clock:
    def __init__(self, setup: Setup, commitment: Commitment, start: Names, targets: Names) -> None:
        """Without `start` it runs from a case's first event, and without `targets` to its last."""
        model, rules = setup.model, setup.rules
        self.start, self.targets = Activities(start, model), Activities(targets, model)
        self.pauses = Activities(commitment.pause_during, model, completed=False)
        hours = rules.hours[commitment.hours] if commitment.hours else None
        self.definition = start, targets, commitment.pause_during, hours
        """Clocks that agree in this keep the same state, whatever time they allow."""
        self._business = business_time(hours) if hours else None
        self._allowed = round(rules.allowed_seconds(commitment) * SECOND)

    def follow(self, step: Step, clocks: Array) -> Changes:
        """Fills the events' rows of `clocks` [working row]."""
        new, previous = step.new, step.order.previous
        times, reaches = new["time"].copy(), self.targets.among(step) if self.targets else new["final"].copy()
        signals = self.start.among(step), reaches, self.pauses.among(step), step.order.late
        started, stopped = _follow(clocks, previous, times, self._passed(times), not self.start, *signals)
        stops, too_late = stopped != _NOT_STOPPED, np.zeros(len(times), bool)
        too_late[stops] = times[stops] > self._end(stopped[stops])
        return Changes(started, stops & reaches & ~too_late, too_late)

    def due(self, clocks: Array) -> Array:
        """[row] When it runs out, or 0 if it is not running."""
        due, running = np.zeros(len(clocks), np.int64), clocks["status"] == RUNNING
        due[running] = self._end(clocks["start"][running])
        return due

    def assume(self, cases: Snapshots, clocks: Array) -> None:
        """For cases whose past events are not at hand. It never starts earlier than it truly did."""
        begun = self.start.seen_in(cases, surely=True) if self.start else np.ones(len(cases), bool)
        done = self.targets.seen_in(cases, surely=False) & ~self.start.last_of(cases)
        running = np.where(self.pauses.last_of(cases), PAUSED, RUNNING)
        clocks["status"] = np.where(begun, np.where(done, DONE, running), IDLE)
        unbroken = ~self.pauses.seen_in(cases, surely=False) & (not self.start)
        clocks["start"] = self._passed(np.where(unbroken, cases["began"], cases["latest"]))
        clocks["paused"] = clocks["start"]

    def _passed(self, times: Array) -> Array:
        return self._business.of(times) if self._business else times

    def _end(self, starts: Array) -> Array:
        return self._business.reached(starts + self._allowed) if self._business else starts + self._allowed


@kernel
def _follow(
    clocks: Array,
    previous: Array,
    times: Array,
    passed: Array,
    from_first: bool,
    starts: Array,
    reaches: Array,
    pauses: Array,
    late: Array,
) -> tuple[Array, Array]:
    """[event] Whether it started the clock; and the `start` of the one that it stopped or paused."""
    first = len(clocks) - len(previous)
    started, stopped = np.zeros(len(previous), np.bool_), np.full(len(previous), _NOT_STOPPED)
    for event, last in enumerate(previous):
        if last >= 0:
            clocks[first + event] = clocks[last]
        clock, now = clocks[first + event], passed[event]
        if last < 0 and from_first:
            clock.status, clock.start, started[event] = RUNNING, now, True
        if clock.status == PAUSED and (reaches[event] or not (pauses[event] or late[event])):
            clock.status, clock.start = RUNNING, clock.start + max(now - clock.paused, 0)
        # A start that arrives after the target which answered it must not leave the clock running.
        answered = late[event] and clock.reached != 0 and clock.reached >= times[event]
        if reaches[event]:
            clock.reached = max(clock.reached, times[event])
            if clock.status == RUNNING:
                clock.status, stopped[event] = DONE, clock.start
        if starts[event] and not answered and (clock.status == IDLE or clock.status == DONE):
            clock.status, clock.start, started[event] = RUNNING, now, True
        if clock.status == RUNNING and pauses[event] and not late[event]:
            clock.status, clock.paused = PAUSED, now
            if not started[event]:
                stopped[event] = clock.start
    return started, stopped
