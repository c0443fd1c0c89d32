"""What comes next: the chain's forecast, refined by an n-gram back-off and then by trees."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, cast

import numpy as np

from monitord.events.output.estimate_batch import DECIMAL, TEXT
from monitord.hmm.filtering import UNKNOWN
from monitord.hmm.summaries import expectation, likeliest
from monitord.kernels.vectors import padded
from monitord.parameters import Array, require
from monitord.predictors.base import (
    CLOSE,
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
    activity_words,
    renumbered,
)
from monitord.predictors.boosting.forest import WideTrees, predict_wide
from monitord.predictors.features.feature import Feature
from monitord.predictors.next_activity import scoring
from monitord.predictors.next_activity.backoff import back_off
from monitord.predictors.next_activity.chances import Followers, likeliest_next
from monitord.predictors.next_activity.fit_trees import classes_of, fit_trees
from monitord.predictors.next_activity.fitting import Steps, fit_ngrams
from monitord.predictors.next_activity.keys import IN_ORDER, LEVELS, context_keys
from monitord.predictors.next_activity.parameters import NextSteps
from monitord.predictors.next_activity.waits import fit_waits

if TYPE_CHECKING:
    from monitord.model import Model

CHANCES = "chances"
"""In `Step.shared`, [4, event]: of the step and of ending after it, and both again without regard to counts."""
PLAIN_SHARES = "plain_shares"
"""In `Step.shared`, [2, event], if the model has n-grams: the same from unsmoothed counts of short contexts."""
HELD_OUT = "held_out_surprise"
"""In `Training.shared`, a `HeldOut`, if the model has n-grams."""
_CHOICES = 6
"""Next activities among which a wait can decide."""
_FURTHEST = 30.0
"""A bound on the trees' scores, which keeps their exponentials finite and above 0."""


def _is_over(_: Model, records: Array) -> Array:
    return np.asarray((records["close_after"] == 0) | (records["timer"] == CLOSE))


def _steps_of(model: Model) -> NextSteps | None:
    return cast(NextSteps | None, model.predictors.get(NextActivity.name))


