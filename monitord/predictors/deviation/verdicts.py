"""What operators' verdicts change: an accepted step hides nothing after it, and a fault is raised wherever it comes."""

from __future__ import annotations

from typing import Any

import numpy as np

from monitord.hmm.filtering import BEGINS, UNKNOWN
from monitord.kernels.compiled import inlined, kernel
from monitord.parameters import Array
from monitord.predictors.base import Setup, Step, activity_words
from monitord.predictors.base.absence import END, START
from monitord.predictors.base.updates import Updates
from monitord.predictors.deviation.judging import ACCEPTED, ECHO, FAULT, NO_VERDICT
from monitord.predictors.deviation.reasons import (
    ENDED_EARLY,
    OPENING,
    UNEXPECTED_INTENTION,
    UNEXPECTED_READING,
    UNEXPECTED_STEP,
    UNKNOWN_ACTIVITY,
)

NOWHERE = -2
"""In place of an activity or `START`, where neither is known."""
_ROUTINE = 0.5
"""A step that is taken this often for each case is only ever a fault by its context, which a pattern does not name."""


class Verdicts:
    """Those of one revision, in the numbers of one model."""

    def __init__(self, setup: Setup, updates: Updates) -> None:
        self.updates, self._model, self._code = updates, setup.model, setup.kinds.index
        self._activities = {name: number for number, name in enumerate(activity_words(setup.model)[1:])}
        self._new: list[str] = []
        """Accepted activities."""
        self._intentions = np.zeros(len(setup.model.hmm.intentions), np.int8)
        """[intention] The verdict on unexpected readings there."""
        size = len(self._activities) + 1
        self._steps = np.zeros((size, size, 2), np.int8)
        """[activity or start, activity or end] The verdict, and the kind under which it was given."""
        for verdict, patterns in ((ACCEPTED, updates.accepted), (FAULT, updates.faults)):
            for pattern in patterns:
                self._note(verdict, *pattern.partition(": ")[::2])
        self._follows = setup.absence.follows if self._activities else np.zeros((1, 1))
        if updates.faults and (ngrams := setup.model.ngrams):
            counts = ngrams.successions()
            is_routine = counts >= max(_ROUTINE * counts[START].sum(), 1)
            self._steps[is_routine & (self._steps[:, :, 0] == FAULT)] = NO_VERDICT

    def apply(self, step: Step, surprises: Array, kinds: Array, waiting: Array, excused: Array) -> Array:
        """Corrects `surprises` and `kinds`, and returns `verdicts`, all as `judge` takes them.

        [event] `waiting` is whether any activity is arriving late, and `excused` whether that explains the step.
        """
        previous, symbols = step.order.previous, step.seen.rows
        verdicts = np.zeros((2, len(previous)), np.int8)
        if not self._activities:
            rows = np.where(
                previous >= 0, previous, np.arange(len(previous)) + len(step.work) - len(previous)
            )
            verdicts[0] = self._intentions[step.work["intention"][rows]] * (
                surprises[0] > self._model.limits.surprise
            )
            return verdicts
        if self._new and len(unknown := np.flatnonzero(symbols == UNKNOWN)):
            verdicts[0, unknown] = (
                ACCEPTED * step.batch["activity"].gather(unknown).is_in(self._new).to_numpy()
            )
        unjudged = excused if step.lost is None else excused | step.lost
        limit = self._model.limits.surprise
        _follow(
            step.work.records,
            previous,
            self._steps,
            self._follows,
            limit,
            unjudged,
            waiting,
            surprises,
            kinds,
            verdicts,
        )
        return verdicts

    def _note(self, verdict: int, kind: str, place: str) -> None:
        numbers, intentions = self._activities, self._model.hmm.intentions
        if not numbers and kind in (UNEXPECTED_READING, UNEXPECTED_STEP) and place in intentions:
            self._intentions[intentions.index(place)] = verdict
        elif kind == UNKNOWN_ACTIVITY and verdict == ACCEPTED:
            self._new.append(place)
        elif kind == UNKNOWN_ACTIVITY and place in numbers:  # a later model has learned it
            self._steps[:, numbers[place]] = verdict, self._code(kind)
        elif kind == ENDED_EARLY and place in numbers:
            self._steps[numbers[place], END] = verdict, self._code(kind)
        elif kind in (UNEXPECTED_STEP, UNEXPECTED_INTENTION):
            # The two kinds differ only by the belief, so a verdict holds for both. A name may hold an arrow itself.
            parts = place.split(" → ")
            for cut in range(1, len(parts)):
                first, second = " → ".join(parts[:cut]), " → ".join(parts[cut:])
                if (first in numbers or first == OPENING) and second in numbers:
                    self._steps[numbers.get(first, START), numbers[second]] = verdict, self._code(kind)


