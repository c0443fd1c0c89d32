"""Which sensors must be set aside for the others to look calm."""

from typing import Any, NamedTuple

from monitord.kernels.compiled import uncounted
from monitord.parameters import Array
from monitord.predictors.health.charts import contribution, eliminate, standardised
from monitord.predictors.health.parameters import CHARTS, READING
from monitord.predictors.health.state import SOUND, UNEXPECTED, Watch

_HOLD, _LONGEST_HOLD = 10, 160
"""A suspect is cleared after so many readings in which the charts stay calm without setting it aside."""
_SOON = 200
"""Readings. A fault that is back within them is held twice as long, so that one that comes and goes is one."""


class Charts(NamedTuple):
    tableaus: Array
    """[chart, sensor, sensor + 1]"""
    distances: Array
    """[chart] Squared."""
    counted: Array
    """[chart, sensor] Whether it is still in."""


@uncounted
def suspect(sensor: Any, condition: int) -> None:
    if sensor.blame <= 0:
        is_back = sensor.hold > 0 and sensor.blame > -_SOON
        sensor.hold = min(2 * sensor.hold, _LONGEST_HOLD) if is_back else _HOLD
    sensor.condition, sensor.blame = max(sensor.condition, condition), sensor.hold


@uncounted
def worst(normal: Watch, charts: Charts) -> tuple[int, float]:
    """The chart that is nearest to its limit, and its share of that."""
    found, highest = 0, 0.0
    for chart in range(CHARTS):
        score = standardised(charts.distances[chart], charts.counted[chart].sum()) / normal.limits[chart]
        if score > highest:
            found, highest = chart, score
    return found, highest


@uncounted
def blame(normal: Watch, sensors: Array, mode: int, charts: Charts) -> None:
    """Sets aside the sensor that explains most, and again, until the others look calm."""
    holds = False
    for number in range(len(sensors)):
        sensor = sensors[number]
        holds |= sensor.blame > 0 and sensor.sound > 0
        sensor.expected = sensor.level + (sensor.baseline if sensor.sound else normal.mean[mode, number])
        if sensor.steps >= 0:
            if sensor.blame == 1:
                sensor.condition = SOUND
            sensor.blame, sensor.oddness = max(sensor.blame - 1, -_SOON), 0.9 * sensor.oddness
    chart, score = worst(normal, charts)
    if score < (normal.calm if holds else 1):
        return
    while score >= normal.calm:
        number = _likeliest(sensors, charts.tableaus[chart], charts.counted[chart])
        if score >= 1 or sensors[number].blame > 0:
            suspect(sensors[number], UNEXPECTED)
            sensors[number].oddness = max(score, sensors[number].oddness)
        for each in range(CHARTS):
            if charts.counted[each, number]:
                charts.distances[each] -= eliminate(charts.tableaus[each], number)
                charts.counted[each, number] = False
        chart, score = worst(normal, charts)
    for number in range(len(sensors)):
        sensor = sensors[number]
        if sensor.sound and sensor.blame > 0 and not charts.counted[READING, number]:
            sensor.expected = sensor.last - charts.tableaus[READING, number, -1] * normal.spread[mode, number]


@uncounted
def _likeliest(sensors: Array, tableau: Array, counted: Array) -> int:
    """A sensor that is a suspect already stays the explanation, where another would do about as well."""
    found, most = 0, -1.0
    for number in range(len(sensors)):
        if counted[number]:
            merit = contribution(tableau, number) * (1 + (sensors[number].blame > 0))
            if merit > most:
                found, most = number, merit
    return found
