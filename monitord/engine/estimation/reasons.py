"""A deviation in a sentence, for the person on call: what was seen, what was expected, and how rare that is."""

import functools
import math
from typing import NamedTuple

from monitord.engine.state import snapshots
from monitord.engine.state.snapshots import DEVIATIONS, Note
from monitord.events.batch import SECOND
from monitord.model import Array, Model
from monitord.units import spell_duration


class Facts(NamedTuple):
    """The fields of a record that a reason draws on. Python reads them ten times as fast as numpy's own."""

    deviation: int
    intention: int
    symbol: int
    next: int
    seen: int
    latest: int
    deadline: int
    next_chance: float
    finished: float
    surprise: float
    ending: float
    stall_after: float
    risk: float
    remaining: list[float]

    @classmethod
    def of(cls, records: Array, rows: Array) -> list["Facts"]:
        return list(map(cls._make, zip(*(records[name][rows].tolist() for name in cls._fields), strict=True)))


class Reasons:
    def __init__(self, model: Model) -> None:
        self._model, self._activities = model, model.hmm.activities
        self._home = functools.cache(self._find_home)
        self._follows = functools.lru_cache(maxsize=4096)(self._usually_follows)

    def of_event(self, record: Facts, last: Facts | None, observed: str | None) -> Note:
        """`last` is the record of the case's event before, if it had one."""
        kind = DEVIATIONS[record.deviation]
        if record.deviation == snapshots.AT_RISK:
            return self.of_state(record)
        if not self._activities:
            place = self._intention(record if last is None else last)
            reason = f"The readings fit no state that the case could be in after {place}, "
            reason += f"{self._rarity(record.surprise)}."
            return Note(kind, reason, f"{kind}: {place}", None)
        if last is None:
            seen, expected, pattern = f"The case began with {observed}", "", f"{kind}: (start) → {observed}"
        else:
            pattern = f"{kind}: {self._activity(last)} → {observed}"
            seen = f"{observed} came {self._how(record, last)}during {self._intention(last)}"
            seen += f" after {self._activity(last)}"
            expected = f"; {self._expected(last)}"
            if last.next >= 0 and record.symbol >= 0 and self._follows(last.next, record.symbol):
                expected += ", which may have been skipped"
        if record.deviation == snapshots.UNKNOWN_ACTIVITY:
            return Note(
                kind, f"{seen}, and was never seen in training{expected}.", f"{kind}: {observed}", observed
            )
        if record.deviation == snapshots.UNEXPECTED_INTENTION:
            seen += f", though it belongs to {self._home(record.symbol)}"
        return Note(kind, f"{seen}, {self._rarity(record.surprise)}{expected}.", pattern, observed)

    def of_state(self, record: Facts) -> Note:
        """For a deviation that lies in where the case is, rather than in how it got there."""
        kind, place = (
            DEVIATIONS[record.deviation],
            f"{self._activity(record)}, during {self._intention(record)}",
        )
        expected = f"; {self._expected(record)}" if self._activities else ""
        if record.deviation == snapshots.STALLING:
            reason = (
                f"Nothing has happened for {spell_duration(record.stall_after)} since {place}; 99% of cases go on "
                f"within {spell_duration(record.stall_after / self._model.limits.patience)}{expected}."
            )
        elif record.deviation == snapshots.ENDED_EARLY:
            reason = f"The case ended after {place}, {self._rarity(record.ending)}{expected}."
        else:
            left = (record.deadline - record.latest) / SECOND
            reason = (
                f"The deadline passed {spell_duration(-left)} ago, and the case has only now reached {place}."
            )
            if left >= 0:
                reason = (
                    f"The deadline is in {spell_duration(left)}, but after {place} cases take about "
                    f"{spell_duration(record.remaining[1])} more; the chance of missing it is {record.risk:.0%}."
                )
        known = self._activity(record) if record.symbol >= 0 else None
        return Note(kind, reason, f"{kind}: {known or self._intention(record)}", known)

    def _intention(self, record: Facts) -> str:
        return self._model.hmm.intentions[record.intention]

    def _activity(self, record: Facts) -> str:
        if not self._activities:
            return "its last sample"
        return self._activities.symbols[record.symbol] if record.symbol >= 0 else "an unknown activity"

    def _how(self, record: Facts, last: Facts) -> str:
        symbol = record.symbol
        exact = self._activities and len(self._activities.symbols) <= 64
        return (
            "again " if symbol >= 0 and (symbol == last.symbol or (exact and last.seen >> symbol & 1)) else ""
        )

    def _expected(self, record: Facts) -> str:
        if record.finished > 0.5 or record.next < 0 or not self._activities:
            return f"{_share(record.finished)} of cases end there"
        return f"{_share(record.next_chance)} of cases go to {self._activities.symbols[record.next]} next"

    def _rarity(self, surprise: float) -> str:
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


def _share(chance: float) -> str:
    return "over 99%" if chance > 0.995 else f"{chance:.0%}"