class NextActivity(Predictor):
    name = "next_activity"
    Parameters = NextSteps
    state = (
        State("next", "<i4", absent=UNKNOWN, carry=renumbered),
        State("next_chance", "<f4"),
        State("earlier", "<i4", absent=UNKNOWN, carry=renumbered),  # the activity before the last
        State("novel", "?"),  # no case in training ended with these counts of activities
        # Another model's n-grams know nothing of a case's past, and must not mistake it for one that they do.
        State("context", "<i4", (LEVELS,), absent=-1, carry=lambda *_: -1),
        State("seen", "<i8", carry=lambda *_: 0),  # a bit for each activity so far, modulo 64
        State("tally", "<i8", absent=1, carry=lambda *_: 1),  # a hash of how often each has happened
    )
    outputs = (
        Output(
            "next",
            TEXT,
            "The likeliest next activity; null for sensor models and for a case judged finished.",
            "next",
            words=activity_words,
            null_where=_is_over,
            before="intention",
        ),
        Output(
            "next_probability",
            DECIMAL,
            "The chance that `next` comes next if the case goes on; null where `next` is.",
            "next_chance",
            digits=4,
            null_where=lambda model, records: _is_over(model, records) | (records["next"] < 0),
            before="intention",
        ),
    )

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        hmm, steps = self.model.hmm, _steps_of(self.model)
        self._end = (hmm.end if hmm.clock != "time" else np.zeros(hmm.size)).astype(np.float32)
        self._ahead = padded(hmm.transition @ hmm.activities.probabilities) if hmm.activities else None
        self._waits, self._trees, classes = steps and steps.waits, None, np.zeros(0)
        if steps and steps.forest:
            self._trees, classes = (
                WideTrees.of(steps.forest, setup.features.names, np.zeros(1)),
                steps.classes,
            )
        self._followers = Followers.of(self.model, classes) if self.model.ngrams else None

    @staticmethod
    def fit(model: Model, training: Training) -> Model:
        cases = training.cases
        if not (model.hmm.activities and model.hmm.activities.symbols == cases.activities):
            return model
        training.progress("learning the next steps")
        traced = training.trace(model.replace(readout=None), cases)
        steps, classes = Steps.of(cases, traced.records), classes_of(cases)
        ngrams, training.shared[HELD_OUT] = fit_ngrams(cases, traced.records, steps)
        model = model.replace(ngrams=ngrams)
        waits = fit_waits(cases) if cases.columns.time and cases.gaps.any() else None
        forest = fit_trees(model, training, traced, steps, classes, waits)
        found = NextSteps(classes=classes, forest=forest, waits=waits)
        return model.with_parameters(NextActivity.name, found) if forest or waits else model

    def step(self, step: Step) -> None:
        new, records, previous = step.new, step.work.records, step.order.previous
        ends = expectation(new.beliefs, self._end)
        new.records["next"], new.records["next_chance"] = (
            (UNKNOWN, 0) if self._ahead is None or self._trees else likeliest(new.beliefs, self._ahead)
        )
        if self._followers and self.model.ngrams:
            late = np.where(step.order.late, step.seen.rows, IN_ORDER)
            keys = context_keys(records, previous, self.model.ngrams.counted, late)
            found = back_off(self._followers.backoff, records, previous, keys, step.evidence, ends)
            step.shared[CHANCES], step.shared[PLAIN_SHARES] = found[:4], found[4:]
        else:
            step.shared[CHANCES] = np.array([step.evidence, ends] * 2)
        if self._trees:
            activities, chances = self._likeliest(new, step.inputs.values, 1)
            new.records["next"], new.records["next_chance"] = activities[:, 0], chances[:, 0]
        step.keep_when_late("next", "next_chance")

    def advance(self, silence: Silence) -> None:
        records, rows = silence.snapshots.records, silence.moving
        if not (self._waits and len(rows)):
            return
        rows = rows[~silence.closed[rows] & (records["symbol"][rows] >= 0) & (records["next"][rows] >= 0)]
        if len(rows):
            cases = silence.at_event.take(rows)
            activities, chances = self.choices(cases, silence.inputs(cases).values, silence.seconds[rows])
            best = np.arange(len(rows)), chances.argmax(axis=1)
            records["next"][rows], records["next_chance"][rows] = activities[best], chances[best]

    def choices(self, cases: Snapshots, values: Array, waited: Array) -> tuple[Array, Array]:
        """[row, place] The likeliest next activities of `cases` and their chances, `waited` [row] seconds later.

        What a case was told at its event holds, since a late event or a new model may have changed its contexts.
        """
        told, chance = cases["next"][:, None], cases["next_chance"][:, None]
        activities, chances = self._likeliest(cases, values, _CHOICES)
        is_told = activities == told
        rest = (1 - chance) / (1 - (chances * is_told).sum(axis=1, keepdims=True)).clip(min=1e-6)
        activities, chances = (
            np.hstack([told, activities]),
            np.hstack([chance, (chances * ~is_told * rest).clip(max=chance)]),
        )
        if self._waits and waited.any():
            chances = self._waits.after(cases["symbol"], activities, chances, waited)
        return activities, chances

    def waits(self, cases: Snapshots, activities: Array, waited: Array) -> Array:
        """[row, place, level] Quantiles of the seconds until each of those `activities`, or NaN."""
        if not self._waits:
            return np.full((*activities.shape, 3), np.nan)
        return self._waits.left(cases["symbol"], activities, waited)

    def _likeliest(self, cases: Snapshots, values: Array, count: int) -> tuple[Array, Array]:
        assert self._followers
        trees, none = self._trees, np.zeros((0, 0), np.float32)
        scores = predict_wide(trees, values, -_FURTHEST, _FURTHEST) if trees else none
        factors = np.exp(scores, out=scores)
        return likeliest_next(self._followers, cases.beliefs, cases["context"].copy(), factors, count)

    @staticmethod
    def score(model: Model, scored: Scored) -> dict[str, Scores | None]:
        return {"next_activity": scoring.score(model, scored.estimates)}

    @staticmethod
    def score_text(scores: Scores) -> list[str]:
        return scoring.text(scores["next_activity"]) if scores["next_activity"] else []

    @staticmethod
    def check(model: Model) -> None:
        if model.ngrams:
            require(model.hmm.activities is not None, "n-grams are made of activities")
            model.ngrams.check(len(activity_words(model)) - 1)
        if steps := _steps_of(model):
            require(model.ngrams is not None, "the next steps refine n-grams")
            steps.check(len(activity_words(model)) - 1)

    @staticmethod
    def features(model: Model) -> Iterable[Feature]:
        steps = _steps_of(model)
        return steps.forest.features if steps and steps.forest else ()
