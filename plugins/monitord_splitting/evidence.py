"""Cases as the search reads them: a row of an emitter for each step of the chain."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from monitord.errors import InputError
from monitord.events.batch import measured
from monitord.events.cases import Cases
from monitord.hmm.smoothing import Traces
from monitord.model import Array
from monitord.training.emitters import Activities, Emitter
from monitord.training.samples import samples_of
from monitord.training.sensors import Numeric, Readings, sensor_of

# However smooth a log is, it keeps enough evidence for a few states.
_SMOOTHEST, _FEWEST_PIECES = 0.9, 200


class Evidence(NamedTuple):
    emitter: Emitter
    traces: Traces
    """One for each case."""
    step: Array
    """[event of the log] Its place in `traces.rows`. The readings of a sample share one, and under the "changes"
    clock so do equal samples."""
    clock: Literal["events", "changes"]
    redundancy: float = 1.0
    """How many steps make one independent piece of evidence."""


def evidence_of(cases: Cases, rng: np.random.Generator) -> Evidence:
    if not len(cases):
        raise InputError("the log has no events to learn from")
    traces = Traces(np.arange(cases.events.height), cases.bounds, np.ones(len(cases)), cases.ended)
    if cases.columns.activity:
        return Evidence(
            Activities(cases.activities), traces._replace(rows=cases.symbols), traces.rows, "events"
        )
    if not cases.columns.sensors:
        raise InputError("the splitting trainer learns from activities or sensors; name their columns")
    found = [sensor_of(name, cases.events[measured(name)]) for name in cases.columns.sensors]
    sensors, readings = tuple(sensor for sensor, _ in found), np.column_stack([each for _, each in found])
    sample, readings = samples_of(cases, readings)
    case = cases.case[np.flatnonzero(np.diff(sample, prepend=-1))]
    pairs = zip(sensors, readings.T, strict=True)
    numeric = [each for sensor, each in pairs if isinstance(sensor, Numeric) and _varies(each)]
    if numeric:
        step, redundancy = sample, _redundancy(numeric, case)
    else:
        # Thousands of equal samples in a row are one piece of evidence, as they are to the engine.
        filled = pl.DataFrame(readings, orient="row").fill_nan(None)
        readings = filled.select(pl.all().forward_fill().over(pl.Series(case))).to_numpy()
        now, before = readings[1:], readings[:-1]
        is_news = np.append(True, ((now != before) & ~np.isnan(now)).any(axis=1) | (np.diff(case) > 0))
        step, redundancy, readings = (np.cumsum(is_news) - 1)[sample], 1.0, readings[is_news]
    emitter, rows = Readings.of(sensors, readings, rng)
    traces = traces._replace(rows=rows, bounds=np.append(step[cases.bounds[:-1]], len(rows)))
    return Evidence(emitter, traces, step, "events" if numeric else "changes", redundancy)


def _redundancy(numeric: list[Array], case: Array) -> float:
    """The autocorrelation time of an AR(1) process that is as smooth as the average sensor."""
    reading = pl.col("reading")
    lagged = pl.corr(reading, reading.shift().over("case"), method="spearman").fill_nan(0).fill_null(0)
    frames = (pl.DataFrame({"case": case, "reading": column}).drop_nans() for column in numeric)
    smoothness = min(np.mean([frame.select(lagged).item() for frame in frames]), _SMOOTHEST)
    return float(max(1, min((1 + smoothness) / (1 - smoothness), len(case) / _FEWEST_PIECES)))


def _varies(readings: Array) -> bool:
    return len(np.unique(readings[~np.isnan(readings)])) > 1
