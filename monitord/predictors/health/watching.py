"""One sample after another: which sensors are sound, which mode they show, and how far they lie from it."""

from typing import Any, NamedTuple

import numpy as np

from monitord.kernels.compiled import kernel, uncounted
from monitord.parameters import Array
from monitord.predictors.health.charts import begin, contribution, eliminate, standardised
from monitord.predictors.health.parameters import CHARTS, JUMP, READING, SHIFT, Normal

SOUND, MISSING, FROZEN, UNEXPECTED, OUT_OF_RANGE = range(5)
"""A sensor's condition."""
SENSOR = np.dtype(
    [
        ("signals", "f4", CHARTS),
        ("last", "f4"),  # reading, or NaN
        ("expected", "f4"),  # in its place
        ("baseline", "f4"),  # the mode's mean, as far as the sensor has followed it
        ("level", "f4"),  # what this machine adds to that
        ("readings", "f4"),  # so far, until it has settled
        ("age", "f4"),  # seconds since the last
        ("run", "f4"),  # of equal readings, as a share of the longest
        ("sound", "f4"),  # whether its last reading can be judged with the others
        ("blame", "f4"),  # readings for which it stays a suspect
        ("oddness", "f4"),  # orders the suspects
        ("condition", "f4"),
        ("announced", "f4"),  # the condition for which a deviation was raised
        ("announced_ago", "f4"),  # events
    ]
)
MACHINE = np.dtype(
    [("mode", "f4"), ("stay", "f4"), ("score", "f4"), ("scores", "f4", CHARTS), ("announced", "f4")]
)
"""`scores` are as `standardised`, and `score` is the highest as a share of its limit. `announced` is of an overstay."""

SETTLED, _JUDGED = 200, 30
"""Readings over which a new machine finds its levels, and from which it is judged by them."""
_SMOOTHING = 0.1
"""The weight of a reading in the moving average."""
_HOLD = 10
"""A suspect is cleared after so many readings in which the charts stay calm without setting it aside."""
_WORST, _FAITH, _STICKINESS = 12.0, 4.0, 3.0
"""In choosing a mode, the most nats that one sensor counts, that the chain's belief counts, and that a change costs."""
_GROSS = 3.0
"""A reading is out of range so many times the width of its range beyond that."""


class Watch(NamedTuple):
    """`Normal` in the form that the kernel reads."""

    of_state: Array
    mean: Array
    spread: Array
    precision: Array
    longest_stay: Array
    longest_run: Array
    lowest: Array
    highest: Array
    response: Array
    lingering: Array
    wandering: Array
    longest_gap: Array
    limits: Array
    calm: float
    longest_silence: float
    vagueness: Array
    """[mode, sensor] The log of its spread over the least in any mode."""
    extremes: Array
    """[2, sensor] Its lowest and highest mean."""

    @classmethod
    def of(cls, normal: Normal) -> "Watch":
        modes, each = normal.modes, normal.sensors
        margin = np.maximum(_GROSS * (each.high - each.low), np.abs(each.high + each.low) / 4)
        return cls(
            **{name: each for name, each in modes if name in cls._fields},
            **{name: getattr(each, name) for name in ("response", "lingering", "wandering", "longest_gap")},
            lowest=each.low - margin,
            highest=each.high + margin,
            limits=normal.limits,
            calm=normal.calm,
            longest_silence=normal.longest_silence,
            vagueness=np.log(modes.spread / modes.spread.min(axis=0)),
            extremes=np.array([modes.mean.min(axis=0), modes.mean.max(axis=0)]),
        )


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


def unread(levels: Array) -> Array:
    """[case, sensor] Before any reading. Those whose `levels` are NaN have yet to settle."""
    sensors = np.zeros(levels.shape, SENSOR)
    sensors["last"], sensors["level"] = np.nan, np.nan_to_num(levels)
    sensors["readings"] = np.where(np.isnan(levels), 0, SETTLED)
    return sensors


