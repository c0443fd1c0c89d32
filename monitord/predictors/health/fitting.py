"""Learning normal running from a log, with limits from stretches of it that were held out."""

from itertools import islice

import numpy as np
import polars as pl
from numpy.linalg import inv

from monitord.events.batch import measured
from monitord.events.cases import Cases
from monitord.parameters import Array
from monitord.predictors.health.covariances import best_shrinkage, precisions
from monitord.predictors.health.levels import Level, fit_level, stretches
from monitord.predictors.health.modes import comparable, join_states, visits
from monitord.predictors.health.parameters import (
    CHARTS,
    NEVER,
    READING,
    SHIFT,
    Modes,
    Normal,
    Overall,
    Sensors,
)
from monitord.predictors.health.watching import MACHINE, Samples, Watch, unread, watch

FEWEST_READINGS = 100
_MOST_SAMPLES = 20_000
"""From which the modes and their covariances are learned."""
_FOLDS = 5
_MARGIN = 3.0
"""On the longest gap and the longest run of equal readings in training."""
_FEWEST_MISSED = 10
"""Samples that a sensor may always miss."""
_OWN_LEVELS = 0.5
"""Machines have levels of their own if, for some sensor, those differ by this many of its standard deviations."""
_MOST_MACHINES = 1000
_BLOCK = 25
"""Samples that count as one chance of a false alarm."""
_DRIFT = 0.05
"""Of the residuals' covariance, added to their averages': even a steady sensor drifts more than a log shows."""
_SPIKES = (1.2, 1.2, 1.0)
"""[chart] A margin on the limit. Single samples have heavier tails than a short log shows, and averages do not."""
_NEARLY_ALWAYS, _CALM = 0.99, (0.5, 0.8)
FURTHEST = 10
"""Limits are set for at most this many times as much running as the log holds."""


