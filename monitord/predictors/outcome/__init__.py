"""Which of the outcome activities a case will reach first, and whether an unwanted one has become likely."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from monitord.events.cases import Cases
from monitord.events.output.estimate_batch import DECIMAL, TEXT
from monitord.kernels.compiled import kernel
from monitord.parameters import Array, require
from monitord.predictors.base import (
    Carry,
    Condition,
    Kind,
    Note,
    Output,
    Predictor,
    Row,
    Scored,
    Scores,
    Setup,
    Silence,
    Snapshots,
    State,
    Step,
    Timer,
    Training,
    Wording,
    activity_words,
)
from monitord.predictors.base.rules import Rules
from monitord.predictors.base.snapshots import PROBABLY
from monitord.predictors.base.warning import STILL_HIGH, longest_silence, warn_once
from monitord.predictors.base.wording import percent
from monitord.predictors.boosting.forest import Trees, predict
from monitord.predictors.boosting.softmax import softmax
from monitord.predictors.features.feature import Feature
from monitord.predictors.outcome import scoring
from monitord.predictors.outcome.fitting import fit_outcomes
from monitord.predictors.outcome.labels import OTHER, endings, labels_of, outcome_of
from monitord.predictors.outcome.parameters import (
    NAME,
    Outcomes,
    check_unwanted,
    outcome_names,
    outcomes_of,
    starting_scores,
)
from monitord.predictors.remaining import OUTLOOK
from monitord.units import spell_duration

if TYPE_CHECKING:
    from monitord.model import Model

AT_RISK = "outcome_at_risk"
_NONE = -1


def _renumbering(carry: Carry) -> Array:
    """[old outcome] Its new number, if it has one. The last is for none."""
    old, new = outcome_names(carry.old.model), outcome_names(carry.new.model)
    return np.array([*(new.index(name) if name in new else _NONE for name in old), _NONE])


def _carried_chances(carry: Carry, chances: Array) -> Array:
    """Those of outcomes that the new model lacks go to `other`."""
    count = len(outcome_names(carry.new.model))
    return np.asarray(chances @ np.eye(count)[_renumbering(carry)[:-1]] if count else chances[:, :0])


class Outcome(Predictor):
    name = NAME
    Parameters = Outcomes
    state = (
        State(
            "outcome_chances",
            "<f4",
            width=lambda setup: len(outcome_names(setup.model)),
            carry=_carried_chances,
        ),
        State("outcome", "<i4", absent=_NONE, carry=lambda carry, old: _renumbering(carry)[old]),
        State("outcome_chance", "<f4"),
        State("reached", "?", carry=lambda carry, reached: reached & (carry.moved["outcome"] >= 0)),
        State("outcome_risk", "<f4", absent=np.nan),
        State("outcome_risk_after", "<f8", absent=np.inf),
        State("outcome_warned", "?"),
    )
    outputs = (
        Output(
            "outcome",
            TEXT,
            "Which of the model's outcome activities the case will reach first, or `other`; null without outcomes.",
            "outcome",
            words=lambda model: (None, *outcome_names(model)),
        ),
        Output(
            "outcome_probability",
            DECIMAL,
            "The chance of `outcome`, which is 1 once the case has reached it.",
            "outcome_chance",
            digits=4,
            null_where=lambda _, records: records["outcome"] < 0,
        ),
        Output(
            "outcome_risk",
            DECIMAL,
            "The chance of one of the `unwanted_outcomes`, if any are set and the outcome is still open.",
            "outcome_risk",
            digits=4,
        ),
    )
    timers = (Timer("outcome_risk", after="outcome_risk_after", raises=AT_RISK),)
    kinds = warnings = (AT_RISK,)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._outcomes, self._names = outcomes_of(self.model), outcome_names(self.model)
        forest = self._outcomes and self._outcomes.forest
        self._trees = Trees.of(forest, setup.features.names) if forest else None
        self._unwanted = np.flatnonzero(np.isin(self._names, setup.rules.unwanted_outcomes))
        self._of_symbol = outcome_of(activity_words(self.model)[1:], self._names[:-1])  # type: ignore[arg-type]

    @staticmethod
    def fit(model: Model, training: Training) -> Model:
        if not training.outcomes:
            if model.hmm.activities and (found := endings(training.cases)):
                training.facts["endings"] = found
            return model
        training.progress("learning outcomes")
        return model.with_parameters(NAME, fit_outcomes(model, training))

    def step(self, step: Step) -> None:
        new = step.new.records
        new["outcome"], new["outcome_risk"], new["outcome_risk_after"] = _NONE, np.nan, np.inf
        if not self._outcomes:
            return
        shown = self._of_symbol[step.seen.rows]
        if len(unknown := np.flatnonzero(step.seen.rows < 0)):  # perhaps an outcome in a new lifecycle
            shown[unknown] = outcome_of(step.batch["activity"].gather(unknown).to_list(), self._names[:-1])
        _reach(step.work.records, step.order.previous, shown, len(self._names) - 1)
        self._tell(step.new, np.arange(len(new)), self.chances(step.inputs.values, new["finished"]))
        if len(self._unwanted):
            new["outcome_risk"][new["close_after"] == 0] = np.nan
            self._set_timers(step)
            level, kind = self.setup.rules.outcome_risk, self.setup.kinds.index(AT_RISK)
            warn_once(step, ("outcome_risk", "outcome_risk_after", "outcome_warned"), level, kind)

    def advance(self, silence: Silence) -> None:
        if not self._outcomes:
            return
        cases = silence.snapshots
        if len(rows := np.flatnonzero(~cases["reached"] & ((silence.seconds > 0) | silence.closed))):
            at_event = silence.at_event.take(rows)
            values = silence.inputs(at_event).values
            later = self.setup.features.after(values, at_event["latest"], silence.seconds[rows])
            self._tell(cases, rows, self.chances(later, np.maximum(cases["finished"], silence.closed)[rows]))
        cases["outcome_risk"][silence.closed] = np.nan

    def chances(self, values: Array, finished: Array) -> Array:
        """[row, outcome] For cases that have reached none, and have `finished` [row] with some chance."""
        assert self._outcomes
        start = starting_scores(self._outcomes.shares, finished)
        return softmax(start + predict(self._trees, values) if self._trees else start).T

    def _tell(self, cases: Snapshots, rows: Array, chances: Array) -> None:
        reached = cases["reached"][rows]
        chances[reached] = np.eye(len(self._names))[cases["outcome"][rows[reached]]]
        cases["outcome_chances"][rows] = chances
        cases["outcome"][rows], cases["outcome_chance"][rows] = chances.argmax(axis=1), chances.max(axis=1)
        if len(self._unwanted):
            cases["outcome_risk"][rows] = np.where(reached, np.nan, self._risk(chances))

    def _risk(self, chances: Array) -> Array:
        return np.asarray(sum(chances[:, each] for each in self._unwanted), np.float32)

    def _set_timers(self, step: Step) -> None:
        """To the first of the model's waits at which the risk is high. It need not rise steadily, so all are tried."""
        assert self._outcomes
        new, level = step.new.records, self.setup.rules.outcome_risk
        if not (outlook := step.shared.get(OUTLOOK)):
            return
        # A risk that is already high may be waiting its turn behind the event's own deviation.
        new["outcome_risk_after"][new["outcome_risk"] >= level] = 1e-3
        rows, longest = (
            np.flatnonzero(new["outcome_risk"] < level),
            np.minimum(longest_silence(step), new["close_after"]),
        )
        for wait in self._outcomes.waits:
            if not len(rows := rows[wait <= longest[rows]]):
                break
            waited = np.full(len(rows), wait)
            later = self.setup.features.after(step.inputs.values[:, rows], new["latest"][rows], waited)
            high = self._risk(self.chances(later, outlook.finished(rows, waited).astype(np.float32))) >= level
            new["outcome_risk_after"][rows[high]], rows = wait, rows[~high]

    def holding(self, cases: Snapshots) -> dict[Condition, Array]:
        if not len(self._unwanted):
            return {}
        warned = cases["outcome_warned"] | (cases["waited"] >= cases["outcome_risk_after"])
        high = cases["outcome_risk"] >= self.setup.rules.outcome_risk * np.where(warned, STILL_HIGH, 1)
        return {Condition(AT_RISK): high & ~(cases["finished"] > PROBABLY)}

    def explain(self, kind: Kind, row: Row, before: Row | None, observed: str | None) -> Note:
        words = Wording(self.model)
        unwanted = (self._names[each] for each in self._unwanted)
        ends = " or ".join("no outcome" if name == OTHER else name for name in unwanted)
        when = f"{spell_duration(row.waited)} after" if row.waited >= 1 else "After"
        return words.note(
            kind, f"{when} {words.place(row)}, the chance of {ends} is {percent(row.outcome_risk)}.", row
        )

    @staticmethod
    def score(model: Model, scored: Scored) -> dict[str, Scores | None]:
        outcomes = outcomes_of(model)
        return {NAME: scoring.score(outcomes, scored.cases, scored.traced) if outcomes else None}

    @staticmethod
    def losses(model: Model, cases: Cases, traced: Snapshots) -> dict[str, Array]:
        if not (names := outcome_names(model)):
            return {}
        came = np.eye(len(names))[labels_of(cases, names[:-1]).outcome[cases.case]]
        return {"outcome_brier": ((traced["outcome_chances"] - came) ** 2).sum(axis=1)}

    @staticmethod
    def score_text(scores: Scores) -> list[str]:
        return scoring.text(scores[NAME]) if scores[NAME] else []

    @staticmethod
    def check(model: Model) -> None:
        if outcomes := outcomes_of(model):
            require(model.hmm.activities is not None, "outcomes are activities")
            outcomes.check()

    @staticmethod
    def check_settings(model: Model, rules: Rules) -> None:
        check_unwanted(model, rules)

    @staticmethod
    def features(model: Model) -> Iterable[Feature]:
        outcomes = outcomes_of(model)
        return outcomes.forest.features if outcomes and outcomes.forest else ()


@kernel
def _reach(records: Array, previous: Array, shown: Array, other: int) -> None:
    """The first outcome that a case's events have `shown` [event] is its own for good."""
    first = len(records) - len(previous)
    for event in range(len(previous)):
        record = records[first + event]
        if previous[event] >= 0 and records[previous[event]].reached:
            record.outcome, record.reached = records[previous[event]].outcome, True
        elif shown[event] < other:
            record.outcome, record.reached = shown[event], True
