"""How long a case has run and has left, whether it has finished, and when silence closes it."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, cast

import numpy as np

from monitord.events.cases import Cases
from monitord.parameters import Array, require
from monitord.predictors.base import (
    Predictor,
    Scored,
    Scores,
    Setup,
    Silence,
    Snapshots,
    Step,
    Training,
    Waiting,
    activity_words,
)
from monitord.predictors.base.updates import Updates
from monitord.predictors.features.candidates import BY_DURATIONS, fit_blend
from monitord.predictors.features.feature import DURATION_FORECASTS, Feature
from monitord.predictors.next_activity import CHANCES
from monitord.predictors.remaining import fields, scoring
from monitord.predictors.remaining.fit_durations import with_durations
from monitord.predictors.remaining.fit_hazards import fit_hazards
from monitord.predictors.remaining.fit_readout import fit_time_readout
from monitord.predictors.remaining.forecast import SURE, Forecaster
from monitord.predictors.remaining.hazards import HazardForecaster, Hazards
from monitord.predictors.remaining.outlook import OUTLOOK, PRESENT, Outlook, time_left
from monitord.predictors.remaining.parameters import Durations, TimeReadout
from monitord.predictors.remaining.probe import draw_probes
from monitord.predictors.remaining.time_left import TimeLeft

if TYPE_CHECKING:
    from monitord.model import Model

__all__ = ["OUTLOOK", "USUAL_GAP", "Outlook", "Remaining", "TimeLeft", "time_left", "waits_of"]

USUAL_GAP = "usual_gap"
"""In `Step.shared`, [event]: the `USUAL` quantile of the gap to come, or infinity if silence will close the case.

