"""Whether a case will miss its deadline. It has no parameters: the risk follows from the time remaining."""

from typing import TYPE_CHECKING

import numpy as np

from monitord.events.batch import SECOND
from monitord.events.output.estimate_batch import DECIMAL, MOMENT
from monitord.predictors.base import (
    Kind,
    Note,
    Output,
    Predictor,
    Risk,
    Row,
    Scores,
    Silence,
    State,
    Step,
    Timer,
    Waiting,
    Wording,
)
from monitord.predictors.base.wording import percent
from monitord.predictors.deadline import scoring
from monitord.predictors.deadline.risk import risk, seconds_to_deadline, watch_deadlines
from monitord.predictors.remaining import time_left
from monitord.units import spell_duration

if TYPE_CHECKING:
    from monitord.model import Model

AT_RISK = "deadline_at_risk"


class Deadline(Predictor):
    name = "deadline"
    state = (
        State("deadline", "<i8"),  # 0 for none
        State("risk", "<f4", absent=np.nan),  # the chance of missing it
        State("risk_after", "<f8", absent=np.inf),
        State("warned", "?"),  # of the risk to this deadline
    )
    outputs = (
        Output(
            "deadline",
            MOMENT,
            "The time by which the case should end, if it has one.",
            "deadline",
            null_where=lambda _, records: records["deadline"] == 0,
        ),
        Output(
            "deadline_risk",
            DECIMAL,
            "The chance of ending after the case's deadline, if it has one.",
            "risk",
            digits=4,
        ),
    )
    timers = (Timer("risk", after="risk_after", raises=AT_RISK),)
    kinds = (AT_RISK,)
    risks = (Risk(AT_RISK, "risk", lambda rules: rules.deadline_risk),)

    def step(self, step: Step) -> None:
        watch_deadlines(step, self.setup.rules, self.setup.kinds.index(AT_RISK))

    def advance(self, silence: Silence) -> None:
        records, due = silence.snapshots.records, seconds_to_deadline(silence.at_event.records)
        watched = records["deadline"] != 0
        rows = np.flatnonzero(~silence.closed)
        if (moved := watched[rows] & (silence.seconds[rows] > 0)).any():
            records["risk"][rows[moved]] = risk(time_left(silence), silence.seconds[rows], due[rows])[moved]
        records["risk"][watched & silence.closed] = due[watched & silence.closed] < 0

    @staticmethod
    def score_waiting(model: "Model", waiting: Waiting | None) -> dict[str, Scores | None]:
        return {"deadline_risk": scoring.score(waiting) if waiting else None}

    @staticmethod
    def score_text(scores: Scores) -> list[str]:
        return scoring.text(scores["deadline_risk"]) if scores["deadline_risk"] else []

    def explain(self, kind: Kind, row: Row, before: Row | None, observed: str | None) -> Note:
        words, left = Wording(self.model), (row.deadline - row.latest) / SECOND
        place = words.place(row)
        if left + row.waited < 0:
            reason = (
                f"The deadline passed {spell_duration(-left)} ago, and the case has only now reached {place}."
            )
            return words.note(kind, reason, row)
        if left >= 1:
            when = f"is in {spell_duration(left)}, but"
        else:
            when = "has come, and" if left > -1 else f"passed {spell_duration(-left)} ago, and"
        since = f"{spell_duration(row.waited)} after {place}" if row.waited >= 1 else f"after {place}"
        reason = (
            f"The deadline {when} {since} cases take about {spell_duration(float(row.remaining[1]))} more; "
            f"the chance of missing it is {percent(row.risk)}."
        )
        return words.note(kind, reason, row)
