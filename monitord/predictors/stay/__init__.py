"""How long a stream that never ends will stay in its mode, which is its top-level intention."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np

from monitord.events.batch import SECOND
from monitord.events.output.estimate_batch import DECIMAL
from monitord.parameters import Array, require
from monitord.predictors.base import Output, Predictor, Scored, Scores, Setup, Silence, State, Step, Training
from monitord.predictors.stay import scoring
from monitord.predictors.stay.fitting import fit_stays
from monitord.predictors.stay.following import FOUND, MODE, SINCE, WIDTH, follow
from monitord.predictors.stay.parameters import Mode, Stays

if TYPE_CHECKING:
    from monitord.model import Model


def _stays_of(model: Model) -> Stays | None:
    return cast(Stays | None, model.predictors.get(Stay.name))


def _modes_by_intention(model: Model, stays: Stays) -> dict[int, Mode]:
    """Intentions that were given one name after training are one, and nothing is known of stays in that."""
    assert model.readout
    intention = model.hmm.intention_of[np.unique(model.readout.groups, return_index=True)[1]]  # [group]
    pairs = zip(intention.tolist(), stays.modes, strict=True)
    return {number: mode for number, mode in pairs if mode and (intention == number).sum() == 1}


class Stay(Predictor):
    name = "stay"
    Parameters = Stays
    state = (
        # Another model has other modes, so under it a stay counts as found under way.
        State(
            "stay",
            "<f8",
            width=lambda setup: WIDTH if _stays_of(setup.model) else 0,
            absent=np.nan,
            carry=lambda *_: np.nan,
        ),
        State("mode_remaining", "<f4", absent=np.nan, carry=lambda *_: np.nan),
    )
    outputs = (
        Output(
            "mode_remaining_seconds",
            DECIMAL,
            "For a stream that never ends, the median time until its intention changes; else null.",
            "mode_remaining",
            before="finished_probability",
        ),
    )

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._stays = _stays_of(self.model)
        self._modes = _modes_by_intention(self.model, self._stays) if self._stays else {}

    @staticmethod
    def fit(model: Model, training: Training) -> Model:
        if model.limits.ends or not model.durations or len(model.hmm.intentions) < 2:
            return model
        training.progress("learning stays in modes")
        intention = training.trace(model.replace(predictors={}), training.cases)["intention"].copy()
        stays = fit_stays(training.cases, intention, len(model.hmm.intentions))
        return model.with_parameters(Stay.name, stays) if stays else model

    def step(self, step: Step) -> None:
        records = step.new.records
        records["mode_remaining"] = np.nan
        if self._stays:
            modes, seconds = records["intention"].copy(), records["latest"] / SECOND
            follow(modes, seconds, step.order.previous, self._stays.brief, step.work["stay"])
            records["mode_remaining"] = self._left(records, step.new["stay"])

    def advance(self, silence: Silence) -> None:
        if self._stays:
            records = silence.snapshots.records
            left = self._left(records, silence.snapshots["stay"])
            records["mode_remaining"] = np.where(silence.closed, np.nan, left)

    @staticmethod
    def score(model: Model, scored: Scored) -> dict[str, Scores | None]:
        return {"mode_remaining": scoring.score(scored) if _stays_of(model) else None}

    @staticmethod
    def score_text(scores: Scores) -> list[str]:
        return scoring.text(scores["mode_remaining"]) if scores["mode_remaining"] else []

    @staticmethod
    def check(model: Model) -> None:
        if stays := _stays_of(model):
            groups = model.readout.group_count if model.readout else 0
            require(len(stays.modes) == groups > 0, "the stays are not those of the model's intentions")
            for mode in filter(None, stays.modes):
                mode.entered.check()
                mode.found.check()

    def _left(self, records: Array, stays: Array) -> Array:
        """[row] Seconds. If the intention moved on in silence, it is not known since when it holds."""
        is_same = records["intention"] == stays[:, MODE]
        lasted = np.where(is_same, records["latest"] / SECOND - stays[:, SINCE], 0)
        is_found, left = ~is_same | (stays[:, FOUND] > 0), np.full(len(records), np.nan)
        for intention, mode in self._modes.items():
            if len(rows := np.flatnonzero(records["intention"] == intention)):
                found, entered = (each.after(lasted[rows]) for each in (mode.found, mode.entered))
                left[rows] = np.where(is_found[rows], found, entered)
        return left
