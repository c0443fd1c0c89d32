"""Times: how long a case has run and has left, and how much silence means what."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from monitord.events.batch import SECOND
from monitord.kernels.compiled import kernel, uncounted
from monitord.parameters import Array
from monitord.predictors.base import Snapshots, log_logistic
from monitord.predictors.base.log_logistic import LEVELS
from monitord.predictors.boosting.forest import Trees, predict
from monitord.predictors.features.feature import Feature
from monitord.predictors.remaining.network import Layers, forward
from monitord.predictors.remaining.parameters import DurationModel, TimeReadout
from monitord.predictors.remaining.quantiles import Mixture, mix, quantiles, scratch_for, seconds_at
from monitord.predictors.remaining.time_left import LogLogistic, TimeLeft

SURE = 0.98
"""The chance of having finished at which a case is closed."""
USUAL = 0.99
"""The quantile of the gap that `Limits.patience` multiplies."""
_SHORTEST_STALL = 1.0


def root(seconds: Array) -> Array:
    """The read-out corrects square roots of seconds, which lets one tree serve both minutes and months."""
    return np.asarray(np.sqrt(seconds), np.float32)


def spread(median: Array, ends: Array, stretch: float) -> Array:
    """[row, level] Seconds, from roots: the `median` [row], and the interval's `ends` [2, row] moved by `stretch`."""
    median = np.maximum(median, 0)
    low = median - np.float32(stretch) * np.maximum(median - ends[0], 0)
    high = median + np.float32(stretch) * np.maximum(ends[1] - median, 0)
    return np.asarray(np.array([np.maximum(low, 0), median, high]).T ** 2)


class Forecaster:
    """The duration model, with trees that correct three quantiles of the time left. See also `HazardForecaster`."""

    def __init__(
        self,
        durations: DurationModel,
        readout: TimeReadout,
        features: list[Feature],
        of_activities: bool = False,
    ) -> None:
        self._of_activities = of_activities
        self._gap, self._elapsed = Mixture.of(durations.gap), Mixture.of(durations.elapsed)
        self._wait = self._gap
        """The waits that tell silence from an ending."""
        self._remaining = Mixture.of(durations.remaining) if durations.remaining else None
        self._lifetime = Mixture.of(durations.lifetime) if durations.lifetime else None
        self._lifetime_weight = np.float32(durations.lifetime_weight)
        self._anchor, self._stretch = readout.anchor, readout.stretch
        self._knows_midway = readout.knows_midway
        self._network = Layers.of(readout.network, features) if readout.network else None
        self._median, self._interval, self._unseen = (
            Trees.of(forest, features) if forest else None
            for forest in (readout.median, readout.interval, readout.unseen)
        )

    def ending(self, chance: Array, symbols: Array) -> Array:
        """[row] That an event of these `symbols` ended its case, from the n-grams' `chance` of that."""
        return chance

    def by_durations(self, snapshots: Snapshots) -> Array:
        """[4, row] By the duration model alone, as roots: the quantiles of the time left, and the time unseen."""
        records, told = snapshots.records, np.zeros((4, len(snapshots)), np.float32)
        told[:3] = root(_quantiles_of(self._remaining, snapshots, LEVELS)[0]).T if self._remaining else np.nan
        age = (records["latest"] - records["began"]) / SECOND
        if len(rows := records["midway"].nonzero()[0]):
            elapsed = _quantiles_of(self._elapsed, snapshots.take(rows), [0.5], age[rows])[0][:, 0]
            told[3, rows], age[rows] = root(elapsed - age[rows]), elapsed
        if self._lifetime:
            by_age = root(_quantiles_of(self._lifetime, snapshots, LEVELS, age)[0].T - age)
            told[:3] += self._lifetime_weight * (by_age - told[:3])
        return told

    def at_event(self, by_durations: Array, values: Array, stretch: float) -> TimeLeft:
        """From the features' `values` [feature, row], for cases that go on."""
        quantiles = self._corrected(by_durations, values, stretch)
        if not self._knows_midway and (midway := by_durations[3] > 0).any():
            quantiles[midway] = spread(by_durations[1, midway], by_durations[0:3:2, midway], stretch)
        return LogLogistic(np.zeros(len(quantiles)), quantiles)

    def _corrected(self, by_durations: Array, values: Array, stretch: float) -> Array:
        if self._anchor:
            by_durations = np.tile(np.array(self._anchor, np.float32)[:, None], by_durations.shape[1])
        median = forward(self._network, values) if self._network else by_durations[1]
        median = median + predict(self._median, values)[0] if self._median else median
        ends = interval_start(by_durations, median)
        ends = ends + predict(self._interval, values) if self._interval else ends
        return spread(median, ends, self._stretch * stretch)

    def unseen(self, by_durations: Array, values: Array) -> Array:
        """[row] Seconds that a case first seen midway ran before that."""
        roots = by_durations[3] + predict(self._unseen, values)[0] if self._unseen else by_durations[3]
        return np.asarray(roots.clip(min=0) ** 2)

    def after(
        self, cases: Snapshots, values: Callable[[], Array], waited: Array, finished: Array, stretch: float
    ) -> TimeLeft:
        """`waited` [row] seconds after the last events of `cases`. `values` gives the features of those moments."""
        quantiles, silent = cases["remaining"].astype(np.float64), np.flatnonzero(waited > 0)
        before, silence = quantiles[silent], waited[silent]
        after = log_logistic.left_after(before, silence)
        if (
            self._of_activities
        ):  # the wait for the next event has grown, and all that follows it is still to come
            usual, longer = (
                _quantiles_of(self._gap, cases, LEVELS, beyond)[0][silent] for beyond in (None, waited)
            )
            after = np.maximum(after, (before - usual).clip(min=0) + longer - silence[:, None])
        quantiles[silent] = np.sort(after, axis=1)
        return LogLogistic(finished, quantiles)

    def finished(self, snapshots: Snapshots, silence: Array) -> Array:
        """[row] The chance that the last event ended the case, given `silence` seconds without another."""
        ended = snapshots.records["finished"].astype(np.float64)
        # Some cases outlast every gap in training, so silence alone never proves an ending.
        waiting = (1 - ended) * np.maximum(_quantiles_of(self._wait, snapshots, [], silence)[1], 1e-3)
        return np.asarray(ended / (ended + waiting))

    def set_closing(self, snapshots: Snapshots) -> Array:
        """Lowers `close_after` to the silence that makes an ending `SURE`, where any does.

        Returns [row] the usual limit of the gap for the other rows, and infinity for those.
        """
        usual, scratch = np.empty(len(snapshots)), (*scratch_for(self._gap), scratch_for(self._wait)[1])
        _set_closing(self._gap, self._wait, snapshots.records, snapshots.beliefs, *scratch, usual)
        return usual


