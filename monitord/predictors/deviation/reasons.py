"""A deviation in a sentence, for the person on call: what was seen, what was expected, and how rare that is."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

from monitord.hmm.filtering import UNKNOWN
from monitord.predictors.base import Kind, Note, Row, Wording
from monitord.predictors.base.absence import START
from monitord.predictors.base.wording import percent
from monitord.predictors.deviation.parameters import Silences
from monitord.units import spell_duration

if TYPE_CHECKING:
    from monitord.model import Model


UNKNOWN_ACTIVITY = "unknown_activity"
UNEXPECTED_STEP = "unexpected_step"
UNEXPECTED_INTENTION = "unexpected_intention"
UNEXPECTED_READING = "unexpected_reading"
STALLING = "stalled"
ENDED_EARLY = "ended_early"
OPENING = "(start)"
"""In a pattern, what comes before a case's first activity."""


class Reasons:
    def __init__(self, model: Model) -> None:
        self._model, self._activities = model, model.hmm.activities
        self._words = Wording(model)
        self._home = functools.cache(self._find_home)
        self._rarity = functools.lru_cache(maxsize=4096)(self._spell_rarity)
        self._follows = functools.lru_cache(maxsize=4096)(self._usually_follows)

    def of_silence(self, kind: Kind, record: Row) -> Note:
        """`record` is that of the case's last event: the shares are of all cases there, however long they wait."""
        place = self._words.place(record)
        expected = f"; {self._expected(record)}" if self._activities else ""
        if kind == STALLING:
            reason = (
                f"Nothing has happened for {spell_duration(record.stall_after)} since {place}; 99% of cases go on "
                f"within {spell_duration(record.stall_after / self._model.limits.patience)}{expected}."
            )
        else:
            reason = f"The case ended after {place}, {self._rarity(record.ending)}{expected}."
        return self._words.note(kind, reason, record)

    def of_silent_machine(self, record: Row, silences: Silences) -> Note:
        waited, usual = spell_duration(record.waited), spell_duration(silences.usual)
        reason = f"No reading has come for {waited}, where one usually comes within {usual}."
        return Note(STALLING, reason, f"{STALLING}: {self._words.intention(record)}", None)

    def of_event(self, kind: Kind, record: Row, last: Row | None, observed: str | None) -> Note:
        """`last` is the row of the case's event before, if it had one."""
        if kind == UNKNOWN_ACTIVITY:  # the row of a late event holds the activity before it
            record = record._replace(symbol=UNKNOWN)
        if not self._activities:
            place = self._words.intention(record if last is None else last)
            reason = f"The readings fit no state that the case could be in after {place}, "
            reason += f"{self._rarity(record.surprise)}."
            return Note(kind, reason, f"{kind}: {place}", None)
        if last is None:
            seen, expected, pattern = f"The case began with {observed}", "", f"{kind}: (start) → {observed}"
        else:
            source = self._words.activity(last)
            if last.symbol < 0 and last.detour and last.bypassed >= START:
                source = (*self._activities.symbols, OPENING)[last.bypassed]
            pattern = f"{kind}: {source} → {observed}"
            seen = f"{observed} came {self._how(record, last)}during {self._words.intention(last)}"
            seen += f" after {self._words.activity(last)}"
            expected = f"; {self._expected(last)}"
            if last.next >= 0 and record.symbol >= 0 and self._follows(last.next, record.symbol):
                expected += ", which may have been skipped"
        if kind == UNKNOWN_ACTIVITY:
            return Note(
                kind, f"{seen}, and was never seen in training{expected}.", f"{kind}: {observed}", observed
            )
        if kind == UNEXPECTED_INTENTION:
            seen += f", though it belongs to {self._home(record.symbol)}"
        return Note(kind, f"{seen}, {self._rarity(record.surprise)}{expected}.", pattern, observed)

    def _how(self, record: Row, last: Row) -> str:
        symbol = record.symbol
        exact = self._activities and len(self._activities.symbols) <= 64  # the bits of `seen`
        return (
            "again " if symbol >= 0 and (symbol == last.symbol or (exact and last.seen >> symbol & 1)) else ""
        )

    def _expected(self, record: Row) -> str:
        if record.finished > 0.5 or record.next < 0 or not self._activities:
            return f"{percent(record.finished)} of cases end there"
        return f"{percent(record.next_chance)} of cases go to {self._activities.symbols[record.next]} next"

    def _spell_rarity(self, surprise: float) -> str:
        """Never rarer than training could show."""
        seen = max(self._model.limits.cases, 10)
        once_in = float(f"{min(math.exp(min(surprise, 40)), seen):.1g}")
        return f"which happens {'about' if surprise < math.log(seen) else 'less than'} once in {once_in:,.0f} times"

    def _find_home(self, symbol: int) -> str:
        assert self._activities
        hmm = self._model.hmm
        return hmm.paths[int((hmm.occupancy * self._activities.probabilities[:, symbol]).argmax())][0]

    def _usually_follows(self, first: int, second: int) -> bool:
        assert self._activities
        hmm, shown = self._model.hmm, self._activities.probabilities
        weights = hmm.occupancy * shown[:, first]
        return bool(weights @ hmm.transition @ shown[:, second] > 0.25 * weights.sum())
