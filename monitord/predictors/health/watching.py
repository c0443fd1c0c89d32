"""One sample after another: which sensors are sound, which mode they show, and which are to blame."""

from typing import Any, NamedTuple

import numpy as np

from monitord.kernels.compiled import kernel, uncounted
from monitord.parameters import Array
from monitord.predictors.health.blaming import Charts, blame, suspect, worst
from monitord.predictors.health.charts import begin, eliminate, standardised
from monitord.predictors.health.expecting import follow, likeliest_mode, take_residuals
from monitord.predictors.health.parameters import CHARTS, READING, SHIFT
from monitord.predictors.health.state import FROZEN, GROSS, JUDGED, MISSING, OUT_OF_RANGE, SOUND, Watch

_ABSENT = 2.5
"""Of a sensor's usual gaps. After a longer one, its last reading says nothing of its jump or its average."""


class Samples(NamedTuple):
    readings: Array
    """[event, sensor] NaN where missing."""
    beliefs: Array
    """[event, state]"""
    gaps: Array
    """[event] Seconds since its case's last."""
    rows: Array
    """[event] Where its state goes. For a case's first event, that row is ready."""
    previous: Array
    """[event] The row to start from, or negative."""


@kernel
def watch(normal: Watch, samples: Samples, machines: Array, sensors: Array) -> Array:
    """Fills the `rows` of `machines` [row] and `sensors` [row, sensor]. Returns a copy of each event's machine."""
    size, seen = sensors.shape[1], np.empty(len(samples.rows), machines.dtype)
    charts = Charts(np.empty((CHARTS, size, size + 1)), np.empty(CHARTS), np.empty((CHARTS, size), np.bool_))
    signals, costs = np.empty(size), np.empty(len(normal.mean))
    for event, row in enumerate(samples.rows):
        before = samples.previous[event]
        if before >= 0:
            machines[row] = machines[before]
            for number in range(size):
                sensors[row, number] = sensors[before, number]
        machine, own, gap = machines[row], sensors[row], samples.gaps[event] * (before >= 0)
        _inspect(normal, own, samples.readings[event], int(machine.mode), gap)
        mode = likeliest_mode(
            normal, own, samples.beliefs[event], int(machine.mode) if before >= 0 else -1, costs
        )
        machine.stay = machine.stay + gap * (gap < normal.pause) if mode == machine.mode else 0
        machine.mode = mode
        take_residuals(normal, own, mode)
        for chart in range(CHARTS):
            if chart == SHIFT:
                follow(normal, own, mode, machine.scores[READING] / normal.limits[READING])
            machine.scores[chart] = _measure(normal, own, mode, charts, chart, signals)
        machine.score = max(worst(normal, charts)[1], _unsoundness(normal, machine, own))
        blame(normal, own, mode, charts)
        seen[event] = machine
    return seen


@uncounted
def _inspect(normal: Watch, sensors: Array, readings: Array, mode: int, gap: float) -> None:
    """Each sensor by itself. A pause of the whole machine is not held against any."""
    is_pause = gap >= normal.pause
    for number in range(len(readings)):
        sensor, reading = sensors[number], readings[number]
        sensor.age, sensor.steps = sensor.age + (normal.recent if is_pause else gap), np.nan
        if is_pause or not sensor.sound:
            sensor.baseline = np.nan
        is_absent = np.isnan(reading) and sensor.age > _ABSENT * normal.pace[number] and sensor.blame <= 0
        if is_absent or not sensor.sound:
            sensor.signals[SHIFT] = _implied_average(normal, sensors, number, mode)
        if np.isnan(reading) or (sensor.age == 0 and reading == sensor.last):  # or it was sent twice
            if sensor.age > normal.longest_gap[number]:
                sensor.condition, sensor.sound, sensor.blame, sensor.oddness = MISSING, False, 0, 0
            continue
        sensor.run = sensor.run + 1 / normal.longest_run[mode, number] if reading == sensor.last else 0
        sensor.last, sensor.steps, sensor.age = reading, sensor.age / normal.pace[number], 0
        if not normal.lowest[number] <= reading <= normal.highest[number]:
            suspect(sensor, OUT_OF_RANGE)
            sensor.sound, sensor.oddness = (
                False,
                abs(reading - normal.mean[mode, number]) / normal.spread[mode, number],
            )
        elif sensor.run >= 1:
            sensor.condition, sensor.sound, sensor.blame, sensor.oddness = FROZEN, False, 0, 0
        else:  # one that comes back within its range stays out of range until it is cleared
            sensor.condition, sensor.sound = sensor.condition if sensor.blame > 0 else SOUND, True


@uncounted
def _implied_average(normal: Watch, sensors: Array, number: int, mode: int) -> float:
    """By those that it moves with. An average that stood still, or began anew, would seem out of step with them."""
    precision, total = normal.precision[mode, SHIFT], 0.0
    for other in range(len(sensors)):
        if other != number and sensors[other].blame <= 0 and normal.wandering[other] == 0:
            total -= precision[number, other] * sensors[other].signals[SHIFT]
    return float(total / precision[number, number])


@uncounted
def _measure(normal: Watch, sensors: Array, mode: int, charts: Charts, chart: int, signals: Array) -> float:
    """Sets up one chart, of the sensors that it can judge."""
    counted, tableau = charts.counted[chart], charts.tableaus[chart]
    for number in range(len(sensors)):
        sensor = sensors[number]
        signals[number], counted[number] = (
            sensor.signals[chart],
            sensor.sound > 0 and sensor.readings >= JUDGED,
        )
        if chart == SHIFT:  # an average of a wandering sensor would only show how far its level lags
            counted[number] &= normal.wandering[number] == 0
        else:
            counted[number] &= sensor.age == 0 and not sensor.deferred
            counted[number] &= chart == READING or not sensor.steps > _ABSENT
    charts.distances[chart] = begin(normal.precision[mode, chart], signals, tableau)
    for number in range(len(sensors)):
        if not counted[number]:
            charts.distances[chart] -= eliminate(tableau, number)
    return standardised(charts.distances[chart], counted.sum())


@uncounted
def _unsoundness(normal: Watch, machine: Any, sensors: Array) -> float:
    """The furthest that a check beside the charts is beyond its limit, as a share of that. 0 if none is."""
    highest = machine.stay / normal.longest_stay[int(machine.mode)]
    for number in range(len(sensors)):
        sensor = sensors[number]
        is_gross = sensor.condition == OUT_OF_RANGE and not sensor.sound
        gross = max(sensor.oddness / GROSS, 1.0) if is_gross else 0.0
        highest = max(highest, sensor.age / normal.longest_gap[number], sensor.run, gross)
    return float(highest) if highest >= 1 else 0.0
