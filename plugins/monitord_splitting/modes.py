"""Operating modes. Splitting also cuts through lingering noise and between machines, and those pieces are joined."""

import numpy as np

from monitord.events.batch import measured
from monitord.events.cases import Cases
from monitord.model import Array
from monitord.predictors.health.modes import comparable, join_states
from monitord.training.sensors import Numeric, sensor_of
from monitord.training.state_names import shortened, unique

_TELLING = 2.0
"""Standard deviations between any two modes, in a sensor that names them all."""
_LEVELS = {2: ("low", "high"), 3: ("low", "medium", "high")}


def modes_of(cases: Cases, step: Array, leaf: Array) -> Array:
    """[event] Its mode, given its `step` and the likeliest `leaf` [step]."""
    columns = []
    for name in cases.columns.sensors:
        sensor, readings = sensor_of(name, cases.events[measured(name)])
        if np.unique(readings[~np.isnan(readings)]).size < 2:
            continue
        # A switch keeps modes apart as a measurement does, so each symbol is a column.
        shown = readings[:, None] if isinstance(sensor, Numeric) else sensor.statistics(readings)
        columns.append(np.where(np.isnan(readings)[:, None], np.nan, shown))
    last = np.flatnonzero(np.diff(step, append=-1))
    readings = comparable(cases, np.hstack(columns))[last]
    return np.asarray(join_states(leaf, leaf.max() + 1, readings, cases.case[last])[leaf][step])


def mode_names(cases: Cases, mode: Array) -> tuple[str, ...]:
    """[mode] After the level of the one numeric sensor that tells them apart best. Empty if none does."""
    count, best, found = mode.max() + 1, _TELLING, None
    for name in (each for each in cases.columns.sensors if each in cases.columns.numeric):
        sensor, readings = sensor_of(name, cases.events[measured(name)])
        groups = [readings[(mode == each) & ~np.isnan(readings)] for each in range(count)]
        if not isinstance(sensor, Numeric) or not all(map(len, groups)):
            continue
        low, middle, high = np.array([np.quantile(each, [0.16, 0.5, 0.84]) for each in groups]).T
        spread, order = np.maximum((high - low) / 2, sensor.least_spread * sensor.scale), np.argsort(middle)
        apart = 2 * np.diff(middle[order]) / (spread[order][1:] + spread[order][:-1])
        if apart.min() > best:
            best, found = apart.min(), (name, middle)
    return _by_level(*found) if found else ()


def _by_level(sensor: str, levels: Array) -> tuple[str, ...]:
    names: list[str] = []
    for level, rank in zip(levels, levels.argsort().argsort(), strict=True):
        words = _LEVELS.get(len(levels))
        near = np.format_float_positional(level, precision=3, fractional=False, trim="-")
        names.append(
            unique(shortened(f"{words[rank]} {sensor}" if words else f"{sensor} near {near}"), set(names))
        )
    return tuple(names)