@kernel
def watch(normal: Watch, samples: Samples, machines: Array, sensors: Array) -> Array:
    """Fills the `rows` of `machines` [row] and `sensors` [row, sensor]. Returns a copy of each event's machine."""
    size, seen = sensors.shape[1], np.empty(len(samples.rows), machines.dtype)
    tableaus, signals, costs = np.empty((CHARTS, size, size + 1)), np.empty(size), np.empty(len(normal.mean))
    distances, counted = np.empty(CHARTS), np.empty((CHARTS, size), np.bool_)
    for event, row in enumerate(samples.rows):
        before, readings = samples.previous[event], samples.readings[event]
        if before >= 0:
            machines[row] = machines[before]
            for number in range(size):
                sensors[row, number] = sensors[before, number]
        machine, own = machines[row], sensors[row]
        # A silence of the whole machine says nothing of one sensor, or of the mode.
        gap = samples.gaps[event] if before >= 0 and samples.gaps[event] < normal.longest_silence else 1e-6
        _inspect(normal, own, readings, int(machine.mode), gap)
        mode = _likeliest_mode(
            normal, own, readings, samples.beliefs[event], int(machine.mode), before >= 0, costs
        )
        machine.stay = machine.stay + gap if mode == machine.mode else 0
        machine.mode = mode
        _take_residuals(normal, own, readings, mode)
        for chart in range(CHARTS):
            if chart == SHIFT:
                _learn(normal, own, readings, mode, machine.scores[READING] / normal.limits[READING])
            for number in range(size):
                sensor = own[number]
                signals[number] = sensor.signals[chart]
                counted[chart, number] = sensor.sound > 0 and sensor.readings >= _JUDGED
                # An average of a wandering sensor would only show how far its level lags.
                counted[chart, number] &= normal.wandering[number] == 0 if chart == SHIFT else sensor.age == 0
            distances[chart] = begin(normal.precision[mode, chart], signals, tableaus[chart])
            for number in range(size):
                if not counted[chart, number]:
                    distances[chart] -= eliminate(tableaus[chart], number)
            machine.scores[chart] = standardised(distances[chart], counted[chart].sum())
        machine.score = max(_worst(normal, distances, counted)[1], _unsoundness(normal, machine, own))
        _blame(normal, own, readings, mode, tableaus, distances, counted)
        seen[event] = machine
    return seen


@uncounted
def _inspect(normal: Watch, sensors: Array, readings: Array, mode: int, gap: float) -> None:
    """Each sensor by itself."""
    for number in range(len(readings)):
        sensor, reading = sensors[number], readings[number]
        if np.isnan(reading):
            sensor.age += gap
            if sensor.age > normal.longest_gap[number]:
                sensor.condition, sensor.sound, sensor.blame, sensor.oddness = MISSING, False, 0, 0
            continue
        if not sensor.sound:
            sensor.baseline = np.nan
        sensor.run = sensor.run + 1 / normal.longest_run[mode, number] if reading == sensor.last else 0
        sensor.last, sensor.age = reading, 0
        if not normal.lowest[number] <= reading - sensor.level <= normal.highest[number]:
            sensor.condition, sensor.sound, sensor.blame = OUT_OF_RANGE, False, _HOLD
            sensor.oddness = abs(reading - normal.mean[mode, number]) / normal.spread[mode, number]
        elif sensor.run >= 1:
            sensor.condition, sensor.sound, sensor.blame, sensor.oddness = FROZEN, False, 0, 0
        else:  # one that comes back within its range stays out of range until it is cleared
            sensor.condition, sensor.sound = sensor.condition if sensor.blame > 0 else SOUND, True


@uncounted
def _baseline(normal: Watch, sensor: Any, number: int, mode: int) -> float:
    mean = normal.mean[mode, number]
    if not np.isnan(sensor.baseline):
        return float(sensor.baseline + normal.response[number] * (mean - sensor.baseline))
    if normal.response[number] == 1:
        return float(mean)
    # A slow sensor that is first seen may be anywhere on its way between two modes.
    return float(min(max(sensor.last - sensor.level, normal.extremes[0, number]), normal.extremes[1, number]))


@kernel
def _likeliest_mode(
    normal: Watch, sensors: Array, readings: Array, belief: Array, present: int, sticks: bool, costs: Array
) -> int:
    """The chain alone would not do, as it knows neither this machine's levels nor which sensors are broken."""
    costs[:] = 0
    for state in range(len(belief)):
        costs[normal.of_state[state]] += belief[state]
    for mode in range(len(costs)):
        costs[mode] = min(-np.log(costs[mode] + 1e-30), _FAITH) + _STICKINESS * (sticks and mode != present)
        for number in range(len(readings)):
            sensor = sensors[number]
            if sensor.age == 0 and sensor.sound > 0:
                miss = sensor.last - sensor.level - _baseline(normal, sensor, number, mode)
                cost = 0.5 * (miss / normal.spread[mode, number]) ** 2
                costs[mode] += min(cost + normal.vagueness[mode, number], _WORST)
    return int(costs.argmin())


