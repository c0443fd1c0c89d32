"""From the conditions of a machine's sensors to its records: which kinds hold, and which one an event raises."""

from typing import Any

import numpy as np

from monitord.kernels.compiled import kernel
from monitord.parameters import Array
from monitord.predictors.health.state import OUT_OF_RANGE, SOUND, UNEXPECTED

OVERSTAYING = OUT_OF_RANGE + 1
"""The code of the one condition that is the whole machine's. Each code is a bit of `faults`."""
_CLEARLY, _LATER, _MUCH_LATER = 1.5, 30, 300
"""While readings are unexpected already, a further sensor is raised so many events on: sooner from this score."""


@kernel
def announce(
    records: Array, machines: Array, sensors: Array, previous: Array, longest_stay: Array, kinds: Array
) -> None:
    """An event raises the gravest condition that is new, as `kinds` [code]. Any other waits for the next event."""
    first = len(records) - len(previous)
    for event in range(len(previous)):
        row, before = first + event, previous[event]
        record, machine, faults = records[row], machines[row], 0
        for number, sensor in enumerate(sensors[row]):
            faults |= (sensor.condition != SOUND) << int(sensor.condition)
            if before >= 0:
                sensor.announced = sensors[before, number].announced
                sensor.announced_ago = sensors[before, number].announced_ago + 1
        news = _news(sensors[row], bool(faults >> UNEXPECTED & 1))
        overstays, was_told = (
            machine.stay > longest_stay[int(machine.mode)],
            before >= 0 and machines[before].announced > 0,
        )
        if overstays and not (was_told or news):
            news = OVERSTAYING
        machine.announced = overstays and (was_told or news == OVERSTAYING)
        record.faults = faults | overstays << OVERSTAYING
        if record.faults:
            record.deviation = kinds[news]


@kernel
def note_raised(records: Array, previous: Array, raises: Array) -> None:
    """Sets `raised` of the last records to the index of their case's latest event that `raises` [event] something."""
    first = len(records) - len(previous)
    for event, before in enumerate(previous):
        record = records[first + event]
        record.raised = record.index if raises[event] else records[before].raised if before >= 0 else 0


@kernel
def _news(sensors: Any, is_unexpected: bool) -> int:
    """The gravest condition that a sensor has and was not announced for, or `SOUND`. Notes that it now is."""
    since, news = np.inf, SOUND
    for sensor in sensors:
        if sensor.announced == UNEXPECTED:
            since = min(since, sensor.announced_ago)
    for sensor in sensors:
        # Suspects come and go within one fault, and each is announced once.
        is_resting = is_unexpected and sensor.announced == UNEXPECTED and sensor.condition == SOUND
        if sensor.condition != sensor.announced and not is_resting:
            sensor.announced = SOUND
            is_clear = since >= (_LATER if sensor.oddness >= _CLEARLY else _MUCH_LATER)
            if sensor.condition != UNEXPECTED or is_clear:
                news = max(news, int(sensor.condition))
    for sensor in sensors:
        if news and sensor.condition == news != sensor.announced:
            sensor.announced, sensor.announced_ago = news, 0
    return news