Only a model of activities with durations has it.
"""


def _hazards_of(model: Model) -> Hazards | None:
    return cast(Hazards | None, model.predictors.get(Remaining.name))


def waits_of(model: Model) -> Durations:
    """To the next event, with those that the log cut short if the model has them."""
    assert model.durations
    return hazards.waits if (hazards := _hazards_of(model)) else model.durations.gap


def _forecaster_of(model: Model, features: list[Feature]) -> Forecaster | None:
    if not model.durations:
        return None
    readout = model.readout.time if model.readout else TimeReadout()
    if hazards := _hazards_of(model):
        return HazardForecaster(model.durations, readout, features, hazards)
    if not (model.hmm.activities or model.hmm.midway):  # no case in training can have been midway
        readout = readout.replace(knows_midway=False)
    return Forecaster(model.durations, readout, features, bool(model.hmm.activities))


def _fits_hazards(model: Model, cases: Cases) -> bool:
    """Activities come at irregular times, so there the wait tells much. Samples come whatever happens."""
    return bool(model.hmm.activities) and "remaining" not in cases.events.columns


class Remaining(Predictor):
    name = "remaining"
    Parameters = Hazards
    state, outputs = fields.STATE, fields.OUTPUTS

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._forecaster = _forecaster_of(self.model, setup.features.names)
        self._of_activities, self._idle = bool(self.model.hmm.activities), setup.rules.idle(self.model)

    @staticmethod
    def fit(model: Model, training: Training) -> Model:
        if not model.columns.time:
            return model
        training.progress("learning durations")
        model, cases = with_durations(model, training)
        if not (model.durations and model.durations.remaining and model.readout):
            return model
        training.progress("learning the read-out of time remaining")
        readout = model.readout.replace(blend=fit_blend(cases))
        if _fits_hazards(model, training.cases):
            model = model.replace(readout=readout)
            hazards = fit_hazards(model, training)
            return model.with_parameters(Remaining.name, hazards) if hazards else model
        times, scores = fit_time_readout(
            model.replace(readout=readout.replace(intention=None)), cases, training
        )
        training.held_out.update(scores)
        return model.replace(readout=readout.replace(time=times))

    def step(self, step: Step) -> None:
        records, forecaster, ending = step.new.records, self._forecaster, step.shared[CHANCES][1]
        records["finished"] = forecaster.ending(ending, records["symbol"]) if forecaster else ending
        records["finished"][records["final"]] = 1
        records["close_after"], records["remaining"] = self._idle, np.nan
        if forecaster:
            self._forecast(forecaster, step)
        if self._of_activities and len(over := (records["finished"] >= SURE).nonzero()[0]):
            records["close_after"][over] = 0
            records["remaining"][over] = 0 if forecaster else np.nan
        step.keep_when_late("finished", "close_after", "remaining", unless_final=True)
        draw_probes(step.work.records, step.order.previous)

    def advance(self, silence: Silence) -> None:
        records, moving, closed = silence.snapshots.records, silence.moving, silence.closed
        if self._forecaster:
            rows, finished = (~closed).nonzero()[0], records["finished"].astype(np.float64)
            # What goes into `shared` must not hold the silence itself: a cycle would outlive the batch.
            inputs, at_event, seconds = silence.inputs, silence.at_event, silence.seconds
            values = cache(lambda: inputs(at_event).values)
            silence.shared[OUTLOOK] = outlook = Outlook(
                self.setup, self._forecaster, at_event, values, self._stretch(silence.updates)
            )
            if len(moving):
                finished[moving] = (
                    outlook.finished(moving, seconds[moving]) if silence.going is None else 1 - silence.going
                )
                records["finished"] = finished
            silence.shared[PRESENT] = present = cache(lambda: outlook(rows, seconds[rows], finished[rows]))
            if np.count_nonzero(moved := seconds[rows] > 0):
                records["remaining"][rows[moved]] = present().quantiles[moved]
        records["remaining"][closed] *= 0
        records["finished"][closed & records["final"]] = 1

    def median(self, values: Array, updates: Updates) -> Array:
        """[row] The seconds left, for cases that go on and have `values` [feature, row], `BY_DURATIONS` among them."""
        assert self._forecaster
        by_durations = values[list(map(self.setup.features.names.index, BY_DURATIONS))]
        return self._forecaster.at_event(by_durations, values, self._stretch(updates)).quantiles[:, 1]

    @staticmethod
    def score(model: Model, scored: Scored) -> dict[str, Scores | None]:
        return {"time_remaining": scoring.score(model, scored.estimates)}

    @staticmethod
    def score_waiting(model: Model, waiting: Waiting | None) -> dict[str, Scores | None]:
        return {"waiting": scoring.score_waiting(waiting) if waiting else None}

    @staticmethod
    def score_text(scores: Scores) -> list[str]:
        return scoring.text(scores)

    @staticmethod
    def check(model: Model) -> None:
        if model.durations:
            require(model.columns.time is not None, "the model needs a time column")
            model.durations.check(model.hmm.size, len(activity_words(model)) - 1)
        if model.readout:
            model.readout.time.check()
        if hazards := _hazards_of(model):
            require(
                bool(model.durations and model.hmm.activities), "hazards need activities and their durations"
            )
            hazards.check(model.hmm.size, len(activity_words(model)) - 1)

    @staticmethod
    def features(model: Model) -> Iterable[Feature]:
        hazards = _hazards_of(model)
        learners = [*(model.readout.time.learners if model.readout else ()), hazards and hazards.forest]
        return [each for learner in learners if learner for each in learner.features]

    def supply(self, snapshots: Snapshots) -> dict[str, Array]:
        if not self._forecaster:
            return {"clock": np.zeros((DURATION_FORECASTS, len(snapshots)))}
        return {"clock": self._forecaster.by_durations(snapshots)}

    def _forecast(self, forecaster: Forecaster, step: Step) -> None:
        records, by_durations, values = step.new.records, step.inputs.supplied["clock"], step.inputs.values
        if np.count_nonzero(records["midway"]):
            records["unseen"] = forecaster.unseen(by_durations, values) * records["midway"]
            if self._of_activities:  # later events say nothing more of the time before the first
                records["unseen"] = step.work["unseen"][step.order.origin]
        if self._of_activities:
            step.shared[USUAL_GAP] = forecaster.set_closing(step.new)
        stretch = self._stretch(step.updates)
        left = forecaster.at_event(by_durations, values, stretch)
        records["remaining"] = left.quantiles
        step.shared[OUTLOOK] = Outlook(self.setup, forecaster, step.new, lambda: values, stretch)
        step.shared[PRESENT] = lambda: left.as_stored(records)

    def _stretch(self, updates: Updates) -> float:
        return updates.stretch.get(self.model.id, 1.0) if updates.stretch else 1.0