@uncounted
def _take_residuals(normal: Watch, sensors: Array, readings: Array, mode: int) -> None:
    for number in range(len(readings)):
        sensor = sensors[number]
        if not np.isnan(readings[number]) and sensor.sound > 0:
            afresh, sensor.baseline = np.isnan(sensor.baseline), _baseline(normal, sensor, number, mode)
            residual = (sensor.last - sensor.level - sensor.baseline) / normal.spread[mode, number]
            jump = 0 if afresh else residual - normal.lingering[number] * sensor.signals[READING]
            sensor.signals[READING], sensor.signals[JUMP] = residual, jump


@uncounted
def _learn(normal: Watch, sensors: Array, readings: Array, mode: int, score: float) -> None:
    """Averages and levels take in no more than normal running could give, so a fault leaves little trace in them."""
    weight = 1 / max(score, 1.0)
    for number in range(len(readings)):
        sensor = sensors[number]
        if not np.isnan(readings[number]) and sensor.sound > 0:
            residual, gain = sensor.signals[READING], normal.wandering[number]
            if sensor.readings >= _JUDGED:
                residual *= weight
                sensor.signals[SHIFT] += _SMOOTHING * (residual - sensor.signals[SHIFT])
            if sensor.readings < SETTLED and not sensor.blame:
                sensor.readings += 1
                gain = max(gain, 1 / sensor.readings)
            sensor.level += gain * residual * normal.spread[mode, number]


@uncounted
def _worst(normal: Watch, distances: Array, counted: Array) -> tuple[int, float]:
    """The chart that is nearest to its limit, and its share of that."""
    worst, highest = 0, 0.0
    for chart in range(CHARTS):
        score = standardised(distances[chart], counted[chart].sum()) / normal.limits[chart]
        if score > highest:
            worst, highest = chart, score
    return worst, highest


@uncounted
def _unsoundness(normal: Watch, machine: Any, sensors: Array) -> float:
    """The furthest that a check beside the charts is beyond its limit, as a share of that. 0 if none is."""
    highest = machine.stay / normal.longest_stay[int(machine.mode)]
    for number in range(len(sensors)):
        sensor = sensors[number]
        gross = (
            max(sensor.oddness / _GROSS, 1.0)
            if sensor.condition == OUT_OF_RANGE and not sensor.sound
            else 0.0
        )
        highest = max(highest, sensor.age / normal.longest_gap[number], sensor.run, gross)
    return float(highest) if highest >= 1 else 0.0


@uncounted
def _blame(
    normal: Watch,
    sensors: Array,
    readings: Array,
    mode: int,
    tableaus: Array,
    distances: Array,
    counted: Array,
) -> None:
    """Sets aside the sensor that explains most, until the others look calm."""
    size, holds = len(sensors), False
    for number in range(size):
        sensor = sensors[number]
        holds |= sensor.blame > 0 and sensor.sound > 0
        sensor.expected = sensor.level + (sensor.baseline if sensor.sound > 0 else normal.mean[mode, number])
        if sensor.blame > 0 and not np.isnan(readings[number]):
            sensor.blame, sensor.oddness = sensor.blame - 1, 0.9 * sensor.oddness
            if sensor.blame == 0:
                sensor.condition = SOUND
    chart, score = _worst(normal, distances, counted)
    if score < (normal.calm if holds else 1):
        return
    while score >= normal.calm:
        suspect, most = 0, -1.0
        for number in range(size):
            if counted[chart, number]:
                # A sensor that is a suspect already stays the explanation, where another would do about as well.
                merit = contribution(tableaus[chart], number) * (1 + (sensors[number].blame > 0))
                if merit > most:
                    suspect, most = number, merit
        sensor = sensors[suspect]
        if score >= 1 or sensor.blame > 0:
            sensor.condition = max(sensor.condition, UNEXPECTED)
            sensor.blame, sensor.oddness = _HOLD, max(score, sensor.oddness)
        for each in range(CHARTS):
            if counted[each, suspect]:
                distances[each] -= eliminate(tableaus[each], suspect)
                counted[each, suspect] = False
        chart, score = _worst(normal, distances, counted)
    for number in range(size):
        sensor = sensors[number]
        if sensor.sound and sensor.blame > 0 and not counted[READING, number]:
            sensor.expected = sensor.last - tableaus[READING, number, size] * normal.spread[mode, number]
