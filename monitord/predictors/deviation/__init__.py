"""Whether a case goes as it should: surprising events and endings, and stalls."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np

from monitord.events.output.estimate_batch import DECIMAL, TEXT
from monitord.hmm.filtering import UNKNOWN
from monitord.hmm.summaries import nats
from monitord.parameters import Array
from monitord.predictors.base import (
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
    activity_words,
)
from monitord.predictors.deviation import scoring
from monitord.predictors.deviation.evidence import add_odds, evidence
from monitord.predictors.deviation.fitting import fit_limits, fit_silences
from monitord.predictors.deviation.judging import excuse_late, foreign, judge, judge_counts, judge_silence
from monitord.predictors.deviation.parameters import Silences
from monitord.predictors.deviation.reasons import (
    ENDED_EARLY,
    STALLING,
    UNEXPECTED_COUNTS,
    UNEXPECTED_INTENTION,
    UNEXPECTED_READING,
    UNEXPECTED_STEP,
    UNKNOWN_ACTIVITY,
    Reasons,
)
from monitord.predictors.deviation.verdicts import NOWHERE, Verdicts
from monitord.predictors.next_activity import CHANCES, PLAIN_SHARES
from monitord.predictors.remaining import USUAL_GAP

if TYPE_CHECKING:
    from monitord.model import Model

_STALL = Timer("stall", after="stall_after", raises=STALLING, stalls=True)
_BEFORE_CLOSING = 0.9


class Deviation(Predictor):
    name = "deviation"
    Parameters = Silences
    state = (
        State("surprise", "<f4"),  # of the last event, in nats
        State("mean_surprise", "<f4"),
        State("ending", "<f4"),  # the surprise, were the case to end here
        State("ends_early", "?"),  # ending here would deviate
        State("score", "<f4"),
        State("odds", "<f4"),  # that a step was wrong, summed over the steps
        State("ending_odds", "<f4"),  # likewise, were the case to end here
        State("anomaly", "<f4"),  # of this record, as a share of the limit
        State("raised", "<i8"),  # the index of the last event that deviated, or 0
        State(
            "detour", "i1", carry=lambda *_: 0
        ),  # events to come that have an accepted step in their context
        State("bypassed", "<i4", absent=NOWHERE),  # meanwhile, another activity from which the case may go on
        State(
            "miscounted", "?"
        ),  # an accepted step has left its counts of activities unlike those in training
        State(
            "countable", "?", carry=lambda *_: False
        ),  # this model saw all its events, and none was excused
        State("odd_counts", "?", carry=lambda *_: False),  # ending here would deviate by its counts alone
        State("stall_after", "<f8", absent=np.inf),
    )
    outputs = (
        Output(
            "deviation_score",
            DECIMAL,
            "The case's largest surprise so far in nats; on a `close` record, that of all its steps and its ending.",
            "score",
        ),
        Output(
            "anomaly_score",
            DECIMAL,
            "How odd the case is at this record, and not so far. 1 is the limit.",
            "anomaly",
        ),
        Output("deviation", TEXT, "The kind of deviation that this record raises, or null."),
        Output("reason", TEXT, "That deviation in words."),
        Output("pattern", TEXT, "What that deviation has in common with others of its sort."),
        Output("rule", TEXT, "The service level or rule that the deviation concerns, or null."),
    )
    timers, conditions, gravity = (_STALL,), (STALLING,), 1
    kinds = (
        UNKNOWN_ACTIVITY,
        UNEXPECTED_STEP,
        UNEXPECTED_INTENTION,
        UNEXPECTED_READING,
        STALLING,
        ENDED_EARLY,
        UNEXPECTED_COUNTS,
    )

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        hmm, self._limits = self.model.hmm, self.model.limits
        self._reasons, self._foreign, self._code = Reasons(self.model), foreign(hmm), setup.kinds.index
        self._silences = cast(Silences | None, self.model.predictors.get(self.name))
        self._kind_of = np.full(len(activity_words(self.model)), self._code(UNEXPECTED_STEP))
        self._kind_of[UNKNOWN] = self._code(UNKNOWN_ACTIVITY)
        stall = setup.timers.index(_STALL.name)
        self._silence_codes = stall, self._code(ENDED_EARLY), self._code(UNEXPECTED_COUNTS)
        self._verdicts: Verdicts | None = None
        self._judges_endings = self._limits.ends and hmm.clock != "time" and hmm.end.astype(np.float32).any()

    @staticmethod
    def fit(model: Model, training: Training) -> Model:
        training.progress("calibrating deviations")
        model, silences = model.replace(limits=fit_limits(model, training)), fit_silences(training.cases)
        return (
            model.with_parameters(Deviation.name, silences)
            if silences and not model.hmm.activities
            else model
        )

    def step(self, step: Step) -> None:
        self._set_stalls(step)
        surprises, order = self._surprises(step), step.order
        waiting = excused = np.zeros(len(order.previous), bool)
        if step.delays:
            waiting = step.delays.seconds.any(axis=1).repeat(np.diff(step.delays.starts, append=len(waiting)))
            excused, over = excuse_late(
                self.setup.absence,
                bool(self.model.ngrams),
                step.work.records,
                order.previous,
                step.seen.rows,
                step.delays,
                surprises,
            )
            step.new["stall_after"][over] = np.inf
        step.keep_when_late("stall_after", unless_final=True)
        kinds, limit = self._kinds(step, surprises[0]), self._limits.surprise
        unknown = kinds == self._code(UNKNOWN_ACTIVITY)
        verdicts = np.zeros((2, len(kinds)), np.int8)
        if step.updates.accepted or step.updates.faults:
            if not (self._verdicts and self._verdicts.updates is step.updates):
                self._verdicts = Verdicts(self.setup, step.updates)
            verdicts = self._verdicts.apply(step, surprises, kinds, waiting, excused)
        if not self._judges_endings:
            surprises[1::2] = 0
        judge(step.work.records, order.previous, order.gaps, surprises, kinds, unknown, verdicts, limit)
        if self._limits.counts and self._judges_endings:
            doubtful = waiting if step.lost is None else waiting | step.lost
            judge_counts(step.work.records, order.previous, doubtful, verdicts)
        if self._limits.usual_steps and self.model.ngrams:
            add_odds(step.work.records, order.previous, step.shared[CHANCES], step.shared[PLAIN_SHARES])
        step.new["anomaly"][:] = step.new["surprise"] / limit

    def advance(self, silence: Silence) -> None:
        records, closed = silence.snapshots.records, silence.closed
        judged = closed & ~records["final"]  # an end activity or a close by hand says that it is meant to end
        steps, novelty = self._limits.usual_steps, self.model.ngrams.novelty if self.model.ngrams else 0.0
        whole = evidence(records, judged, steps) if steps else np.zeros(len(records))
        judge_silence(
            records, silence.seconds, judged, whole, self._silence_codes, self._limits.surprise, novelty
        )

    @staticmethod
    def score(model: Model, scored: Scored) -> dict[str, Scores | None]:
        surprise = {"mean_nats": float(scored.traced["surprise"].mean(dtype=np.float64))}
        return {"deviations": scoring.score(model, scored.estimates), "surprise": surprise}

    @staticmethod
    def score_text(scores: Scores) -> list[str]:
        surprise = f"Mean surprise: {scores['surprise']['mean_nats']:.3f} nats an event. Lower is better."
        return [*scoring.text(scores["deviations"]), "", surprise]

    def holding(self, cases: Snapshots) -> dict[Condition, Array]:
        return {Condition(STALLING): cases["waited"] >= cases["stall_after"]}

    def explain(self, kind: Kind, row: Row, before: Row | None, observed: str | None) -> Note:
        if kind == STALLING and self._silences:
            return self._reasons.of_silent_machine(row, self._silences)
        if kind == STALLING:
            return self._reasons.of_stall(before, row.waited)
        if kind == ENDED_EARLY:
            return self._reasons.of_ending(before)
        if kind == UNEXPECTED_COUNTS:
            return self._reasons.of_counts(before)
        return self._reasons.of_event(kind, row, before, observed)

    def _set_stalls(self, step: Step) -> None:
        records = step.new.records
        if self._silences:  # a machine must not be closed as idle before anyone has heard of its silence
            records["stall_after"] = np.minimum(
                self._silences.limit, _BEFORE_CLOSING * records["close_after"]
            ).clip(min=1e-3)
            return
        if USUAL_GAP not in step.shared:
            records["stall_after"] = np.inf
            return
        unfinished = nats(records["finished"]) >= self._limits.unfinished
        waits = np.where(unfinished, step.shared[USUAL_GAP] * self._limits.patience, np.inf)
        records["stall_after"] = self.setup.features.calendar.past_holidays(records["latest"], waits)

    def _surprises(self, step: Step) -> Array:
        """[4, event] As `judge` takes them, without what is no fault of the case."""
        surprises, records = nats(step.shared[CHANCES]), step.new.records
        of_steps = surprises[::2]
        if not self.model.hmm.activities:
            of_steps += step.seen.misfit
        elif np.count_nonzero(behind := records["time"] < records["latest"]):
            of_steps[:, behind] = 0
        if step.lost is not None and np.count_nonzero(step.lost):
            of_steps[:, step.lost] = 0
        return surprises

    def _kinds(self, step: Step, surprise: Array) -> Array:
        """[event] What it raises if it is too surprising."""
        previous, symbols = step.order.previous, step.seen.rows
        if not self.model.hmm.activities:
            return np.full(len(previous), self._code(UNEXPECTED_READING))
        kinds = self._kind_of[symbols]
        if len(odd := (surprise >= self._limits.surprise).nonzero()[0]):
            odd = odd[(previous[odd] >= 0) & (symbols[odd] != UNKNOWN)]
            jumps = self._foreign[step.work["intention"][previous[odd]], symbols[odd]]
            kinds[odd[jumps]] = self._code(UNEXPECTED_INTENTION)
        return kinds
