"""What a log shows of each sensor and each mode by itself: levels, spreads, gaps, equal readings and stays."""

from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from monitord.parameters import Array
from monitord.predictors.base.holding_out import recurring
from monitord.predictors.health.levels import Level, fit_level
from monitord.predictors.health.modes import visits
from monitord.predictors.health.parameters import CHARTS, NEVER, Modes, Normal, Overall, Sensors
from monitord.predictors.health.samples import SensorLog

_MARGIN = 3.0
"""On the longest gap and the longest run of equal readings in training."""
_FEWEST_MISSED = 10
"""Samples that a sensor may always miss."""
_FEWEST_CHANGES = 20
"""A sensor that changes less often within a mode is constant there, and cannot freeze."""
_FEWEST_VISITS = 10
"""That tell how long a mode lasts."""
_OWN_LEVELS = 0.5
"""Machines have levels of their own if, for some sensor, those differ by this many of its standard deviations."""
_MOST_MACHINES = 1000


class _Sensor(NamedTuple):
    means: Array
    """[mode] Like the next two."""
    spread: Array
    longest_run: Array
    offsets: Array
    """[case]"""
    low: float
    high: float
    counts_up: bool
    pace: float
    response: float
    lingering: float
    wandering: float
    reach: float
    longest_gap: float


def describe(log: SensorLog, of_state: Array, mode: Array) -> Normal:
    """From the `mode` [event]. The covariances and the charts' limits are yet to be set."""
    count, size = of_state.max() + 1, len(log.sensors)
    described = (_sensor(log, column, mode, count) for column in log.readings.T)
    each = _Sensor._make(map(np.array, zip(*described, strict=True)))  # its fields gain the axis [sensor]
    usual_stay, longest_stay = _stays(log, mode, count)
    own = (
        len(log.cases) > 1 and (each.offsets.std(axis=1) > _OWN_LEVELS * np.median(each.spread, axis=1)).any()
    )
    known = zip(log.machines, each.offsets.T, strict=True) if own and not log.cases.ended.any() else ()
    return Normal(
        timed=log.timed,
        sensors=Sensors(
            names=log.sensors,
            **{name: value for name, value in each._asdict().items() if name in Sensors.model_fields},
        ),
        modes=Modes(
            of_state=of_state,
            mean=each.means.T,
            spread=each.spread.T,
            precision=np.tile(np.eye(size), (count, CHARTS, 1, 1)),
            usual_stay=usual_stay,
            longest_stay=longest_stay,
            longest_run=each.longest_run.T,
        ),
        overall=_overall(log),
        limits=[NEVER] * CHARTS,
        pause=log.pause,
        settles=own,
        machines=dict(islice(known, _MOST_MACHINES)),
    )


def _sensor(log: SensorLog, column: Array, mode: Array, count: int) -> _Sensor:
    read, bounds = np.flatnonzero(~np.isnan(column)), log.cases.bounds
    values, case = column[read].astype(float), log.cases.case[read]
    until_next = np.minimum(np.append(read[1:], len(column)), bounds[case + 1]) - 1
    mode = _nearer_mode(values, mode[read], mode[until_next], count)
    apart = np.diff(np.cumsum(log.gaps)[read], prepend=0)
    pace = float(np.median(apart[apart > 0])) if apart.any() else 1.0
    level = fit_level(values, apart / pace, mode, case, count, len(log.cases))
    spread = _spreads(level, values, mode, count)
    scaled = level.residuals / spread[mode]
    gaps = np.diff(log.clock[np.unique(np.concatenate([read, bounds[:-1], bounds[1:] - 1]))])
    counts_up = bool(level.wandering and (np.diff(values)[np.diff(case) == 0] >= 0).all())
    return _Sensor(
        level.means,
        spread,
        _longest_runs(values, mode, case, count),
        level.offsets,
        low=values.min(),
        high=values.max(),
        counts_up=counts_up,
        pace=pace,
        response=level.response,
        lingering=max(float(scaled[1:] @ scaled[:-1] / (scaled @ scaled + 1e-9)), 0.0),
        wandering=level.wandering,
        reach=NEVER if counts_up else level.reach,
        longest_gap=max(_MARGIN * recurring(gaps), _FEWEST_MISSED * np.median(log.gaps[log.gaps > 0])),
    )


def _nearer_mode(values: Array, then: Array, later: Array, count: int) -> Array:
    """[reading] Where readings come one by one, a new mode's first ones come before the others show the change."""
    medians = np.array([np.median(values[then == each]) if each in then else np.inf for each in range(count)])
    return np.where(np.abs(values - medians[later]) < np.abs(values - medians[then]), later, then)


def _spreads(level: Level, values: Array, mode: Array, count: int) -> Array:
    """[mode] Never so small that a step of the sensor's resolution, or of a float32's, would be a fault."""
    steps = np.diff(np.unique(values))
    resolution = np.median(steps) if len(steps) > 10 else 0
    least = max(resolution / 3, 0.002 * values.std(), 1e-6 * np.abs(values).max(), 1e-12)
    squares = np.bincount(mode, level.residuals**2, count) + 1e-3 * level.residuals.var()
    return np.asarray(np.sqrt(squares / (np.bincount(mode, minlength=count) + 1e-3)).clip(min=least))


def _longest_runs(values: Array, mode: Array, case: Array, count: int) -> Array:
    """[mode] The run of equal readings at which a sensor counts as frozen."""
    bounds, longest = visits(values, case * count + mode), np.zeros(count)
    np.maximum.at(longest, mode[bounds[:-1]], np.diff(bounds))
    runs, stays = (np.bincount(mode[each[:-1]], minlength=count) for each in (bounds, visits(mode, case)))
    return np.where(runs - stays < _FEWEST_CHANGES, NEVER, _MARGIN * (longest + 2))


def _stays(log: SensorLog, mode: Array, count: int) -> tuple[Array, Array]:
    """[mode] The median, and a limit that lies further beyond the longest the more they vary."""
    bounds, clock = visits(mode, log.cases.case), log.clock
    stays, visited = clock[bounds[1:] - 1] - clock[bounds[:-1]], mode[bounds[:-1]]
    usual, longest = np.zeros(count), np.full(count, NEVER)
    for each in np.flatnonzero(np.bincount(visited, minlength=count) >= _FEWEST_VISITS) if count > 1 else ():
        own = stays[visited == each]
        usual[each] = np.median(own)
        longest[each] = 1.5 * own.max() + _MARGIN * own.std() + log.pause
    return usual, longest


def _overall(log: SensorLog) -> Overall:
    held = pl.DataFrame(log.readings, nan_to_null=True, orient="row").fill_null(strategy="forward")
    samples = held[log.samples].drop_nulls().to_numpy().astype(float)
    covariance = np.atleast_2d(np.cov(samples.T))
    return Overall(count=len(samples), mean=samples.mean(axis=0), precision=np.linalg.pinv(covariance, 1e-14))
