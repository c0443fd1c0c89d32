"""A training log as the watch reads it."""

import numpy as np
import polars as pl

from monitord.events.batch import measured
from monitord.events.cases import Cases
from monitord.parameters import Array
from monitord.predictors.health.parameters import Normal
from monitord.predictors.health.state import MACHINE, Watch, unread
from monitord.predictors.health.watching import Samples, watch

_MOST_SAMPLES = 20_000
_PAUSE = 10
"""Usual gaps."""
_RARE, _WILD = 0.002, 10
"""A reading is a glitch if it lies beyond all but this share of the others, by so many times their range."""


class SensorLog:
    def __init__(self, cases: Cases, sensors: tuple[str, ...], beliefs: Array) -> None:
        self.cases, self.sensors, self.beliefs = cases, sensors, beliefs
        columns = [_without_glitches(pl.col(measured(name))) for name in sensors]
        self.readings = cases.events.select(columns).to_numpy(order="c").astype(np.float32)
        """[event, sensor]"""
        self._first = np.diff(cases.case, prepend=-1) > 0
        self.machines: list[str] = cases.events["case"].filter(self._first).to_list()
        self.timed = bool(cases.columns.time and cases.gaps.any())
        self.gaps = np.roll(cases.gaps, 1) if self.timed else 1.0 * ~self._first
        """[event] Since its case's last: seconds, or else events."""
        steps = self.gaps[self.gaps > 0]
        self.pause = float(max(_PAUSE * np.median(steps), 3 * np.quantile(steps, 0.95)))
        self.clock = np.cumsum(self.gaps * (self.gaps < self.pause))
        """[event] It stands still in a pause, such as a night or an outage."""
        self.samples = np.flatnonzero(cases.is_last | (np.roll(self.gaps, -1) > 0))
        """The last event of a case at each time, so that readings in long form count as one sample."""
        self.some = self.samples[:: len(self.samples) // _MOST_SAMPLES + 1]

    def watch(self, normal: Normal, kept: Array) -> tuple[Array, Array]:
        """Each event's machine, and the sensors [kept, sensor] at the events `kept`.

        To save memory, an event overwrites the row of its case's last, unless that one is kept.
        """
        rows = np.cumsum(self._first | np.isin(np.arange(len(self._first)) - 1, kept)) - 1
        previous = np.where(self._first, -1, np.roll(rows, 1))
        sensors = unread(np.zeros((rows[-1] + 1, len(self.sensors))))
        sensors[rows[self._first]] = unread(normal.levels_of(self.machines))
        samples = Samples(self.readings, self.beliefs, self.gaps, rows, previous)
        machines = watch(Watch.of(normal), samples, np.zeros(len(sensors), MACHINE), sensors)
        return machines, sensors[rows[kept]]


def _without_glitches(column: pl.Expr) -> pl.Expr:
    low, high = column.quantile(_RARE, "higher"), column.quantile(1 - _RARE, "lower")
    margin = _WILD * (high - low)
    return pl.when((margin == 0) | column.is_between(low - margin, high + margin)).then(column)
