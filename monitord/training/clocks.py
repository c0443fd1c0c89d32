"""Learning how long things take in each state."""

from collections.abc import Iterable
from datetime import date

import numpy as np

from monitord.engine.estimation.forecast import Forecaster, last_activities
from monitord.engine.state.snapshots import Snapshots
from monitord.inference.compiled import kernel
from monitord.model import Array, Clocks, Durations, Hmm
from monitord.model.calendar import Calendar
from monitord.model.readout import TimeReadout
from monitord.training.cases import Cases

_POINTS = 64
_SAMPLE = 20_000
_PRIOR = 0.5
"""Observations' worth of the overall distribution that every state starts with."""
_HALF_LIFE = 1.0
"""The share of the log over which a case's weight in the time left halves, going back."""


def fit_clocks(hmm: Hmm, cases: Cases, traced: Snapshots) -> Clocks | None:
    """None if no time passes in the log."""
    seconds, gaps, going = cases.seconds, cases.gaps, ~cases.is_last
    if not (gaps[going] > 0).any():
        return None
    known = np.isfinite(cases.remaining)
    # The next cases are most like the latest. Gaps stay unweighted, since stalls depend on their rare tails.
    recent = known * (2 ** (cases.case / len(cases) / _HALF_LIFE) if cases.is_dated else 1.0)
    activities = len(hmm.activities.symbols) if hmm.activities else 0
    clocks = Clocks(
        gap=_fit(gaps, going, traced, activities),
        remaining=_fit(cases.remaining, recent, traced, activities) if known.any() else None,
        elapsed=_fit(cases.elapsed, np.ones_like(going), traced, activities),
        idle_seconds=_far_beyond(gaps[going]),
        quiet_seconds=_far_beyond(np.diff(np.sort(seconds))),
    )
    if not known.any():
        return clocks
    aged = clocks.replace(lifetime=_fit(cases.elapsed + cases.remaining, recent, traced, activities))
    rows = np.flatnonzero(known)[:: known.sum() // _SAMPLE + 1]

    def error(each: Clocks) -> float:
        median = Forecaster(each, TimeReadout(), []).by_clocks(traced.take(rows))[1]
        return float(np.abs(median**2 - cases.remaining[rows]).mean())

    best = min((aged.replace(lifetime_weight=weight) for weight in (0.5, 1.0)), key=error)
    return (
        best if error(best) < 0.85 * error(clocks) else clocks
    )  # measured in sample, so it must win clearly


def fit_calendar(cases: Cases, holidays: Iterable[date]) -> Calendar:
    """A weekday is a working day if it has at least a third of the busiest one's events."""
    if not cases.is_dated:
        return Calendar()
    weekdays = cases.events["time"].dt.convert_time_zone(cases.columns.timezone).dt.weekday().to_numpy()
    counts = np.bincount(weekdays - 1, minlength=7)
    return Calendar(
        holidays=tuple(sorted(set(holidays))), working_days=tuple((3 * counts >= counts.max()).tolist())
    )


def _far_beyond(gaps: Array) -> float:
    """Longer than any of `gaps`, except for one that a wrong date made."""
    gaps = gaps[gaps > 0]
    return float(min(2 * gaps.max(), 10 * np.quantile(gaps, 0.999, method="lower")))


def _fit(seconds: Array, weights: Array, traced: Snapshots, activities: int) -> Durations:
    """Events whose `weights` [event] are zero are left out."""
    rows = np.flatnonzero(weights)
    weights = weights[rows] / weights[rows].mean()
    grid = _grid(seconds[rows])
    points = np.searchsorted(grid, seconds[rows]).clip(max=len(grid) - 1)
    overall = np.bincount(points, weights, len(grid)) / len(rows)
    masses = np.tile(overall, (traced.beliefs.shape[1], 1))
    for _ in range(4):  # EM, since the belief alone would blur the states into each other
        masses = _normalised(
            _responsibilities(traced.beliefs, rows, weights, points, masses.T.copy()).T + _PRIOR * overall
        )
    if not activities:
        return Durations(grid=grid, by_state=_cumulative(masses))
    symbols = last_activities(traced.records)[rows]
    counts = np.bincount(
        (symbols * len(grid) + points)[symbols >= 0], weights[symbols >= 0], activities * len(grid)
    )
    by_activity = _cumulative(_normalised(counts.reshape(activities, -1) + _PRIOR * overall))
    return Durations(grid=grid, by_state=_cumulative(masses), by_activity=by_activity, activity_weight=0.5)


def _grid(seconds: Array) -> Array:
    """Quantiles, for where the mass is, and a geometric series, for the tails."""
    positive = seconds[seconds > 0]
    if not len(positive):
        return np.zeros(1)
    tails = np.quantile(positive, [0, 0.001, 0.998, 0.999, 0.9999, 1], method="lower")
    bulk = np.quantile(positive, np.linspace(0, 1, _POINTS * 5 // 8), method="lower")
    series = np.geomspace(tails[1], tails[-2], _POINTS * 3 // 8 - 5)
    # Starting at the shortest duration keeps the first interval from reaching down to zero.
    floor = [0.0] if len(positive) < len(seconds) else []
    return np.unique(np.concatenate([floor, tails, bulk, series]).round(6) + 1e-6 * (len(floor) == 0))


@kernel
def _responsibilities(beliefs: Array, rows: Array, weights: Array, points: Array, masses: Array) -> Array:
    """[point, state] Events shared out by belief and by the fit of each state's `masses` [point, state]."""
    counts = np.zeros_like(masses)
    for event, row in enumerate(rows):
        point, total = points[event], 1e-300
        for state in range(beliefs.shape[1]):
            total += beliefs[row, state] * masses[point, state]
        for state in range(beliefs.shape[1]):
            counts[point, state] += weights[event] * beliefs[row, state] * masses[point, state] / total
    return counts


def _normalised(counts: Array) -> Array:
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _cumulative(masses: Array) -> Array:
    return masses.cumsum(axis=1).round(7)
