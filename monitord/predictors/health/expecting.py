"""Which mode a machine's readings show, and how far each lies from what is expected there."""

from typing import Any

import numpy as np

from monitord.kernels.compiled import kernel, uncounted
from monitord.parameters import Array
from monitord.predictors.health.parameters import JUMP, READING, SHIFT
from monitord.predictors.health.state import JUDGED, SETTLED, Watch

_WORST, _FAITH, _STICKINESS = 12.0, 4.0, 3.0
"""In choosing a mode, the most nats that one sensor counts, that the chain's belief counts, and that a change costs."""
_LOST = 8
"""Steps without a reading, in which a whole visit to another mode may have been missed."""
_SMOOTHING = 0.1
"""The weight of a reading in the moving average."""
_LARGE, _GONE = 4.0, 0.3
"""An average of so many spreads is dropped once a residual is below this share of it, as its fault is over."""
_STEP = 2.0
"""The score from which a sensor that is far off has jumped and not wandered, so that its level stays."""


@uncounted
def is_new(sensor: Any) -> bool:
    """Whether the event has a reading of it that can be judged."""
    return bool(sensor.sound > 0 and not np.isnan(sensor.steps))


@uncounted
def _baseline(normal: Watch, sensor: Any, number: int, mode: int) -> float:
    """Where a slow sensor may be anywhere on its way to the mode's mean, it is taken at its word."""
    mean, reading = normal.mean[mode, number], sensor.last - sensor.level
    if normal.response[number] == 1:
        return float(mean)
    if np.isnan(sensor.steps):
        return float(sensor.baseline)
    if np.isnan(sensor.baseline) or sensor.steps > _LOST:
        return float(min(max(reading, normal.extremes[0, number]), normal.extremes[1, number]))
    moved = mean + (sensor.baseline - mean) * (1 - normal.response[number]) ** sensor.steps
    if mode == sensor.mode:
        return float(moved)
    return float(min(max(reading, min(moved, sensor.baseline)), max(moved, sensor.baseline)))


@uncounted
def _cost(normal: Watch, sensor: Any, number: int, mode: int) -> float:
    miss = (sensor.last - sensor.level - _baseline(normal, sensor, number, mode)) / normal.spread[
        mode, number
    ]
    return float(min(0.5 * miss**2 + normal.vagueness[mode, number], _WORST))


@kernel
def likeliest_mode(normal: Watch, sensors: Array, belief: Array, present: int, costs: Array) -> int:
    """The chain alone would not do, as it knows neither this machine's levels nor which sensors are broken."""
    costs[:] = 0
    for state in range(len(belief)):
        costs[normal.of_state[state]] += belief[state]
    for mode in range(len(costs)):
        costs[mode] = min(-np.log(costs[mode] + 1e-30), _FAITH) + _STICKINESS * (mode != present)
        for number, sensor in enumerate(sensors):
            if sensor.sound > 0 and sensor.age < normal.recent:
                costs[mode] += _cost(normal, sensor, number, mode) / (1 + (sensor.blame > 0))
    return int(costs.argmin())


@uncounted
def take_residuals(normal: Watch, sensors: Array, mode: int) -> None:
    """Where readings come one by one, the first of a new mode is outvoted. So such a reading is deferred, once."""
    is_partial = False
    for number in range(len(sensors)):
        is_partial |= sensors[number].sound > 0 and 0 < sensors[number].age < normal.recent
    for number in range(len(sensors)):
        sensor = sensors[number]
        if is_new(sensor):
            fits_another = False
            if (
                is_partial
                and sensor.blame <= 0
                and not sensor.deferred
                and _cost(normal, sensor, number, mode) == _WORST
            ):
                for other in range(len(normal.mean)):
                    fits_another |= _cost(normal, sensor, number, other) < _WORST
            afresh, sensor.deferred = np.isnan(sensor.baseline), fits_another
            sensor.baseline, sensor.mode = _baseline(normal, sensor, number, mode), mode
            if not fits_another:
                residual = (sensor.last - sensor.level - sensor.baseline) / normal.spread[mode, number]
                jump = 0 if afresh else residual - normal.lingering[number] * sensor.signals[READING]
                sensor.signals[READING], sensor.signals[JUMP] = residual, jump


@uncounted
def follow(normal: Watch, sensors: Array, mode: int, score: float) -> None:
    """Moves the averages and the levels. Averages take in no more than a `score` of 1 would give."""
    weight = 1 / max(score, 1.0)
    for number in range(len(sensors)):
        sensor = sensors[number]
        if is_new(sensor) and not sensor.deferred:
            residual, average = sensor.signals[READING], sensor.signals[SHIFT]
            if sensor.readings >= JUDGED:
                is_over = abs(average) > _LARGE and residual / average < _GONE
                sensor.signals[SHIFT] = 0 if is_over else average + _SMOOTHING * (weight * residual - average)
            gain = normal.wandering[number]
            if sensor.readings < SETTLED and sensor.blame <= 0:
                sensor.readings += 1
                gain = max(gain, 1 / sensor.readings)
            if sensor.readings <= JUDGED or score < _STEP or abs(residual) < 2 * _LARGE:
                level = sensor.level + gain * residual * normal.spread[mode, number]
                sensor.level = min(max(level, -normal.reach[number]), normal.reach[number])
