"""A deviation in words, for the person on call: what happened, what usually happens, and how rare that is."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from monitord.hmm.filtering import UNKNOWN
from monitord.predictors.base import Kind, Note, Row, Wording, activity_words
from monitord.predictors.base.absence import START
from monitord.predictors.deviation.parameters import Silences
from monitord.predictors.deviation.precedents import Precedents
from monitord.units import spell_duration

if TYPE_CHECKING:
    from monitord.model import Model


UNKNOWN_ACTIVITY = "unknown_activity"
UNEXPECTED_STEP = "unexpected_step"
UNEXPECTED_INTENTION = "unexpected_intention"
UNEXPECTED_READING = "unexpected_reading"
STALLING = "stalled"
ENDED_EARLY = "ended_early"
UNEXPECTED_COUNTS = "unexpected_counts"
OPENING = "(start)"
"""In a pattern, what comes before a case's first activity."""
_LONGEST_NAME = 30
"""Of an intention that is worth naming. A longer one lists its activities."""


class Reasons:
    def __init__(self, model: Model) -> None:
        self._hmm, self._names = model.hmm, activity_words(model)[1:]
        self._words, self._precedents = Wording(model), Precedents(model)
        self._home = functools.cache(self._find_home)

    def of_stall(self, last: Row, waited: float) -> Note:
        """`last` is the row of the case's last event."""
        seen = f"Nothing has happened for {spell_duration(waited)} since {self._words.place(last)}."
        waits = self._precedents.of_wait(last.symbol, waited)
        if waits:
            usual = f"{waits} {self._precedents.usual_next(last.symbol)}"
        else:
            usual = self._precedents.of_pair(last.symbol, UNKNOWN) or self._expected(last)
        return self._words.note(STALLING, f"{seen} {usual}".rstrip(), last)

    def of_ending(self, last: Row) -> Note:
        usual = self._precedents.of_step(last, None) or self._expected(last)
        reason = f"The case ended after {self._words.place(last)}. {usual}"
        return self._words.note(ENDED_EARLY, reason.rstrip(), last)

    def of_counts(self, last: Row) -> Note:
        seen = f"The case ended after {self._words.place(last)}, with an unusual mix of activities."
        return self._words.note(UNEXPECTED_COUNTS, f"{seen} {self._precedents.of_counts(last)}", last)

    def of_silent_machine(self, record: Row, silences: Silences) -> Note:
        waited, usual = spell_duration(record.waited), spell_duration(silences.usual)
        reason = f"No reading has come for {waited}, where one usually comes within {usual}."
        return Note(STALLING, reason, f"{STALLING}: {self._words.intention(record)}", None)

    def of_event(self, kind: Kind, record: Row, last: Row | None, observed: str | None) -> Note:
        """`last` is the row of the case's event before, if it had one."""
        if not self._names:
            place = self._words.intention(record if last is None else last)
            reason = f"The readings fit no state that the case could be in after {place}."
            return Note(kind, reason, f"{kind}: {place}", None)
        # The row of a late event holds the activity before it.
        symbol = record.symbol if self._words.activity(record) == observed else UNKNOWN
        name = observed if symbol >= 0 else f"the unknown activity {observed}"
        subject = observed if symbol >= 0 else f"The unknown activity {observed}"
        if last is None:
            source, seen, usual = OPENING, f"The case began with {name}", self._opening(symbol)
        elif last.symbol < 0 and last.detour and last.bypassed >= START:  # that activity was accepted
            source = OPENING if last.bypassed == START else str(self._names[last.bypassed])
            if last.bypassed == START:
                seen, usual = f"{subject} came first but for an accepted activity", self._opening(symbol)
            else:
                seen = f"{subject} came after {source} and an accepted activity"
                usual = self._precedents.of_pair(last.bypassed, symbol)
        else:
            source = self._words.activity(last)
            seen = f"{subject} {self._how(symbol, last)}"
            usual = self._precedents.of_step(last, symbol) or self._expected(last, but=symbol)
        if kind == UNEXPECTED_INTENTION:
            seen += self._home(symbol)
        pattern = f"{kind}: {observed}" if kind == UNKNOWN_ACTIVITY else f"{kind}: {source} → {observed}"
        return Note(kind, f"{seen}. {usual}".rstrip(), pattern, observed)

    def _how(self, symbol: int, last: Row) -> str:
        if symbol >= 0 and symbol == last.symbol:
            return "was repeated"
        exact = len(self._names) <= 64  # the bits of `seen`
        again = " again," if symbol >= 0 and exact and last.seen >> symbol & 1 else ""
        return f"came{again} after {self._words.activity(last)}"

    def _opening(self, symbol: int) -> str:
        if counted := self._precedents.of_opening(symbol):
            return counted
        assert self._hmm.activities
        usual = int((self._hmm.start @ self._hmm.activities.probabilities).argmax())
        return "" if usual == symbol else f"The model expected {self._names[usual]}."

    def _expected(self, last: Row, but: int = UNKNOWN) -> str:
        """For want of counts."""
        return (
            "" if last.next < 0 or last.next == but else f"The model expected {self._names[last.next]} next."
        )

    def _find_home(self, symbol: int) -> str:
        """The activity's intention as a clause, unless its name adds nothing."""
        assert self._hmm.activities
        states = self._hmm.occupancy * self._hmm.activities.probabilities[:, symbol]
        home = self._hmm.paths[int(states.argmax())][0]
        is_namesake = home.removesuffix(" stage") in str(self._names[symbol])
        adds_nothing = (
            is_namesake or len(home) > _LONGEST_NAME or any(str(name) in home for name in self._names)
        )
        return "" if adds_nothing else f", though it belongs to {home}"