class _Log:
    """A sample is the last event of a case at one time, so that readings in long form count as one."""

    def __init__(self, cases: Cases, names: tuple[str, ...], beliefs: Array) -> None:
        self.cases, self.beliefs = cases, beliefs
        columns = [_without_glitches(pl.col(measured(name))) for name in names]
        self.readings = cases.events.select(columns).to_numpy(order="c").astype(np.float32)
        self.first = np.diff(cases.case, prepend=-1) > 0
        self.names, self.timed = (
            cases.events["case"].filter(self.first).to_list(),
            bool(cases.columns.time and cases.gaps.any()),
        )
        self.gaps = np.roll(cases.gaps, 1) if self.timed else 1.0 * ~self.first
        self.samples = np.flatnonzero(cases.is_last | (np.roll(self.gaps, -1) > 0))
        self.some = self.samples[:: len(self.samples) // _MOST_SAMPLES + 1]

    def watch(self, normal: Normal, kept: Array) -> tuple[Array, Array]:
        """Each event's machine, and the sensors [kept, sensor] at the events `kept`. Other events share their rows."""
        rows = np.cumsum(self.first | np.isin(np.arange(len(self.first)) - 1, kept)) - 1
        previous = np.where(self.first, -1, np.roll(rows, 1))
        sensors = unread(np.zeros((rows[-1] + 1, self.readings.shape[1])))
        sensors[rows[self.first]] = unread(normal.levels_of(self.names))
        samples = Samples(self.readings, self.beliefs, self.gaps, rows, previous)
        return watch(Watch.of(normal), samples, np.zeros(len(sensors), MACHINE), sensors), sensors[rows[kept]]


def fit_normal(cases: Cases, names: tuple[str, ...], beliefs: Array, allowed: float) -> Normal:
    """`allowed` is the number of false alarms in as much running as `cases` hold."""
    log, state = _Log(cases, names, beliefs), beliefs.argmax(axis=1)
    of_state = join_states(
        state[log.samples],
        beliefs.shape[1],
        comparable(cases, log.readings)[log.samples],
        cases.case[log.samples],
    )
    mode = of_state[state]
    for _ in range(2):  # the second time with the modes that the first finds
        normal = _described(log, names, of_state, mode)
        machines, sensors = log.watch(normal, log.some)
        mode = machines["mode"].astype(np.int64)

    fold = cases.case % _FOLDS if len(cases) >= 2 * _FOLDS else stretches(cases.case, _FOLDS)
    signals, labels, folds = (
        sensors["signals"].transpose(2, 0, 1).astype(float),
        mode[log.some],
        fold[log.some],
    )
    count, modes = len(normal.modes.mean), normal.modes
    shrinkages = [best_shrinkage(each, labels, count, folds) for each in signals]

    def learned_from(rows: Array) -> Normal:
        found = [
            precisions(each[rows], labels[rows], count, at)
            for each, at in zip(signals, shrinkages, strict=True)
        ]
        found[SHIFT] = inv(inv(found[SHIFT]) + _DRIFT * inv(found[READING]))
        members = np.eye(count)[labels[rows]].T
        mean = modes.mean + modes.spread * (members @ signals[READING, rows]) / members.sum(
            axis=1, keepdims=True
        ).clip(min=1)
        return normal.replace(modes=modes.replace(precision=np.stack(found, axis=1), mean=mean))

    scores = np.empty((len(fold), CHARTS))
    for each in np.unique(fold):
        scores[fold == each] = log.watch(learned_from(folds != each), log.some[:0])[0]["scores"][fold == each]
    blocks = np.maximum.reduceat(scores, np.append(0, log.samples[_BLOCK:-1:_BLOCK]))
    limits = np.array([_limit(each, allowed / CHARTS) for each in blocks.T]) * _SPIKES
    calm = np.quantile((scores / limits).max(axis=1), _NEARLY_ALWAYS).clip(*_CALM)
    return learned_from(folds >= 0).replace(limits=limits, calm=calm)


def _without_glitches(column: pl.Expr) -> pl.Expr:
    low, high = column.quantile(0.01), column.quantile(0.99)
    return pl.when((low == high) | column.is_between(low - 10 * (high - low), high + 10 * (high - low))).then(
        column
    )


def _described(log: _Log, names: tuple[str, ...], of_state: Array, mode: Array) -> Normal:
    """All but the covariances and the charts' limits."""
    cases, count, size = log.cases, of_state.max() + 1, len(names)
    silence, shortest = _MARGIN * log.gaps.max() + 1e-3, _FEWEST_MISSED * np.median(log.gaps[log.gaps > 0])
    clock, fitted, facts = np.cumsum(log.gaps), [], []
    for column in log.readings.T:
        read = np.flatnonzero(~np.isnan(column))
        values, case, labels = column[read].astype(float), cases.case[read], mode[read]
        fitted.append(level := fit_level(values, labels, case, count, len(cases)))
        spread = _spreads(level, values, labels, count)
        scaled = level.residuals / spread[labels]
        lingering = scaled[1:] @ scaled[:-1] / (scaled @ scaled + 1e-9)
        marks = np.unique(np.concatenate([read, cases.bounds[:-1], cases.bounds[1:] - 1]))
        gap = np.diff(clock[marks]).max()
        runs = _longest_runs(values, labels, case, count)
        facts.append(
            (spread, runs, values.min(), values.max(), max(lingering, 0), max(_MARGIN * gap, shortest))
        )
    spread, runs, low, high, lingering, gaps = map(np.array, zip(*facts, strict=True))
    means, offsets, response, wandering = (np.array([each[field] for each in fitted]) for field in range(4))
    own = len(cases) > 1 and (offsets.std(axis=1) > _OWN_LEVELS * np.median(spread, axis=1)).any()
    known = zip(log.names, offsets.T, strict=True) if own and not cases.ended.any() else ()
    filled = (
        pl.DataFrame(log.readings, nan_to_null=True, orient="row")
        .fill_null(strategy="forward")[log.samples]
        .drop_nulls()
        .to_numpy()
    )
    usual_stay, longest_stay = _stays(mode, cases.case, clock, count)
    return Normal(
        timed=log.timed,
        overall=Overall(
            count=len(filled),
            mean=filled.mean(axis=0),
            precision=np.linalg.pinv(np.cov(filled.T, dtype=float).reshape(size, size), 1e-14),
        ),
        sensors=Sensors(
            names=names,
            low=low,
            high=high,
            response=response,
            lingering=lingering,
            wandering=wandering,
            longest_gap=gaps,
        ),
        modes=Modes(
            of_state=of_state,
            mean=means.T,
            spread=spread.T,
            precision=np.tile(np.eye(size), (count, CHARTS, 1, 1)),
            usual_stay=usual_stay,
            longest_stay=longest_stay,
            longest_run=runs.T,
        ),
        limits=[NEVER] * CHARTS,
        longest_silence=silence,
        settles=own,
        machines=dict(islice(known, _MOST_MACHINES)),
    )


def _spreads(level: Level, values: Array, mode: Array, count: int) -> Array:
    """[mode] Never so small that the sensor's least step would be a fault."""
    steps = np.diff(np.unique(values))
    least = max(
        np.median(steps) / 3 if len(steps) > 10 else 0,
        0.002 * values.std(),
        1e-6 * np.abs(values).max(),
        1e-12,
    )
    squares = np.bincount(mode, level.residuals**2, count) + 1e-3 * level.residuals.var()
    return np.asarray(np.sqrt(squares / (np.bincount(mode, minlength=count) + 1e-3)).clip(min=least))


def _longest_runs(values: Array, mode: Array, case: Array, count: int) -> Array:
    """[mode] The run of equal readings at which a sensor counts as frozen."""
    bounds, longest = visits(values, case * count + mode), np.zeros(count)
    np.maximum.at(longest, mode[bounds[:-1]], np.diff(bounds))
    changes = np.bincount(mode[bounds[:-1]], minlength=count) - np.bincount(
        mode[visits(mode, case)[:-1]], minlength=count
    )
    return np.where(changes < 20, NEVER, _MARGIN * (longest + 2))


def _stays(mode: Array, case: Array, clock: Array, count: int) -> tuple[Array, Array]:
    """[mode] The median, and a limit that lies further beyond the longest the more they vary. It takes ten visits."""
    bounds = visits(mode, case)
    stays, visited = clock[bounds[1:] - 1] - clock[bounds[:-1]], mode[bounds[:-1]]
    usual, longest = np.zeros(count), np.full(count, NEVER)
    for each in np.flatnonzero(np.bincount(visited, minlength=count) >= 10) if count > 1 else ():
        own = stays[visited == each]
        usual[each], longest[each] = (
            np.median(own),
            1.5 * own.max() + 3 * own.std() + _MARGIN * np.diff(clock).max(),
        )
    return usual, longest


def _limit(maxima: Array, allowed: float) -> float:
    """What `allowed` of as many blocks would exceed, by an exponential tail through the highest of their `maxima`."""
    ranked = np.sort(maxima)[::-1]
    top = min(max(int(np.sqrt(len(ranked))) * 2, int(2 * allowed) + 1), len(ranked) - 1)
    scale = np.median(ranked[: max(top, 1)] - ranked[top]) / np.log(2)
    return float(
        max(ranked[top] + scale * np.log(max(top, 1) / allowed), ranked[min(int(allowed) + 1, top)], 1.0)
    )
