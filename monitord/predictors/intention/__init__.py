"""Which intention a case is in, and how sure that is."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from monitord.events.output.estimate_batch import DECIMAL, TEXT
from monitord.hmm.chain import PATH_SEPARATOR
from monitord.hmm.summaries import likeliest_within, totals
from monitord.parameters import Array
from monitord.predictors.base import (
    Carry,
    Inputs,
    Output,
    Predictor,
    Scored,
    Scores,
    Setup,
    Silence,
    Snapshots,
    State,
    Step,
    Training,
)
from monitord.predictors.features.feature import Feature
from monitord.predictors.intention import scoring
from monitord.predictors.intention.choosing import Chooser
from monitord.predictors.intention.fitting import fit_readout

if TYPE_CHECKING:
    from monitord.model import Model


def _likeliest_state(carry: Carry) -> Array:
    return np.asarray(carry.moved.beliefs.argmax(axis=1))


class Intention(Predictor):
    name = "intention"
    state = (
        State(
            "intention",
            "<i4",
            carry=lambda carry, _: carry.new.model.hmm.intention_of[_likeliest_state(carry)],
        ),
        State("leaf", "<i4", carry=lambda carry, _: carry.new.model.hmm.leaf_of[_likeliest_state(carry)]),
        State("confidence", "<f4"),
    )
    outputs = (
        Output(
            "intention",
            TEXT,
            "The top-level intention, or hidden activity.",
            "intention",
            words=lambda model: model.hmm.intentions,
        ),
        Output("confidence", DECIMAL, "The probability of that intention.", "confidence", digits=4),
        Output(
            "state",
            TEXT,
            "The path from that intention to its likeliest leaf, joined by `/`.",
            "leaf",
            words=lambda model: tuple(map(PATH_SEPARATOR.join, model.hmm.leaves)),
        ),
    )

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        hmm = self.model.hmm
        self._chooser = Chooser(self.model, setup.features.names)
        self._intention_of_leaf = np.array([hmm.intentions.index(leaf[0]) for leaf in hmm.leaves])

    @staticmethod
    def fit(model: Model, training: Training) -> Model:
        training.progress("learning the read-out of intentions")
        if not (model.readout and (found := fit_readout(model, training))):
            return model
        readout, accuracy = found
        if "label" in training.cases.events.columns:
            training.held_out["intention_accuracy"] = round(accuracy, 4)
        return model.replace(readout=model.readout.replace(intention=readout))

    def step(self, step: Step) -> None:
        self._choose(step.new, step.inputs)
        step.keep_when_late("intention", "confidence", "leaf")

    def advance(self, silence: Silence) -> None:
        if not len(silence.moving):
            return
        changed = silence.snapshots.beliefs != silence.at_event.beliefs
        if len(rows := np.flatnonzero(changed.any(axis=1))):
            moved = silence.snapshots.take(rows)
            self._choose(moved, silence.inputs(moved))
            silence.snapshots.put(rows, moved)

    @staticmethod
    def score(model: Model, scored: Scored) -> dict[str, Scores | None]:
        return {"intentions": scoring.score(model, scored.estimates)}

    @staticmethod
    def score_text(scores: Scores) -> list[str]:
        return scoring.text(scores["intentions"]) if scores["intentions"] else []

    @staticmethod
    def check(model: Model) -> None:
        if model.readout and model.readout.intention:
            model.readout.intention.check(model.readout.group_count)

    @staticmethod
    def features(model: Model) -> Iterable[Feature]:
        readout = model.readout.intention if model.readout else None
        return readout.forest.features if readout and readout.forest else ()

    def supply(self, snapshots: Snapshots) -> dict[str, Array]:
        return {"belief": self._chooser.groups(snapshots.beliefs).T}

    def _choose(self, snapshots: Snapshots, inputs: Inputs) -> None:
        hmm, records, beliefs = self.model.hmm, snapshots.records, snapshots.beliefs
        chosen, confidence = self._chooser.choose(inputs.supplied["belief"].T, inputs.values)
        leaves = beliefs if len(hmm.leaves) == hmm.size else totals(beliefs, hmm.leaf_of, len(hmm.leaves))
        records["intention"], records["confidence"] = chosen, confidence
        records["leaf"] = likeliest_within(leaves, self._intention_of_leaf, chosen)
