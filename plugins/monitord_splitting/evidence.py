"""Cases as the search reads them: a row of an emitter for each step of the chain."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from monitord.errors import InputError
from monitord.events.batch import measured
from monitord.inference.smoothing import Traces
from monitord.model import Array
from monitord.training.cases import Cases
from monitord.training.emitters import Activities, Emitter
from monitord.training.sensors import Numeric, Readings, sensor_of


class Evidence(NamedTuple):
    emitter: Emitter
    traces: Traces
    """One for each case."""
    step: Array
    """[event of the log] Its place in `traces.rows`. Under the "changes" clock, equal samples share one."""
    clock: Literal["events", "changes"]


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
    if any(isinstance(sensor, Numeric) and _varies(each) for sensor, each in found):
        emitter, rows = Readings.of(sensors, readings, rng)
        return Evidence(emitter, traces._replace(rows=rows), traces.rows, "events")
    # Thousands of equal samples in a row are one piece of evidence, as they are to the engine.
    filled = pl.DataFrame(readings, orient="row").fill_nan(None)
    readings = filled.select(pl.all().forward_fill().over(pl.Series(cases.case))).to_numpy()
    now, before = readings[1:], readings[:-1]
    is_news = np.append(True, ((now != before) & ~np.isnan(now)).any(axis=1) | cases.is_last[:-1])
    step = np.cumsum(is_news) - 1
    emitter, rows = Readings.of(sensors, readings[is_news], rng)
    bounds = np.append(step[cases.bounds[:-1]], len(rows))
    return Evidence(emitter, traces._replace(rows=rows, bounds=bounds), step, "changes")


def _varies(readings: Array) -> bool:
    return len(np.unique(readings[~np.isnan(readings)])) > 1
