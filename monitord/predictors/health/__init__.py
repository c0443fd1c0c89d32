"""Whether a machine's numeric sensors read as they should, and which are to blame if not."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, cast

import numpy as np
import polars as pl

from monitord.events.batch import measured
from monitord.events.output.estimate_batch import TEXT, Words
from monitord.hmm.emissions import Gaussian
from monitord.parameters import Array, require
from monitord.predictors.base import (
    NO_DEVIATION,
    Condition,
    Kind,
    Note,
    Output,
    Predictor,
    Row,
    Scored,
    Scores,
    Setup,
    Snapshots,
    State,
    Step,
    Training,
)
from monitord.predictors.base.holding_out import held_out_units
from monitord.predictors.deviation.reasons import UNEXPECTED_STEP
from monitord.predictors.health import reasons, scoring
from monitord.predictors.health.announcing import OVERSTAYING, announce, note_raised
from monitord.predictors.health.fitting import fit_normal
from monitord.predictors.health.parameters import Normal
from monitord.predictors.health.reasons import KIND_OF, OVERSTAY, worst_first
from monitord.predictors.health.samples import SensorLog
from monitord.predictors.health.state import MACHINE, SENSOR, Watch, unread
from monitord.predictors.health.watching import Samples, watch

if TYPE_CHECKING:
    from monitord.model import Model

_KINDS = KIND_OF | {OVERSTAYING: OVERSTAY}
"""By their bits in `faults`."""
_CONDITIONS, _BITS = list(map(Condition, _KINDS.values())), np.array([[1 << bit] for bit in _KINDS], np.int8)
_FEWEST_READINGS = 100
_SHORTEST = 50
"""Events a case. Fewer are glimpses, which no chart can follow, and the chain judges them."""
_MOST_COUNTED = 64
"""Sensors that are counted by name."""
_SHARE = 0.6
"""Of the false alarms, for the charts. The limits on gaps, stays and equal readings lie far beyond any in training."""
_FURTHEST = 10
"""Limits are set for at most this many times as much running as the log holds."""


def normal_of(model: Model) -> Normal | None:
    return cast(Normal | None, model.predictors.get(Health.name))


def _numeric(model: Model) -> list[str]:
    return [each.sensor for each in model.hmm.emissions if isinstance(each, Gaussian)]


def _sensors(fields: Array) -> Array:
    """[row, sensor] A view of the state `sensors`."""
    return np.asarray(fields.view(SENSOR))


def _suspects(model: Model, cases: Snapshots) -> tuple[Array, Words]:
    codes = np.zeros(len(cases), np.int64)
    if not (normal := normal_of(model)) or not len(rows := cases["faults"].nonzero()[0]):
        return codes, (None,)
    orders, each = np.unique(worst_first(_sensors(cases["sensors"][rows])), axis=0, return_inverse=True)
    codes[rows] = each.ravel() + 1
    names = normal.sensors.names
    return codes, (
        None,
        *(",".join(names[at] for at in order if at >= 0) or None for order in orders.tolist()),
    )


def faults_by_sensor(model: Model, cases: Snapshots) -> Counter[tuple[Kind, str]]:
    """How many of `cases` have each condition of each sensor. An overstay has the empty sensor."""
    counts: Counter[tuple[Kind, str]] = Counter()
    if normal := normal_of(model):
        conditions = _sensors(cases["sensors"])["condition"]
        for code, kind in KIND_OF.items():
            for number, count in enumerate((conditions == code).sum(axis=0).tolist()):
                counts[kind, normal.sensors.names[number] if number < _MOST_COUNTED else "(others)"] += count
        counts[OVERSTAY, ""] = int(np.count_nonzero(cases["faults"] >> OVERSTAYING))
    return counts


def _width(dtype: np.dtype[np.void], count: int) -> int:
    return dtype.itemsize // 4 * count


class Health(Predictor):
    name = "health"
    Parameters = Normal
    state = (
        # Under another model a machine starts afresh, and what is still wrong is found and raised again.
        State(
            "sensors",
            "<f4",
            width=lambda setup: (
                _width(SENSOR, len(normal.sensors.names)) if (normal := normal_of(setup.model)) else 0
            ),
            carry=lambda *_: 0,
        ),
        State(
            "machine",
            "<f4",
            width=lambda setup: _width(MACHINE, bool(normal_of(setup.model))),
            absent=np.nan,
            carry=lambda *_: np.nan,
        ),
        State("faults", "i1", carry=lambda *_: 0),
    )
    outputs = (
        Output(
            "suspects",
            TEXT,
            "The sensors behind the conditions that hold, the worst first and joined by commas; or null.",
            texts=_suspects,
        ),
    )
    kinds = tuple(_KINDS.values())
    """It shares `unexpected_reading` with the chain, which raises that under a model without its parameters."""
    conditions = (OVERSTAY, *KIND_OF.values())

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._normal = normal = normal_of(self.model)
        if normal:
            sensors = [each.sensor for each in self.model.hmm.emissions]
            self._watch, self._columns = Watch.of(normal), list(map(sensors.index, normal.sensors.names))
            self._codes = np.array([NO_DEVIATION, *map(setup.kinds.index, _KINDS.values())])
            self._has_others = len(_numeric(self.model)) < len(sensors)

    @staticmethod
    def fit(model: Model, training: Training) -> Model:
        cases = training.cases
        names = tuple(
            name for name in _numeric(model) if cases.events[measured(name)].count() >= _FEWEST_READINGS
        )
        if not names or cases.lengths.mean() < _SHORTEST:
            return model
        training.progress("learning normal readings")
        exposure = held_out_units(cases)[1]
        allowed = _SHARE * training.false_alarms * exposure
        if allowed < 1 / _FURTHEST:
            training.facts["supported_false_alarms"] = 1 / (_FURTHEST * _SHARE * exposure)
        beliefs = training.trace(model.replace(readout=None, predictors={}), cases).beliefs
        normal = fit_normal(SensorLog(cases, names, beliefs), max(allowed, 1 / _FURTHEST))
        return model.with_parameters(Health.name, normal)

    def step(self, step: Step) -> None:
        if not self._normal:
            return
        work, new, first = step.work, step.new.records, len(step.work) - len(step.new)
        machines, sensors = work["machine"].view(MACHINE)[:, 0], _sensors(work["sensors"])
        previous = np.where(
            np.isnan(machines["mode"][np.maximum(step.order.previous, 0)]), -1, step.order.previous
        )
        if len(starts := (previous < 0).nonzero()[0]):
            sensors[first + starts] = unread(self._normal.levels_of(step.batch["case"].gather(starts)))
        gaps = step.order.gaps if self._normal.timed else np.ones(len(new))
        readings = step.seen.readings.take(self._columns, axis=1)
        readings[new["time"] < new["latest"]] = np.nan  # a late one says nothing of the present
        samples = Samples(readings, step.new.beliefs, gaps, first + np.arange(len(new)), previous)
        scores = watch(self._watch, samples, machines, sensors)["score"]
        # The chain judges sensors that are no numbers, unless a fault already explains its surprise.
        surprised = (new["deviation"] != NO_DEVIATION) & self._has_others
        new["deviation"] = np.where(surprised, self.setup.kinds.index(UNEXPECTED_STEP), NO_DEVIATION)
        announce(work.records, machines, sensors, previous, self._watch.longest_stay, self._codes)
        raises = new["deviation"] != NO_DEVIATION
        for event in np.flatnonzero(raises) if step.updates.accepted else ():
            kind, row = self.setup.kinds[new["deviation"][event]], first + event
            if kind == UNEXPECTED_STEP:  # the chain has allowed for verdicts
                raises[event] = new["raised"][event] == new["index"][event]
            else:
                note = self._note(kind, new["intention"][event], machines[row], sensors[row])
                raises[event] = note.pattern not in step.updates.accepted
        note_raised(work.records, previous, raises)
        new["anomaly"] = np.maximum(scores, new["anomaly"] * self._has_others)

    def holding(self, cases: Snapshots) -> dict[Condition, Array]:
        if not self._normal:
            return {}
        holds = (cases["faults"] & _BITS).astype(bool)
        return dict(zip(_CONDITIONS, holds, strict=True))

    def explain(self, kind: Kind, row: Row, before: Row | None, observed: str | None) -> Note:
        return self._note(kind, row.intention, row.machine.view(MACHINE)[0], _sensors(row.sensors))

    def _note(self, kind: Kind, intention: int, machine: np.void, sensors: Array) -> Note:
        assert self._normal
        mode, timed = self.model.hmm.intentions[intention], self._normal.timed
        if kind == OVERSTAY:
            return reasons.of_overstay(self._normal, machine, mode, timed)
        has_modes = len(self._normal.modes.mean) > 1
        return reasons.of_sensors(kind, self._normal, sensors, mode if has_modes else None, timed)

    @staticmethod
    def score(model: Model, scored: Scored) -> dict[str, Scores | None]:
        if "fault" not in scored.cases.events.columns:
            return {"faults": None}
        events = scored.estimates.filter(trigger="event")
        turn = pl.col("case").cast(pl.Enum(scored.cases.events["case"].unique(maintain_order=True)))
        flagged = events.sort(turn, maintain_order=True)["condition"].is_not_null().to_numpy()
        return {"faults": scoring.score(normal_of(model), scored.cases, flagged)}

    @staticmethod
    def score_text(scores: Scores) -> list[str]:
        return scoring.text(scores["faults"]) if scores["faults"] else []

    @staticmethod
    def check(model: Model) -> None:
        if normal := normal_of(model):
            require(
                set(normal.sensors.names) <= set(_numeric(model)),
                "a watched sensor is not among the numeric ones",
            )
            normal.check(model.hmm.size)