@uncounted
def _set_closing(
    gap: Mixture,
    wait: Mixture,
    records: Array,
    beliefs: Array,
    likely: Array,
    of_gap: Array,
    of_wait: Array,
    usual: Array,
) -> None:
    for row, record in enumerate(records):
        ended = min(np.float64(record.finished), SURE)
        outlasting, sure = ended * (1 - SURE) / (SURE * (1 - ended)), 0.0
        if outlasting < 1e-3:
            mix(gap, beliefs, row, _last_activity(record), likely, of_gap)
            usual[row] = max(seconds_at(gap.grid, of_gap, 1 - USUAL), _SHORTEST_STALL)
            continue
        if ended < SURE:
            mix(wait, beliefs, row, _last_activity(record), likely, of_wait)
            sure = seconds_at(wait.grid, of_wait, outlasting)
        usual[row], record.close_after = np.inf, min(max(sure, 1e-3), record.close_after)


def interval_start(by_durations: Array, median: Array) -> Array:
    """[2, row] The duration model's interval, moved and scaled with the corrected `median`."""
    slack = np.float32(0.2) * by_durations[2] + np.float32(1e-6)
    scale = (np.maximum(median, 0) + slack) / (by_durations[1] + slack)
    return np.asarray(median + np.minimum(scale, 2) * (by_durations[0:3:2] - by_durations[1]))


@uncounted
def _last_activity(record: Any) -> int:
    """For durations by activity. What opens a case means something else later, so there the belief speaks alone."""
    return int(record.symbol) if record.index > 1 else -1


@kernel
def last_activities(records: Array) -> Array:
    symbols = np.empty(len(records), np.int64)
    for row, record in enumerate(records):
        symbols[row] = _last_activity(record)
    return symbols


def _quantiles_of(
    mixture: Mixture, snapshots: Snapshots, levels: Sequence[float], beyond: Array | None = None
) -> tuple[Array, Array]:
    rows = np.empty((len(snapshots), len(levels)))
    rows[:] = levels
    beyond = np.zeros(len(rows)) if beyond is None else beyond
    return quantiles(mixture, snapshots.beliefs, last_activities(snapshots.records), rows, beyond)
