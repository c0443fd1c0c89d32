"""The demo's plant: a few pumps, sped up so that each goes through its modes in about a minute."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import polars as pl

from monitord.events.batch import SECOND, TIME

PUMPS = tuple(f"pump-{number}" for number in range(1, 9))
PER_SECOND = 2
"""Samples of each pump."""
PERIOD = 180
"""Seconds after which the faults come again."""


class _Sensor(NamedTuple):
    noise: float
    with_load: float
    """How far it moves with the load, which varies within a mode and ties the sensors together."""
    response: float = 1.0
    """The share of the way to its mode's level that it goes with each sample."""


class _Mode(NamedTuple):
    seconds: float
    levels: tuple[float, ...]
    """[sensor]"""


class Fault(NamedTuple):
    pump: str
    kind: Literal["drift", "frozen", "missing", "silent"]
    start: float
    seconds: float
    sensor: str = ""
    by: float = 0.0
    """Where a drift ends, in the sensor's unit."""


SENSORS = {
    "pressure_bar": _Sensor(0.07, 0.08),
    "flow_l_min": _Sensor(3.0, 4.0),
    "current_A": _Sensor(0.25, 0.35),
    "vibration_mm_s": _Sensor(0.11, 0.04),
    "bearing_°C": _Sensor(0.25, 0.0, response=0.06),
}
_MODES = {
    "Circulating": _Mode(14, (2.1, 90, 8.5, 1.3, 46)),
    "Filling": _Mode(20, (3.4, 210, 15.0, 2.1, 53)),
    "Boosting": _Mode(16, (5.2, 160, 19.5, 2.8, 61)),
    "Flushing": _Mode(9, (1.4, 250, 12.0, 1.8, 49)),
}
FAULTS = (
    Fault("pump-3", "drift", -20, 50, "vibration_mm_s", by=1.8),
    Fault("pump-6", "silent", -52, 87),
    Fault("pump-2", "frozen", 8, 32, "pressure_bar"),
    Fault("pump-7", "missing", 25, 25, "flow_l_min"),
    Fault("pump-5", "drift", 40, 40, "current_A", by=4.0),
    Fault("pump-1", "drift", 75, 35, "bearing_°C", by=6.0),
    Fault("pump-8", "drift", 110, 40, "pressure_bar", by=-0.9),
)


def plant(zero: float, first: int, faults: Sequence[Fault], seed: int) -> Iterator[pl.DataFrame]:
    """One minute of readings after another, from second `first`. That and the faults count from the time `zero`."""
    pumps = {name: _running(random.Random(f"{seed} {name}")) for name in PUMPS}
    sent: dict[str, dict[str, Any]] = {}
    for minute in itertools.count():
        rows = []
        for sample, (name, pump) in itertools.product(range(60 * PER_SECOND), pumps.items()):
            second, row = first + 60 * minute + sample / PER_SECOND, next(pump)
            for fault in faults:
                if fault.pump == name and (share := (second - fault.start) % PERIOD / fault.seconds) < 1:
                    row = _spoilt(row, sent.get(name, row), fault, share)
            if row:
                sent[name] = row
                rows.append({"case": name, "time": round((zero + second) * SECOND), **row})
        yield pl.DataFrame(rows, infer_schema_length=None).with_columns(pl.col("time").cast(TIME))


def _running(chance: random.Random) -> Iterator[dict[str, Any]]:
    modes = list(_MODES.items()) * 2
    modes = modes[(first := chance.randrange(len(_MODES))) : first + len(_MODES)]
    levels, load = dict(zip(SENSORS, modes[0][1].levels, strict=True)), 0.0
    for name, mode in itertools.cycle(modes):
        for _ in range(round(mode.seconds * PER_SECOND * chance.uniform(0.7, 1.3))):
            load, row = 0.8 * load + 0.6 * chance.gauss(), dict[str, Any](mode=name)
            for (column, sensor), target in zip(SENSORS.items(), mode.levels, strict=True):
                levels[column] += sensor.response * (target - levels[column])
                reading = levels[column] + sensor.with_load * load + chance.gauss(0, sensor.noise)
                row[column] = round(reading, 1 - math.floor(math.log10(sensor.noise)))
            yield row


def _spoilt(row: dict[str, Any], last: dict[str, Any], fault: Fault, share: float) -> dict[str, Any]:
    """`share` of the fault's time has passed."""
    match fault.kind:
        case "drift":
            return row | {fault.sensor: round(row[fault.sensor] + share * fault.by, 2)}
        case "frozen":
            return row | {fault.sensor: last[fault.sensor]}
        case "missing":
            return row | {fault.sensor: None}
        case "silent":
            return {}
