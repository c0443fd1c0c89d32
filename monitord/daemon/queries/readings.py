"""A machine's newest readings beside what was expected of them: its stored events, run again under its model."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from monitord.engine.estimator import Estimator
from monitord.engine.state.layout import KINDS
from monitord.events.batch import SECOND, Batch, measured
from monitord.model import Array, Model
from monitord.predictors.base import NO_DEVIATION, Snapshots
from monitord.predictors.health import normal_of
from monitord.predictors.health.announcing import OVERSTAYING
from monitord.predictors.health.bands import GROUNDS, bands
from monitord.predictors.health.parameters import Normal
from monitord.predictors.health.reasons import KIND_OF, OVERSTAY
from monitord.predictors.health.state import MACHINE, SENSOR, SETTLED, UNEXPECTED

_MOST_SAMPLES, _MOST_READINGS, _MOST_EVENTS = 600, 12_000, 4000
"""That are shown. The answer must fit a Kafka record."""
_LONGEST_TEXT = 30


class Span(msgspec.Struct):
    """Of the events from place `first` to place `last`. A stall lies between the two."""

    name: str
    first: int
    last: int


class Sensor(msgspec.Struct):
    name: str
    places: list[int]
    """[reading] Its event. The next five are alike."""
    values: list[float | str]
    expected: list[float | None] = []
    margins: list[float] = []
    averages: list[float] = []
    """Less what is expected. Given only for a sensor that was flagged for them."""
    average_margins: list[float] = []
    wanders: bool = False
    conditions: list[Span] = []
    grounds: list[Span] = []
    """Where its readings were found unexpected, by one of `GROUNDS`. The condition lasts somewhat longer."""


class Readings(msgspec.Struct):
    indexes: list[int] = []
    """[place]"""
    times: list[float] | None = None
    """[place] Unix times."""
    modes: list[Span] = []
    conditions: list[Span] = []
    """Of the whole machine. Where the chain judges the samples, each of its deviations is one too."""
    sensors: list[Sensor] = []
    differs: bool = False
    """Whether the run ended with other conditions than the machine has."""


class Extent(NamedTuple):
    """In events."""

    shown: int
    run: int
    """The earlier ones only bring the averages and the levels to where they were."""

    @classmethod
    def of(cls, model: Model) -> "Extent":
        sensors = len(model.columns.sensors)
        if model.columns.sensor_name:
            shown = min(_MOST_SAMPLES * sensors, _MOST_EVENTS)
        else:
            shown = min(_MOST_SAMPLES, _MOST_READINGS // sensors + 1)
        return cls(shown, shown + max(shown // 2, 3 * SETTLED))


def retrace(estimator: Estimator, live: Snapshots, events: Batch, midway: bool) -> Readings:
    """`live` is the machine's row after the last of `events`, which are its newest."""
    model, normal = estimator.model, normal_of(estimator.model)
    states = _run_again(estimator, live, events, midway)
    rows = np.flatnonzero(states["time"] >= states["latest"])  # a late sample is not judged
    rows = rows[-Extent.of(model).shown :]
    indexes, shown = rows + 1 + live["index"][0] - events.height, states.take(rows)
    sensors = {name: _sensor(name, events[measured(name)][rows]) for name in model.columns.sensors}
    if normal:
        _add_bands(normal, shown, sensors)
    return Readings(
        indexes.tolist(),
        (shown["time"] / SECOND).tolist() if model.columns.time else None,
        _spans(shown["intention"], dict(enumerate(model.hmm.intentions))),
        list(_conditions(model, shown)),
        list(sensors.values()),
        differs=bool(states["faults"][-1] != live["faults"][0]),
    )


def _run_again(estimator: Estimator, live: Snapshots, events: Batch, midway: bool) -> Snapshots:
    """A run that begins in mid-life would take a lasting fault for the machine's level, so it is given the true one."""
    is_whole, normal = events.height == live["index"][0], normal_of(estimator.model)
    start = estimator.empty.blank(1)
    estimator.step(start, np.array([-1]), events.head(1), midway or not is_whole)

    def run() -> Snapshots:
        states = start.take(np.zeros(1, np.int64), spare=events.height - 1)
        if events.height > 1:
            estimator.step(states, np.arange(events.height - 1), events[1:])
        return states

    if is_whole or not normal:
        return run()
    begun, now = _sensors(start)[0], _sensors(live)[0]

    def take_levels(chosen: Array) -> None:
        for field in "level", "readings":
            begun[field][chosen] = now[field][chosen]

    take_levels(normal.sensors.wandering == 0)
    states = run()
    # The level of a sensor that wanders is soon found, unless a step from before the run holds it.
    held = (normal.sensors.wandering > 0) & (now["condition"] == UNEXPECTED)
    held &= _sensors(states)[-1]["condition"] != UNEXPECTED
    take_levels(held)
    return run() if held.any() else states


def _sensors(states: Snapshots) -> Array:
    return np.asarray(states["sensors"].view(SENSOR))


def _sensor(name: str, column: pl.Series) -> Sensor:
    values = column.drop_nulls()
    values = values.round_sig_figs(9) if values.dtype.is_float() else values.str.head(_LONGEST_TEXT)
    return Sensor(name, column.is_not_null().arg_true().to_list(), values.to_list())


def _add_bands(normal: Normal, states: Snapshots, sensors: dict[str, Sensor]) -> None:
    state = _sensors(states)
    found = bands(normal, states["machine"].view(MACHINE)["mode"][:, 0].astype(int), state)
    blamed = (state["blame"] == state["hold"]) & (state["condition"] == UNEXPECTED)
    for number, name in enumerate(normal.sensors.names):
        sensor = sensors[name]
        expected, margin, average, average_margin, grounds = (each[:, number] for each in found)
        sensor.expected, sensor.margins = _short(expected[sensor.places], 7), _short(margin[sensor.places], 4)
        sensor.wanders = bool(normal.sensors.wandering[number])
        sensor.conditions = _spans(state["condition"][:, number], KIND_OF)
        sensor.grounds = _spans(np.where(blamed[:, number], grounds, -1), dict(enumerate(GROUNDS)))
        if any(each.name == "average" for each in sensor.grounds):
            sensor.averages = _short(average[sensor.places], 4)
            sensor.average_margins = _short(average_margin[sensor.places], 4)


def _conditions(model: Model, states: Snapshots) -> Iterator[Span]:
    for bit, kind in (KIND_OF | {OVERSTAYING: OVERSTAY}).items():
        yield from _spans(states["faults"] >> bit & 1, {1: kind})
    if model.durations:
        gaps = np.diff(states["latest"]) / SECOND
        for place in np.flatnonzero(gaps >= states["stall_after"][:-1]).tolist():
            yield Span("stalled", place, place + 1)
    surprises = (states["faults"] == 0) & (states["raised"] == states["index"])
    yield from _spans(np.where(surprises, states["deviation"], NO_DEVIATION), dict(enumerate(KINDS)))


def _spans(codes: Array, names: Mapping[int, str]) -> list[Span]:
    """The runs of those `codes` [place] that have a name."""
    starts = np.flatnonzero(np.r_[True, codes[1:] != codes[:-1]][: len(codes)])
    lasts = np.append(starts, len(codes))[1:] - 1
    runs = zip(codes[starts].tolist(), starts.tolist(), lasts.tolist(), strict=True)
    return [Span(names[code], first, last) for code, first, last in runs if code in names]


def _short(values: Array, digits: int) -> list[Any]:
    return pl.Series(values.astype(float), nan_to_null=True).round_sig_figs(digits).to_list()
