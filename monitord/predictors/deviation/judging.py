"""From surprise to a case's score and the deviation that an event raises."""

import numpy as np

from monitord.hmm.chain import Hmm
from monitord.hmm.filtering import BEGINS
from monitord.hmm.summaries import MOST_SURPRISE, nats
from monitord.kernels.compiled import kernel
from monitord.parameters import Array
from monitord.predictors.base import CLOSE, NO_DEVIATION
from monitord.predictors.base.absence import END, Absence, activity_before
from monitord.predictors.base.steps import Delays

ECHO = 3
"""Events after a deviation that raise no other: they still have it in their context."""
NO_VERDICT, ACCEPTED, FAULT = range(3)
_USUAL_MOVE = 0.05
"""The share of the moves out of an intention from which their target is near it."""
_HARDLY = 0.1
"""An activity is foreign where the intentions nearby show less than this share of it."""


def foreign(hmm: Hmm) -> Array:
    """[intention, activity] Whether the activity belongs only to intentions that hardly ever follow that one."""
    if not hmm.activities:
        return np.zeros((len(hmm.intentions), 0), bool)
    members = np.eye(len(hmm.intentions))[hmm.intention_of].T * (hmm.occupancy + 1e-12)  # [intention, state]
    shown = members @ hmm.activities.probabilities
    moves = members @ hmm.transition @ (members > 0).T * (1 - np.eye(len(members)))
    near = (moves > _USUAL_MOVE * (moves.sum(axis=1) + members @ hmm.end)[:, None]) | np.eye(
        len(members), dtype=bool
    )
    return np.asarray(near @ shown < _HARDLY * shown.sum(axis=0))


@kernel
def judge(
    records: Array,
    previous: Array,
    gaps: Array,
    surprises: Array,
    kinds: Array,
    unknown: Array,
    verdicts: Array,
    limit: float,
) -> None:
    """Scores the last `len(previous)` records, and raises `kinds` [event] where the surprise exceeds `limit`.

    `surprises` [4, event] are those of the step and of ending after it, and both again without regard to
    counts. One wrong event leaves the counts wrong for good, so they raise nothing after it.
    `verdicts` [2, event] are the operator's, on the step and on ending after it. An accepted step keeps its kind,
    so that its pattern is counted, but the case has not deviated.
    """
    first = len(records) - len(previous)
    for event in range(len(previous)):
        record, is_fault = records[first + event], verdicts[0, event] == FAULT
        surprise = MOST_SURPRISE if unknown[event] else surprises[0, event]
        record.surprise, record.mean_surprise, record.score, raised = surprise, surprise, surprise, 0
        if previous[event] >= 0:
            last = records[previous[event]]
            record.score, raised = max(surprise, last.score), last.raised
            record.mean_surprise = last.mean_surprise + (surprise - last.mean_surprise) / record.index
            if gaps[event] > last.stall_after:  # silence raised the alarm; the event only adds to the score
                record.score = max(record.score, limit + np.log(gaps[event] / last.stall_after))
        always, counts_hold = unknown[event] or is_fault, raised == 0 and not record.miscounted
        is_accepted = verdicts[0, event] == ACCEPTED
        odd = always or is_accepted or (surprise > limit and (counts_hold or surprises[2, event] > limit))
        echoes = raised > 0 and record.index <= raised + ECHO
        record.deviation = kinds[event] if always or (odd and not echoes) else NO_DEVIATION
        record.raised = record.index if odd and not is_accepted else raised
        record.ending = 0 if record.final else surprises[1, event]
        echoes = record.raised > 0 and record.index < record.raised + ECHO
        if previous[event] >= 0 and record.time < record.latest:  # a late event only lowers it
            record.ending = min(record.ending, records[previous[event]].ending)
        counts_hold &= record.raised == 0
        odd = record.ending > limit and (counts_hold or surprises[3, event] > limit)
        record.ends_early = (odd and not echoes) or (verdicts[1, event] == FAULT and not record.final)


@kernel
def judge_counts(records: Array, previous: Array, doubtful: Array, verdicts: Array) -> None:
    """Whether each of the last `len(previous)` records, which have been judged, would deviate by its counts at a close.

    `doubtful` [event] is whether events of its case may be missing.
    """
    first = len(records) - len(previous)
    for event, row in enumerate(previous):
        record, is_sound = records[first + event], not doubtful[event] and verdicts[0, event] != ACCEPTED
        record.countable = is_sound and (records[row].countable if row >= 0 else row == BEGINS)
        is_explained = record.raised > 0 or record.ends_early or verdicts[1, event] == ACCEPTED
        record.odd_counts = record.novel and record.countable and not is_explained


@kernel
def judge_silence(
    records: Array,
    seconds: Array,
    judged: Array,
    whole: Array,
    codes: tuple[int, int, int],
    limit: float,
    novelty: float,
) -> None:
    """Scores cases `seconds` [row] after their last events, and raises the `judged` [row] endings that deviate.

    `whole` [row] is the `evidence`. `codes` are those of the stall's timer, of an early end and of odd counts.
    """
    stall, ended_early, unexpected_counts = codes
    for row, record in enumerate(records):
        ending, odd_counts = (
            record.ending if judged[row] else np.float32(0),
            judged[row] and record.odd_counts,
        )
        if odd_counts or (judged[row] and record.ends_early):
            record.deviation = unexpected_counts if odd_counts else ended_early
        if record.timer == CLOSE:
            record.score = max(record.score, ending, whole[row])
            record.anomaly = max(record.anomaly, ending / np.float32(limit), odd_counts)
        else:
            record.score = max(record.score, limit if record.timer == stall else 0.0)
            record.anomaly = max(record.anomaly, seconds[row] / record.stall_after)
        if judged[row] and record.novel:
            record.score += novelty


def excuse_late(
    absence: Absence,
    has_ngrams: bool,
    records: Array,
    previous: Array,
    symbols: Array,
    delays: Delays,
    surprises: Array,
) -> tuple[Array, Array]:
    """Lowers the `surprises` that `judge` takes to what they are if late activities are yet to come.

    Returns [event] whether late activities may lie before it, and whether its case may well be over once they come.
    """
    new, over = records[len(records) - len(previous) :], np.zeros(len(previous), bool)
    excused = over.copy()
    for events, _, gaps in absence.periods(delays, symbols):
        (before, known), symbol = activity_before(records, previous[events]), symbols[events]
        seen = np.where(previous[events] >= 0, records["seen"][previous[events].clip(min=0)], 0)
        incomplete = (seen & gaps.after != 0) | gaps.at_start | (not has_ngrams)
        step = known * (gaps.across[before, symbol] + incomplete * absence.follows[before, symbol])
        ending = incomplete * absence.follows[new["symbol"][events], END] * (new["symbol"][events] >= 0)
        surprises[:, events] = np.minimum(surprises[:, events], nats(np.stack([step, ending] * 2)))
        excused[events], over[events] = known & (gaps.across[before, symbol] > 0), ending >= 0.5
    return excused, over