@kernel
def _follow(
    records: Array,
    previous: Array,
    steps: Array,
    follows: Array,
    limit: float,
    unjudged: Array,
    waiting: Array,
    surprises: Array,
    kinds: Array,
    verdicts: Array,
) -> None:
    """While an accepted step is among a case's last few, its longer n-grams mislead, so single steps decide.

    The accepted activity may be an addition, stand in for another, or have swapped places. So the next may follow
    either it or `bypassed`, the activity at which the case left its usual way.
    """
    first, usual = len(records) - len(previous), np.exp(-limit)
    for event in range(len(previous)):
        record, symbol = records[first + event], np.int64(records[first + event].symbol)
        before, bypassed, detour = np.int64(START if previous[event] == BEGINS else NOWHERE), NOWHERE, 0
        if previous[event] >= 0:
            last = records[previous[event]]
            before, record.miscounted = (
                np.int64(last.symbol if last.symbol >= 0 else NOWHERE),
                last.miscounted,
            )
            if last.detour:
                bypassed, detour = last.bypassed, last.detour
        is_after_new = detour == ECHO and before == NOWHERE
        source = bypassed if is_after_new else before

        if record.time < record.latest:  # a late event leaves its case where it was
            record.bypassed, record.detour = bypassed, detour
        else:
            record.bypassed, record.detour = NOWHERE, max(detour - 1, 0)
            if detour and symbol >= 0:
                direct, resumed = _chance(follows, before, symbol), _chance(follows, bypassed, symbol)
                replaced = _across(follows, bypassed, symbol) if detour == ECHO and symbol != before else 0.0
                is_blind = is_after_new and bypassed != NOWHERE and not (unjudged[event] or waiting[event])
                _correct(surprises, 0, event, max(direct, resumed, replaced), usual, is_blind)
                record.bypassed = before if direct < usual <= resumed else NOWHERE
                record.miscounted |= max(direct, resumed) < usual
            if symbol >= 0 and source != NOWHERE and not unjudged[event]:
                verdict, kind = steps[source, symbol, 0], steps[source, symbol, 1]
                is_odd = surprises[2 if record.miscounted else 0, event] > limit
                if verdict == FAULT or (verdict == ACCEPTED and is_odd):
                    verdicts[0, event], kinds[event] = verdict, kind
            if verdicts[0, event] == ACCEPTED:
                record.bypassed, record.detour = source, ECHO
                record.miscounted |= symbol >= 0

        if record.detour:
            here, bypassed = symbol if symbol >= 0 else NOWHERE, record.bypassed
            chance = max(_chance(follows, here, END), _chance(follows, bypassed, END))
            if record.detour == ECHO:
                chance = max(chance, _across(follows, bypassed, END))
            _correct(
                surprises, 1, event, chance, usual, symbol < 0 and bypassed != NOWHERE and not waiting[event]
            )
        if symbol >= 0 and not waiting[event]:
            verdicts[1, event] = steps[symbol, END, 0]


@inlined
def _chance(follows: Array, first: Any, second: Any) -> float:
    return 0.0 if first == NOWHERE else float(follows[first, second])


@kernel
def _across(follows: Array, first: Any, second: Any) -> float:
    """The chance of `second` with one activity between."""
    chance = 0.0
    for between in range(len(follows) - 1):
        chance += _chance(follows, first, between) * follows[between, second]
    return chance


@kernel
def _correct(surprises: Array, row: int, event: int, chance: float, usual: float, is_blind: Any) -> None:
    """A step or ending with a `usual` chance is no surprise. One without is, even where the model `is_blind`."""
    surprise = -np.log(min(max(chance, usual / 2), 1.0))
    for each in (row, row + 2):
        if chance >= usual:
            surprises[each, event] = min(surprises[each, event], surprise)
        elif is_blind:
            surprises[each, event] = max(surprises[each, event], surprise)
