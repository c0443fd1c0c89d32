"""Made-up machines: a compressor with three modes, and a steady plant with many sensors that move together."""

from functools import cache

import numpy as np
import polars as pl
import scipy

import monitord
from tests.models import START

SENSORS = ["current", "pressure", "temperature", "vibration"]
MODES = {"idle": (2, 1, 35, 0.5), "load": (40, 7, 80, 2), "unload": (15, 4, 60, 1.2)}
MINUTES = {"idle": 45, "load": 90, "unload": 20}
NOISE = np.array([0.8, 0.15, 1.0, 0.1])


def lingering(random, shape, memory):
    """Standard normal noise, of which each row keeps the share `memory`."""
    noise = scipy.signal.lfilter(
        [np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=(shape[0] + 200, shape[1])), axis=0
    )
    return noise[200:]


def compressor(days, seed=0, case="C1", offsets=0, warming=1.0):
    """A row a minute, with its true `mode`. Current and pressure move together, and `offsets` are in `NOISE`."""
    random, count, modes = np.random.default_rng(seed), round(days * 1440), []
    while len(modes) < count:
        for mode, minutes in MINUTES.items():
            modes += [mode] * round(minutes * random.uniform(0.7, 1.3))
    levels = np.array([MODES[each] for each in modes[:count]], float)
    levels[:, 2] = (
        scipy.signal.lfilter([warming], [1, warming - 1], levels[:, 2] - levels[0, 2]) + levels[0, 2]
    )
    noise = lingering(random, levels.shape, 0.6)
    noise[:, 1] = 0.95 * noise[:, 0] + np.sqrt(1 - 0.95**2) * noise[:, 1]
    table = pl.DataFrame((levels + NOISE * (noise + offsets)).round(3), SENSORS)
    time = pl.from_epoch(START + 60 * pl.int_range(count)).dt.replace_time_zone("UTC")
    return table.select(case=pl.lit(case), time=time, mode=pl.Series(modes[:count])).hstack(table)


def during(first, last):
    """Of those rows."""
    return pl.int_range(pl.len()).is_between(first, last, closed="left")


def changed(log, first, last, **readings):
    return log.with_columns(
        pl.when(during(first, last)).then(value).otherwise(name).alias(name)
        for name, value in readings.items()
    )


def long_form(log):
    """A row for each reading, with the sensor's name in `tag`."""
    return (
        log.unpivot(SENSORS, index=["case", "time"], variable_name="tag")
        .drop_nulls()
        .sort("time", maintain_order=True)
    )


def plant(count, seed, sensors=52):
    """[row, sensor] Ten causes, some of them slow, and each sensor's own noise."""
    design, random = np.random.default_rng(0), np.random.default_rng(seed)
    causes = np.hstack([lingering(random, (count, 1), memory) for memory in np.linspace(0, 0.95, 10)])
    loadings = design.normal(size=(10, sensors)) * (design.random((10, sensors)) < 0.25)
    return causes @ loadings + lingering(random, (count, sensors), 0.2) * design.uniform(0.05, 0.7, sensors)


def as_log(readings):
    table = pl.DataFrame(readings, [f"x{number}" for number in range(readings.shape[1])])
    return table.with_columns(time=pl.from_epoch(START + 180 * pl.int_range(pl.len())))


@cache
def compressor_model():
    return monitord.train(compressor(10).drop("mode"), sensors=SENSORS, name="compressor")
