"""Learning normal running from a log, with limits from parts of it that were held out."""

import numpy as np
from numpy.linalg import inv

from monitord.parameters import Array
from monitord.predictors.health.covariances import best_shrinkage, precisions
from monitord.predictors.health.describing import describe
from monitord.predictors.health.levels import stretches
from monitord.predictors.health.modes import comparable, join_states
from monitord.predictors.health.parameters import CHARTS, READING, SHIFT, Normal
from monitord.predictors.health.samples import SensorLog

_FOLDS = 5
_BLOCK = 25
"""Samples that count as one chance of a false alarm."""
_DRIFT = 0.05
"""Of the residuals' covariance, added to their averages': even a steady sensor drifts more than a log shows."""
_SPIKES = (1.2, 1.2, 1.0)
"""[chart] A margin on the limit. Single samples have heavier tails than a short log shows, and averages do not."""
_NEARLY_ALWAYS, _CALM = 0.99, (0.5, 0.8)
"""The quantile of the held-out scores that gives `Normal.calm`, and its bounds."""


def fit_normal(log: SensorLog, allowed: float) -> Normal:
    """`allowed` is the number of false alarms in as much running as the log holds."""
    cases, state = log.cases, log.beliefs.argmax(axis=1)
    readings = comparable(cases, log.readings)[log.samples]
    of_state = join_states(state[log.samples], log.beliefs.shape[1], readings, cases.case[log.samples])
    mode = of_state[state]
    for _ in range(2):  # the second time with the modes that the first finds
        normal = describe(log, of_state, mode)
        machines, sensors = log.watch(normal, log.some)
        mode = machines["mode"].astype(np.int64)

    fold = cases.case % _FOLDS if len(cases) >= 2 * _FOLDS else stretches(cases.case, _FOLDS)
    signals = sensors["signals"].transpose(2, 0, 1).astype(float)  # [chart, sample, sensor]
    signals[:, (sensors["sound"] == 0) | (sensors["age"] > 2 * normal.sensors.pace)] = np.nan
    modes, folds = mode[log.some], fold[log.some]
    shrinkages = [best_shrinkage(each, modes, len(normal.modes.mean), folds) for each in signals]
    scores = np.empty((len(fold), CHARTS))
    for each in np.unique(fold):
        others = _learned(normal, signals[:, folds != each], modes[folds != each], shrinkages)
        scores[fold == each] = log.watch(others, log.some[:0])[0]["scores"][fold == each]

    blocks = np.maximum.reduceat(scores, np.append(0, log.samples[_BLOCK:-1:_BLOCK]))
    limits = np.array([_limit(each, allowed / CHARTS) for each in blocks.T]) * _SPIKES
    calm = np.quantile((scores / limits).max(axis=1), _NEARLY_ALWAYS).clip(*_CALM)
    return _learned(normal, signals, modes, shrinkages).replace(limits=limits, calm=calm)


def _learned(normal: Normal, signals: Array, mode: Array, shrinkages: list[float]) -> Normal:
    """With the means and covariances of these `signals` [chart, sample, sensor] alone."""
    modes, count = normal.modes, len(normal.modes.mean)
    found = [precisions(each, mode, count, at) for each, at in zip(signals, shrinkages, strict=True)]
    found[SHIFT] = inv(inv(found[SHIFT]) + _DRIFT * inv(found[READING]))
    members = np.eye(count)[mode].T
    shifts = members @ np.nan_to_num(signals[READING]) / (members @ np.isfinite(signals[READING])).clip(min=1)
    mean = modes.mean + modes.spread * shifts
    return normal.replace(modes=modes.replace(precision=np.stack(found, axis=1), mean=mean))


def _limit(maxima: Array, allowed: float) -> float:
    """What `allowed` of as many blocks would exceed, by an exponential tail through the highest of their `maxima`.

    It is never below what that many of them did exceed, bar one outlier, nor below the limit of Gaussian noise.
    """
    ranked = np.sort(maxima)[::-1]
    top = min(max(int(np.sqrt(len(ranked))) * 2, int(2 * allowed) + 1), len(ranked) - 1)
    scale = np.median(ranked[: max(top, 1)] - ranked[top]) / np.log(2)
    by_tail = ranked[top] + scale * np.log(max(top, 1) / allowed)
    return float(max(by_tail, ranked[min(int(allowed) + 1, top)], 1.0))
